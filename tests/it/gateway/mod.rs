//! The gateway as a sandbox meets it.

mod books;
mod budget;
mod choice;
mod clients;
mod conversations;
pub mod harness;
mod mcp_servers;
mod metering;
mod network;
mod permissions;
mod provider_errors;
mod requests;
mod tools;
