//! All git: mirror, checkout, snapshot and push.
