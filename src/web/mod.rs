//! The HTTP door onto the service.
