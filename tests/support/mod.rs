//! The stand-ins for GitHub and for a model provider, and the scene that tests play in.

// Tests, the playground and the benchmarks each use a part of it.
#![allow(dead_code)]

pub mod github;
pub mod host;
pub mod model;
pub mod scene;
