//! Checks a proposal again before anything is written. Nothing that it says of itself is believed.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::git::Git;
use super::{PublishError, Publisher, outputs};
use crate::policy::{self, Grants, topic_key};
use crate::run::{Cause, Change, Failure, Mask, Outcome, Output, Proposal, Subject, Target};
use crate::settings::Settings;
use crate::store::{Repository, Run};
use crate::workspace::{self, ChangedFile, MAX_BYTES, MAX_FILES, Objects, objection};

#[derive(Clone, Debug, PartialEq)]
pub struct Reviewed {
    /// Of all its changes, with secrets masked.
    pub patch: String,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Ready,
    /// With the reason, in whole sentences.
    NeedsApproval(String),
    /// For a run that had failed already, its own failure.
    Refused(Failure),
}

/// One change, as the pack has it.
pub(super) struct Inspected {
    pub change: Change,
    pub files: Vec<ChangedFile>,
    pub patch: String,
    pub patch_id: String,
    holds_secret: bool,
}

pub(super) struct Inspection {
    /// `None` if the proposal changes no file.
    pub git: Option<Git>,
    pub changes: Vec<Inspected>,
    pub verdict: Verdict,
}

/// `git` must hold the proposal's base.
pub async fn review(
    git: &workspace::Repository,
    settings: &Settings,
    repository: &Repository,
    run: &Run,
    proposal: &Proposal,
) -> Result<Reviewed> {
    let git = Git::over(git, proposal).await?;
    Ok(inspect(git, settings, repository, run, proposal)
        .await?
        .into())
}

impl Publisher {
    /// Calls GitHub only if this node has yet to fetch the proposal's base.
    pub async fn review(&self, run: &Run, proposal: &Proposal) -> Result<Reviewed, PublishError> {
        let git = self.git_for(run, proposal).await?;
        Ok(
            inspect(git, &self.settings, &self.repository, run, proposal)
                .await?
                .into(),
        )
    }
}

impl From<Inspection> for Reviewed {
    fn from(
        Inspection {
            changes, verdict, ..
        }: Inspection,
    ) -> Self {
        let patch = changes.into_iter().map(|change| change.patch).collect();
        Self { patch, verdict }
    }
}

pub(super) async fn inspect(
    git: Option<Git>,
    settings: &Settings,
    repository: &Repository,
    run: &Run,
    proposal: &Proposal,
) -> Result<Inspection> {
    let (git, changes, readable) = match read_changes(git, settings, run, proposal).await {
        Ok((git, changes)) => (git, changes, Ok(())),
        // A full disk says nothing about the proposal, which can be read again later.
        Err(error) if workspace::is_system_error(&error) => return Err(error),
        Err(error) => (
            None,
            Vec::new(),
            Err(format!("its changes cannot be read: {error:#}")),
        ),
    };
    let checked = readable
        .and_then(|()| check_changes(run, proposal, &changes))
        .and_then(|()| check_outputs(settings, repository, run, proposal));
    let verdict = match (&proposal.outcome, checked) {
        (Outcome::Failed(failure), _) => Verdict::Refused(failure.clone()),
        (_, Err(why)) => Verdict::Refused(Cause::Work.because(format!(
            "Nothing was published: {}.",
            why.trim_end_matches('.')
        ))),
        _ if changes.is_empty() && proposal.outputs.is_empty() => Verdict::Ready,
        _ => verdict_by_mode(run, &changes),
    };
    Ok(Inspection {
        git,
        changes,
        verdict,
    })
}

fn verdict_by_mode(run: &Run, changes: &[Inspected]) -> Verdict {
    let (occasion, paths) = (
        &run.request.occasion,
        changes.iter().flat_map(Inspected::paths).collect_vec(),
    );
    let why = match policy::verdict_on_proposal(run.permissions, occasion.restricted, &paths) {
        policy::Verdict::NeedsApproval(why) => why,
        // Under `plan` there is nothing to wait for: publishing writes nothing.
        policy::Verdict::Allowed | policy::Verdict::Refused => return Verdict::Ready,
    };
    let warning = match occasion.subject {
        Some(Subject::PullRequest {
            number, fork: true, ..
        }) if !changes.is_empty() => {
            format!(
                " Its branch would also bring the commits of #{number} into this repository, and its patch does not show them."
            )
        }
        _ => String::new(),
    };
    Verdict::NeedsApproval(format!("Publishing needs approval because {why}.{warning}"))
}

