//! The work tree as an overlay.
//!
//! Loops mounts it itself, in a namespace that bubblewrap then starts from. That works with versions
//! of bubblewrap that have no overlays, and allows `volatile`, without which every unmount would
//! wait for the whole file system to reach the disk.

use std::ffi::{CStr, CString};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, mknodat};
use rustix::mount::{MountFlags, mount};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use crate::sandbox::remove;

/// Says in an upper layer that `path` was deleted.
pub fn make_whiteout(path: &Path) -> io::Result<()> {
    Ok(mknodat(
        CWD,
        path,
        FileType::CharacterDevice,
        Mode::empty(),
        0,
    )?)
}

/// Whether this folder of an upper layer replaces the lower ones', rather than adding to them.
pub fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}

pub fn mount_point(work: &Path) -> PathBuf {
    work.join("merged")
}

/// All that mounting needs, worked out ahead, because nothing may be allocated after a fork.
pub struct Mount {
    target: CString,
    options: CString,
    uid_map: String,
    gid_map: String,
}

impl Mount {
    pub fn prepare(lower: &[PathBuf], upper: &Path, work: &Path) -> io::Result<Self> {
        remove(work)?;
        let (target, scratch) = (mount_point(work), work.join("scratch"));
        fs::create_dir_all(&target)?;
        fs::create_dir(&scratch)?;
        let lower: Vec<_> = lower.iter().rev().map(|layer| escape(layer)).collect();
        let options = [
            b"userxattr,volatile,lowerdir=".as_slice(),
            &lower.join(&b':'),
            b",upperdir=",
            &escape(upper),
            b",workdir=",
            &escape(&scratch),
        ];
        let to_itself = |id: u32| format!("{id} {id} 1");
        Ok(Self {
            target: CString::new(target.as_os_str().as_bytes())?,
            options: CString::new(options.concat())?,
            uid_map: to_itself(geteuid().as_raw()),
            gid_map: to_itself(getegid().as_raw()),
        })
    }

    /// Moves the calling process, which must have one thread, to where the overlay is mounted.
    pub fn enter(&self) -> io::Result<()> {
        // SAFETY: only unsharing the table of file descriptors could break what Rust relies on.
        unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/uid_map", &self.uid_map)?;
        write(c"/proc/self/gid_map", &self.gid_map)?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        mount(c"overlay", &*self.target, c"overlay", flags, &*self.options)?;
        Ok(())
    }
}

fn write(file: &CStr, text: &str) -> io::Result<()> {
    let file = rustix::fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes())?;
    Ok(())
}

fn escape(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_bytes().iter();
    let escaped = |&byte| {
        br"\:,"
            .contains(&byte)
            .then_some(b'\\')
            .into_iter()
            .chain([byte])
    };
    bytes.flat_map(escaped).collect()
}
