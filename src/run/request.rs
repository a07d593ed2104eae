//! Who or what asked for a run, and for which commit.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{Occasion, Revision};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub occasion: Occasion,
    /// `None`: the tip of the default branch, or of the loop's `base`.
    pub revision: Option<Revision>,
    /// The comment that asked for it, which gets an answer.
    pub asked: Option<Asked>,
    /// The key of the loop's own pull request that this run adds a commit to.
    pub continues: Option<String>,
    /// The subject's author and assignees, and whoever started the run: they may be mentioned.
    pub participants: Vec<String>,
    /// The state of the subject, by which the several deliveries of one change are told as one.
    pub fingerprint: Option<String>,
    /// Another loop's output started it, so its own outputs start nothing.
    pub relayed: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Origin {
    Schedule,
    Event,
    /// Run now, by any door.
    Person,
}

/// A comment that holds a slash command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    /// The issue or pull request.
    pub issue: u64,
    pub place: Place,
    /// The comment's or the review's id.
    pub id: u64,
    pub login: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Place {
    Comment,
    ReviewComment,
    Review,
}

impl Asked {
    pub fn key(&self) -> String {
        format!("{}-{}", self.place, self.id)
    }
}