async fn read_changes(
    git: Option<Git>,
    settings: &Settings,
    run: &Run,
    proposal: &Proposal,
) -> Result<(Option<Git>, Vec<Inspected>)> {
    if proposal.changes.is_empty() {
        return Ok((None, Vec::new()));
    }
    // Reading a change costs time, so their number is checked first.
    let allowed: u64 = run
        .definition
        .outputs
        .granted()
        .map(|(_, caps)| u64::from(caps.per_run))
        .sum();
    anyhow::ensure!(
        proposal.changes.len() as u64 <= allowed + 1,
        "there are more than the loop's caps allow"
    );
    let (git, base) = git
        .zip(proposal.base.clone())
        .context("it names no commit")?;
    let pack = proposal.pack.clone();
    let (changes, mask) = (
        proposal.changes.clone(),
        Mask::new(settings.known_secrets()),
    );
    let read = git.with(move |objects| {
        objects.load(&pack)?;
        let read = changes
            .into_iter()
            .map(|change| Inspected::read(objects, &base, change, &mask));
        read.filter_ok(|change| !change.files.is_empty())
            .collect::<Result<_>>()
    });
    let changes = read.await??;
    Ok((Some(git), changes))
}

impl Inspected {
    fn read(objects: &Objects, base: &str, change: Change, mask: &Mask) -> Result<Self> {
        let files = objects.changes(base, &change.tree)?;
        let mut read = Self {
            change,
            files,
            patch: String::new(),
            patch_id: String::new(),
            holds_secret: false,
        };
        if read.files.len() > MAX_FILES || read.bytes() > MAX_BYTES {
            return Ok(read);
        }
        let patch = objects.patch(base, &read.change.tree)?;
        let patch = String::from_utf8_lossy(&patch);
        let added = patch
            .lines()
            .filter_map(|line| line.strip_prefix('+'))
            .join("\n");
        read.holds_secret = mask.finds_secret(added.as_bytes())
            || read.paths().any(|path| mask.finds_secret(path.as_bytes()));
        // A binary file's patch is compressed, and shows nothing.
        if patch.contains("\nGIT binary patch\n") {
            for file in read.files.iter().filter_map(|file| file.new.as_ref()) {
                read.holds_secret |= objects
                    .content(&file.blob)
                    .is_ok_and(|bytes| mask.finds_secret(&bytes));
            }
        }
        read.patch_id = objects.patch_id(base, &read.change.tree)?;
        // Masking would miss a secret of several lines, or in a binary file.
        if !read.holds_secret {
            read.patch = mask.hide(&patch);
        }
        Ok(read)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.path.as_str())
    }

    pub fn bytes(&self) -> u64 {
        self.files
            .iter()
            .filter_map(|file| file.new.as_ref())
            .map(|new| new.size)
            .sum()
    }
}

fn check_changes(run: &Run, proposal: &Proposal, changes: &[Inspected]) -> Result<(), String> {
    let grants = grants(run);
    grants
        .check_proposal(proposal)
        .map_err(|refusal| refusal.0)?;
    if let Some(check) = proposal.checks.iter().find(|check| !check.passed) {
        return Err(format!("it did not pass `{}`", check.name));
    }
    for inspected in changes {
        let Change { target, tree } = &inspected.change;
        objection(&inspected.files).map_or(Ok(()), Err)?;
        grants
            .check_paths(target.kind(), &inspected.paths().collect_vec())
            .map_err(|refusal| refusal.0)?;
        if inspected.holds_secret {
            return Err("the change holds one of the operator's secrets".into());
        }
        let passed = proposal
            .checks
            .iter()
            .filter(|check| check.tree.as_ref() == Some(tree));
        if passed.count() < run.definition.verify.len() {
            return Err("the change is not the one that `verify` passed".into());
        }
    }
    let mut keys = changes
        .iter()
        .map(|inspected| match &inspected.change.target {
            Target::PullRequest { key, .. } => Some(topic_key(key)),
            Target::Commit { .. } => None,
        });
    if keys
        .clone()
        .any(|key| key.is_some_and(|key| key.is_empty()))
    {
        return Err("a pull request's key has no letter or digit".into());
    }
    if !keys.all_unique() {
        return Err("two of its changes are for the same branch".into());
    }
    Ok(())
}

fn check_outputs(
    settings: &Settings,
    repository: &Repository,
    run: &Run,
    proposal: &Proposal,
) -> Result<(), String> {
    for output in &proposal.outputs {
        if let Output::Message(message) = output {
            outputs::destinations(settings, repository, &run.definition, message)?;
        }
    }
    Ok(())
}

pub(super) fn grants(run: &Run) -> Grants<'_> {
    Grants {
        definition: &run.definition,
        occasion: &run.request.occasion,
    }
}
