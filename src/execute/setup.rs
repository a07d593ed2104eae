//! `setup`, and the work tree that every later sandbox starts from.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;

use super::caches::Caches;
use super::changes::named;
use super::site::Site;
use super::{commands, secrets};
use crate::gateway::{Door, Gateway};
use crate::run::{Failure, Mask, Stage};
use crate::workspace::{Layer, real_path};

/// The commit to work on, with what `setup` made.
#[derive(Clone)]
pub struct Prepared {
    pub layer: Arc<Layer>,
    caches: Caches,
    home: PathBuf,
}

impl Prepared {
    pub async fn furnish(&self, site: &Site, home: PathBuf) -> Result<(), Failure> {
        let prepared = self.clone();
        site.with(move |_| prepared.caches.furnish(&prepared.home, &home))
            .await
    }
}

/// For a fork, `setup` runs on the trusted commit, and the fork's files come on top.
pub async fn prepare(
    site: &Site,
    gateway: &Gateway,
    notes: &mut Vec<String>,
) -> Result<Prepared, Failure> {
    let mut prepared = match site.job.definition.setup.is_empty() {
        true => Prepared {
            layer: site.bottom.clone(),
            caches: Caches::default(),
            home: PathBuf::new(),
        },
        false => set_up(site, gateway, notes).await?,
    };
    if site.job.checkout.trusted.is_some() {
        let below = prepared.layer;
        prepared.layer = site
            .with(move |workspace| workspace.stack_at(&below, "fork", &workspace.base))
            .await?;
    }
    Ok(prepared)
}

async fn set_up(
    site: &Site,
    gateway: &Gateway,
    notes: &mut Vec<String>,
) -> Result<Prepared, Failure> {
    site.enter(Stage::Setup);
    let secrets = secrets::for_setup(&site.job, &site.settings)?;
    let layer = site.stack(&site.bottom, "setup").await?;
    let entrance = gateway.open(Door::Setup);
    let mut spec = site.sandbox("setup", &layer, &entrance);
    spec.env.extend(secrets.clone());

    let job = site.job.clone();
    let (caches, unkept) = site
        .with(move |workspace| Caches::of(&job, workspace))
        .await?;
    notes.extend(unkept);
    let prepared = Prepared {
        layer,
        caches,
        home: spec.home.clone(),
    };
    // What was fetched with a secret can be as private as the secret.
    if !site.job.occasion.restricted || site.job.definition.secrets.is_empty() {
        let Prepared {
            layer,
            caches,
            home,
        } = prepared.clone();
        site.with(move |_| caches.restore(&home, layer.folder()))
            .await?;
    }

    let ran = commands::run(site, &spec, &site.job.definition.setup).await?;
    if let Some(failed) = ran.iter().find(|ran| !ran.ending.success()) {
        return Err(failed.failure("setup"));
    }

    let saves = site.job.checkout.on_default_branch && !site.job.occasion.restricted;
    let (made, scratch) = (prepared.clone(), site.path("caches"));
    let remarks = site.with(move |workspace| {
        if !secrets.is_empty() {
            refuse_left_secrets(&made, &Mask::new(secrets.values().map(String::as_str)))?;
        }
        let mut notes = Vec::new();
        if saves && let Err(error) = made.caches.save(&made.home, made.layer.folder(), &scratch) {
            notes.push(format!("The cache was not saved: {error:#}."));
        }
        let changed = workspace.tracked_changes(&made.layer)?;
        if !changed.is_empty() {
            notes.push(format!(
                "`setup` changed {}. A file that only `setup` changed is not published.",
                named(&changed)
            ));
        }
        Ok(notes)
    });
    notes.extend(remarks.await?);
    Ok(prepared)
}

fn refuse_left_secrets(made: &Prepared, secrets: &Mask) -> anyhow::Result<()> {
    let tree = made.layer.folder();
    let in_tree = secrets::left_in(tree, secrets, |path, file| {
        made.layer.has_written(path, file)
    })?;
    let mut found = in_tree
        .map(|path| path.strip_prefix(tree).map(PathBuf::from))
        .transpose()?;
    for root in made
        .caches
        .home
        .iter()
        .filter_map(|path| real_path(&made.home, path))
    {
        if let Some(path) = secrets::left_in(&root, secrets, |_, _| true)? {
            found = Some(PathBuf::from("~").join(path.strip_prefix(&made.home)?));
        }
    }
    if let Some(path) = found {
        bail!(
            "`setup` left a secret in `{}`, where the agent could read it. Remove that file at the end of `setup`",
            path.display()
        );
    }
    Ok(())
}
