//! Gets the commit that a run asks for.

use anyhow::{Context, Result};

use super::repository::hash;
use super::{Objects, Remote, Repository, transfer};

/// A ref's full name, and the commit if its tip will not do.
pub type Revision = (String, Option<String>);

fn missing(reference: &str) -> String {
    match reference {
        "HEAD" => "the repository has no commit yet".to_owned(),
        _ => format!("the repository has no `{reference}`: it was deleted, or has no commit yet"),
    }
}

/// The commit of `revision`, fetched if need be, together with the ref `also`.
pub fn obtain(
    repository: &Repository,
    remote: Option<&Remote>,
    revision: &Revision,
    also: Option<&str>,
    go_on: &dyn Fn() -> bool,
) -> Result<String> {
    let (reference, commit) = revision;
    let here = || repository.resolve(commit.as_ref().unwrap_or(reference));
    let Some(remote) = remote else {
        return here()?.with_context(|| missing(commit.as_ref().unwrap_or(reference)));
    };
    if commit.is_some()
        && also.is_none()
        && !reference.starts_with("refs/tags/")
        && let Some(commit) = here()?
    {
        return Ok(commit);
    }
    let wanted: Vec<&str> = also.into_iter().chain([reference.as_str()]).collect();
    let offered = repository.download(remote, &wanted, go_on)?;
    let found = match commit {
        Some(commit) => repository
            .ensure_commit(remote, commit)
            .and_then(|()| here())?,
        None => offered
            .get(reference)
            .map_or(Ok(None), |tip| repository.resolve(&tip.to_string()))?,
    };
    found.with_context(|| missing(reference))
}

/// The same for a fork, whose objects go to the run's own store.
pub fn obtain_untrusted(
    objects: &Objects,
    remote: &Remote,
    revision: &Revision,
    trusted: &str,
    go_on: &dyn Fn() -> bool,
) -> Result<String> {
    let (reference, commit) = revision;
    objects.advertise(hash(trusted)?)?;
    let offered = transfer::download(&objects.git, remote, &[reference], go_on)?;
    let id = match commit {
        Some(commit) => hash(commit)?,
        None => *offered.get(reference).with_context(|| missing(reference))?,
    };
    if objects.git.find_commit(id).is_err() {
        transfer::download(&objects.git, remote, &[&id.to_string()], go_on)?;
    }
    Ok(id.to_string())
}
