//! Pull requests, which follow their branches while they are open.

use git2::Oid;

use super::Issue;
use super::commits::{change_json, diff_reply};
use super::prelude::*;
use crate::support::github::git::Change;
use crate::support::github::site::id_of;

pub const ROUTES: &[Route] = &[
    repo("GET pulls", "pull_requests", list),
    repo("POST pulls", "pull_requests", create),
    repo("GET pulls/{pull_number}", "pull_requests", get),
    repo("PATCH pulls/{pull_number}", "pull_requests", update),
    repo("GET pulls/{pull_number}/files", "pull_requests", files),
    repo("GET pulls/{pull_number}/commits", "pull_requests", commits),
    repo("GET commits/{commit_sha}/pulls", "pull_requests", of_commit),
];

#[derive(Clone, Debug)]
pub struct Pull {
    /// `topic`, or `stranger:topic` in a fork.
    pub head: String,
    pub head_sha: Oid,
    pub base: String,
    pub base_sha: Oid,
    pub draft: bool,
    pub reviewers: Vec<String>,
    pub teams: Vec<String>,
    pub merged_by: Option<String>,
    pub merge_commit: Option<Oid>,
}

impl Repository {
    pub fn pulls(&self) -> impl Iterator<Item = (&Issue, &Pull)> {
        self.issues
            .values()
            .filter_map(|issue| Some((issue, issue.pull.as_ref()?)))
    }

    pub fn open_pulls(&self) -> impl Iterator<Item = (&Issue, &Pull)> {
        self.pulls().filter(|(issue, _)| issue.closed_at.is_none())
    }

    pub fn pull(&self, number: u64) -> Result<&Pull, Reply> {
        self.issue(number)?.pull.as_ref().ok_or_else(not_found)
    }

    pub fn pull_mut(&mut self, number: u64) -> Result<&mut Pull, Reply> {
        self.issue_mut(number)?.pull.as_mut().ok_or_else(not_found)
    }

    pub fn changes_in(&self, pull: &Pull) -> Vec<Change> {
        self.changes(self.merge_base(pull.base_sha, pull.head_sha), pull.head_sha)
    }

    fn side_json(&self, branch: &str, sha: Oid) -> Value {
        let (owner, name, repository) = match branch.split_once(':') {
            None => (self.site.account(&self.owner), branch, self.json()),
            Some((owner, name)) if self.deleted_forks.iter().any(|it| it == owner) => {
                (self.site.user(owner), name, Value::Null)
            }
            Some((owner, name)) => {
                let full_name = format!("{owner}/{}", self.name);
                let fork = json!({
                    "id": id_of(&full_name),
                    "fork": true,
                    "owner": self.site.user(owner),
                    "url": format!("{}/repos/{full_name}", self.site.api),
                    "html_url": format!("{}/{full_name}", self.site.web),
                    "clone_url": format!("{}/{full_name}.git", self.site.web),
                    "full_name": full_name,
                });
                (self.site.user(owner), name, merged(self.json(), fork))
            }
        };
        let label = format!("{}:{name}", owner["login"].as_str().unwrap());
        json!({"label": label, "ref": name, "sha": sha.to_string(), "user": owner, "repo": repository})
    }

    /// As lists give it.
    pub fn simple_pull_json(&self, issue: &Issue) -> Value {
        let pull = issue.pull.as_ref().unwrap();
        let teams: Vec<_> = pull.teams.iter().map(|slug| team_json(slug)).collect();
        let more = json!({
            "url": format!("{}/pulls/{}", self.url(), issue.number),
            "head": self.side_json(&pull.head, pull.head_sha),
            "base": self.side_json(&pull.base, pull.base_sha),
            "draft": pull.draft,
            "requested_reviewers": self.site.users(&pull.reviewers),
            "requested_teams": teams,
            "merged_at": pull.merged_by.as_ref().and(issue.closed_at).map(stamp),
            "merge_commit_sha": pull.merge_commit.map(|id| id.to_string()),
        });
        merged(self.subject_json(issue), more)
    }

