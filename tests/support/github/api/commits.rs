//! Commits as people see them, and comparisons.

use git2::Oid;

use super::prelude::*;
use crate::support::github::git::{Change, login_of};

pub const ROUTES: &[Route] = &[
    repo("GET commits", "contents", list),
    repo("GET commits/{ref}", "contents", get),
    repo("GET compare/{basehead}", "contents", compare),
];

impl Repository {
    pub fn require_commit(&self, revision: &str) -> Result<Oid, Reply> {
        let missing = || Reply::error(422, &format!("No commit found for SHA: {revision}"));
        self.resolve(revision).ok_or_else(missing)
    }

    pub fn git_commit_json(&self, id: Oid) -> Value {
        let git = self.git();
        let commit = git.find_commit(id).unwrap();
        let person = |who: git2::Signature<'_>| {
            let date = chrono::DateTime::from_timestamp(who.when().seconds(), 0).map(stamp);
            json!({"name": who.name().unwrap_or_default(), "email": who.email().unwrap_or_default(), "date": date})
        };
        let parents: Vec<_> = commit
            .parent_ids()
            .map(|id| json!({"sha": id.to_string()}))
            .collect();
        let (signature, payload) = self.signature_of(id).unzip();
        json!({
            "sha": id.to_string(),
            "html_url": format!("{}/commit/{id}", self.html_url()),
            "author": person(commit.author()),
            "committer": person(commit.committer()),
            "message": commit.message().unwrap_or_default(),
            "tree": {"sha": commit.tree_id().to_string()},
            "parents": parents,
            "verification": {
                "verified": signature.is_some(),
                "reason": if signature.is_some() { "valid" } else { "unsigned" },
                "signature": signature,
                "payload": payload,
            },
        })
    }

    pub fn commit_json(&self, id: Oid) -> Value {
        let commit = self.git_commit_json(id);
        let account =
            |key: &str| login_of(commit[key]["email"].as_str()?).map(|it| self.site.user(it));
        json!({
            "sha": commit["sha"],
            "html_url": commit["html_url"],
            "author": account("author"),
            "committer": account("committer"),
            "parents": commit["parents"],
            "commit": commit,
        })
    }
}

pub fn change_json(change: &Change) -> Value {
    let mut file = json!({
        "sha": change.blob.to_string(),
        "filename": change.path,
        "status": change.status,
        "additions": change.additions,
        "deletions": change.deletions,
        "changes": change.additions + change.deletions,
    });
    if let Some(start) = change.diff.find("\n@@") {
        file["patch"] = change.diff[start + 1..].trim_end_matches('\n').into();
    }
    if let Some(previous) = &change.previous {
        file["previous_filename"] = json!(previous);
    }
    file
}

pub fn diff_reply(changes: &[Change]) -> Answer {
    let diff: String = changes.iter().map(|change| change.diff.as_str()).collect();
    Ok(Reply::bytes(
        "application/vnd.github.diff; charset=utf-8",
        diff,
    ))
}

/// `body` with the first 300 files, or the diff if that is asked for.
fn with_files(call: &Call, body: Value, changes: &[Change]) -> Answer {
    if call.accepts("diff") {
        return diff_reply(changes);
    }
    let files: Vec<_> = changes.iter().take(300).map(change_json).collect();
    ok(merged(body, json!({"files": files})))
}

fn list(repository: &mut Repository, call: &Call) -> Answer {
    repository.require_commits()?;
    let head = repository
        .resolve(call.query("sha").unwrap_or("HEAD"))
        .ok_or_else(not_found)?;
    let mut history = repository.history(None, head);
    if let Some(path) = call.query("path") {
        history.retain(|&id| {
            let changed = repository.changed_paths(repository.parent_of(id), id);
            changed
                .iter()
                .any(|(it, _)| std::path::Path::new(it).starts_with(path))
        });
    }
    call.page(
        history
            .into_iter()
            .map(|id| repository.commit_json(id))
            .collect(),
    )
}

fn get(repository: &mut Repository, call: &Call) -> Answer {
    repository.require_commits()?;
    let id = repository.require_commit(call.param("ref"))?;
    if call.accepts("sha") {
        return Ok(Reply::text(id.to_string()));
    }
    let changes = repository.changes(repository.parent_of(id), id);
    with_files(call, repository.commit_json(id), &changes)
}

fn compare(repository: &mut Repository, call: &Call) -> Answer {
    let (base, head) = call
        .param("basehead")
        .split_once("...")
        .ok_or_else(not_found)?;
    let (base, head) = repository
        .resolve(base)
        .zip(repository.resolve(head))
        .ok_or_else(not_found)?;
    let fork_point = repository.merge_base(base, head);
    let fork_point = fork_point.ok_or_else(|| Reply::error(404, "No common ancestor"))?;
    let (ahead, behind) = (
        repository.history(Some(base), head),
        repository.history(Some(head), base),
    );
    let commits: Vec<_> = ahead
        .iter()
        .take(250)
        .rev()
        .map(|&id| repository.commit_json(id))
        .collect();
    let comparison = json!({
        "status": match (ahead.len(), behind.len()) {
            (0, 0) => "identical",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        },
        "ahead_by": ahead.len(),
        "behind_by": behind.len(),
        "total_commits": ahead.len(),
        "base_commit": repository.commit_json(base),
        "merge_base_commit": repository.commit_json(fork_point),
        "commits": commits,
    });
    with_files(
        call,
        comparison,
        &repository.changes(Some(fork_point), head),
    )
}
