//! Check runs and their logs.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{LONG_TEXT, PAGE, Reader, Whole, log, share_out};
use crate::github::checks::check_runs_path;
use crate::github::{self, Annotation, CheckRun, Error, Optional, Text, query};
use crate::run::shorten;

impl Reader<'_> {
    /// Also those that were run again, since a failure that went away is how a flaky test shows.
    pub(super) async fn check_runs(&self, revision: &str) -> Result<Value> {
        let path = query(&check_runs_path(revision), &[("filter", "all")]);
        let checks: Vec<Whole<CheckRun>> = self
            .list(&path, 100)
            .await
            .optional()?
            .with_context(|| format!("there is no commit or branch `{revision}`"))?;
        Ok(json!({"check_runs": checks.iter().map(check_outline).collect_vec()}))
    }

    /// A job of GitHub Actions has the id of its check run. Other services give only their summary and annotations.
    pub(super) async fn logs(&self, id: u64) -> Result<Value> {
        let path = format!("check-runs/{id}");
        let check: Whole<CheckRun> = self.repo.get(&path).await.optional()?.with_context(|| {
            format!("there is no check run {id}; `list_check_runs` gives the ids")
        })?;
        self.note_author_of_code(&check.raw).await?;
        let mut annotations: Vec<Annotation> =
            self.list(&format!("{path}/annotations"), PAGE).await?;
        share_out(
            annotations
                .iter_mut()
                .filter_map(|note| note.message.as_mut()),
            LONG_TEXT,
        );

        let mut data = check_outline(&check);
        let halved = |text: &String| shorten(text, LONG_TEXT / 2);
        data["summary"] = json!(check.output.summary.as_ref().map(halved));
        data["text"] = json!(check.output.text.as_ref().map(halved));
        data["annotations"] = json!(annotations);
        let path = format!("actions/jobs/{id}/logs");
        match self
            .repo
            .download(&path, "application/vnd.github+json")
            .await
        {
            Ok(stream) => data["log"] = json!(log::failing_part(stream).await?),
            Err(Error::NotFound) => {
                data["note"] = json!(
                    "There is no log: the check has not ended, or is no job of GitHub Actions."
                )
            }
            Err(error) if error.says(410, "") => data["note"] = json!("The log has expired."),
            Err(error) => bail!(error),
        }
        Ok(data)
    }

    /// A log says whatever the code under test prints, and a fork's code is anybody's.
    /// A check on a commit from a fork has no branch.
    async fn note_author_of_code(&self, check: &Value) -> github::Result<()> {
        let suite: Option<Value> = match check["check_suite"]["id"].as_u64() {
            Some(id) => self
                .repo
                .get(&format!("check-suites/{id}"))
                .await
                .optional()?,
            None => None,
        };
        if !suite.is_some_and(|suite| suite["head_branch"].is_string()) {
            self.authors
                .lock()
                .push(Text::default().author().to_owned());
        }
        Ok(())
    }
}

pub(super) fn check_outline(check: &Whole<CheckRun>) -> Value {
    json!({
        "id": check.id,
        "name": check.name,
        "status": check.status,
        "conclusion": check.conclusion,
        "started_at": check.raw["started_at"],
        "completed_at": check.raw["completed_at"],
        "url": check.html_url,
    })
}
