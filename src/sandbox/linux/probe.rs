//! Finds out what this machine's sandbox can do.

use std::fs;
use std::path::Path;

use anyhow::{Context, anyhow};

use super::cgroup;
use crate::sandbox::{Abilities, Command, Error, Machine, Spec, WorkTree, remove, run};

/// Starts one empty sandbox in `folder`, which must be on the file system that runs will use.
pub async fn probe(machine: &Machine, folder: &Path) -> Result<Abilities, Error> {
    let scratch = folder.join(format!("probe-{:x}", rand::random::<u64>()));
    let found = probe_in(machine, &scratch).await;
    let removed = remove(&scratch);
    let abilities = found?;
    removed.with_context(|| format!("removing {}", scratch.display()))?;
    Ok(abilities)
}

async fn probe_in(machine: &Machine, scratch: &Path) -> Result<Abilities, Error> {
    let lower = scratch.join("lower");
    fs::create_dir_all(lower.join("folder"))
        .with_context(|| format!("creating {}", scratch.display()))?;
    let overlay = WorkTree::Overlay {
        lower: vec![lower.clone()],
        upper: scratch.join("upper"),
        work: scratch.join("work"),
    };
    // Some file systems mount as an upper layer, yet cannot mark a replaced folder.
    let overlay = attempt(machine, scratch, overlay).await.is_ok()
        && super::is_opaque(&scratch.join("upper/folder"));
    if !overlay {
        attempt(machine, scratch, WorkTree::Bind(lower)).await?;
    }
    Ok(Abilities {
        overlay,
        cgroup: cgroup::is_delegated(),
    })
}

async fn attempt(machine: &Machine, scratch: &Path, work_tree: WorkTree) -> Result<(), Error> {
    let spec = Spec::new(machine.clone(), work_tree, scratch);
    let command = Command::shell("rmdir folder; mkdir folder");
    let finished = run(&spec, command, |_, _| {}).await?;
    if finished.ending.success() {
        return Ok(());
    }
    let (ending, output) = (finished.ending, finished.output);
    Err(anyhow!("a trial command {ending}. Runs need bash and coreutils in /usr. {output}").into())
}

/// How to fix the machine, given what bubblewrap said.
pub fn advice(complaint: &str) -> &'static str {
    let says = |parts: &[&str]| parts.iter().any(|part| complaint.contains(part));
    if says(&["Unknown option"]) {
        "Install bubblewrap 0.8 or later"
    } else if says(&["mount proc"]) {
        "In a container, leave /proc unmasked: `--security-opt systempaths=unconfined`"
    } else if says(&["namespace", "uid map", "RTM_NEW", "make / slave"]) {
        "Allow unprivileged user namespaces: on Ubuntu, give bwrap an AppArmor profile or run \
         `sysctl kernel.apparmor_restrict_unprivileged_userns=0`; elsewhere, see that \
         `user.max_user_namespaces` is above 0; in Docker, pass `--security-opt` with \
         `seccomp=unconfined`, `apparmor=unconfined` and `systempaths=unconfined`"
    } else if says(&["execvp", "shared libraries"]) {
        "The loops program must run with /usr and the sandbox's tool folders alone"
    } else {
        "Run `loops doctor` on this machine"
    }
}
