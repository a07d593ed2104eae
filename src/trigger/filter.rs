//! The `if` filter.

use serde::{Deserialize, Serialize};

use super::{Facts, Lookup};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Filter(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Yes,
    No,
    /// Every term that could be tested holds; the rest waits for this fact.
    Needs(Lookup),
}

impl Filter {
    pub fn test(&self, _facts: &Facts) -> Fit {
        todo!()
    }
}

impl std::fmt::Display for Filter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
