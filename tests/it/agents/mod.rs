//! The sandbox and the agents.

mod builtin;
mod confinement;
mod doctor;
mod endings;
mod every_agent;
mod limits;
mod network;
mod rig;
mod routers;
mod sandbox;
mod scripts;
mod trial;
mod workbench;
