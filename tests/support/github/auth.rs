//! Who is calling, and what they may do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::prelude::*;
use chrono::TimeDelta;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::Value;

use super::call::{Call, Reply, not_found};
use super::repository::Repository;
use super::site::{Time, random_hex};
use super::world::World;

/// `read` or `write`, by name.
pub type Permissions = BTreeMap<String, String>;

pub fn permissions(pairs: &[(&str, &str)]) -> Permissions {
    let owned = |&(name, level): &(&str, &str)| (name.to_owned(), level.to_owned());
    pairs.iter().map(owned).collect()
}

pub fn grants(permissions: &Permissions, name: &str, level: &str) -> bool {
    let granted = permissions.get(name).map(String::as_str);
    granted == Some("write") || granted == Some(level) || (name, level) == ("metadata", "read")
}

#[derive(Clone, Debug, Default)]
pub enum Caller {
    #[default]
    Nobody,
    App,
    Token(Token),
    /// A test's verb, which is never refused.
    Verb,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub secret: String,
    pub holder: Holder,
    pub permissions: Permissions,
    /// `None`: all that its holder reaches.
    pub repositories: Option<BTreeSet<u64>>,
    pub expires: Time,
    refusals: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    Installation(u64),
    /// A workflow of this repository.
    Actions(u64),
    /// A person, through the App.
    SignedIn(String),
    Person(String),
}

impl Holder {
    pub fn person(&self) -> Option<&str> {
        match self {
            Self::SignedIn(user) | Self::Person(user) => Some(user),
            Self::Installation(_) | Self::Actions(_) => None,
        }
    }
}

impl Caller {
    pub fn holder(&self) -> Option<&Holder> {
        match self {
            Self::Token(token) => Some(&token.holder),
            _ => None,
        }
    }

    /// Whether its token carries the permission, wherever that token reaches.
    pub fn has(&self, name: &str, level: &str) -> bool {
        match self {
            Self::Token(token) if !matches!(token.holder, Holder::Person(_)) => {
                grants(&token.permissions, name, level)
            }
            Self::Token(_) | Self::Verb => true,
            Self::Nobody | Self::App => false,
        }
    }
}

static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

/// As GitHub hands it out, in PKCS #1.
pub fn private_key() -> String {
    const PKCS8_WRAPPING: usize = 26;
    let pkcs8 = KEY.as_der().unwrap();
    pem::encode(&pem::Pem::new(
        "RSA PRIVATE KEY",
        &pkcs8.as_ref()[PKCS8_WRAPPING..],
    ))
}

/// A token with all that its holder may have.
pub fn issue(world: &mut World, holder: Holder) -> Token {
    let long = |id| {
        format!(
            "ghs_{id}_{}",
            [(); 3].map(|()| random_hex().repeat(5)).join("-_.")
        )
    };
    let mut refusals = 0;
    let (secret, permissions, lifetime) = match &holder {
        Holder::Installation(id) => {
            refusals = world.switches.token_refusals;
            let granted = world.installation(*id).unwrap().permissions.clone();
            (long(world.app.id()), granted, world.switches.token_lifetime)
        }
        Holder::Actions(_) => {
            let names = ["actions", "checks", "contents", "issues", "pull_requests"];
            let granted = permissions(&names.map(|name| (name, "write")));
            (long(15368), granted, TimeDelta::days(3650))
        }
        Holder::SignedIn(_) => {
            let granted = world.app.permissions.clone();
            (
                format!("ghu_{}", random_hex()),
                granted,
                TimeDelta::hours(8),
            )
        }
        Holder::Person(user) => (
            format!("ghp_{user}"),
            Permissions::new(),
            TimeDelta::days(3650),
        ),
    };
    let token = Token {
        secret,
        holder,
        permissions,
        repositories: None,
        expires: world.site.now() + lifetime,
        refusals,
    };
    world.tokens.insert(token.secret.clone(), token.clone());
    token
}

