//! What GitHub Actions gives a job: its event and its token.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::GitHub;
use super::webhook::Hook;

impl Hook {
    /// The webhook that a workflow's event stands for; `None` for one that means nothing to a loop.
    pub fn from_workflow(event: &str, payload: Map<String, Value>) -> Result<Option<Self>> {
        let mut payload = Value::from(payload);
        let event = match event {
            "pull_request_target" => "pull_request",
            // The check suites of Actions itself start no workflow, so its runs stand in for them.
            "workflow_run" => {
                let run = &payload["workflow_run"];
                payload["check_suite"] = json!({
                    "id": run["check_suite_id"], "conclusion": run["conclusion"],
                    "head_branch": run["head_branch"], "head_sha": run["head_sha"],
                });
                "check_suite"
            }
            known if Self::is_known(known) => known,
            _ => return Ok(None),
        };
        // A job's token belongs to no installation of ours.
        payload["installation"] = Value::Null;
        let payload = serde_json::from_value(payload)
            .with_context(|| format!("cannot read the `{event}` event"))?;
        Ok(Some(Self {
            event: event.to_owned(),
            payload,
        }))
    }
}

impl GitHub {
    /// Says which App a fixed token belongs to, since GitHub will not.
    pub fn acting_as(self, app_slug: &str) -> Self {
        let _ = self
            .identity
            .login
            .set(format!("{}[bot]", app_slug.trim_end_matches("[bot]")));
        self
    }
}
