//! All that the stand-in knows, and the App's installations in it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::auth::{self, Permissions, Token};
use super::faults::{Effect, Trap};
use super::limits::Usage;
use super::pages::Codes;
use super::repository::Repository;
use super::site::{Account, Site, Time, id_of, merged, random_hex, stamp};
use super::webhooks::Outbox;
use super::{Message, Request, Switches};

pub struct World {
    pub site: Arc<Site>,
    pub folder: PathBuf,
    pub switches: Switches,
    pub app: App,
    pub organizations: Vec<Organization>,
    pub installations: Vec<Installation>,
    pub repositories: BTreeMap<u64, Repository>,
    pub tokens: HashMap<String, Token>,
    pub codes: Codes,
    /// By whose calls they are.
    pub usage: HashMap<String, Usage>,
    pub outbox: Outbox,
    pub messages: Vec<Message>,
    pub traps: Vec<(Trap, Effect)>,
    pub chance: StdRng,
    pub requests: Vec<Request>,
    pub violations: Vec<String>,
}

#[derive(Clone)]
pub struct App {
    pub slug: String,
    pub owner: String,
    pub permissions: Permissions,
    pub events: Vec<String>,
    pub webhook_url: Option<String>,
    pub webhook_secret: Option<String>,
    pub client_id: String,
    pub client_secret: String,
    pub callback_urls: Vec<String>,
    pub setup_url: Option<String>,
}

impl App {
    /// With what the manifest of Loops asks for, projects included.
    pub fn new(slug: &str, owner: &str) -> Self {
        let mut permissions = auth::permissions(&loops::github::PERMISSIONS);
        permissions.insert("organization_projects".to_owned(), "write".to_owned());
        let events = loops::github::EVENTS
            .into_iter()
            .chain(["projects_v2_item"]);
        Self {
            slug: slug.to_owned(),
            owner: owner.to_owned(),
            permissions,
            events: events.map(str::to_owned).collect(),
            webhook_url: None,
            webhook_secret: Some(random_hex()),
            client_id: format!("Iv23li{}", id_of(slug)),
            client_secret: random_hex(),
            callback_urls: Vec::new(),
            setup_url: None,
        }
    }

    pub fn id(&self) -> u64 {
        id_of(&self.slug)
    }

    pub fn bot(&self) -> String {
        format!("{}[bot]", self.slug)
    }
}

pub struct Organization {
    pub account: Account,
    /// The first is its owner.
    pub members: Vec<String>,
    /// By slug, each member's state.
    pub teams: BTreeMap<String, BTreeMap<String, &'static str>>,
}

#[derive(Clone)]
pub struct Installation {
    pub id: u64,
    pub account: Account,
    /// `None`: all of the account's.
    pub selected: Option<BTreeSet<u64>>,
    pub permissions: Permissions,
    pub created_at: Time,
    pub suspended_at: Option<Time>,
}

impl Installation {
    pub fn covers(&self, repository: &Repository) -> bool {
        let selected = |ids: &BTreeSet<u64>| ids.contains(&repository.id);
        self.account.id == repository.owner.id && self.selected.as_ref().is_none_or(selected)
    }

    pub fn selection(&self) -> &'static str {
        self.selected.as_ref().map_or("all", |_| "selected")
    }
}

impl World {
    pub fn new(site: Arc<Site>, folder: PathBuf) -> Self {
        let mut world = Self {
            site,
            folder,
            switches: Switches::default(),
            app: App::new("loops", "acme"),
            organizations: Vec::new(),
            installations: Vec::new(),
            repositories: BTreeMap::new(),
            tokens: HashMap::new(),
            codes: Codes::default(),
            usage: HashMap::new(),
            outbox: Outbox::default(),
            messages: Vec::new(),
            traps: Vec::new(),
            chance: StdRng::seed_from_u64(0),
            requests: Vec::new(),
            violations: Vec::new(),
        };
        world.create_organization("acme", &["admin", "writer", "reader"]);
        world
    }

    pub fn create_organization(&mut self, login: &str, members: &[&str]) {
        self.organizations.push(Organization {
            account: Account::new(login, true),
            members: members.iter().map(|&member| member.to_owned()).collect(),
            teams: BTreeMap::new(),
        });
    }

    pub fn organization(&mut self, login: &str) -> Option<&mut Organization> {
        let mut organizations = self.organizations.iter_mut();
        organizations.find(|it| it.account.login.eq_ignore_ascii_case(login))
    }

