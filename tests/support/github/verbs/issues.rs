//! Issues and conversations. A number may be a pull request's too.

use serde_json::{Value, json};

use super::Repo;

impl Repo {
    /// Gives its number. What `ghost` writes has a null user.
    pub fn open_issue(&self, user: &str, title: &str, body: &str) -> u64 {
        self.open_issue_with(user, json!({"title": title, "body": body}))
    }

    /// With `labels`, `assignees`, `milestone` or `type`, each of which sends its own webhooks.
    pub fn open_issue_with(&self, user: &str, issue: Value) -> u64 {
        self.api(user, "POST issues", issue)["number"]
            .as_u64()
            .unwrap()
    }

    /// `changes` as for `PATCH /issues/N`: `title`, `body`, `assignees`, `milestone`, `type`.
    pub fn edit(&self, user: &str, number: u64, changes: Value) {
        self.api(user, &format!("PATCH issues/{number}"), changes);
    }

    pub fn close(&self, user: &str, number: u64) {
        self.edit(user, number, json!({"state": "closed"}));
    }

    pub fn reopen(&self, user: &str, number: u64) {
        self.edit(user, number, json!({"state": "open"}));
    }

    /// From now on it is 410.
    pub fn delete_issue(&self, user: &str, number: u64) {
        self.with(|repository| {
            repository.emit_about(number, "deleted", user, json!({}));
            repository.issues.remove(&number);
        });
    }

    /// A label that is new is made, as at GitHub.
    pub fn label(&self, user: &str, number: u64, label: &str) {
        let request = format!("POST issues/{number}/labels");
        self.api(user, &request, json!({"labels": [label]}));
    }

    pub fn unlabel(&self, user: &str, number: u64, label: &str) {
        let mut labels = self.issue(number).labels;
        labels.retain(|other| other != label);
        self.edit(user, number, json!({"labels": labels}));
    }

    pub fn assign(&self, user: &str, number: u64, assignee: &str) {
        let request = format!("POST issues/{number}/assignees");
        self.api(user, &request, json!({"assignees": [assignee]}));
    }

    /// A new repository has none.
    pub fn create_labels(&self, names: &[&str]) {
        for name in names {
            self.api("admin", "POST labels", json!({"name": name}));
        }
    }

    /// Gives its number.
    pub fn create_milestone(&self, title: &str) -> u64 {
        let milestone = self.api("admin", "POST milestones", json!({"title": title}));
        milestone["number"].as_u64().unwrap()
    }

    /// Sets a field, such as `Status`, in the organisation's project, which the issue joins.
    pub fn set_field(&self, user: &str, number: u64, field: &str, value: &str) {
        let mut world = self.github.world();
        world.set_field(user, self.id, number, field, value);
    }

    /// Gives the comment's id.
    pub fn comment(&self, user: &str, number: u64, text: &str) -> u64 {
        let request = format!("POST issues/{number}/comments");
        self.api(user, &request, json!({"body": text}))["id"]
            .as_u64()
            .unwrap()
    }

    pub fn edit_comment(&self, user: &str, id: u64, text: &str) {
        let request = format!("PATCH issues/comments/{id}");
        self.api(user, &request, json!({"body": text}));
    }

    pub fn delete_comment(&self, user: &str, id: u64) {
        self.api(user, &format!("DELETE issues/comments/{id}"), Value::Null);
    }
}
