//! Starts, limits and ends a confined process.
