//! A job to a proposal: setup, precheck, agent, verify and repair.