    /// A person, unless an organisation has this name.
    pub fn account(&mut self, login: &str) -> Account {
        let organization = self.organization(login).map(|it| it.account.clone());
        organization.unwrap_or_else(|| Account::new(login, false))
    }

    pub fn repository(&mut self, id: u64) -> &mut Repository {
        let repository = self.repositories.get_mut(&id);
        repository.expect("the repository was deleted")
    }

    /// Its id, and whether it has moved on from this name.
    pub fn find_repository(&self, full_name: &str) -> Option<(u64, bool)> {
        let same = |name: &String| name.eq_ignore_ascii_case(full_name);
        let all = || self.repositories.values();
        let present = all().find(|it| same(&it.full_name()));
        let former = || all().rfind(|it| it.former_names.iter().any(same));
        let found = present.or_else(former)?;
        Some((found.id, present.is_none()))
    }

    pub fn installation(&self, id: u64) -> Option<&Installation> {
        self.installations.iter().find(|it| it.id == id)
    }

    pub fn installation_on(&self, repository: u64) -> Option<&Installation> {
        let repository = self.repositories.get(&repository)?;
        self.installations.iter().find(|it| it.covers(repository))
    }

    pub fn installed(&mut self, account: &str) -> &mut Installation {
        let found = self
            .installations
            .iter_mut()
            .find(|it| it.account.login == account);
        found.expect("the App is not installed there")
    }

    pub fn covered_by(&self, installation: &Installation) -> Vec<&Repository> {
        let repositories = self.repositories.values();
        repositories.filter(|it| installation.covers(it)).collect()
    }

    pub fn install(&mut self, account: &str, selected: Option<BTreeSet<u64>>) -> u64 {
        if let Some(present) = self
            .installations
            .iter()
            .find(|it| it.account.login == account)
        {
            return present.id;
        }
        let id = self.site.next_id();
        let installation = Installation {
            id,
            account: self.account(account),
            selected,
            permissions: self.app.permissions.clone(),
            created_at: self.site.now(),
            suspended_at: None,
        };
        self.installations.push(installation);
        self.announce_installation(account, "created");
        id
    }

    /// Adds a repository to its owner's installation, or takes it out.
    pub fn select(&mut self, repository: u64, selected: bool) {
        let owner = self.repository(repository).owner.login.clone();
        let installation = self.installed(&owner).clone();
        let covered = self.covered_by(&installation);
        let mut ids: BTreeSet<_> = covered.iter().map(|it| it.id).collect();
        match selected {
            true => ids.insert(repository),
            false => ids.remove(&repository),
        };
        self.installed(&owner).selected = Some(ids);
        self.announce_selection(repository, if selected { "added" } else { "removed" });
    }

    pub fn installation_json(&self, installation: &Installation) -> Value {
        let Installation { id, account, .. } = installation;
        json!({
            "id": id,
            "account": self.site.account(account),
            "app_id": self.app.id(),
            "app_slug": self.app.slug,
            "target_id": account.id,
            "target_type": account.kind(),
            "repository_selection": installation.selection(),
            "permissions": installation.permissions,
            "events": self.app.events,
            "html_url": format!("{}/settings/installations/{id}", self.site.web),
            "created_at": stamp(installation.created_at),
            "updated_at": stamp(installation.created_at),
            "suspended_at": installation.suspended_at.map(stamp),
            "suspended_by": installation.suspended_at.map(|_| self.site.user("admin")),
        })
    }

    pub fn announce_installation(&mut self, account: &str, action: &str) {
        let installation = self.installed(account).clone();
        let covered = self.covered_by(&installation);
        let repositories: Vec<_> = covered.into_iter().map(Repository::brief_json).collect();
        let payload = json!({"repositories": repositories});
        self.announce_about(&installation, "installation", action, payload);
    }

    /// `action` is `added` or `removed`.
    pub fn announce_selection(&mut self, repository: u64, action: &str) {
        let repository = self.repository(repository);
        let (owner, brief) = (repository.owner.login.clone(), repository.brief_json());
        let installation = self.installed(&owner).clone();
        let mut payload = json!({
            "repository_selection": installation.selection(),
            "repositories_added": [],
            "repositories_removed": [],
        });
        payload[format!("repositories_{action}")] = json!([brief]);
        self.announce_about(&installation, "installation_repositories", action, payload);
    }

    fn announce_about(&mut self, about: &Installation, event: &str, action: &str, more: Value) {
        let payload = json!({
            "action": action,
            "installation": self.installation_json(about),
            "sender": self.site.user("admin"),
        });
        self.send(event, merged(payload, more));
    }
}
