//! Loops runs coding agents on a schedule, on events or on request, and publishes what they propose.
//!
//! `docs/architecture.md` says what each module is for and which others it may use.

pub mod agent;
pub mod authoring;
pub mod cli;
pub mod clock;
pub mod config;
pub mod execute;
pub mod gateway;
pub mod github;
pub mod policy;
pub mod publish;
pub mod run;
pub mod sandbox;
pub mod schedule;
pub mod service;
pub mod settings;
pub mod store;
pub mod trigger;
pub mod web;
pub mod wording;
pub mod workspace;
