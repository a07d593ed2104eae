//! A backup is one SQLite file, whichever database it came from.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{database_file, open_store};
use crate::settings::Settings;
use crate::store::{Store, Time, copy_sqlite};

/// The server may be running. `file` appears whole or not at all, and only its owner can read it.
pub async fn back_up(settings: &Settings, file: &Path) -> Result<()> {
    ensure!(
        !file.exists(),
        "{} exists already: name a new file",
        file.display()
    );
    let folder = std::path::absolute(file)?
        .parent()
        .context("name a file")?
        .to_owned();
    let scratch = tempfile::tempdir_in(&folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let whole = tempfile::NamedTempFile::new_in(scratch.path())?;
    let mut source = database_file(settings);
    if settings.database_url.is_some() {
        source = scratch.path().join("copy.sqlite");
        let copy = Store::sqlite(&source).await?;
        open_store(settings).await?.copy_into(&copy).await?;
        copy.close().await;
    }
    ensure!(
        source.exists(),
        "there is no database at {}: is LOOPS_DATA_DIR set as for the server?",
        source.display()
    );
    copy_sqlite(&source, whole.path()).await?;
    whole.as_file().sync_all()?;
    whole.persist_noclobber(file)?;
    Ok(())
}

/// Fills the empty database that the settings name from a backup, or from a server's own SQLite
/// file. `file` is left as it is. Gives the number of rows.
pub async fn restore(settings: &Settings, file: &Path, now: Time) -> Result<usize> {
    ensure!(file.is_file(), "there is no file {}", file.display());
    let target = open_store(settings).await?;
    let scratch = tempfile::tempdir_in(&settings.data_dir)?;
    let copy = scratch.path().join("copy.sqlite");
    copy_sqlite(file, &copy).await?;
    let source = Store::sqlite(&copy).await?;
    let mut db = source.write().await?;
    db.set_restored_at(now).await?;
    db.commit().await?;
    let rows = source.copy_into(&target).await?;
    source.close().await;
    target.close().await;
    Ok(rows)
}
