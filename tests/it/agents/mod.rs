//! The sandbox and the agents.

mod builtin;
mod confinement;
mod endings;
mod every_agent;
mod limits;
mod rig;
mod sandbox;
mod scripts;
mod trial;
mod workbench;
