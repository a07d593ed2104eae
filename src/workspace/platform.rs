//! What git records of a file that only unix has.

pub use system::*;

#[cfg(unix)]
mod system {
    use std::ffi::OsStr;
    use std::fs::{DirBuilder, Metadata, OpenOptions};
    use std::io;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
    use std::path::{Path, PathBuf};

    pub fn path_of(bytes: &[u8]) -> PathBuf {
        OsStr::from_bytes(bytes).into()
    }

    pub fn is_executable(metadata: &Metadata) -> bool {
        metadata.mode() & 0o100 != 0
    }

    pub fn inode(metadata: &Metadata) -> u64 {
        metadata.ino()
    }

    /// When the file or its attributes last changed. Unlike the time of modification, nobody can set it.
    pub fn change_time(metadata: &Metadata) -> (i64, i64) {
        (metadata.ctime(), metadata.ctime_nsec())
    }

    pub fn with_mode(options: &mut OpenOptions, executable: bool) -> &mut OpenOptions {
        options.mode(if executable { 0o755 } else { 0o644 })
    }

    /// With the mode of `model`, which programs like PostgreSQL check. Its owner can always fill it.
    pub fn make_folder_like(model: &Metadata, path: &Path) -> io::Result<()> {
        DirBuilder::new()
            .mode(model.mode() & 0o777 | 0o700)
            .create(path)
    }

    pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }
}

#[cfg(not(unix))]
mod system {
    use std::fs::{Metadata, OpenOptions};
    use std::io;
    use std::path::{Path, PathBuf};

    pub fn path_of(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).into_owned().into()
    }

    pub fn is_executable(_: &Metadata) -> bool {
        false
    }

    pub fn inode(_: &Metadata) -> u64 {
        0
    }

    pub fn change_time(_: &Metadata) -> (i64, i64) {
        (0, 0)
    }

    pub fn with_mode(options: &mut OpenOptions, _executable: bool) -> &mut OpenOptions {
        options
    }

    pub fn make_folder_like(_: &Metadata, path: &Path) -> io::Result<()> {
        std::fs::create_dir(path)
    }

    pub fn symlink(_target: &Path, _link: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
