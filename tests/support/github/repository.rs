//! One repository: its settings, what is in it, and the events that it has yet to announce.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::RepositoryInitOptions;
use serde_json::{Value, json};

use super::Rules;
use super::api::{CheckRun, Comment, Issue, Label, Review, Suite};
use super::site::{Account, Site, Time, merged, stamp};

pub struct Repository {
    pub site: Arc<Site>,
    pub id: u64,
    pub owner: Account,
    pub name: String,
    pub former_names: Vec<String>,
    pub private: bool,
    pub archived: bool,
    pub default_branch: String,
    pub rules: Rules,
    /// By login.
    pub roles: BTreeMap<String, String>,
    pub created_at: Time,
    pub pushed_at: Time,
    /// Of the bare git repository, which holds the forks' branches too.
    pub path: PathBuf,
    pub deleted_forks: Vec<String>,
    /// Pull requests too, by number.
    pub issues: BTreeMap<u64, Issue>,
    pub last_number: u64,
    pub comments: BTreeMap<u64, Comment>,
    pub reviews: BTreeMap<u64, Review>,
    pub labels: Vec<Label>,
    /// Titles, numbered from 1.
    pub milestones: Vec<String>,
    pub suites: BTreeMap<u64, Suite>,
    pub check_runs: BTreeMap<u64, CheckRun>,
    pub releases: Vec<Value>,
    pub events: Vec<(&'static str, Value)>,
}

impl Repository {
    pub fn new(site: Arc<Site>, folder: &Path, owner: Account, name: &str) -> Self {
        let id = site.next_id();
        let path = folder.join(format!("{id}.git"));
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false);
        options.initial_head("main").unwrap();
        git2::Repository::init_opts(&path, &options).unwrap();

        let mut roles = vec![("admin", "admin"), ("writer", "write"), ("reader", "read")];
        roles.extend((!owner.organization).then_some((owner.login.as_str(), "admin")));
        let owned = |(user, role): (&str, &str)| (user.to_owned(), role.to_owned());
        Self {
            id,
            roles: roles.into_iter().map(owned).collect(),
            owner,
            name: name.to_owned(),
            former_names: Vec::new(),
            private: true,
            archived: false,
            default_branch: "main".to_owned(),
            rules: Rules::default(),
            created_at: site.now(),
            pushed_at: site.now(),
            path,
            deleted_forks: Vec::new(),
            issues: BTreeMap::new(),
            last_number: 0,
            comments: BTreeMap::new(),
            reviews: BTreeMap::new(),
            labels: Vec::new(),
            milestones: Vec::new(),
            suites: BTreeMap::new(),
            check_runs: BTreeMap::new(),
            releases: Vec::new(),
            events: Vec::new(),
            site,
        }
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner.login, self.name)
    }

    pub fn url(&self) -> String {
        format!("{}/repos/{}", self.site.api, self.full_name())
    }

    pub fn html_url(&self) -> String {
        format!("{}/{}", self.site.web, self.full_name())
    }

    pub fn role(&self, user: &str) -> &str {
        let role = self.roles.get(&user.to_lowercase()).map(String::as_str);
        role.unwrap_or(if self.private { "none" } else { "read" })
    }

    pub fn may_write(&self, user: &str) -> bool {
        matches!(self.role(user), "admin" | "maintain" | "write")
    }

    /// Members show as `CONTRIBUTOR`, as they do when their membership is private.
    pub fn association(&self, user: &str) -> &'static str {
        match self.roles.contains_key(user) {
            true if user == self.owner.login => "OWNER",
            true => "CONTRIBUTOR",
            false => "NONE",
        }
    }

    pub fn permissions_json(&self, user: &str) -> Value {
        let role = self.role(user);
        json!({
            "admin": role == "admin",
            "maintain": matches!(role, "admin" | "maintain"),
            "push": self.may_write(user),
            "triage": !matches!(role, "read" | "none"),
            "pull": role != "none",
        })
    }

    pub fn brief_json(&self) -> Value {
        json!({
            "id": self.id,
            "node_id": format!("R_{}", self.id),
            "name": self.name,
            "full_name": self.full_name(),
            "private": self.private,
        })
    }

    pub fn json(&self) -> Value {
        let details = json!({
            "owner": self.site.account(&self.owner),
            "url": self.url(),
            "html_url": self.html_url(),
            "clone_url": format!("{}.git", self.html_url()),
            "visibility": if self.private { "private" } else { "public" },
            "fork": false,
            "archived": self.archived,
            "disabled": false,
            "has_issues": !self.rules.no_issues,
            "default_branch": self.default_branch,
            "created_at": stamp(self.created_at),
            "updated_at": stamp(self.pushed_at),
            "pushed_at": stamp(self.pushed_at),
        });
        merged(self.brief_json(), details)
    }

    pub fn emit(&mut self, event: &'static str, action: &str, sender: &str, more: Value) {
        let payload = json!({"action": action, "sender": self.site.user(sender)});
        self.events.push((event, merged(payload, more)));
    }
}
