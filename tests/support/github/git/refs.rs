//! Moving a ref: the rules that can refuse it, and all that follows from it.

use git2::Oid;
use serde_json::{Value, json};

use super::login_of;
use crate::support::github::auth::Caller;
use crate::support::github::repository::Repository;
use crate::support::github::site::stamp;

pub enum Refusal {
    /// The path of the workflow.
    Workflow(String),
    Rule(&'static str),
    Hidden,
}

impl Repository {
    /// The ref of `topic`, or of `stranger:topic`, which is in a fork.
    pub fn ref_of(&self, branch: &str) -> String {
        match branch.split_once(':') {
            Some((owner, branch)) if !owner.eq_ignore_ascii_case(&self.owner.login) => {
                format!("refs/forks/{owner}/{branch}")
            }
            Some((_, branch)) => format!("refs/heads/{branch}"),
            None => format!("refs/heads/{branch}"),
        }
    }

    pub fn target(&self, name: &str) -> Option<Oid> {
        self.git().refname_to_id(name).ok()
    }

    /// Those whose names start with `prefix`, in order.
    pub fn refs(&self, prefix: &str) -> Vec<(String, Oid)> {
        let git = self.git();
        let all = git.references().unwrap().map(Result::unwrap);
        let mut refs: Vec<_> = all
            .filter_map(|it| Some((it.name().ok()?.to_owned(), it.target()?)))
            .filter(|(name, _)| name.starts_with(prefix))
            .collect();
        refs.sort();
        refs
    }

    /// Why `caller` may not move the ref to `new`.
    pub fn refusal(&self, caller: &Caller, name: &str, new: Option<Oid>) -> Option<Refusal> {
        if name.starts_with("refs/pull/") || name.starts_with("refs/forks/") {
            return Some(Refusal::Hidden);
        }
        let branch = name.strip_prefix("refs/heads/")?;
        if matches!(caller, Caller::Verb) {
            return None;
        }
        if self.rules.protected.iter().any(|it| branch.starts_with(it)) {
            return Some(Refusal::Rule("Cannot update this protected ref."));
        }
        for commit in self.history(self.resolve("HEAD"), new?) {
            let parent = self.parent_of(commit);
            if self.rules.signatures && self.signature_of(commit).is_none() {
                return Some(Refusal::Rule("Commits must have verified signatures."));
            }
            if let Some(secret) = &self.rules.secret
                && self
                    .changes(parent, commit)
                    .iter()
                    .any(|it| it.diff.contains(secret))
            {
                return Some(Refusal::Rule("Push cannot contain secrets"));
            }
            let mut paths = self
                .changed_paths(parent, commit)
                .into_iter()
                .map(|it| it.0);
            if let Some(path) = paths.find(|path| path.starts_with(".github/workflows/"))
                && !caller.has("workflows", "write")
            {
                return Some(Refusal::Workflow(path));
            }
        }
        None
    }

    /// `None` deletes it.
    pub fn move_ref(&mut self, user: &str, name: &str, new: Option<Oid>) {
        let (git, old) = (self.git(), self.target(name));
        match new {
            _ if old == new => return,
            Some(new) => drop(git.reference(name, new, true, "").unwrap()),
            None => git.find_reference(name).unwrap().delete().unwrap(),
        }
        if name.starts_with("refs/heads/") || name.starts_with("refs/tags/") {
            self.pushed_at = self.site.now();
            let push = self.push_json(user, name, old, new);
            self.events.push(("push", push));
        }
        if let (Some(branch), Some(new)) = (name.strip_prefix("refs/heads/"), new) {
            self.request_suite(user, branch, new);
        }
        self.follow_ref(user, name, new);
    }

    /// Whether git could hold a ref of this name beside the others.
    pub fn has_room_for(&self, name: &str) -> bool {
        let nested = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}/"));
        let clashes = |(other, _): &(String, Oid)| nested(name, other) || nested(other, name);
        git2::Reference::is_valid_name(name) && !self.refs("refs/").iter().any(clashes)
    }

    fn push_json(&self, user: &str, name: &str, old: Option<Oid>, new: Option<Oid>) -> Value {
        let sha = |id: Option<Oid>| id.map_or("0".repeat(40), |id| id.to_string());
        let head = new.and_then(|new| self.resolve(&new.to_string()));
        let known = old.or_else(|| {
            self.resolve("HEAD")
                .filter(|_| name != self.ref_of(&self.default_branch))
        });
        let history = head
            .map(|head| self.history(known, head))
            .unwrap_or_default();
        let commits: Vec<_> = history
            .into_iter()
            .take(2048)
            .rev()
            .map(|id| self.pushed_commit_json(id))
            .collect();
        json!({
            "ref": name,
            "before": sha(old),
            "after": sha(new),
            "created": old.is_none(),
            "deleted": new.is_none(),
            "forced": old.zip(new).is_some_and(|(old, new)| !self.contains(new, old)),
            "compare": format!("{}/compare/{}...{}", self.html_url(), sha(old), sha(new)),
            "head_commit": commits.last().cloned().or_else(|| head.map(|id| self.pushed_commit_json(id))),
            "commits": commits,
            "pusher": {"name": user},
            "sender": self.site.user(user),
        })
    }

    fn pushed_commit_json(&self, id: Oid) -> Value {
        let git = self.git();
        let commit = git.find_commit(id).unwrap();
        let person = |who: git2::Signature<'_>| {
            let email = who.email().unwrap_or_default();
            json!({"name": who.name().unwrap_or_default(), "email": email, "username": login_of(email)})
        };
        let changed = self.changed_paths(commit.parent_id(0).ok(), id);
        let paths = |status| -> Vec<_> {
            changed
                .iter()
                .filter(|it| it.1 == status)
                .map(|it| &it.0)
                .collect()
        };
        json!({
            "id": id.to_string(),
            "tree_id": commit.tree_id().to_string(),
            "distinct": true,
            "message": commit.message().unwrap_or_default(),
            "timestamp": chrono::DateTime::from_timestamp(commit.time().seconds(), 0).map(stamp),
            "url": format!("{}/commit/{id}", self.html_url()),
            "author": person(commit.author()),
            "committer": person(commit.committer()),
            "added": paths("added"),
            "removed": paths("removed"),
            "modified": paths("modified"),
        })
    }
}
