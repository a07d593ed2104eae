//! Decisions, as pure functions.
