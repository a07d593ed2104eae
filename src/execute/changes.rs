//! From the files that an agent left to trees that may be published.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::secrets;
use super::split::{self, Topic};
use crate::policy::Grants;
use crate::run::{Change, Job, Mask, Target};
use crate::wording::quoted;
use crate::workspace::{self, Layer, Workspace};

#[derive(Default)]
pub struct Gathered {
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    /// Why the changes may not be published. They are kept all the same, for their patch.
    pub objection: Option<String>,
}

/// Fails if the changes cannot even be kept: they are too large, or hold a secret.
pub fn gather(
    job: &Job,
    workspace: &Workspace,
    layer: &Layer,
    mut topics: Vec<Topic>,
    mask: &Mask,
) -> Result<Gathered> {
    let mut gathered = Gathered::default();
    let scan = workspace.scan(layer)?;
    if !scan.left_out.is_empty() {
        gathered.notes.push(format!(
            "Left out, as a nested clone, a submodule or a name that git refuses: {}.",
            named(&scan.left_out)
        ));
    }
    let unnamed = split::share_out(&mut topics, scan.touched)?;
    if !unnamed.is_empty() {
        gathered.notes.push(format!(
            "Changed but left out, as no pull request or commit takes it: {}.",
            named(&unnamed)
        ));
    }
    let is_asked = topics.iter().any(|topic| topic.asked);
    for topic in topics {
        let name = topic.asked.then(|| topic.name());
        let Some((change, files)) = snapshot(workspace, topic, mask)? else {
            gathered.notes.extend(
                name.map(|name| format!("No file was changed for {name}, so it is dropped.")),
            );
            continue;
        };
        let grants = Grants {
            definition: &job.definition,
            occasion: &job.occasion,
        };
        let paths: Vec<&str> = files.iter().map(|file| file.path.as_str()).collect();
        let refusal = grants
            .check_paths(change.target.kind(), &paths)
            .err()
            .map(|refusal| refusal.to_string());
        gathered.objection = gathered
            .objection
            .or(workspace::objection(&files))
            .or(refusal);
        gathered.changes.push(change);
    }
    if is_asked && gathered.changes.is_empty() && !unnamed.is_empty() {
        gathered.objection = Some(format!(
            "the proposal's `paths` name none of the changed files: {}",
            named(&unnamed)
        ));
    }
    Ok(gathered)
}

/// All that was changed, as one change.
pub fn half_done(
    job: &Job,
    workspace: &Workspace,
    layer: &Layer,
    mask: &Mask,
) -> Result<Option<Change>> {
    let everything = Topic::of_everything(job, workspace.scan(layer)?.touched);
    Ok(snapshot(workspace, everything, mask)?.map(|(change, _)| change))
}

fn snapshot(
    workspace: &Workspace,
    topic: Topic,
    mask: &Mask,
) -> Result<Option<(Change, Vec<workspace::ChangedFile>)>> {
    // Before anything is read, so that a huge file is refused at once.
    let sizes: Vec<_> = topic
        .files
        .iter()
        .map(|file| (file.path.as_str(), file.size))
        .collect();
    if let Some(reason) = workspace::too_large(&sizes) {
        bail!(reason);
    }
    let Some(tree) = workspace.snapshot(&topic.files)? else {
        return Ok(None);
    };
    let files = workspace.objects.changes(&workspace.base, &tree)?;
    for file in &files {
        if secrets::added_to(file, workspace, mask)? {
            bail!(
                "the change puts one of the operator's secrets into `{}`, so it is neither published nor kept",
                file.path
            );
        }
    }
    let mut target = topic.target;
    // Named after its tree, so that the same change again finds its pull request.
    if let Target::PullRequest { key, .. } = &mut target
        && key.is_empty()
    {
        *key = format!("change-{}", &tree[..8]);
    }
    Ok(Some((Change { target, tree }, files)))
}

/// The first few paths, for a sentence.
pub fn named(paths: &[String]) -> String {
    const NAMED: usize = 10;
    let first = paths.iter().take(NAMED).map(|path| quoted(path)).join(", ");
    match paths.len().saturating_sub(NAMED) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