/// Sets the call's `caller` and `actor` from its `Authorization`.
pub fn identify(world: &mut World, call: &mut Call) -> Result<(), Reply> {
    let Some(header) = call.header("authorization") else {
        return Ok(());
    };
    let bad = || Reply::error(401, "Bad credentials");
    let (scheme, secret) = header.split_once(' ').ok_or_else(bad)?;
    let secret = match scheme.to_lowercase().as_str() {
        "basic" => {
            let pair = BASE64_STANDARD.decode(secret).map_err(|_| bad())?;
            let pair = String::from_utf8_lossy(&pair);
            pair.split_once(':').ok_or_else(bad)?.1.to_owned()
        }
        "bearer" if secret.starts_with("eyJ") => {
            check_jwt(world, secret)?;
            (call.caller, call.actor) = (Caller::App, world.app.slug.clone());
            return Ok(());
        }
        "bearer" | "token" => secret.to_owned(),
        _ => return Err(bad()),
    };
    let token = world.tokens.get_mut(&secret).ok_or_else(bad)?;
    if token.refusals > 0 || token.expires <= world.site.now() {
        token.refusals = token.refusals.saturating_sub(1);
        return Err(bad());
    }
    let token = token.clone();
    call.actor = match &token.holder {
        Holder::Installation(id) => match world.installation(*id).ok_or_else(bad)?.suspended_at {
            Some(_) => return Err(suspended()),
            None => world.app.bot(),
        },
        Holder::Actions(_) => "github-actions[bot]".to_owned(),
        Holder::SignedIn(user) | Holder::Person(user) => user.clone(),
    };
    call.caller = Caller::Token(token);
    Ok(())
}

pub fn suspended() -> Reply {
    Reply::error(403, "This installation has been suspended")
}

fn check_jwt(world: &World, jwt: &str) -> Result<(), Reply> {
    // The times are checked below, against GitHub's clock and not the system's.
    let mut validation = Validation::new(Algorithm::RS256);
    validation.validate_exp = false;
    validation.required_spec_claims.clear();
    let key = DecodingKey::from_rsa_der(KEY.public_key().as_ref());
    let claims = jsonwebtoken::decode::<Value>(jwt, &key, &validation)
        .map_err(|_| Reply::error(401, "A JSON web token could not be decoded"))?
        .claims;

    let issuer = claims["iss"]
        .as_str()
        .map_or_else(|| claims["iss"].to_string(), str::to_owned);
    let now = world.site.now().timestamp();
    let problem = match (claims["iat"].as_i64(), claims["exp"].as_i64()) {
        _ if issuer != world.app.id().to_string() && issuer != world.app.client_id => {
            return Err(Reply::error(404, "Integration not found"));
        }
        (issued, _) if issued.is_none_or(|issued| issued > now) => {
            "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued"
        }
        (_, expires) if expires.is_none_or(|expires| expires <= now) => {
            "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires"
        }
        (_, Some(expires)) if expires > now + 600 => {
            "'Expiration time' claim ('exp') is too far in the future"
        }
        _ => return Ok(()),
    };
    Err(Reply::error(401, problem))
}

/// Whether the caller's token was made for this repository. Anybody can read a public one.
pub fn reaches(world: &World, caller: &Caller, repository: &Repository) -> bool {
    let Caller::Token(token) = caller else {
        return matches!(caller, Caller::Verb);
    };
    let installation = world.installation_on(repository.id).map(|it| it.id);
    let listed = token
        .repositories
        .as_ref()
        .is_none_or(|ids| ids.contains(&repository.id));
    listed
        && match &token.holder {
            Holder::Installation(id) => installation == Some(*id),
            Holder::Actions(id) => *id == repository.id,
            Holder::SignedIn(user) => installation.is_some() && repository.role(user) != "none",
            Holder::Person(user) => repository.role(user) != "none",
        }
}

/// `need` names a permission, or several of which one is enough: `issues|pull_requests`.
pub fn authorize(world: &World, call: &Call, need: &str, level: &str) -> Result<(), Reply> {
    let repository = world
        .repositories
        .get(&call.repository)
        .ok_or_else(not_found)?;
    let (reached, write) = (reaches(world, &call.caller, repository), level == "write");
    // Whoever can read may open an issue or comment; other changes take write access.
    let open_to_readers = need.contains("issues") || need.contains("pull_requests");
    let person = call.caller.holder().and_then(Holder::person);
    let barred =
        person.is_some_and(|user| write && !open_to_readers && !repository.may_write(user));
    let permitted = reached && need.split('|').any(|name| call.caller.has(name, level));
    match &call.caller {
        Caller::App => Err(Reply::error(401, "Bad credentials")),
        _ if !reached && repository.private => Err(not_found()),
        _ if !write && !repository.private => Ok(()),
        Caller::Nobody => Err(Reply::error(401, "Requires authentication")),
        _ if barred => Err(Reply::error(403, "Must have push access to repository")),
        _ if !permitted => Err(not_accessible(need, level)),
        _ if write && repository.archived => Err(Reply::error(
            403,
            "Repository was archived so is read-only.",
        )),
        _ => Ok(()),
    }
}

pub fn not_accessible(need: &str, level: &str) -> Reply {
    let accepted: Vec<_> = need
        .split('|')
        .map(|name| format!("{name}={level}"))
        .collect();
    Reply::error(403, "Resource not accessible by integration")
        .with_header("x-accepted-github-permissions", accepted.join("; "))
}
