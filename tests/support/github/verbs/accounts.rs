//! Organisations, teams, installations and tokens.

use serde_json::json;

use super::Repo;
use crate::support::github::GitHub;
use crate::support::github::auth::{self, Holder};
use crate::support::github::site::Account;

impl GitHub {
    /// With `members`, of whom the first is its owner. `acme` has `admin`, `writer` and `reader`.
    pub fn create_organization(&self, login: &str, members: &[&str]) {
        self.world().create_organization(login, members);
    }

    /// `team` is `acme/core`; it is made if it is new.
    pub fn join_team(&self, team: &str, user: &str) {
        self.set_team_state(team, user, "active");
    }

    pub fn invite_to_team(&self, team: &str, user: &str) {
        self.set_team_state(team, user, "pending");
    }

    fn set_team_state(&self, team: &str, user: &str, state: &'static str) {
        let (organization, slug) = team.split_once('/').expect("ORGANISATION/TEAM");
        let mut world = self.world();
        let teams = &mut world.organization(organization).expect(team).teams;
        let members = teams.entry(slug.to_owned()).or_default();
        members.insert(user.to_owned(), state);
    }

    /// `user` leaves the organisation, its teams and its repositories.
    pub fn remove_member(&self, organization: &str, user: &str) {
        let mut world = self.world();
        let site = world.site.clone();
        let left = world.organization(organization).expect(organization);
        left.members.retain(|member| member != user);
        for team in left.teams.values_mut() {
            team.remove(user);
        }
        let account = left.account.clone();
        for repository in world.repositories.values_mut() {
            if repository.owner.id == account.id {
                repository.roles.remove(user);
            }
        }
        let payload = json!({
            "action": "member_removed",
            "membership": {"state": "inactive", "role": "member", "user": site.user(user)},
            "sender": site.user("admin"),
        });
        world.announce_for(&account, "organization", payload);
    }

    pub fn rename_account(&self, from: &str, to: &str) {
        let mut world = self.world();
        let account = Account {
            login: to.to_owned(),
            ..world.account(from)
        };
        if let Some(organization) = world.organization(from) {
            organization.account = account.clone();
        }
        for installation in &mut world.installations {
            if installation.account.id == account.id {
                installation.account = account.clone();
            }
        }
        for repository in world.repositories.values_mut() {
            if repository.owner.id == account.id {
                repository.former_names.push(repository.full_name());
                repository.owner = account.clone();
            }
        }
        let payload = json!({
            "action": "renamed",
            "account": world.site.account(&account),
            "changes": {"login": {"from": from}},
            "target_type": account.kind(),
            "sender": world.site.user("admin"),
        });
        world.announce_for(&account, "installation_target", payload);
    }

    /// `admin` installs the App on all of the account's repositories. Gives the installation's id.
    pub fn install(&self, account: &str) -> u64 {
        self.world().install(account, None)
    }

    pub fn install_on(&self, account: &str, repos: &[&Repo]) -> u64 {
        let selected = repos.iter().map(|repo| repo.id).collect();
        self.world().install(account, Some(selected))
    }

    pub fn uninstall(&self, account: &str) {
        let mut world = self.world();
        world.announce_installation(account, "deleted");
        let id = world.installed(account).id;
        world.installations.retain(|other| other.id != id);
    }

    pub fn suspend(&self, account: &str) {
        let mut world = self.world();
        world.installed(account).suspended_at = Some(world.site.now());
        world.announce_installation(account, "suspend");
    }

    pub fn unsuspend(&self, account: &str) {
        let mut world = self.world();
        world.installed(account).suspended_at = None;
        world.announce_installation(account, "unsuspend");
    }

    /// The account accepts a permission, such as `workflows` at `write`.
    pub fn grant(&self, account: &str, permission: &str, level: &str) {
        let mut world = self.world();
        let grant = (permission.to_owned(), level.to_owned());
        world.app.permissions.extend([grant.clone()]);
        world.installed(account).permissions.extend([grant]);
        world.announce_installation(account, "new_permissions_accepted");
    }

    /// The App asks for the permission, but the account has not accepted it yet.
    pub fn withhold(&self, account: &str, permission: &str) {
        self.world()
            .installed(account)
            .permissions
            .remove(permission);
    }

    /// Where sign-in may return to. A manifest sets this too.
    pub fn allow_callback(&self, url: &str) {
        self.world().app.callback_urls.push(url.to_owned());
    }

    /// A personal access token: `ghp_` and the login.
    pub fn personal_token(&self, user: &str) -> String {
        auth::issue(&mut self.world(), Holder::Person(user.to_owned())).secret
    }

    /// The token that signing in to the App gives.
    pub fn user_token(&self, user: &str) -> String {
        auth::issue(&mut self.world(), Holder::SignedIn(user.to_owned())).secret
    }

    /// A token with all that the App may do in the account.
    pub fn installation_token(&self, account: &str) -> String {
        let mut world = self.world();
        let id = world.installed(account).id;
        auth::issue(&mut world, Holder::Installation(id)).secret
    }

    /// Every token that still works or has merely expired, for tests that look for a leak.
    pub fn tokens(&self) -> Vec<String> {
        self.world().tokens.keys().cloned().collect()
    }

    /// Every token so far gets 401 from now on.
    pub fn expire_tokens(&self) {
        self.world().tokens.clear();
    }

    /// `user` takes back what signing in allowed the App.
    pub fn revoke_authorization(&self, user: &str) {
        let mut world = self.world();
        let holder = Holder::SignedIn(user.to_owned());
        world.tokens.retain(|_, token| token.holder != holder);
        let payload = json!({"action": "revoked", "sender": world.site.user(user)});
        world.send("github_app_authorization", payload);
    }
}
