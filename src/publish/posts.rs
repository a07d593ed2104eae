//! Creates a comment, an issue, a review or a check run at most once, and keeps it up to date.
//!
//! GitHub can carry out a write and lose the answer. So a row records the intent first, and after
//! any doubt the marker is looked for before the write is made again.

use std::future::ready;
use std::time::Duration;

use chrono::{SubsecRound, TimeDelta};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;

use super::Publisher;
use super::error::{Result, Stop};
use super::text::digest;
use super::text::marker::{marked, unmarked};
use crate::github::{self, Check, CheckRun, IssueChange, NewLineComment, REQUEST_TIMEOUT, Text};
use crate::store::{Run, Time, Write};

/// The longest that one post may take, with its wait for a turn to write.
const DEADLINE: Duration = Duration::from_secs(45);
/// Another writer of the same post is most often done within this, so it is waited for.
const PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(30);
/// How many of our newest issues and pull requests are searched for a marker.
const NEWEST_ISSUES: usize = 500;

#[derive(Clone, Debug, Serialize)]
pub enum Post {
    Comment {
        issue: u64,
        body: String,
    },
    Issue {
        title: String,
        body: String,
        labels: Vec<String>,
    },
    Review {
        pull: u64,
        commit: String,
        body: String,
        comments: Vec<NewLineComment>,
    },
    Check(Check),
}

#[derive(Clone, Debug)]
pub struct Posted {
    /// An issue's number; else the id.
    pub id: u64,
    pub url: String,
}

#[derive(Clone, Copy)]
pub enum Keeping<'a> {
    /// A run's output, which is written under its lease and never edited. With the run's own words,
    /// to which Loops may have added.
    Output(&'a Run, &'a str),
    /// Edited while a run or a command is current.
    Passing,
    /// Edited for as long as the repository has loops.
    Standing,
}

impl Publisher {
    /// `render` is awaited once no other task or node is writing `key`, so the newest state wins.
    pub(super) async fn post(
        &self,
        key: &str,
        keeping: Keeping<'_>,
        render: impl Future<Output = Result<Post>> + Send,
    ) -> Result<Posted> {
        let (mut write, held_until) = self.hold(key, keeping).await?;
        let work = async { Box::pin(self.put(&mut write, keeping, &render.await?)).await };
        let in_time = self.clock.before(held_until - REQUEST_TIMEOUT, work).await;
        let result = in_time.unwrap_or_else(|| Err(timed_out().into()));
        // An edit that lands late would undo a newer one, so it is waited out like a creation.
        let may_land = matches!(
            result,
            Err(Stop::GitHub(github::Error::Unavailable {
                may_have_happened: true,
                ..
            }))
        );
        write.in_doubt |= may_land && write.remote_id.is_none();
        write.held_until = None;
        let mut db = self.store.write().await?;
        // If the hold ran out and another writer came, that one knows better.
        let stored = db.find_write(write.repository_id, key).await?;
        let mut write = stored
            .filter(|stored| stored.held_until != Some(held_until))
            .unwrap_or(write);
        if may_land {
            write.held_until = write
                .held_until
                .max(Some(self.clock.now() + REQUEST_TIMEOUT));
            write.digest = None;
        }
        db.save_write(&write).await?;
        db.commit().await?;
        match result {
            Err(stop) if may_land => Err(Stop::retry(REQUEST_TIMEOUT, stop.to_string())),
            result => result,
        }
    }

    /// The row as it was, and when the hold ends. Until then, the stored one says that a write is under way.
    async fn hold(&self, key: &str, keeping: Keeping<'_>) -> Result<(Write, Time)> {
        let (repository_id, hold) = (self.repository.id, DEADLINE + REQUEST_TIMEOUT);
        loop {
            let (mut db, now) = (self.store.write().await?, self.clock.now());
            if let Keeping::Output(run, _) = keeping {
                db.held_run(run).await?;
            }
            let new = || Write {
                repository_id,
                key: key.to_owned(),
                created_at: now,
                ..Write::default()
            };
            let mut write = db.find_write(repository_id, key).await?.unwrap_or_else(new);
            write.standing = matches!(keeping, Keeping::Standing);
            let Some(left) = write
                .held_until
                .and_then(|until| (until - now).to_std().ok())
            else {
                let until = (now + hold).trunc_subsecs(3);
                db.save_write(&Write {
                    held_until: Some(until),
                    in_doubt: write.remote_id.is_none(),
                    digest: None,
                    ..write.clone()
                })
                .await?;
                db.commit().await?;
                return Ok((write, until));
            };
            drop(db);
            let after = match (keeping, hold.checked_sub(left)) {
                // Under the lease nobody else writes it, so whoever held it is gone.
                (Keeping::Output(..), _) | (_, None) => left,
                (_, Some(held_for)) if held_for > PATIENCE => left.min(held_for),
                _ => {
                    tokio::time::sleep(POLL).await;
                    continue;
                }
            };
            return Err(Stop::retry(
                after,
                "an earlier write to GitHub may still be under way",
            ));
        }
    }

