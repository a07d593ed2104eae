//! What a run tells of itself while it works.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    /// The commit that the work tree holds.
    CheckedOut(String),
    Stage(Stage),
    Step(Step),
}

/// The part of the work that is under way. It holds no text of the agent's, so anybody may see it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Checkout,
    Setup,
    Precheck,
    Agent,
    Verify,
    Repair,
    Publish,
}

/// One line of the transcript, the same for every agent. Secrets are masked and `detail` is bounded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub kind: StepKind,
    pub title: String,
    pub detail: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StepKind {
    /// Said by Loops.
    Note,
    /// Said by the model.
    Message,
    Command,
    Read,
    Edit,
    Tool,
    Error,
}
