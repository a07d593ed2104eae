//! What every part of the stand-in shares: addresses, the time, ids and how accounts look.

use std::sync::atomic::{AtomicU64, Ordering};

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use loops::clock::Clock;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Options;

pub type Time = DateTime<Utc>;

pub struct Site {
    pub web: String,
    pub api: String,
    /// Another origin, for logs and for the services that take messages.
    pub elsewhere: String,
    pub validate: bool,
    pub skew: Mutex<TimeDelta>,
    /// The login under which the App writes.
    pub bot: Mutex<String>,
    clock: Clock,
    ids: AtomicU64,
}

#[derive(Clone, Debug)]
pub struct Account {
    pub id: u64,
    pub login: String,
    pub organization: bool,
}

impl Account {
    pub fn new(login: &str, organization: bool) -> Self {
        Self {
            id: id_of(login),
            login: login.to_owned(),
            organization,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self.organization {
            true => "Organization",
            false if self.login.ends_with("[bot]") => "Bot",
            false => "User",
        }
    }
}

/// Follows from the name, so that people and Apps need no register.
pub fn id_of(name: &str) -> u64 {
    let digest = Sha256::digest(name.to_lowercase());
    u64::from(u32::from_be_bytes([1, digest[0], digest[1], digest[2]]))
}

pub fn stamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub fn random_hex() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

/// `value` with the fields of `more`.
pub fn merged(mut value: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (value.as_object_mut(), more) {
        fields.extend(more);
    }
    value
}

impl Site {
    pub fn new(web: String, elsewhere: String, options: &Options) -> Self {
        let prefix = if options.enterprise { "/api/v3" } else { "" };
        Self {
            api: format!("{web}{prefix}"),
            web,
            elsewhere,
            validate: options.validate,
            skew: Mutex::default(),
            bot: Mutex::new("loops[bot]".to_owned()),
            clock: options.clock.clone(),
            // GitHub's ids no longer fit in 32 bits.
            ids: AtomicU64::new(5_000_000_000),
        }
    }

    /// GitHub keeps whole seconds.
    pub fn now(&self) -> Time {
        (self.clock.now() + *self.skew.lock()).trunc_subsecs(0)
    }

    pub fn next_id(&self) -> u64 {
        self.ids.fetch_add(1, Ordering::Relaxed)
    }

    pub fn account(&self, account: &Account) -> Value {
        json!({
            "id": account.id,
            "node_id": format!("U_{}", account.id),
            "login": account.login,
            "type": account.kind(),
            "url": format!("{}/users/{}", self.api, account.login),
            "html_url": format!("{}/{}", self.web, account.login),
        })
    }

    pub fn user(&self, login: &str) -> Value {
        self.account(&Account::new(login, false))
    }

    /// Null where the account is gone.
    pub fn author(&self, login: &str) -> Value {
        match login {
            "ghost" => Value::Null,
            _ => self.user(login),
        }
    }

    pub fn users(&self, logins: &[String]) -> Value {
        logins.iter().map(|login| self.user(login)).collect()
    }

    /// The App that writes as `login`, or null for a person.
    pub fn app_of(&self, login: &str) -> Value {
        login.strip_suffix("[bot]").map_or(Value::Null, |slug| {
            json!({
                "id": id_of(slug),
                "slug": slug,
                "name": slug,
                "owner": self.account(&Account::new("acme", true)),
                "html_url": format!("{}/apps/{slug}", self.web),
            })
        })
    }
}
