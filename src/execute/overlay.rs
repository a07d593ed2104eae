//! Whether runs get an overlay or a copy. Finding out takes a sandbox, so a yes is remembered on disk.

use std::fs;
use std::path::{Path, PathBuf};

use crate::run::Failure;
use crate::sandbox::{self, Machine};
use crate::settings::Settings;
use crate::workspace::Overlay;

fn marker(settings: &Settings) -> PathBuf {
    super::folder::runs(settings).join("overlays-work")
}

pub async fn find(
    machine: &Machine,
    settings: &Settings,
    scratch: &Path,
) -> Result<Option<Overlay>, Failure> {
    if !settings.sandbox.overlay {
        return Ok(None);
    }
    if !marker(settings).exists() {
        if !sandbox::probe(machine, scratch).await?.overlay {
            return Ok(None);
        }
        let _ = fs::write(marker(settings), "");
    }
    Ok(Some(Overlay {
        is_opaque: sandbox::is_opaque,
        make_whiteout: sandbox::make_whiteout,
    }))
}

/// After the machine has failed a run, the next one finds out anew.
pub fn doubt(settings: &Settings) {
    let _ = fs::remove_file(marker(settings));
}
