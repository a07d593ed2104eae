//! The sandbox and the agents.

mod confinement;
mod limits;
mod rig;
mod sandbox;
