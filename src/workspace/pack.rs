//! The git pack that carries a proposal's objects.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use flate2::bufread::ZlibDecoder;
use git2::{Buf, ErrorClass, Oid, Repository};

use super::MAX_PACK_BYTES;
use super::trees;

const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_OBJECTS: u32 = 100_000;

/// The objects that `changed` trees have and the tree `base` lacks in the same place.
pub fn write(git: &Repository, base: Oid, changed: &[Oid]) -> Result<Vec<u8>> {
    let mut builder = git.packbuilder()?;
    for &tree in changed {
        for id in trees::new_objects(git, base, tree)? {
            builder.insert_object(id, None)?;
        }
    }
    let mut pack = Buf::new();
    builder.write_buf(&mut pack)?;
    check_bounds(&pack)?;
    Ok(pack.to_vec())
}

pub fn load(git: &Repository, pack: &[u8]) -> Result<()> {
    check_bounds(pack)?;
    let store = git.odb()?;
    let mut writer = store.packwriter()?;
    // The writer's own error does not say what went wrong.
    writer
        .write_all(pack)
        .map_err(|_| git2::Error::last_error(-1))?;
    writer.commit()?;
    Ok(())
}

/// Whether the machine failed, and not the objects that were being read.
pub fn is_system_error(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<git2::Error>()
        .is_some_and(|error| error.class() == ErrorClass::Os)
}

/// libgit2 unpacks whatever sizes a pack declares, so they are added up first.
fn check_bounds(mut pack: &[u8]) -> Result<()> {
    const OFFSET_DELTA: u8 = 6;
    const HASH_DELTA: u8 = 7;
    let limit = ByteSize(MAX_PACK_BYTES as u64);
    ensure!(
        pack.len() <= MAX_PACK_BYTES,
        "the run's changes together are larger than {limit}"
    );
    let [_signature, _version, count] = [take(&mut pack)?, take(&mut pack)?, take(&mut pack)?];
    let count = u32::from_be_bytes(count);
    ensure!(
        count <= MAX_OBJECTS,
        "the run's changes hold more than {MAX_OBJECTS} objects"
    );
    let mut left = MAX_UNPACKED_BYTES;
    for _ in 0..count {
        let kind = pack.first().context("the pack is cut short")? >> 4 & 7;
        number(&mut pack)?;
        match kind {
            OFFSET_DELTA => _ = number(&mut pack)?,
            HASH_DELTA => _ = take::<20>(&mut pack)?,
            _ => {}
        }
        let mut content = ZlibDecoder::new(&mut pack).take(left + 1);
        let mut size = 0;
        if matches!(kind, OFFSET_DELTA | HASH_DELTA) {
            let _of_its_base = number(&mut content)?;
            size = number(&mut content)?;
        }
        size = size.saturating_add(io::copy(&mut content, &mut io::sink())?);
        let limit = ByteSize(MAX_UNPACKED_BYTES);
        left = left
            .checked_sub(size)
            .with_context(|| format!("the run's changes unpack to more than {limit}"))?;
    }
    Ok(())
}

fn take<const N: usize>(from: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes)
        .context("the pack is cut short")?;
    Ok(bytes)
}

/// Seven bits a byte, the lowest first, for as long as the top bit is set.
fn number(from: &mut impl Read) -> Result<u64> {
    let mut value = 0;
    for shift in (0..63).step_by(7) {
        let [byte] = take(from)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    anyhow::bail!("the pack holds an impossible size")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failing_disk_is_told_from_a_damaged_pack() {
        let folder = tempfile::tempdir().unwrap();
        let git = Repository::init_bare(folder.path()).unwrap();
        let mut tree = git.treebuilder(None).unwrap();
        let empty = tree.write().unwrap();
        tree.insert("a", git.blob(b"a").unwrap(), 0o100_644)
            .unwrap();
        let pack = write(&git, empty, &[tree.write().unwrap()]).unwrap();

        let mut damaged = pack.clone();
        damaged[0] ^= 1;
        for bad in [&damaged[..], &pack[..20], &pack[..pack.len() - 1]] {
            assert!(!is_system_error(&load(&git, bad).unwrap_err()));
        }
        folder.close().unwrap();
        assert!(is_system_error(&load(&git, &pack).unwrap_err()));
    }
}
