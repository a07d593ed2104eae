//! Merging a pull request, which closes the issues that it says it fixes.

use std::sync::LazyLock;

use git2::Oid;
use regex::Regex;

use super::prelude::*;

pub const ROUTES: &[Route] = &[repo("PUT pulls/{pull_number}/merge", "contents", merge)];

static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#([0-9]+)").unwrap()
});

impl Repository {
    pub fn mark_merged(&mut self, user: &str, number: u64, commit: Oid) {
        let pull = self.pull_mut(number).unwrap();
        (pull.merged_by, pull.merge_commit) = (Some(user.to_owned()), Some(commit));
        let pull = pull.clone();
        self.close(user, number, "");
        if pull.base != self.default_branch {
            return;
        }
        let git = self.git();
        let mut text = self.issues[&number].body.clone();
        for id in self.history(Some(pull.base_sha), pull.head_sha) {
            text = format!(
                "{text}\n{}",
                git.find_commit(id).unwrap().message().unwrap_or_default()
            );
        }
        for found in CLOSING.captures_iter(&text) {
            self.close(user, found[1].parse().unwrap_or_default(), "completed");
        }
    }
}

fn merge(repository: &mut Repository, call: &Call) -> Answer {
    let number = call.number("pull_number");
    let (issue, pull) = (repository.issue(number)?, repository.pull(number)?.clone());
    if pull.draft {
        return Err(Reply::error(405, "Pull Request is still a draft"));
    }
    let git = repository.git();
    let (base, head) = (
        git.find_commit(pull.base_sha)?,
        git.find_commit(pull.head_sha)?,
    );
    let mut index = git.merge_commits(&base, &head, None)?;
    if issue.closed_at.is_some() || index.has_conflicts() {
        return Err(Reply::error(405, "Pull Request is not mergeable"));
    }
    let title = &issue.title;
    let (message, parents) = match call.text("merge_method") {
        Some("squash" | "rebase") => (format!("{title} (#{number})"), vec![base.id()]),
        _ => (
            format!("Merge pull request #{number}\n\n{title}"),
            vec![base.id(), head.id()],
        ),
    };
    // A squashed commit is its proposer's, whoever merges it.
    let author = repository.signature(if parents.len() == 1 {
        &issue.author
    } else {
        &call.actor
    });
    let by = [&author, &repository.signature("web-flow")];
    let commit = repository.write_commit(by, &message, index.write_tree_to(&git)?, &parents)?;
    let commit = repository.signed(commit)?;
    repository.mark_merged(&call.actor, number, commit);
    repository.move_ref(&call.actor, &repository.ref_of(&pull.base), Some(commit));
    ok(
        json!({"sha": commit.to_string(), "merged": true, "message": "Pull Request successfully merged"}),
    )
}
