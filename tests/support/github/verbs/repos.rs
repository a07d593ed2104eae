//! Making repositories and changing their settings.

use serde_json::{Value, json};

use super::Repo;
use crate::support::github::auth::{self, Holder};
use crate::support::github::repository::Repository;
use crate::support::github::{GitHub, Rules};

impl GitHub {
    /// A private repository, `acme/widgets`, whose `main` holds a `README.md`.
    pub fn create_repo(&self, full_name: &str) -> Repo {
        let repo = self.create_empty_repo(full_name);
        repo.with(|repository| {
            let readme = format!("# {}\n", repository.name);
            repository.commit_files("admin", "main", "Start", &[("README.md", Some(&readme))]);
            // As a repository that is made with a README: no push.
            repository.events.clear();
        });
        repo
    }

    pub fn create_empty_repo(&self, full_name: &str) -> Repo {
        let (owner, name) = full_name.split_once('/').expect("OWNER/NAME");
        let mut world = self.world();
        let owner = world.account(owner);
        let repository = Repository::new(world.site.clone(), &world.folder, owner, name);
        let id = repository.id;
        world.repositories.insert(id, repository);
        if world.installation_on(id).is_some() {
            world.announce_selection(id, "added");
        }
        let github = self.clone();
        Repo { id, github }
    }

    /// Every repository, oldest first.
    pub fn repos(&self) -> Vec<Repo> {
        let ids: Vec<u64> = self.world().repositories.keys().copied().collect();
        let github = || self.clone();
        let handle = |id| Repo {
            id,
            github: github(),
        };
        ids.into_iter().map(handle).collect()
    }
}

impl Repo {
    pub fn full_name(&self) -> String {
        self.with(|repository| repository.full_name())
    }

    /// Without credentials.
    pub fn clone_url(&self) -> String {
        self.with(|repository| format!("{}.git", repository.html_url()))
    }

    /// A remote for the `git` program, with `user`'s token in it.
    pub fn remote(&self, user: &str) -> String {
        let credentials = format!("://{user}:{}@", self.github.personal_token(user));
        self.clone_url().replacen("://", &credentials, 1)
    }

    /// A workflow's `GITHUB_TOKEN` that may write all that one can.
    pub fn actions_token(&self) -> String {
        auth::issue(&mut self.github.world(), Holder::Actions(self.id)).secret
    }

    /// A `GITHUB_TOKEN` with these permissions alone: `&[("contents", "read")]`.
    pub fn actions_token_with(&self, permissions: &[(&str, &str)]) -> String {
        let secret = self.actions_token();
        let mut world = self.github.world();
        let token = world.tokens.get_mut(&secret).unwrap();
        token.permissions = auth::permissions(permissions);
        secret
    }

    pub fn set(&self, change: impl FnOnce(&mut Rules)) {
        self.with(|repository| change(&mut repository.rules));
    }

    /// `role` is `admin`, `maintain`, `write`, `triage`, `read` or `none`.
    pub fn set_permission(&self, user: &str, role: &str) {
        self.with(|repository| {
            let before = match role {
                "none" => repository.roles.remove(user),
                _ => repository.roles.insert(user.to_owned(), role.to_owned()),
            };
            let mut payload = json!({"member": repository.site.user(user)});
            let action = match (before, role) {
                (_, "none") => "removed",
                (None, _) => "added",
                (Some(from), to) => {
                    payload["changes"] = json!({"permission": {"from": from, "to": to}});
                    "edited"
                }
            };
            repository.emit("member", action, "admin", payload);
        });
    }

    pub fn make_public(&self) {
        self.change("publicized", |it| it.private = false);
    }

    pub fn make_private(&self) {
        self.change("privatized", |it| it.private = true);
    }

    pub fn archive(&self) {
        self.change("archived", |it| it.archived = true);
    }

    pub fn unarchive(&self) {
        self.change("unarchived", |it| it.archived = false);
    }

    fn change(&self, action: &str, change: fn(&mut Repository)) {
        self.with(|repository| {
            change(repository);
            repository.emit("repository", action, "admin", json!({}));
        });
    }

    /// `name` has no owner in it.
    pub fn rename(&self, name: &str) {
        self.with(|repository| {
            repository.former_names.push(repository.full_name());
            let from = std::mem::replace(&mut repository.name, name.to_owned());
            let changes = json!({"changes": {"repository": {"name": {"from": from}}}});
            repository.emit("repository", "renamed", "admin", changes);
        });
    }

    /// Only an installation on the new owner hears of the transfer; the old one loses a repository.
    pub fn transfer(&self, owner: &str) {
        self.remove_from_installation_if_there();
        let owner = self.github.world().account(owner);
        self.with(|repository| {
            repository.former_names.push(repository.full_name());
            let from = std::mem::replace(&mut repository.owner, owner);
            let key = from.kind().to_lowercase();
            let from = json!({key: repository.site.account(&from)});
            let changes = json!({"changes": {"owner": {"from": from}}});
            repository.emit("repository", "transferred", "admin", changes);
        });
    }

    pub fn delete(&self) {
        self.change("deleted", |_| {});
        self.remove_from_installation_if_there();
        self.github.world().repositories.remove(&self.id);
    }

    fn remove_from_installation_if_there(&self) {
        let mut world = self.github.world();
        if world.installation_on(self.id).is_some() {
            world.announce_selection(self.id, "removed");
        }
    }

    pub fn add_to_installation(&self) {
        self.github.world().select(self.id, true);
    }

    pub fn remove_from_installation(&self) {
        self.github.world().select(self.id, false);
    }

    /// The branch is made from the present default one if it is new.
    pub fn set_default_branch(&self, branch: &str) {
        self.with(|repository| {
            let name = format!("refs/heads/{branch}");
            if repository.target(&name).is_none() {
                repository.move_ref("admin", &name, repository.resolve("HEAD"));
            }
            repository.git().set_head(&name).unwrap();
            let from = std::mem::replace(&mut repository.default_branch, branch.to_owned());
            let changes = json!({"changes": {"default_branch": {"from": from}}});
            repository.emit("repository", "edited", "admin", changes);
        });
    }

    pub fn dispatch(&self, user: &str, event_type: &str, client_payload: Value) {
        let body = json!({"event_type": event_type, "client_payload": client_payload});
        self.api(user, "POST dispatches", body);
    }

    /// Tags the default branch.
    pub fn publish_release(&self, user: &str, tag: &str, notes: &str) {
        let body = json!({"tag_name": tag, "name": tag, "body": notes});
        self.api(user, "POST releases", body);
    }

    /// Any webhook about this repository, unchecked. `repository` and `installation` are added.
    pub fn send_webhook(&self, event: &str, mut payload: Value) {
        self.github.world().address(self.id, &mut payload);
        self.github.send_webhook(event, payload);
    }
}
