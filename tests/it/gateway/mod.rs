//! The gateway as a sandbox meets it, over its socket.

mod books;
mod budget;
mod choice;
mod clients;
mod conversations;
mod harness;
mod mcp_servers;
mod metering;
mod network;
mod permissions;
mod provider_errors;
mod requests;
mod tools;
