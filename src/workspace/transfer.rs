//! Fetching from a remote and pushing to it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use git2::{AutotagOption, ErrorClass, ErrorCode, FetchOptions, Oid, ProxyOptions, PushOptions};
use git2::{RemoteCallbacks, RemoteRedirect, Repository};

/// By full name.
pub type Refs = BTreeMap<String, Oid>;

#[derive(Clone)]
pub struct Remote {
    pub url: String,
    pub token: String,
}

impl Remote {
    /// Sent with the first request, which saves the round trip of a refusal.
    fn authorization(&self) -> Option<String> {
        let credentials = BASE64_STANDARD.encode(format!("x-access-token:{}", self.token));
        (!self.token.is_empty()).then(|| format!("Authorization: Basic {credentials}"))
    }
}

/// The remote did not answer, had an error of its own, or did not know the token, as happens with
/// one that is seconds old. Trying again may help.
#[derive(Debug, thiserror::Error)]
#[error("the git server cannot be reached: {0}")]
pub struct Unreachable(String);

#[derive(Debug, thiserror::Error)]
pub enum PushError {
    /// The branch is not at the expected commit. Nothing was written.
    #[error("the branch has moved")]
    Moved { found: Option<String> },
    /// With the remote's own words.
    #[error("{0}")]
    Rejected(String),
    /// It may have taken effect.
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

fn has_status(error: &git2::Error, status: u16) -> bool {
    error.message().contains(&format!("status code: {status}"))
}

fn is_refusal(error: &git2::Error) -> bool {
    has_status(error, 403) || has_status(error, 404)
}

fn explain(error: git2::Error) -> anyhow::Error {
    let message = error.message().to_owned();
    if is_refusal(&error) {
        return anyhow!("the git server refused access to the repository ({message})");
    }
    match error.class() {
        _ if error.code() == ErrorCode::Auth || has_status(&error, 401) => {
            Unreachable(format!("it did not accept the token ({message})")).into()
        }
        ErrorClass::Net | ErrorClass::Http | ErrorClass::Ssl => Unreachable(message).into(),
        ErrorClass::Os if message.contains("connect") => Unreachable(message).into(),
        _ => anyhow!(message),
    }
}

fn proxy() -> ProxyOptions<'static> {
    let mut proxy = ProxyOptions::new();
    proxy.auto();
    proxy
}

/// Stores the objects of the refs, globs or hashes in `wanted`, and writes no ref.
/// Gives every ref that the remote has. Stops when `go_on` says no.
pub fn download(
    git: &Repository,
    remote: &Remote,
    wanted: &[&str],
    go_on: &dyn Fn() -> bool,
) -> Result<Refs> {
    let mut callbacks = RemoteCallbacks::new();
    callbacks
        .transfer_progress(|_| go_on())
        .sideband_progress(|_| go_on());
    let mut options = FetchOptions::new();
    options
        .remote_callbacks(callbacks)
        .proxy_options(proxy())
        .download_tags(AutotagOption::None)
        .follow_redirects(RemoteRedirect::None)
        .custom_headers(remote.authorization().as_deref().as_slice())?;
    let refspec = |name: &&str| match name.contains('*') {
        true => format!("{name}:{name}"),
        false => name.to_string(),
    };
    let refspecs: Vec<String> = wanted.iter().map(refspec).collect();
    let mut connection = git.remote_anonymous(&remote.url)?;
    connection
        .download(&refspecs, Some(&mut options))
        .map_err(explain)?;
    let offered = connection
        .list()?
        .iter()
        .map(|head| (head.name().to_owned(), head.oid()));
    Ok(offered.filter(|(name, _)| !name.ends_with("^{}")).collect())
}

/// The server is told the old commit too, so a push that slips in after our look is refused there.
pub fn push(
    git: &Repository,
    remote: &Remote,
    commit: Oid,
    branch: &str,
    expected: Option<Oid>,
) -> Result<(), PushError> {
    // libgit2 leaves out only the history of remote tips that it has, so get the default branch's.
    push_ref(
        git,
        remote,
        commit,
        &format!("refs/heads/{branch}"),
        expected,
        "HEAD",
    )
}

/// Moves any ref, by its full name, after fetching the ref `related`.
pub fn push_ref(
    git: &Repository,
    remote: &Remote,
    commit: Oid,
    reference: &str,
    expected: Option<Oid>,
    related: &str,
) -> Result<(), PushError> {
    let look = || {
        anyhow::Ok(
            download(git, remote, &[related], &|| true)?
                .get(reference)
                .copied(),
        )
    };
    let moved = |found: Option<Oid>| match found == Some(commit) {
        true => Ok(()),
        false => Err(PushError::Moved {
            found: found.map(|id| id.to_string()),
        }),
    };
    let found = look()?;
    if found != expected {
        return moved(found);
    }

    let (seen, refusal, said) = (
        Cell::new(expected),
        RefCell::new(None),
        RefCell::new(Vec::new()),
    );
    let mut callbacks = RemoteCallbacks::new();
    callbacks
        .push_negotiation(|updates| {
            seen.set(
                updates
                    .first()
                    .map(|update| update.src())
                    .filter(|id| !id.is_zero()),
            );
            (seen.get() == expected)
                .then_some(())
                .ok_or_else(|| git2::Error::from_str("the branch has moved"))
        })
        .push_update_reference(|_, status| {
            refusal.replace(status.map(str::to_owned));
            Ok(())
        })
        .sideband_progress(|text| {
            said.borrow_mut().extend(text);
            said.borrow().len() < 1 << 20
        });
    let send = || {
        let mut options = PushOptions::new();
        options
            .remote_callbacks(callbacks)
            .proxy_options(proxy())
            .follow_redirects(RemoteRedirect::None)
            .custom_headers(remote.authorization().as_deref().as_slice())?;
        git.remote_anonymous(&remote.url)?
            .push(&[format!("+{commit}:{reference}")], Some(&mut options))
    };
    let refusal = match send() {
        _ if seen.get() != expected => return moved(seen.get()),
        Err(error) if is_refusal(&error) => explain(error).to_string(),
        Err(error) => return Err(explain(error).into()),
        Ok(()) => match refusal.take() {
            Some(refusal) => refusal,
            None => return Ok(()),
        },
    };
    match look() {
        Ok(found) if found != expected => moved(found),
        _ => {
            let words = format!("{refusal}\n{}", String::from_utf8_lossy(&said.borrow()));
            let lines = words
                .lines()
                .filter(|line| !line.contains('\r') && !line.trim().is_empty());
            Err(PushError::Rejected(
                lines.map(str::trim_end).collect::<Vec<_>>().join("\n"),
            ))
        }
    }
}
