//! The changes that are never published.

use std::cmp::Reverse;

use bytesize::ByteSize;
use itertools::Itertools;

use super::ChangedFile;
use super::trees::SUBMODULE;

/// The most files that one change may touch.
pub const MAX_FILES: usize = 1000;
/// The most bytes that one change's new files may hold together.
pub const MAX_BYTES: u64 = 20 << 20;
/// The largest pack of a proposal.
pub const MAX_PACK_BYTES: usize = 32 << 20;

const NAMED: usize = 5;

/// Why these changes may not be published at all: they are too large, or touch LFS, a re-encoded file or a submodule.
pub fn objection(files: &[ChangedFile]) -> Option<String> {
    let named = |wanted: fn(&ChangedFile) -> bool| {
        let mut paths = files
            .iter()
            .filter(|file| wanted(file))
            .take(NAMED)
            .map(|file| format!("`{}`", file.path));
        Some(paths.join(", ")).filter(|paths| !paths.is_empty())
    };
    if let Some(paths) = named(|file| file.lfs && file.new.is_some()) {
        return Some(format!(
            "the change touches {paths}, which Git LFS stores. Loops cannot upload to LFS: keep the loop away from such files"
        ));
    }
    if let Some(paths) = named(|file| file.reencoded && file.new.is_some()) {
        return Some(format!(
            "the change touches {paths}, which has a `working-tree-encoding` in .gitattributes. Loops cannot convert encodings: keep the loop away from such files"
        ));
    }
    if let Some(paths) = named(|file| file.new.as_ref().is_some_and(|new| new.mode == SUBMODULE)) {
        return Some(format!(
            "the change adds or moves the submodule {paths}, which Loops does not publish"
        ));
    }
    let size = |file: &ChangedFile| file.new.as_ref().map_or(0, |new| new.size);
    too_large(
        &files
            .iter()
            .map(|file| (file.path.as_str(), size(file)))
            .collect_vec(),
    )
}

/// Why files of these paths and sizes are too much for one change.
pub fn too_large(files: &[(&str, u64)]) -> Option<String> {
    let bytes: u64 = files.iter().map(|(_, size)| size).sum();
    let largest = if bytes > MAX_BYTES {
        let largest = files
            .iter()
            .k_smallest_by_key(NAMED, |(_, size)| Reverse(*size));
        largest
            .map(|(path, size)| format!("`{path}` ({})", ByteSize(*size)))
            .join(", ")
    } else if files.len() > MAX_FILES {
        let tops = files
            .iter()
            .counts_by(|(path, _)| path.split_inclusive('/').next().unwrap_or(path));
        let largest = tops
            .into_iter()
            .k_smallest_by_key(NAMED, |&(top, count)| (Reverse(count), top));
        largest
            .map(|(top, count)| format!("`{top}` ({count})"))
            .join(", ")
    } else {
        return None;
    };
    Some(format!(
        "the change is too large to publish: {} files and {}, where {MAX_FILES} files and {} are allowed. \
         The largest paths are {largest}. Add generated files to .gitignore, or give the loop a smaller task",
        files.len(),
        ByteSize(bytes),
        ByteSize(MAX_BYTES),
    ))
}