    async fn put(&self, write: &mut Write, keeping: Keeping<'_>, post: &Post) -> Result<Posted> {
        let wanted = Some(post.digest());
        // A standing issue may be older than this database.
        let may_exist = write.in_doubt || (write.standing && matches!(post, Post::Issue { .. }));
        if write.remote_id.is_none() && may_exist {
            let found = self.find(&write.key, post, "").await?;
            write.settle(found, None);
        } else if write.remote_id.is_none() && self.may_predate_restore(keeping, post).await? {
            // A restored run that works again can put other words under the same key.
            let words = match keeping {
                Keeping::Output(_, words) => words,
                _ => "",
            };
            let found = self.find(&write.key, post, words).await?;
            write.settle(found, None);
        }
        if let Some(posted) = write.posted() {
            if write.digest == wanted || !post.is_editable(keeping) {
                return Ok(posted);
            }
            match self.edit(posted.id, &write.key, post).await {
                Ok(()) => {
                    write.digest = wanted;
                    return Ok(posted);
                }
                Err(error) if error == github::Error::NotFound || error.says(410, "") => {
                    write.settle(None, None)
                }
                Err(error) => return Err(error.into()),
            }
        }
        let posted = match self.create(&write.key, post).await {
            Err(
                error @ github::Error::Unavailable {
                    may_have_happened: true,
                    ..
                },
            ) => self
                .find(&write.key, post, "")
                .await
                .ok()
                .flatten()
                .ok_or(error)?,
            created => created?,
        };
        write.settle(Some(posted.clone()), wanted);
        Ok(posted)
    }

    /// A restored database knows nothing of what was posted after its backup.
    async fn may_predate_restore(&self, keeping: Keeping<'_>, post: &Post) -> Result<bool> {
        let wanted_since = match (keeping, post) {
            // Run numbers are given out again, and the newest check of a name replaces the others anyway.
            (_, Post::Check(_)) => return Ok(false),
            (Keeping::Output(run, _), _) => run.created_at,
            _ => self.clock.now() - TimeDelta::days(1),
        };
        Ok(self.store.read().await?.restored_at().await? >= Some(wanted_since))
    }

    async fn create(&self, key: &str, post: &Post) -> github::Result<Posted> {
        let github = &self.github;
        Ok(match post {
            Post::Comment { issue, body } => github
                .create_comment(*issue, &marked(body, key))
                .await?
                .into(),
            Post::Issue {
                title,
                body,
                labels,
            } => issue_text(
                github
                    .create_issue(title, &marked(body, key), labels)
                    .await?,
            )
            .into(),
            Post::Review {
                pull,
                commit,
                body,
                comments,
            } => github
                .create_review(*pull, commit, &marked(body, key), comments)
                .await?
                .into(),
            Post::Check(check) => github.create_check(check).await?.into(),
        })
    }

    async fn edit(&self, id: u64, key: &str, post: &Post) -> github::Result<()> {
        match post {
            Post::Comment { body, .. } => self
                .github
                .edit_comment(id, &marked(body, key))
                .await
                .map(drop),
            Post::Issue { body, .. } => {
                let change = IssueChange {
                    body: Some(marked(body, key)),
                    ..IssueChange::default()
                };
                self.github.change_issue(id, &change).await.map(drop)
            }
            Post::Check(check) => self.github.update_check(id, check).await.map(drop),
            Post::Review { .. } => Ok(()),
        }
    }

    /// By its marker, and the `words` that it begins with.
    async fn find(&self, key: &str, post: &Post, words: &str) -> github::Result<Option<Posted>> {
        let (github, us) = (&self.github, self.github.bot_login().await?);
        let texts: BoxStream<'static, github::Result<Text>> = match post {
            Post::Comment { issue, .. } => github
                .comments(*issue)
                .map_ok(|comment| comment.text)
                .boxed(),
            Post::Issue { .. } => github
                .issues_by(&us, "all")
                .take(NEWEST_ISSUES)
                .map_ok(issue_text)
                .boxed(),
            Post::Review { pull, .. } => github.reviews(*pull).map_ok(|review| review.text).boxed(),
            Post::Check(check) => {
                let (id, slug) = (
                    Some(check.external_id.clone()),
                    us.strip_suffix("[bot]").map(str::to_owned),
                );
                let mut ours = github
                    .check_runs_named(&check.commit, &check.name)
                    .try_filter(move |found| {
                        ready(
                            found.external_id == id
                                && found.app.as_ref().is_some_and(|app| app.slug == slug),
                        )
                    });
                return Ok(ours.try_next().await?.map(Posted::from));
            }
        };
        let is_it = |(said, its_key): (&str, &str)| {
            its_key == key && said.trim_start().starts_with(words.trim())
        };
        let mut ours = texts
            .try_filter(|text| ready(text.is_by(&us) && unmarked(text.body()).is_some_and(is_it)));
        Ok(ours.try_next().await?.map(Posted::from))
    }
}

impl Post {
    pub fn digest(&self) -> String {
        digest(&serde_json::json!(self).to_string())
    }

    fn is_editable(&self, keeping: Keeping<'_>) -> bool {
        let appends = matches!(self, Self::Check(check) if !check.annotations.is_empty());
        !appends && !matches!(keeping, Keeping::Output(..))
    }
}

impl Write {
    pub(super) fn posted(&self) -> Option<Posted> {
        Some(Posted {
            id: self.remote_id?,
            url: self.url.clone().unwrap_or_default(),
        })
    }

    fn settle(&mut self, posted: Option<Posted>, digest: Option<String>) {
        (self.remote_id, self.url) = posted.map(|posted| (posted.id, posted.url)).unzip();
        self.in_doubt = false;
        self.digest = digest;
    }
}

/// An issue is addressed by its number.
fn issue_text(issue: github::Issue) -> Text {
    Text {
        id: issue.number,
        ..issue.text
    }
}

fn timed_out() -> github::Error {
    github::Error::Unavailable {
        cause: "it did not answer in time".into(),
        may_have_happened: true,
    }
}

impl From<Text> for Posted {
    fn from(text: Text) -> Self {
        Self {
            id: text.id,
            url: text.html_url,
        }
    }
}

impl From<CheckRun> for Posted {
    fn from(check: CheckRun) -> Self {
        Self {
            id: check.id,
            url: check.html_url.unwrap_or_default(),
        }
    }
}
