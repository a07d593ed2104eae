//! Where a run stands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RunState {
    Waiting,
    Queued,
    Running,
    NeedsApproval,
    Succeeded,
    NothingToDo,
    Skipped,
    Failed,
    Cancelled,
}

impl RunState {
    pub fn is_finished(self) -> bool {
        !matches!(
            self,
            Self::Waiting | Self::Queued | Self::Running | Self::NeedsApproval
        )
    }

    pub fn is_good(self) -> bool {
        matches!(self, Self::Succeeded | Self::NothingToDo)
    }
}
