//! Pushing, and the life of a pull request.
//!
//! A branch written as `stranger:patch` is in that person's fork.

use std::path::PathBuf;

use serde_json::json;

use super::Repo;

impl Repo {
    /// Commits `(path, text)` pairs to the default branch. Gives the commit's id.
    pub fn push(&self, user: &str, files: &[(&str, &str)]) -> String {
        self.push_to(user, &self.default_branch(), files)
    }

    /// A new branch starts from the default one.
    pub fn push_to(&self, user: &str, branch: &str, files: &[(&str, &str)]) -> String {
        let files: Vec<_> = files
            .iter()
            .map(|&(path, text)| (path, Some(text)))
            .collect();
        let message = format!("Update {}", files.first().map_or("nothing", |file| file.0));
        self.commit(user, branch, &message, &files)
    }

    /// From the default branch.
    pub fn delete_file(&self, user: &str, path: &str) -> String {
        let message = format!("Delete {path}");
        self.commit(user, &self.default_branch(), &message, &[(path, None)])
    }

    /// `None` deletes the file. A text that starts with `#!` is executable.
    pub fn commit(
        &self,
        user: &str,
        branch: &str,
        message: &str,
        files: &[(&str, Option<&str>)],
    ) -> String {
        self.with(|repository| repository.commit_files(user, branch, message, files))
            .to_string()
    }

    /// Makes the branch, or forces it to `revision`.
    pub fn set_branch(&self, user: &str, branch: &str, revision: &str) {
        self.with(|repository| {
            let commit = repository.resolve(revision).expect(revision);
            repository.move_ref(user, &repository.ref_of(branch), Some(commit));
        });
    }

    pub fn delete_branch(&self, user: &str, branch: &str) {
        self.with(|repository| repository.move_ref(user, &repository.ref_of(branch), None));
    }

    /// The bare repository, for what the verbs cannot make. Writing to it sends no webhook.
    pub fn git_dir(&self) -> PathBuf {
        self.with(|repository| repository.path.clone())
    }

    /// From `branch` to the default branch. Gives its number.
    pub fn open_pull(&self, user: &str, branch: &str, title: &str, body: &str) -> u64 {
        self.open_pull_as(user, branch, title, body, false)
    }

    pub fn open_draft(&self, user: &str, branch: &str, title: &str, body: &str) -> u64 {
        self.open_pull_as(user, branch, title, body, true)
    }

    fn open_pull_as(&self, user: &str, head: &str, title: &str, body: &str, draft: bool) -> u64 {
        let base = self.default_branch();
        let pull =
            json!({"head": head, "base": base, "title": title, "body": body, "draft": draft});
        self.api(user, "POST pulls", pull)["number"]
            .as_u64()
            .unwrap()
    }

    /// Pushes `files` to `user`'s fork, as its branch `patch`, and opens a pull request from there.
    pub fn open_pull_from_fork(&self, user: &str, title: &str, files: &[(&str, &str)]) -> u64 {
        let branch = format!("{user}:patch");
        self.push_to(user, &branch, files);
        self.open_pull(user, &branch, title, "")
    }

    /// Its pull requests stay, with a null `head.repo`.
    pub fn delete_fork(&self, user: &str) {
        self.with(|repository| repository.deleted_forks.push(user.to_owned()));
    }

    pub fn mark_ready(&self, user: &str, number: u64) {
        self.with(|repository| repository.mark_ready(user, number))
            .unwrap();
    }

    pub fn request_review(&self, user: &str, number: u64, reviewer: &str) {
        let request = format!("POST pulls/{number}/requested_reviewers");
        self.api(user, &request, json!({"reviewers": [reviewer]}));
    }

    /// `event` is `APPROVE`, `REQUEST_CHANGES` or `COMMENT`; an inline comment is `(path, line, text)`.
    pub fn review(
        &self,
        user: &str,
        number: u64,
        event: &str,
        body: &str,
        inline: &[(&str, u64, &str)],
    ) -> u64 {
        let comment = |(path, line, body): &_| json!({"path": path, "line": line, "body": body});
        let comments: Vec<_> = inline.iter().map(comment).collect();
        let review = json!({"event": event, "body": body, "comments": comments});
        let request = format!("POST pulls/{number}/reviews");
        self.api(user, &request, review)["id"].as_u64().unwrap()
    }

    /// One comment on a line of the diff. Gives its id.
    pub fn comment_on_line(&self, user: &str, number: u64, at: (&str, u64), text: &str) -> u64 {
        let commit = self.pull(number).head_sha;
        let comment = json!({"path": at.0, "line": at.1, "body": text, "commit_id": commit});
        let request = format!("POST pulls/{number}/comments");
        self.api(user, &request, comment)["id"].as_u64().unwrap()
    }

    /// With a merge commit, whose id it gives. A draft is marked ready first; the branch stays.
    pub fn merge(&self, user: &str, number: u64) -> String {
        self.merge_by(user, number, "merge")
    }

    pub fn squash(&self, user: &str, number: u64) -> String {
        self.merge_by(user, number, "squash")
    }

    fn merge_by(&self, user: &str, number: u64, method: &str) -> String {
        if self.pull(number).draft {
            self.mark_ready(user, number);
        }
        let request = format!("PUT pulls/{number}/merge");
        let merged = self.api(user, &request, json!({"merge_method": method}));
        merged["sha"].as_str().unwrap().to_owned()
    }
}
