//! Removes what a sandbox left behind.

use std::path::Path;
use std::{fs, io};

/// Removes `folder` whatever the modes and the depth of what is in it, and follows no link.
///
/// A missing folder is fine. No sandbox may still be using it.
pub fn remove(folder: &Path) -> io::Result<()> {
    match folder.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error),
        Ok(found) if !found.is_dir() => return fs::remove_file(folder),
        Ok(_) => {}
    }
    // Each pass moves what lies too deep for a path name up to the top, for the next pass.
    while !empty(folder, folder, 0)? {}
    fs::remove_dir(folder)
}

/// Whether all that was in `folder` is gone, rather than moved to `top`.
fn empty(folder: &Path, top: &Path, depth: usize) -> io::Result<bool> {
    const DEEPEST: usize = 10;
    open_up(folder)?;
    let mut gone = true;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if !entry.file_type()?.is_dir() {
            fs::remove_file(path)?;
        } else if depth < DEEPEST {
            gone &= empty(&path, top, depth + 1)?;
            fs::remove_dir(path)?;
        } else {
            open_up(&path)?;
            fs::rename(path, top.join(format!("{:x}", rand::random::<u128>())))?;
            gone = false;
        }
    }
    Ok(gone)
}

#[cfg(unix)]
fn open_up(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}

#[cfg(not(unix))]
fn open_up(_: &Path) -> io::Result<()> {
    Ok(())
}
