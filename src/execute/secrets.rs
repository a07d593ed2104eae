//! Keeps secrets out of what a run leaves behind.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use secrecy::ExposeSecret;
use walkdir::WalkDir;

use crate::run::{Cause, Failure, Job, Mask, Outcome, Proposal, Source, Target};
use crate::sandbox::Environment;
use crate::settings::Settings;
use crate::workspace::{ChangedFile, Workspace};

pub fn mask(job: &Job, settings: &Settings) -> Mask {
    let tokens = job
        .across
        .iter()
        .chain([&job.checkout])
        .filter_map(|checkout| match &checkout.source {
            Source::Remote { token, .. } => Some(token.as_str()),
            Source::Local(_) => None,
        });
    Mask::new(settings.known_secrets().into_iter().chain(tokens))
}

/// The variables that `setup` gets.
pub fn for_setup(job: &Job, settings: &Settings) -> Result<Environment, Failure> {
    let repository = &job.checkout.repository;
    let names = job
        .definition
        .secrets
        .iter()
        .filter(|_| !job.occasion.restricted);
    names
        .map(|name| match settings.secrets.get(name).and_then(|secret| secret.to(repository)) {
            Some(value) => Ok((name.clone(), value.expose_secret().to_owned())),
            None => Err(Cause::Machine.because(format!(
                "the secret `{name}` is not offered to {repository}. Add it to loops.toml, or take it out of `secrets`"
            ))),
        })
        .collect()
}

/// The first of the `wanted` files under `root` that holds a secret, in its content, name or target.
pub fn left_in(
    root: &Path,
    secrets: &Mask,
    wanted: impl Fn(&Path, &Metadata) -> bool,
) -> Result<Option<PathBuf>> {
    let finds = |path: &Path| secrets.finds_secret(path.as_os_str().as_encoded_bytes());
    for entry in WalkDir::new(root).follow_root_links(false) {
        let entry = entry?;
        let (path, file) = (entry.path(), entry.metadata()?);
        if wanted(path, &file)
            && (finds(path.strip_prefix(root)?)
                || file.is_symlink() && finds(&fs::read_link(path)?)
                || file.is_file() && holds(File::open(path)?, secrets)?)
        {
            return Ok(Some(path.to_owned()));
        }
    }
    Ok(None)
}

fn holds(mut file: File, secrets: &Mask) -> io::Result<bool> {
    const PART: u64 = 4 << 20;
    // No environment variable is longer, so no secret is missed between two parts.
    const OVERLAP: usize = 128 << 10;
    let mut window = Vec::new();
    while file.by_ref().take(PART).read_to_end(&mut window)? > 0 {
        if secrets.finds_secret(&window) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(OVERLAP));
    }
    Ok(false)
}

/// Whether the change puts a secret into `file`. One that was committed there already does not count.
pub fn added_to(file: &ChangedFile, workspace: &Workspace, mask: &Mask) -> Result<bool> {
    let Some(new) = &file.new else {
        return Ok(false);
    };
    let content = workspace.objects.content(&new.blob)?;
    if !mask.finds_secret(&content) {
        return Ok(
            mask.finds_secret(&file.raw_path) && !workspace.tracks(&workspace.base, &file.path)?
        );
    }
    let old = workspace.file(&workspace.base, &file.path)?;
    let old = old
        .map(|old| workspace.objects.content(&old.blob))
        .transpose()?
        .unwrap_or_default();
    let count = |content: &[u8]| {
        mask.hide(&String::from_utf8_lossy(content).replace('*', "\0"))
            .matches('*')
            .count()
    };
    Ok(count(&content) > count(&old) || !mask.finds_secret(&old))
}

/// The gateway has masked the outputs already.
pub fn hide_in(proposal: &mut Proposal, mask: &Mask) {
    let mut texts = vec![&mut proposal.report];
    if let Outcome::Failed(failure) = &mut proposal.outcome {
        texts.push(&mut failure.reason);
    }
    for change in &mut proposal.changes {
        match &mut change.target {
            Target::PullRequest { title, body, .. } => texts.extend([title, body]),
            Target::Commit { message } => texts.push(message),
        }
    }
    texts.extend(
        proposal
            .checks
            .iter_mut()
            .flat_map(|check| [&mut check.name, &mut check.detail]),
    );
    texts.extend(&mut proposal.notes);
    texts.extend(&mut proposal.refused_hosts);
    texts.extend(&mut proposal.memory);
    for text in texts {
        *text = mask.hide(text);
    }
}
