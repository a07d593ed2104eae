//! What a payload says of its subject, for filters.

use serde_json::Value;

use super::{Item, Payload};
use crate::trigger::{Changed, Facts, Filter};

impl Item {
    pub fn facts(&self) -> Facts {
        Facts {
            title: self.title.clone(),
            author: self.user.login.clone(),
            labels: self.labels.iter().map(|label| label.name.clone()).collect(),
            assignees: self
                .assignees
                .iter()
                .map(|user| user.login.clone())
                .collect(),
            milestone: self
                .milestone
                .as_ref()
                .map(|milestone| milestone.title.clone()),
            issue_type: self.kind.as_ref().map(|kind| kind.name.clone()),
            base: self.base.as_ref().map(|branch| branch.name.clone()),
            head: self.head.as_ref().map(|branch| branch.name.clone()),
            closed: self.state == "closed",
            draft: self.draft,
            fork: self.is_fork(),
            bot: self.user.is_bot(),
            ..Facts::default()
        }
    }
}

impl Payload {
    pub fn facts(&self) -> Facts {
        let Some(item) = self.item() else {
            let branch = self
                .repository
                .as_ref()
                .map(|place| place.default_branch.clone());
            let title = match (&self.release, self.commits.last()) {
                (Some(release), _) if release.name.is_empty() => &release.tag_name,
                (Some(release), _) => &release.name,
                (_, Some(commit)) => commit.message.lines().next().unwrap_or_default(),
                _ => self.client_payload["title"].as_str().unwrap_or_default(),
            };
            return Facts {
                title: title.to_owned(),
                author: self.sender.login.clone(),
                bot: self.sender.is_bot(),
                base: branch.clone(),
                head: branch,
                paths: (!self.hides_paths()).then(|| self.pushed_paths().cloned().collect()),
                ..Facts::default()
            };
        };
        let facts = item.facts();
        let added = match (&*self.action, &self.label) {
            ("labeled", Some(label)) => vec![label.name.clone()],
            ("opened", _) => facts.labels.clone(),
            _ => Vec::new(),
        };
        Facts {
            changed: self.changed(),
            added,
            ..facts
        }
    }

    pub fn changed(&self) -> Vec<Changed> {
        if let Some((field, _)) = self.changed_field() {
            let status = field
                .eq_ignore_ascii_case("status")
                .then_some(Changed::Status);
            return status.into_iter().chain([Changed::Field]).collect();
        }
        match &*self.action {
            "labeled" | "unlabeled" => vec![Changed::Labels],
            "assigned" | "unassigned" => vec![Changed::Assignees],
            "milestoned" | "demilestoned" => vec![Changed::Milestone],
            "typed" | "untyped" => vec![Changed::Type],
            "edited" => [("title", Changed::Title), ("body", Changed::Body)]
                .into_iter()
                .filter_map(|(key, changed)| self.changes.get(key).map(|_| changed))
                .collect(),
            _ if self.sub_issue.is_some() => vec![Changed::Links],
            _ => Vec::new(),
        }
    }

    /// Whether this event added one of several labels or assignees of which any will do for `filter`.
    pub fn adds_an_alternative(&self, filter: &Filter) -> bool {
        let added = match &*self.action {
            "labeled" => self.label.as_ref().map(|label| &*label.name),
            "assigned" => self.assignee.as_ref().map(|user| &*user.login),
            _ => None,
        };
        added.is_some_and(|name| filter.offers_among_others(name))
    }

    /// The project field that changed, and its value before.
    fn changed_field(&self) -> Option<(&str, Option<String>)> {
        let change = self.changes.get("field_value")?;
        let was = &change["from"];
        let was = match was.get("name").or(was.get("title")).unwrap_or(was) {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        Some((change["field_name"].as_str().unwrap_or_default(), was))
    }

    /// `facts` as they were before this event, as far as it tells. `None` for a new issue.
    pub fn undo(&self, facts: &Facts) -> Option<Facts> {
        let mut before = facts.clone();
        let label = self.label.iter().map(|label| label.name.clone());
        let assignee = self.assignee.iter().map(|user| user.login.clone());
        match &*self.action {
            "opened" | "transferred" => return None,
            "labeled" => before
                .labels
                .retain(|name| !label.clone().any(|added| added == *name)),
            "unlabeled" => before.labels.extend(label),
            "assigned" => before
                .assignees
                .retain(|login| !assignee.clone().any(|added| added == *login)),
            "unassigned" => before.assignees.extend(assignee),
            "milestoned" => before.milestone = None,
            "demilestoned" => before.milestone = Some(self.milestone.title.clone()),
            "typed" => before.issue_type = None,
            "untyped" => before.issue_type = Some(self.kind.name.clone()),
            "closed" | "reopened" => before.closed = self.action == "reopened",
            _ => {}
        }
        if let Some(title) = self.changes["title"]["from"].as_str() {
            before.title = title.to_owned();
        }
        if let (Some((field, was)), Some(fields)) = (self.changed_field(), &mut before.fields) {
            fields.insert(field.to_owned(), was.into_iter().collect());
        }
        before.changed.clear();
        before.added.clear();
        Some(before)
    }
}
