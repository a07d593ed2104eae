//! The repository's one status issue.

use std::future::ready;

use askama::Template;

use super::notice::Attention;
use crate::config::Period;
use crate::policy::period_start;
use crate::publish::error::{Result, Stop};
use crate::publish::posts::{Keeping, Post};
use crate::publish::text::{BODY, Inert, REMARK, cut, link, one_line};
use crate::publish::{PublishError, Publisher};
use crate::store::{LoopRow, Time};

const KEY: &str = "status";
const TITLE: &str = "Loops status";
const NONE: &str = "–";
const TRIGGER: usize = 200;

#[derive(Template)]
#[template(path = "github/status.md")]
struct Page {
    attention: Vec<String>,
    /// The cells of each loop's row.
    rows: Vec<[String; 9]>,
}

impl Publisher {
    /// Brings the status issue and its notices in line with the store. It is opened when a loop first needs attention.
    pub async fn status_issue(&self) -> Result<(), PublishError> {
        match Box::pin(self.keep_status()).await {
            // The repository has issues turned off.
            Err(Stop::GitHub(error)) if error.says(410, "") => Ok(()),
            result => result.map_err(|stop| self.explain("update the status issue", stop)),
        }
    }

    async fn keep_status(&self) -> Result<()> {
        let mut db = self.store.read().await?;
        let exists = db
            .find_write(self.repository.id, KEY)
            .await?
            .is_some_and(|write| write.remote_id.is_some() || write.in_doubt);
        let loops = db.loops_of(self.repository.id).await?;
        drop(db);
        let attention = self.attention(&loops).await?;
        if !exists && !attention.iter().any(|attention| attention.tells_owner) {
            return Ok(());
        }
        self.yield_to_publishing()?;
        let body = self.status_page(&loops, &attention).await?;
        let post = Post::Issue {
            title: TITLE.to_owned(),
            body,
            labels: Vec::new(),
        };
        let issue = self.post(KEY, Keeping::Standing, ready(Ok(post))).await?;
        self.keep_notices(issue.id, &attention).await
    }

    async fn status_page(&self, loops: &[LoopRow], attention: &[Attention<'_>]) -> Result<String> {
        let problem = self.repository.file_problem.as_ref().map(|problem| {
            format!("`.loops.yml` has a problem, so its last valid version is in force: {problem}")
        });
        let of_loops = attention.iter().flat_map(|of| {
            of.matters
                .iter()
                .map(|matter| format!("`{}`: {matter}", of.row.name()))
        });
        let attention = problem
            .into_iter()
            .chain(of_loops)
            .map(|matter| cut(matter.lines().next().unwrap_or_default(), REMARK / 4).into_owned())
            .collect();
        let mut rows = Vec::new();
        for row in loops {
            rows.push(self.status_row(row).await?);
        }
        // It mentions nobody: that is what notices are for.
        Ok(Inert::new(&self.settings).markdown(&Page { attention, rows }.render()?, BODY))
    }

    async fn status_row(&self, row: &LoopRow) -> Result<[String; 9]> {
        let (definition, mut db) = (&row.definition, self.store.read().await?);
        let month = period_start(Period::Month, definition.timezone, self.clock.now());
        let spent = db
            .loop_spend(row.repository_id, &row.key, month)
            .await?
            .spent;
        let (tally, merges) = (db.tally_runs(row.id).await?, db.merge_record(row).await?);
        let last = db
            .latest_runs(row.id, 5)
            .await?
            .into_iter()
            .find(|run| run.state.is_finished());

        let local = |time: Time| {
            time.with_timezone(&definition.timezone)
                .format("%Y-%m-%d %H:%M %Z")
                .to_string()
        };
        let is_active = definition.enabled && row.pause.is_none();
        let state = match (definition.enabled, is_active) {
            (false, _) => "disabled",
            (_, false) => "paused",
            _ => "active",
        };
        let last = last.map(|run| {
            let state = link(&run.state.to_string(), self.run_url(run.id).as_deref());
            format!(
                "{}, {state}",
                local(run.started_at.unwrap_or(run.created_at))
            )
        });
        let decided = merges.merged + merges.rejected;
        let each = merges
            .cost_per_merge()
            .filter(|_| self.repository.shows_details(definition))
            .map(|cost| format!(", {cost} each"));
        let cells = [
            Some(format!("`{}`", row.name())),
            Some(state.to_owned()),
            Some(cut(&one_line(&definition.trigger_in_words()), TRIGGER).replace('|', "\\|")),
            row.next_due.filter(|_| is_active).map(local),
            last,
            Some(row.runs_started.to_string()),
            (100 * u64::from(tally.good))
                .checked_div((tally.good + tally.failed).into())
                .map(|percent| format!("{percent}%")),
            (decided > 0)
                .then(|| format!("{} of {decided}{}", merges.merged, each.unwrap_or_default())),
            self.repository
                .shows_details(definition)
                .then(|| spent.to_string()),
        ];
        Ok(cells.map(|cell| cell.unwrap_or_else(|| NONE.to_owned())))
    }
}