    pub fn pull_json(&self, issue: &Issue) -> Value {
        let pull = issue.pull.as_ref().unwrap();
        let changes = self.changes_in(pull);
        let more = json!({
            "merged": pull.merged_by.is_some(),
            "merged_by": pull.merged_by.as_ref().map(|it| self.site.user(it)),
            // GitHub works it out in the background, and says null meanwhile.
            "mergeable": null,
            "mergeable_state": "unknown",
            "commits": self.history(Some(pull.base_sha), pull.head_sha).len(),
            "changed_files": changes.len(),
            "additions": changes.iter().map(|it| it.additions).sum::<usize>(),
            "deletions": changes.iter().map(|it| it.deletions).sum::<usize>(),
        });
        merged(self.simple_pull_json(issue), more)
    }

    fn set_head(&mut self, number: u64, head: Oid) -> Result<(), Reply> {
        self.pull_mut(number)?.head_sha = head;
        self.git()
            .reference(&format!("refs/pull/{number}/head"), head, true, "")?;
        Ok(())
    }

    /// Brings the open pull requests up to date with a ref that moved or is gone.
    pub fn follow_ref(&mut self, user: &str, name: &str, new: Option<Oid>) {
        let open: Vec<_> = self
            .open_pulls()
            .map(|(issue, pull)| (issue.number, pull.clone()))
            .collect();
        for (number, pull) in open {
            match (
                new,
                name == self.ref_of(&pull.head),
                name == self.ref_of(&pull.base),
            ) {
                (_, false, false) => {}
                (None, ..) => self.close(user, number, ""),
                (Some(new), true, _) => {
                    self.set_head(number, new).unwrap();
                    let moved =
                        json!({"before": pull.head_sha.to_string(), "after": new.to_string()});
                    self.emit_about(number, "synchronize", user, moved);
                }
                (Some(new), ..) if self.contains(new, pull.head_sha) => {
                    self.mark_merged(user, number, new)
                }
                (Some(new), ..) => {
                    let issue = self.issues.get_mut(&number).unwrap();
                    issue.pull.as_mut().unwrap().base_sha = new;
                }
            }
        }
    }

    pub fn mark_ready(&mut self, user: &str, number: u64) -> Result<(), Reply> {
        if std::mem::take(&mut self.pull_mut(number)?.draft) {
            self.emit_about(number, "ready_for_review", user, json!({}));
        }
        Ok(())
    }

    pub fn prepare_to_reopen(&mut self, number: u64) -> Result<(), Reply> {
        let Ok(pull) = self.pull(number) else {
            return Ok(());
        };
        let head = self.target(&self.ref_of(&pull.head));
        match head.filter(|&head| pull.merged_by.is_none() && self.contains(head, pull.head_sha)) {
            Some(head) => self.set_head(number, head),
            None => Err(Reply::invalid(
                "state cannot be changed. The branch was merged, deleted or force-pushed.",
            )),
        }
    }
}

pub fn team_json(slug: &str) -> Value {
    json!({"id": id_of(slug), "slug": slug, "name": slug})
}

fn list(repository: &mut Repository, call: &Call) -> Answer {
    // Without its owner, GitHub ignores `head`.
    let head = call
        .query("head")
        .filter(|head| head.contains(':'))
        .map(|head| repository.ref_of(head));
    let fits = |pull: &Pull| {
        call.wants("base", &pull.base)
            && head
                .as_ref()
                .is_none_or(|head| *head == repository.ref_of(&pull.head))
    };
    let pulls = repository
        .listed(call)
        .into_iter()
        .filter(|it| it.pull.as_ref().is_some_and(fits));
    call.page(
        pulls
            .map(|issue| repository.simple_pull_json(issue))
            .collect(),
    )
}

