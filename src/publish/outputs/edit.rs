//! Edits of an issue's fields. Only what differs is written, and a field that fails holds up no other.

use itertools::Itertools;

use super::issue::same_name;
use crate::config::OutputKind;
use crate::github::{self, Issue, IssueChange};
use crate::publish::error::{Result, refusal};
use crate::publish::publication::Publication;
use crate::publish::{Action, Published, Written};
use crate::run::{IssueEdit, IssueState};

impl Publication<'_> {
    pub(super) async fn edit_issue(&self, key: &str, edit: &IssueEdit) -> Result<Published> {
        let issue = self.github.issue(edit.issue.unwrap_or_default()).await?;
        // If an earlier attempt got this far, what looks unchanged may be its work.
        let begun = format!("{key}/begun");
        let mut edited = self.memo(&begun).await?.is_some();
        self.remember_step(&begun, &Published::default()).await?;

        let mut published = Published::default();
        let notes = &mut published.notes;
        let missing = edit
            .assignees
            .iter()
            .filter(|login| !issue.is_assigned_to(login.trim_start_matches('@')));
        let missing = missing.cloned().collect_vec();
        edited |= self.edit_labels(&issue, edit, notes).await?;
        edited |= self.assign(issue.number, &missing, notes).await?;
        edited |= self
            .edit_type(&issue, edit.issue_type.as_deref(), notes)
            .await?;
        edited |= self
            .edit_status(issue.number, edit.status.as_deref(), notes)
            .await?;
        edited |= self.edit_the_rest(&issue, edit, notes).await?;
        if edited {
            let written = Written::on(
                OutputKind::IssueEdits,
                Action::Updated,
                issue.number,
                &issue.text.html_url,
            );
            published
                .written
                .push(written.titled(edit.title.as_ref().unwrap_or(&issue.title)));
        } else {
            self.release(key).await?;
        }
        Ok(published)
    }

    async fn edit_labels(
        &self,
        issue: &Issue,
        edit: &IssueEdit,
        notes: &mut Vec<String>,
    ) -> Result<bool> {
        let missing = edit
            .labels
            .iter()
            .filter(|name| !issue.labels.iter().any(|has| same_name(&has.name, name)));
        let missing = missing.cloned().collect_vec();
        let labels = self.existing_labels(&missing, notes).await?;
        let mut edited = self.label(issue.number, &labels, notes).await?;
        for label in &issue.labels {
            if edit
                .remove_labels
                .iter()
                .any(|name| same_name(name, &label.name))
            {
                let removed = self
                    .writer()
                    .await?
                    .remove_label(issue.number, &label.name)
                    .await;
                edited |= went_through(removed, issue.number, notes)?;
            }
        }
        Ok(edited)
    }

    /// GitHub refuses an unknown type, or drops it without a word.
    async fn edit_type(
        &self,
        issue: &Issue,
        wanted: Option<&str>,
        notes: &mut Vec<String>,
    ) -> Result<bool> {
        let has = |issue: &Issue, name| {
            issue
                .issue_type
                .as_ref()
                .is_some_and(|kind| same_name(&kind.name, name))
        };
        let Some(name) = wanted.filter(|name| !has(issue, name)) else {
            return Ok(false);
        };
        let change = IssueChange {
            issue_type: Some(name.to_owned()),
            ..IssueChange::default()
        };
        let changed = refusal(
            self.writer()
                .await?
                .change_issue(issue.number, &change)
                .await,
        )?;
        let is_set = changed.is_ok_and(|issue| has(&issue, name));
        if !is_set {
            notes.push(format!(
                "#{} cannot be given the type {}.",
                issue.number,
                self.quoted(name)
            ));
        }
        Ok(is_set)
    }

    async fn edit_status(
        &self,
        number: u64,
        wanted: Option<&str>,
        notes: &mut Vec<String>,
    ) -> Result<bool> {
        let Some(status) = wanted else {
            return Ok(false);
        };
        let items = match self.github.project_items(number).await {
            Ok(items) => items,
            refused => return went_through(refused, number, notes),
        };
        if items.iter().all(|item| item.move_to(status).is_none()) {
            notes.push(format!(
                "#{number} is in no project that has the status {}.",
                self.quoted(status)
            ));
        }
        let moves = items
            .iter()
            .filter(|item| !item.has_status(status))
            .filter_map(|item| item.move_to(status))
            .collect_vec();
        let mut edited = false;
        for to in moves {
            edited |= went_through(
                self.writer().await?.set_project_status(&to).await,
                number,
                notes,
            )?;
        }
        Ok(edited)
    }

    async fn edit_the_rest(
        &self,
        issue: &Issue,
        edit: &IssueEdit,
        notes: &mut Vec<String>,
    ) -> Result<bool> {
        let state = edit.state.map(|state| match state {
            IssueState::Open => "open",
            IssueState::Closed => "closed",
        });
        let mut change = IssueChange {
            title: edit.title.clone().filter(|title| *title != issue.title),
            state: state.filter(|state| *state != issue.state),
            ..IssueChange::default()
        };
        if let Some(title) = &edit.milestone
            && !issue
                .milestone
                .as_ref()
                .is_some_and(|has| same_name(&has.title, title))
        {
            let milestones = self.github.open_milestones().await?;
            change.milestone = milestones
                .iter()
                .find(|open| same_name(&open.title, title))
                .map(|open| open.number);
            if change.milestone.is_none() {
                notes.push(format!(
                    "There is no open milestone {}.",
                    self.quoted(title)
                ));
            }
        }
        if change == IssueChange::default() {
            return Ok(false);
        }
        went_through(
            self.writer()
                .await?
                .change_issue(issue.number, &change)
                .await,
            issue.number,
            notes,
        )
    }
}

fn went_through<T>(
    result: github::Result<T>,
    number: u64,
    notes: &mut Vec<String>,
) -> Result<bool> {
    let refusal = refusal(result)?.err();
    notes.extend(
        refusal
            .as_ref()
            .map(|error| format!("A part of the edit of #{number} failed. {error}")),
    );
    Ok(refusal.is_none())
}
