//! What Loops writes to GitHub and to chats, and what its reading tools give.

mod inert;