fn create(repository: &mut Repository, call: &Call) -> Answer {
    if repository.rules.no_pulls_from_actions
        && matches!(call.caller.holder(), Some(Holder::Actions(_)))
    {
        return Err(Reply::error(
            403,
            "GitHub Actions is not permitted to create or approve pull requests.",
        ));
    }
    let side = |field: &str| -> Result<_, Reply> {
        let branch = call.required(field)?;
        let name = repository.ref_of(branch);
        let error = json!({"resource": "PullRequest", "field": field, "code": "invalid"});
        let sha = repository
            .target(&name)
            .ok_or_else(|| Reply::failed("Validation Failed", error))?;
        Ok((
            name.strip_prefix("refs/heads/")
                .unwrap_or(branch)
                .to_owned(),
            sha,
        ))
    };
    let ((head, head_sha), (base, base_sha)) = (side("head")?, side("base")?);
    let draft = call.body["draft"] == true;
    if repository
        .open_pulls()
        .any(|(_, pull)| pull.head == head && pull.base == base)
    {
        let owner = &repository.owner.login;
        return Err(Reply::invalid(&format!(
            "A pull request already exists for {owner}:{head}."
        )));
    }
    if repository.contains(base_sha, head_sha) {
        return Err(Reply::invalid(&format!(
            "No commits between {base} and {head}"
        )));
    }
    if draft && repository.rules.no_drafts {
        return Err(Reply::invalid(
            "Draft pull requests are not supported in this repository.",
        ));
    }
    let pull = Pull {
        head,
        head_sha,
        base,
        base_sha,
        draft,
        reviewers: Vec::new(),
        teams: Vec::new(),
        merged_by: None,
        merge_commit: None,
    };
    let number = repository.open(call, Some(pull))?;
    repository.set_head(number, head_sha)?;
    repository.emit_about(number, "opened", &call.actor, json!({}));
    created(repository.pull_json(repository.issue(number)?))
}

fn get(repository: &mut Repository, call: &Call) -> Answer {
    let number = call.number("pull_number");
    let pull = repository.pull(number)?;
    if call.accepts("diff") {
        return diff_reply(&repository.changes_in(pull));
    }
    ok(repository.pull_json(repository.issue(number)?))
}

fn update(repository: &mut Repository, call: &Call) -> Answer {
    let number = call.number("pull_number");
    repository.pull(number)?;
    if let Some(base) = call.text("base") {
        let sha = repository.target(&repository.ref_of(base));
        let sha = sha.ok_or_else(|| {
            Reply::invalid(&format!("Proposed base branch '{base}' was not found"))
        })?;
        let pull = repository.pull_mut(number)?;
        (pull.base, pull.base_sha) = (base.to_owned(), sha);
    }
    repository.edit(call, number)?;
    get(repository, call)
}

fn files(repository: &mut Repository, call: &Call) -> Answer {
    let changes = repository.changes_in(repository.pull(call.number("pull_number"))?);
    call.page(changes.iter().take(3000).map(change_json).collect())
}

fn commits(repository: &mut Repository, call: &Call) -> Answer {
    let pull = repository.pull(call.number("pull_number"))?;
    let history = repository.history(Some(pull.base_sha), pull.head_sha);
    call.page(
        history
            .into_iter()
            .rev()
            .take(250)
            .map(|id| repository.commit_json(id))
            .collect(),
    )
}

/// The merged one that brought the commit in, or else the open ones that hold it.
fn of_commit(repository: &mut Repository, call: &Call) -> Answer {
    let commit = repository.require_commit(call.param("commit_sha"))?;
    let holds = |(issue, pull): &(&Issue, &Pull)| {
        let own = || {
            repository
                .history(Some(pull.base_sha), pull.head_sha)
                .contains(&commit)
        };
        let standing = issue.closed_at.is_none() || pull.merged_by.is_some();
        pull.merge_commit == Some(commit) || (standing && own())
    };
    let pulls = repository.pulls().filter(holds);
    call.page(
        pulls
            .map(|(issue, _)| repository.simple_pull_json(issue))
            .collect(),
    )
}
