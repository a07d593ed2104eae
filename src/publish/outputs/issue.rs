//! New issues, with their labels and assignees.

use futures_util::{StreamExt, TryStreamExt};
use itertools::Itertools;

use crate::config::OutputKind;
use crate::github::{Issue, IssueChange};
use crate::publish::error::{Result, refusal};
use crate::publish::posts::Post;
use crate::publish::publication::Publication;
use crate::publish::text::{code, cut, marker};
use crate::publish::{Action, Published, Written};
use crate::run::NewIssue;

/// Of our open issues and pull requests, the newest this many are searched for older reports.
const SEARCHED: usize = 300;
const MOST_CLOSED: usize = 10;
/// GitHub's own limits on one issue.
const MOST_LABELS: usize = 100;
const MOST_ASSIGNEES: usize = 10;
const LONGEST_NAME: usize = 250;

impl Publication<'_> {
    pub(super) async fn open_issue(&self, key: &str, new: &NewIssue) -> Result<Published> {
        let mut published = Published::default();
        let labels = self
            .existing_labels(&new.labels, &mut published.notes)
            .await?;
        let older = self.older_issues().await?;
        let mut body = new.body.clone();
        if !older.is_empty() {
            body += &format!(
                "\n\nThis replaces {}.",
                older
                    .iter()
                    .map(|issue| format!("#{}", issue.number))
                    .join(", ")
            );
        }
        let post = Post::Issue {
            title: new.title.clone(),
            body: self.signed(&body),
            labels,
        };
        let posted = self.create_once(key, &new.body, post).await?;
        published.written.push(
            Written::on(OutputKind::Issues, Action::Opened, posted.id, &posted.url)
                .titled(&new.title),
        );
        // Not in the same call, which one who cannot be assigned would fail.
        self.assign(posted.id, &new.assignees, &mut published.notes)
            .await?;

        for issue in older.iter().filter(|issue| issue.number < posted.id) {
            match refusal(
                self.writer()
                    .await?
                    .change_issue(issue.number, &IssueChange::close())
                    .await,
            )? {
                Ok(_) => published.written.push(
                    Written::on(
                        OutputKind::Issues,
                        Action::Closed,
                        issue.number,
                        &issue.text.html_url,
                    )
                    .titled(&issue.title),
                ),
                Err(error) => published
                    .notes
                    .push(format!("#{} was not closed. {error}", issue.number)),
            }
        }
        Ok(published)
    }

    /// What `close-older` closes: the open issues of the loop's other runs, unless a person reopened them.
    async fn older_issues(&self) -> Result<Vec<Issue>> {
        if !self
            .run
            .definition
            .outputs
            .issues
            .as_ref()
            .is_some_and(|output| output.close_older)
        {
            return Ok(Vec::new());
        }
        let us = self.github.bot_login().await?;
        let open: Vec<Issue> = self
            .github
            .issues_by(&us, "open")
            .take(SEARCHED)
            .try_collect()
            .await?;
        let (of_loop, of_run) = (marker::of_loop(&self.loop_key), marker::of_run(self.run));
        let older = open.into_iter().filter(|issue| {
            let key = marker::key_in(issue.text.body()).unwrap_or_default();
            let is_older = issue.text.is_by(&us)
                && key.starts_with(&of_loop)
                && !key.starts_with(&of_run)
                && !marker::is_after(key, self.run);
            is_older
                && issue.pull_request.is_none()
                && issue.state_reason.as_deref() != Some("reopened")
        });
        Ok(older.take(MOST_CLOSED).collect())
    }

    /// Those of `wanted` that the repository has, as it spells them. GitHub would create the others.
    pub(in crate::publish) async fn existing_labels(
        &self,
        wanted: &[String],
        notes: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let all = self.github.labels().await?;
        let mut labels = Vec::new();
        for name in wanted
            .iter()
            .unique_by(|name| name.to_lowercase())
            .take(MOST_LABELS)
        {
            match all.iter().find(|label| same_name(&label.name, name)) {
                Some(label) => labels.push(label.name.clone()),
                None => notes.push(format!(
                    "There is no label {}, so it was left out.",
                    self.quoted(name)
                )),
            }
        }
        Ok(labels)
    }

    /// Says whether any was added.
    pub(in crate::publish) async fn label(
        &self,
        number: u64,
        labels: &[String],
        notes: &mut Vec<String>,
    ) -> Result<bool> {
        if labels.is_empty() {
            return Ok(false);
        }
        let added = refusal(self.writer().await?.add_labels(number, labels).await)?;
        notes.extend(
            added
                .as_ref()
                .err()
                .map(|error| format!("#{number} was not labelled. {error}")),
        );
        Ok(added.is_ok())
    }

    /// Says whether anybody was assigned.
    pub(super) async fn assign(
        &self,
        number: u64,
        people: &[String],
        notes: &mut Vec<String>,
    ) -> Result<bool> {
        let logins = people
            .iter()
            .map(|login| login.trim().trim_start_matches('@').to_lowercase());
        let logins = logins.unique().take(MOST_ASSIGNEES).collect_vec();
        if logins.is_empty() {
            return Ok(false);
        }
        let issue = refusal(self.writer().await?.add_assignees(number, &logins).await)?;
        let left_out = logins
            .iter()
            .filter(|login| {
                !issue
                    .as_ref()
                    .is_ok_and(|issue| issue.is_assigned_to(login))
            })
            .collect_vec();
        notes.extend(
            left_out
                .iter()
                .map(|login| format!("{} cannot be assigned to #{number}.", self.quoted(login))),
        );
        Ok(left_out.len() < logins.len())
    }

    /// A name of the agent's choosing, for a note.
    pub(super) fn quoted(&self, name: &str) -> String {
        code(&cut(&self.inert.clean(name), LONGEST_NAME))
    }
}

pub(super) fn same_name(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}
