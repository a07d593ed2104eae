//! What is known of an event's subject, for a filter to test.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// The last three fields cost a call to GitHub, so they are `None` until somebody has asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub title: String,
    pub author: String,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    pub milestone: Option<String>,
    pub issue_type: Option<String>,
    pub base: Option<String>,
    pub head: Option<String>,
    pub closed: bool,
    pub draft: bool,
    pub fork: bool,
    /// The author is a bot.
    pub bot: bool,
    /// What this event changed.
    pub changed: Vec<Changed>,
    /// The labels that this event added.
    pub added: Vec<String>,
    /// The changed files.
    pub paths: Option<Vec<String>>,
    /// The names of the checks that failed.
    pub checks: Option<Vec<String>>,
    /// Project fields by name, `Status` among them. An issue can be in several projects.
    pub fields: Option<BTreeMap<String, Vec<String>>>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Changed {
    Labels,
    Assignees,
    Milestone,
    Title,
    Body,
    Type,
    Status,
    Field,
    Links,
}

/// One of the facts that cost a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    Paths,
    Checks,
    Fields,
}
