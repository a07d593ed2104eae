//! The git pack that carries a proposal's objects.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use flate2::bufread::ZlibDecoder;
use git2::{Buf, Oid, Repository};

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
    writer.write_all(pack)?;
    writer.commit()?;
    Ok(())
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
