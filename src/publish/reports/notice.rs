//! What needs a person's attention, and the one comment per loop that tells its owner.

use std::future::ready;

use askama::Template;
use chrono::TimeDelta;

use super::story::approval_in_words;
use crate::publish::Publisher;
use crate::publish::error::Result;
use crate::publish::posts::{Keeping, Post};
use crate::publish::text::{Inert, REMARK};
use crate::run::RunState;
use crate::store::{LoopRow, Write};

const PREFIX: &str = "notice/";
/// An edit notifies nobody, so new trouble gets a new notice: but no sooner than this after the last.
const QUIET: TimeDelta = TimeDelta::days(1);
const LISTED_APPROVALS: usize = 10;

pub struct Attention<'a> {
    pub row: &'a LoopRow,
    /// Each in Markdown that may be shown in this repository.
    pub matters: Vec<String>,
    /// It is more than what somebody has just done, or has been told in an answer.
    pub tells_owner: bool,
}

#[derive(Template)]
#[template(path = "github/notice.md")]
struct Notice<'a> {
    owner: Option<&'a str>,
    name: &'a str,
    matters: Vec<String>,
}

impl Publisher {
    pub(super) async fn attention<'a>(&self, loops: &'a [LoopRow]) -> Result<Vec<Attention<'a>>> {
        let (inert, mut db) = (Inert::new(&self.settings), self.store.read().await?);
        let mut waiting = Vec::new();
        for approval in db.pending_approvals(self.repository.id).await? {
            waiting.extend(db.run(approval.run_id).await?.map(|run| (run, approval)));
        }
        let mut all = Vec::new();
        for row in loops {
            let pause = row.pause.as_ref().map(|pause| &pause.reason);
            let mut matters = Vec::new();
            match &row.notice {
                Some(notice) if self.repository.shows_details(&row.definition) => {
                    matters.push(notice.clone())
                }
                Some(_) if pause.is_none() => {
                    let failed = db
                        .latest_runs(row.id, 5)
                        .await?
                        .into_iter()
                        .find(|run| run.state == RunState::Failed);
                    matters.push(failed.map_or("A recent run failed.".to_owned(), |run| {
                        format!("It failed in {}.", self.run_link(run.id))
                    }));
                }
                _ => {}
            }
            matters.extend(
                pause
                    .filter(|reason| !matters.iter().any(|told| told.contains(*reason)))
                    .cloned(),
            );
            matters.extend(row.pending.as_ref().map(|pending| pending.reason.clone()));
            let mut tells_owner = row.notice.is_some() || row.pending.is_some();
            for (run, approval) in waiting
                .iter()
                .filter(|(run, _)| run.loop_id == row.id)
                .take(LISTED_APPROVALS)
            {
                matters.push(format!(
                    "In {}: {}",
                    self.run_link(run.id),
                    approval_in_words(approval, &inert)
                ));
                tells_owner |= run.request.asked.is_none();
            }
            all.push(Attention {
                row,
                matters,
                tells_owner,
            });
        }
        Ok(all)
    }

    pub(super) async fn keep_notices(&self, issue: u64, attention: &[Attention<'_>]) -> Result<()> {
        let mut old = self
            .store
            .read()
            .await?
            .standing_writes(self.repository.id)
            .await?;
        old.retain(|write| write.key.starts_with(PREFIX));
        for Attention {
            row,
            matters,
            tells_owner,
        } in attention
        {
            if *tells_owner {
                let key = format!("{PREFIX}{}", row.key);
                let inert = Inert::new(&self.settings).mentioning(&row.owner);
                let matters = matters
                    .iter()
                    .map(|matter| inert.reason(matter, 2 * REMARK))
                    .collect();
                let body = Notice {
                    owner: row.owner.as_deref(),
                    name: row.name(),
                    matters,
                }
                .render()?;
                let last = old.extract_if(.., |write| write.key == key).next();
                if last.is_some_and(|last| {
                    is_settled(&last, issue) && last.created_at + QUIET < self.clock.now()
                }) {
                    let mut db = self.store.write().await?;
                    db.forget_write(self.repository.id, &key).await?;
                    db.commit().await?;
                }
                self.post(
                    &key,
                    Keeping::Standing,
                    ready(Ok(Post::Comment { issue, body })),
                )
                .await?;
            }
        }
        for write in old {
            if write.remote_id.is_some() && !is_settled(&write, issue) {
                self.post(
                    &write.key,
                    Keeping::Standing,
                    ready(Ok(settled(&write, issue))),
                )
                .await?;
            }
        }
        Ok(())
    }
}

/// What a notice says once its matter is over.
fn settled(notice: &Write, issue: u64) -> Post {
    let name = notice.key.trim_start_matches(PREFIX);
    Post::Comment {
        issue,
        body: format!("The loop `{name}` no longer needs attention."),
    }
}

fn is_settled(notice: &Write, issue: u64) -> bool {
    notice.digest == Some(settled(notice, issue).digest())
}
