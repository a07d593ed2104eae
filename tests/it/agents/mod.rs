//! The sandbox and the agents.

mod builtin;
mod confinement;
mod doctor;
mod endings;
mod every_agent;
mod limits;
mod rig;
mod sandbox;
mod scripts;
mod toolchains;
mod trial;
mod workbench;
