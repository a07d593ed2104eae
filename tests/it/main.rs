//! Every test that uses Loops from outside, in one program so that it is linked once.

#[path = "../support/mod.rs"]
mod support;

mod action;
mod agents;
mod authoring;
mod execution;
mod file;
mod gateway;
mod operating;
mod publishing;
mod runner;
mod serving;
mod soak;
mod stand_in;
mod web;
