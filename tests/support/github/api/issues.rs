//! Issues, and what pull requests share with them.

use std::collections::BTreeMap;

use super::LONGEST_BODY;
use super::comments::Reaction;
use super::prelude::*;
use super::pulls::Pull;

pub const EITHER: &str = "issues|pull_requests";

pub const ROUTES: &[Route] = &[
    repo("GET issues", EITHER, list),
    repo("POST issues", "issues", create),
    repo("GET issues/{issue_number}", EITHER, get),
    repo("PATCH issues/{issue_number}", EITHER, update),
];

#[derive(Clone, Debug, Default)]
pub struct Issue {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    pub milestone: Option<String>,
    pub issue_type: Option<String>,
    /// In the organisation's project.
    pub fields: BTreeMap<String, String>,
    pub state_reason: Option<String>,
    pub reactions: Vec<Reaction>,
    pub created_at: Time,
    pub updated_at: Time,
    pub closed_at: Option<Time>,
    pub closed_by: Option<String>,
    pub(in crate::support::github) id: u64,
    /// Only changes of labels and assignees.
    pub(in crate::support::github) events: Vec<Value>,
    pub(in crate::support::github) pull: Option<Pull>,
}

impl Issue {
    /// `open` or `closed`.
    pub fn state(&self) -> &'static str {
        self.closed_at.map_or("open", |_| "closed")
    }

    pub(super) fn node_id(&self) -> String {
        format!("{}_{}", self.pull.as_ref().map_or("I", |_| "PR"), self.id)
    }
}

impl Repository {
    pub fn issue(&self, number: u64) -> Result<&Issue, Reply> {
        self.issues
            .get(&number)
            .ok_or_else(|| match (1..=self.last_number).contains(&number) {
                true => Reply::error(410, "This issue was deleted"),
                false => not_found(),
            })
    }

    /// For a change, so it counts as updated.
    pub fn issue_mut(&mut self, number: u64) -> Result<&mut Issue, Reply> {
        self.issue(number)?;
        let issue = self.issues.get_mut(&number).unwrap();
        issue.updated_at = self.site.now();
        Ok(issue)
    }

    /// Gives its number.
    pub fn open(&mut self, call: &Call, pull: Option<Pull>) -> Result<u64, Reply> {
        let title = call
            .limited("title", 256)?
            .filter(|title| !title.trim().is_empty());
        let issue = Issue {
            title: title
                .ok_or_else(|| Reply::invalid("title can't be blank"))?
                .to_owned(),
            body: call
                .limited("body", LONGEST_BODY)?
                .unwrap_or_default()
                .to_owned(),
            id: self.site.next_id(),
            number: self.last_number + 1,
            author: call.actor.clone(),
            created_at: self.site.now(),
            updated_at: self.site.now(),
            pull,
            ..Issue::default()
        };
        self.last_number = issue.number;
        self.issues.insert(issue.number, issue);
        Ok(self.last_number)
    }

    /// What the issue and pull request forms have in common.
    pub fn subject_json(&self, issue: &Issue) -> Value {
        let (number, kind) = (
            issue.number,
            issue.pull.as_ref().map_or("issues", |_| "pull"),
        );
        json!({
            "id": issue.id,
            "node_id": issue.node_id(),
            "number": number,
            "html_url": format!("{}/{kind}/{number}", self.html_url()),
            "title": issue.title,
            "body": Some(&issue.body).filter(|body| !body.is_empty()),
            "state": issue.state(),
            "locked": false,
            "user": self.site.author(&issue.author),
            "author_association": self.association(&issue.author),
            "labels": self.labels_json(&issue.labels),
            "assignee": issue.assignees.first().map(|it| self.site.user(it)),
            "assignees": self.site.users(&issue.assignees),
            "milestone": issue.milestone.as_ref().map(|title| self.milestone_json(title)),
            "comments": self.comments.values().filter(|it| it.number == number && it.place.is_none()).count(),
            "created_at": stamp(issue.created_at),
            "updated_at": stamp(issue.updated_at),
            "closed_at": issue.closed_at.map(stamp),
        })
    }

    pub fn issue_json(&self, issue: &Issue) -> Value {
        let mut more = json!({
            "url": format!("{}/issues/{}", self.url(), issue.number),
            "repository_url": self.url(),
            "state_reason": issue.state_reason,
            "type": issue.issue_type.as_deref().map(super::labels::type_json),
            "closed_by": issue.closed_by.as_ref().map(|it| self.site.user(it)),
        });
        if let Some(pull) = &issue.pull {
            more["draft"] = pull.draft.into();
            more["pull_request"] = json!({
                "url": format!("{}/pulls/{}", self.url(), issue.number),
                "html_url": format!("{}/pull/{}", self.html_url(), issue.number),
                "merged_at": pull.merged_by.as_ref().and(issue.closed_at).map(stamp),
            });
        }
        merged(self.subject_json(issue), more)
    }

