//! How each agent is started, and how its steps are read.
