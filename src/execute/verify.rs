//! `verify`: each proposed tree, rebuilt from git's objects in a sandbox of its own.

use super::commands::{self, Ran};
use super::setup::Prepared;
use super::site::Site;
use crate::config::Selection;
use crate::gateway::{Door, Gateway};
use crate::run::{Check, Failure, shorten};
use crate::sandbox;
use crate::workspace::Author;

const NAME: &str = "verify";
const DETAIL_BYTES: usize = 16 << 10;

/// One check for each command that ran. Only the last can have failed.
pub async fn verify(
    site: &Site,
    gateway: &Gateway,
    prepared: &Prepared,
    tree: &str,
) -> Result<Vec<Check>, Failure> {
    let definition = &site.job.definition;
    let (below, proposed, folder) = (prepared.layer.clone(), tree.to_owned(), site.path(NAME));
    let layer = site
        .with(move |workspace| {
            sandbox::remove(&folder)?;
            sandbox::remove(&workspace.layer_folder(NAME))?;
            // Committed, as CI would see it: checks such as `git diff --exit-code` expect a clean tree.
            let commit = workspace.objects.commit(
                &workspace.base,
                &proposed,
                "The proposed change",
                &Author::loops(),
            )?;
            workspace.stack_at(&below, NAME, &commit)
        })
        .await?;
    let entrance = gateway.open(Door::Check);
    let mut spec = site.sandbox(NAME, &layer, &entrance);
    prepared.furnish(site, spec.home.clone()).await?;

    let check = |ran: Ran| Check {
        tree: Some(tree.to_owned()),
        name: ran.command,
        passed: ran.ending.success(),
        detail: match ran.ending.success() {
            true => shorten(&ran.output, DETAIL_BYTES),
            false => format!(
                "{}\nThe command {}.",
                shorten(&ran.output, DETAIL_BYTES),
                ran.ending
            )
            .trim_start()
            .to_owned(),
        },
    };
    if definition.network != Selection::None {
        let again = commands::run(site, &spec, &definition.setup).await?;
        if let Some(failed) = again.into_iter().find(|ran| !ran.ending.success()) {
            return Ok(vec![check(failed)]);
        }
    }
    spec.services = site.services();
    let ran = commands::run(site, &spec, &definition.verify).await?;
    Ok(ran.into_iter().map(check).collect())
}