    /// An `issues` or a `pull_request` event, whichever the number is.
    pub fn emit_about(&mut self, number: u64, action: &str, sender: &str, more: Value) {
        let issue = &self.issues[&number];
        let (event, subject) = match issue.pull {
            Some(_) => (
                "pull_request",
                json!({"number": number, "pull_request": self.pull_json(issue)}),
            ),
            None => ("issues", json!({"issue": self.issue_json(issue)})),
        };
        self.emit(event, action, sender, merged(subject, more));
    }

    pub fn close(&mut self, user: &str, number: u64, reason: &str) {
        let now = self.site.now();
        if let Ok(issue) = self.issue_mut(number)
            && issue.closed_at.is_none()
        {
            (issue.closed_at, issue.closed_by) = (Some(now), Some(user.to_owned()));
            issue.state_reason = issue.pull.is_none().then(|| reason.to_owned());
            self.emit_about(number, "closed", user, json!({}));
        }
    }

    /// The title, the body and the state, as a `PATCH` of either kind gives them.
    pub fn edit(&mut self, call: &Call, number: u64) -> Result<(), Reply> {
        let (title, body) = (
            call.limited("title", 256)?,
            call.limited("body", LONGEST_BODY)?,
        );
        let reopens = call.text("state") == Some("open") && self.issue(number)?.closed_at.is_some();
        if reopens {
            self.prepare_to_reopen(number)?;
        }
        let issue = self.issue_mut(number)?;
        let mut changes = json!({});
        for (key, old, new) in [
            ("title", &mut issue.title, title),
            ("body", &mut issue.body, body),
        ] {
            if let Some(new) = new.filter(|new| new != old) {
                changes[key] = json!({"from": std::mem::replace(old, new.to_owned())});
            }
        }
        if reopens {
            (issue.closed_at, issue.closed_by) = (None, None);
            issue.state_reason = issue.pull.is_none().then(|| "reopened".to_owned());
            self.emit_about(number, "reopened", &call.actor, json!({}));
        }
        if changes != json!({}) {
            self.emit_about(number, "edited", &call.actor, json!({"changes": changes}));
        }
        if call.text("state") == Some("closed") {
            self.close(
                &call.actor,
                number,
                call.text("state_reason").unwrap_or("completed"),
            );
        }
        Ok(())
    }

    /// Those in the state, and in the order, that the query asks for.
    pub fn listed(&self, call: &Call) -> Vec<&Issue> {
        let state = call.query("state").unwrap_or("open");
        let all = self.issues.values();
        let mut issues: Vec<_> = all
            .filter(|it| state == "all" || state == it.state())
            .collect();
        if call.query("sort") == Some("updated") {
            issues.sort_by_key(|issue| issue.updated_at);
        }
        if call.query("direction") != Some("asc") {
            issues.reverse();
        }
        issues
    }
}

fn list(repository: &mut Repository, call: &Call) -> Answer {
    let labels = call
        .query("labels")
        .into_iter()
        .flat_map(|it| it.split(','));
    let fits = |issue: &&Issue| {
        call.wants("creator", &issue.author)
            && call.is_recent(issue.updated_at)
            && labels
                .clone()
                .all(|label| issue.labels.iter().any(|it| it.eq_ignore_ascii_case(label)))
    };
    let issues = repository.listed(call).into_iter().filter(fits);
    call.page(issues.map(|issue| repository.issue_json(issue)).collect())
}

fn get(repository: &mut Repository, call: &Call) -> Answer {
    ok(repository.issue_json(repository.issue(call.number("issue_number"))?))
}

fn create(repository: &mut Repository, call: &Call) -> Answer {
    if repository.rules.no_issues {
        return Err(Reply::error(
            410,
            "Issues has been disabled in this repository.",
        ));
    }
    let sorting = repository.sorting_in(call)?;
    let number = repository.open(call, None)?;
    // Every event of a new issue shows it with all of its labels.
    let events = repository.sort(number, sorting)?;
    for (action, more) in [("opened", json!({}))].into_iter().chain(events) {
        repository.emit_about(number, action, &call.actor, more);
    }
    created(repository.issue_json(repository.issue(number)?))
}

fn update(repository: &mut Repository, call: &Call) -> Answer {
    let number = call.number("issue_number");
    let sorting = repository.sorting_in(call)?;
    repository.edit(call, number)?;
    repository.sort_and_emit(&call.actor, number, sorting)?;
    get(repository, call)
}
