//! The long-running tasks, and the use cases that commands, pages and the API share.
