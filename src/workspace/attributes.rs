//! What a tree's `.gitattributes` files say of some paths.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use git2::{AttrCheckFlags, AttrValue, Index, IndexEntry, IndexTime, Oid, Repository, Tree};

use super::platform::path_of;
use super::trees::{Entry, join, parents};

pub const FILE_NAME: &[u8] = b".gitattributes";

/// A repository without a work tree reads attributes from its index. So this gives it a small one in
/// memory, which holds until the next `Attributes` is loaded.
pub struct Attributes<'a> {
    git: &'a Repository,
    index: Index,
    /// Of all the files together, to tell quickly that no path has some attribute.
    text: String,
}

impl<'a> Attributes<'a> {
    pub fn load<'p>(
        git: &'a Repository,
        tree: &Tree,
        paths: impl Iterator<Item = &'p [u8]>,
    ) -> Result<Self> {
        let folders: BTreeSet<&[u8]> = paths.flat_map(parents).chain([&b""[..]]).collect();
        let mut index = Index::new()?;
        let mut text = String::new();
        for path in folders.into_iter().map(|folder| join(folder, FILE_NAME)) {
            if let Some(entry) = Entry::at(tree, &path).filter(Entry::is_file) {
                text += &String::from_utf8_lossy(git.find_blob(entry.id)?.content());
                index.add(&index_entry(&path, entry))?;
            }
        }
        git.set_index(&mut index)?;
        Ok(Self { git, index, text })
    }

    fn get(&self, path: &[u8], name: &str) -> Result<AttrValue<'a>> {
        let flags = AttrCheckFlags::INDEX_ONLY | AttrCheckFlags::NO_SYSTEM;
        Ok(AttrValue::from_bytes(self.git.get_attr_bytes(
            &path_of(path),
            name,
            flags,
        )?))
    }

    fn is(&self, path: &[u8], name: &str, value: &str) -> Result<bool> {
        Ok(self.text.contains(value) && self.get(path, name)? == AttrValue::String(value))
    }

    pub fn is_lfs(&self, path: &[u8]) -> Result<bool> {
        self.is(path, "filter", "lfs")
    }

    /// Whether git converts it to UTF-8 when it stores it, which libgit2 does not.
    pub fn is_reencoded(&self, path: &[u8]) -> Result<bool> {
        const NAME: &str = "working-tree-encoding";
        Ok(self.text.contains(NAME)
            && matches!(self.get(path, NAME)?, AttrValue::String(encoding)
                if !["", "utf-8", "utf8"].contains(&encoding.to_lowercase().as_str())))
    }

    pub fn line_ends(&self, path: &[u8]) -> Result<LineEnds> {
        if !self.is(path, "eol", "crlf")? {
            return Ok(LineEnds::AsStored);
        }
        Ok(match self.get(path, "text")? {
            AttrValue::False => LineEnds::AsStored,
            AttrValue::String("auto") => LineEnds::CrlfIfText,
            _ => LineEnds::Crlf,
        })
    }

    /// Stores a file as `git add` would. Whether its line ends are converted depends on its `old` version too.
    pub fn store(&mut self, path: &[u8], old: Option<Entry>, content: &[u8]) -> Result<Oid> {
        if self.text.is_empty() {
            return Ok(self.git.blob(content)?);
        }
        if let Some(old) =
            old.filter(|old| old.is_file() && self.index.get_path(&path_of(path), 0).is_none())
        {
            self.index.add(&index_entry(path, old))?;
        }
        let mut writer = self.git.blob_writer(Some(&path_of(path)))?;
        writer.write_all(content)?;
        Ok(writer.commit()?)
    }
}

/// How a file's lines end in a work tree.
#[derive(Clone, Copy, PartialEq)]
pub enum LineEnds {
    AsStored,
    Crlf,
    CrlfIfText,
}

impl LineEnds {
    /// `None` if `content` stays as it is.
    pub fn convert(self, content: &[u8]) -> Option<Vec<u8>> {
        let plain = || !content.contains(&0) && !content.contains(&b'\r');
        (self == Self::Crlf || self == Self::CrlfIfText && plain()).then(|| {
            let mut converted = Vec::with_capacity(content.len());
            for &byte in content {
                if byte == b'\n' && converted.last() != Some(&b'\r') {
                    converted.push(b'\r');
                }
                converted.push(byte);
            }
            converted
        })
    }
}

/// With nothing known of a file on disk.
pub fn index_entry(path: &[u8], entry: Entry) -> IndexEntry {
    IndexEntry {
        ctime: IndexTime::new(0, 0),
        mtime: IndexTime::new(0, 0),
        dev: 0,
        ino: 0,
        mode: entry.mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id: entry.id,
        flags: 0,
        flags_extended: 0,
        path: path.to_vec(),
    }
}
