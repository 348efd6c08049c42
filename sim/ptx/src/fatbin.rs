//! Finds the PTX in a fatbin, the container in which nvcc puts a module's code for several GPUs.
//!
//! A fatbin is a header and then a list of entries. Each entry is a header and then PTX or machine code, which may be
//! compressed. NVIDIA does not document the format, so the offsets here come from what its tools write.

use lz4_flex::block::DecompressError;
use ruzstd::decoding::StreamingDecoder;
use std::io::Read;

/// How many bytes [`total_len`] needs.
pub const HEADER_LEN: usize = 16;

const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const SHORTEST_ENTRY_HEADER: usize = 64;
const MAX_PTX_LEN: usize = 1 << 30;

// The kinds of entry that a device can run.
const PTX: u64 = 1;
const MACHINE_CODE: u64 = 2;

// An entry's flags.
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ONE_CAPABILITY: u64 = 0x10_0000;
const ONE_FAMILY: u64 = 0x20_0000;

/// Why a fatbin gives no PTX.
#[derive(Debug, thiserror::Error)]
pub enum FatbinError {
    /// It cannot be read. The text says why.
    #[error("the fatbin is damaged: {0}")]
    Damaged(String),
    /// It has machine code that runs on this capability, but no PTX that does.
    #[error("the fatbin has machine code for this device, but no PTX")]
    OnlyMachineCode,
    /// It has neither, so the driver answers `CUDA_ERROR_NO_BINARY_FOR_GPU` (209).
    #[error("the fatbin has no code for this device")]
    NothingForDevice,
}

/// Whether the first four bytes are those of a fatbin.
pub fn has_magic(start: &[u8]) -> bool {
    start.starts_with(&MAGIC)
}

/// The length of the whole fatbin, from its first [`HEADER_LEN`] bytes.
pub fn total_len(header: &[u8]) -> Option<usize> {
    if !has_magic(header) || number(header, 6, 2)? != HEADER_LEN as u64 {
        return None;
    }
    let total = length(header, 8, 8)?.checked_add(HEADER_LEN)?;
    // No slice is longer than this.
    isize::try_from(total).is_ok().then_some(total)
}

/// The PTX with the highest target that a device of this capability (90 for 9.0) can run.
pub fn ptx_for(fatbin: &[u8], capability: u32) -> Result<String, FatbinError> {
    let mut entries = entries(fatbin)?;
    entries.retain(|entry| entry.runs_on(capability));
    // `sm_90a` counts as higher than `sm_90`, and `sm_100f` lies between `sm_100` and `sm_100a`.
    let rank = |entry: &&Entry<'_>| (entry.target, entry.has(ONE_CAPABILITY), entry.has(ONE_FAMILY));
    match entries.iter().filter(|entry| entry.kind == PTX).max_by_key(rank) {
        Some(entry) => entry.text(),
        None if entries.is_empty() => Err(FatbinError::NothingForDevice),
        None => Err(FatbinError::OnlyMachineCode),
    }
}

/// Whether a cubin's machine code runs on this capability. `header` is its first 64 bytes.
///
/// CUDA 13 does not mark targets such as `sm_100a` in the header, so they count as their plain targets.
pub fn cubin_runs_on(header: &[u8], capability: u32) -> bool {
    const ELF_MACHINE_CUDA: u64 = 190;
    if !header.starts_with(b"\x7fELF") || number(header, 18, 2) != Some(ELF_MACHINE_CUDA) {
        return false;
    }
    let (Some(abi_version), Some(flags)) = (number(header, 8, 1), number(header, 48, 4)) else { return false };
    let (target, one_capability) = if abi_version < 8 { (flags, flags & 0x800) } else { (flags >> 8, flags & 8) };
    let target = target as u32 & 0xff;
    if one_capability != 0 { target == capability } else { family_runs_on(target, capability) }
}

/// Machine code, and PTX for a target such as `sm_100f`, run on later minor versions of the same major version.
fn family_runs_on(target: u32, capability: u32) -> bool {
    target / 10 == capability / 10 && target <= capability
}

struct Entry<'a> {
    kind: u64,
    target: u32,
    flags: u64,
    compressed_len: usize,
    decompressed_len: usize,
    /// The code, with padding after it.
    payload: &'a [u8],
}

fn entries(fatbin: &[u8]) -> Result<Vec<Entry<'_>>, FatbinError> {
    let total = total_len(fatbin).ok_or_else(|| damaged("its header is not valid"))?;
    let mut rest = fatbin.get(HEADER_LEN..total).ok_or_else(|| damaged("it is shorter than its header says"))?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (entry, after) = Entry::split_first(rest).ok_or_else(|| damaged("an entry has an impossible size"))?;
        entries.push(entry);
        rest = after;
    }
    Ok(entries)
}

impl<'a> Entry<'a> {
    /// The entry at the start of `bytes`, and the bytes after it.
    fn split_first(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let header_len = length(bytes, 4, 4).filter(|&len| len >= SHORTEST_ENTRY_HEADER)?;
        let (header, rest) = bytes.split_at_checked(header_len)?;
        let (payload, rest) = rest.split_at_checked(length(header, 8, 8)?)?;
        let entry = Self {
            kind: number(header, 0, 2)?,
            compressed_len: length(header, 16, 4)?,
            target: number(header, 28, 4)? as u32,
            flags: number(header, 40, 8)?,
            decompressed_len: length(header, 56, 8)?,
            payload,
        };
        Some((entry, rest))
    }

    fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    fn runs_on(&self, capability: u32) -> bool {
        match self.kind {
            PTX | MACHINE_CODE if self.has(ONE_CAPABILITY) => self.target == capability,
            PTX if !self.has(ONE_FAMILY) => self.target <= capability,
            PTX | MACHINE_CODE => family_runs_on(self.target, capability),
            _ => false,
        }
    }

    fn text(&self) -> Result<String, FatbinError> {
        let bytes = if self.has(LZ4 | ZSTD) { self.decompress()? } else { self.payload.to_vec() };
        let before_nul = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        // A file name or a comment can be in any encoding.
        Ok(String::from_utf8_lossy(before_nul).into_owned())
    }

    fn decompress(&self) -> Result<Vec<u8>, FatbinError> {
        if self.decompressed_len > MAX_PTX_LEN {
            return Err(damaged("its PTX would be larger than 1 GiB"));
        }
        let compressed = self.payload.get(..self.compressed_len).ok_or_else(|| damaged("its PTX is cut short"))?;
        let decompress = if self.has(ZSTD) { decompress_zstd } else { decompress_lz4 };
        match decompress(compressed, self.decompressed_len) {
            Ok(bytes) if bytes.len() == self.decompressed_len => Ok(bytes),
            Ok(_) => Err(damaged("its PTX does not have the size that its header says")),
            Err(why) => Err(FatbinError::Damaged(format!("its PTX does not decompress: {why}"))),
        }
    }
}

/// Stops one byte after `claimed_len`, which is enough to show that the claim is wrong.
fn decompress_zstd(compressed: &[u8], claimed_len: usize) -> Result<Vec<u8>, String> {
    let decoder = StreamingDecoder::new(compressed).map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    decoder.take(claimed_len as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    Ok(bytes)
}

/// LZ4 needs its whole buffer at the start. This one grows towards `claimed_len` only when the data overflows it.
fn decompress_lz4(compressed: &[u8], claimed_len: usize) -> Result<Vec<u8>, String> {
    let mut room = compressed.len().max(1);
    loop {
        room = room.saturating_mul(8).min(claimed_len);
        let mut bytes = vec![0; room];
        match lz4_flex::block::decompress_into(compressed, &mut bytes) {
            Ok(len) => {
                bytes.truncate(len);
                return Ok(bytes);
            }
            Err(DecompressError::OutputTooSmall { .. }) if room < claimed_len => {}
            Err(error) => return Err(error.to_string()),
        }
    }
}

/// The little-endian number of `size` bytes at `offset`.
fn number(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    Some(bytes.get(offset..offset + size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn length(bytes: &[u8], offset: usize, size: usize) -> Option<usize> {
    number(bytes, offset, size)?.try_into().ok()
}

fn damaged(why: &str) -> FatbinError {
    FatbinError::Damaged(why.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    // `tests/fixtures/fatbin/make.sh` has the commands that made these.
    const NONE: &[u8] = include_bytes!("../tests/fixtures/fatbin/none.fatbin");
    const SPEED: &[u8] = include_bytes!("../tests/fixtures/fatbin/speed.fatbin");
    const BALANCE: &[u8] = include_bytes!("../tests/fixtures/fatbin/balance.fatbin");
    const SIZE: &[u8] = include_bytes!("../tests/fixtures/fatbin/size.fatbin");
    const TARGETS: &[u8] = include_bytes!("../tests/fixtures/fatbin/targets.fatbin");
    const WITH_CUBIN: &[u8] = include_bytes!("../tests/fixtures/fatbin/machine-code.fatbin");
    const CUBIN_HEADER: &[u8] = include_bytes!("../tests/fixtures/fatbin/sm_80.cubin-header");

    #[test]
    fn every_compression_gives_the_same_text() {
        let plain = ptx_for(NONE, 75).unwrap();
        assert!(plain.starts_with(".version") && plain.trim_end().ends_with('}'), "{plain}");
        for fatbin in [SPEED, BALANCE, SIZE] {
            assert_eq!(total_len(&fatbin[..HEADER_LEN]), Some(fatbin.len()));
            assert_eq!(ptx_for(fatbin, 75).unwrap(), plain);
        }
    }

    #[test]
    fn the_highest_target_that_runs_is_chosen() {
        for (capability, target) in [(75, "75"), (89, "80"), (90, "90a"), (100, "100f"), (103, "100f"), (120, "90")] {
            assert!(ptx_for(TARGETS, capability).unwrap().contains(&format!("sm_{target}\n")), "{capability}");
        }
        assert!(matches!(ptx_for(TARGETS, 70), Err(FatbinError::NothingForDevice)));
    }

    #[test]
    fn machine_code_runs_within_its_major_version() {
        assert!(matches!(ptx_for(WITH_CUBIN, 86), Err(FatbinError::OnlyMachineCode)));
        assert!(matches!(ptx_for(WITH_CUBIN, 75), Err(FatbinError::NothingForDevice)));
        assert!(ptx_for(WITH_CUBIN, 90).is_ok());

        // CUDA 12 puts the target in another byte of the flags.
        let mut older = CUBIN_HEADER.to_vec();
        older[8] = 7;
        older[48..52].copy_from_slice(&[80, 5, 80, 0]);
        for header in [CUBIN_HEADER, &older] {
            assert_eq!(
                [75, 80, 86, 90].map(|capability| cubin_runs_on(header, capability)),
                [false, true, true, false]
            );
            assert!(!cubin_runs_on(&header[..50], 80));
        }
    }

    #[test]
    fn a_wrong_decompressed_size_is_refused() {
        for fatbin in [SPEED, SIZE] {
            for claim in [0, 10, 1 << 30, (1 << 30) + 1, u64::MAX] {
                let mut fatbin = fatbin.to_vec();
                fatbin[HEADER_LEN + 56..][..8].copy_from_slice(&claim.to_le_bytes());
                assert!(matches!(ptx_for(&fatbin, 90), Err(FatbinError::Damaged(_))), "{claim}");
            }
        }
    }

    #[test]
    fn the_lz4_buffer_grows() {
        let text = b"ret;\n".repeat(10_000);
        assert_eq!(decompress_lz4(&lz4_flex::block::compress(&text), text.len()).unwrap(), text);
    }

    #[test]
    fn damage_never_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        for fatbin in [NONE, SPEED, BALANCE, SIZE, TARGETS, WITH_CUBIN] {
            for len in 0..fatbin.len() {
                assert!(matches!(ptx_for(&fatbin[..len], 90), Err(FatbinError::Damaged(_))));
            }
            for _ in 0..5_000 {
                let mut fatbin = fatbin.to_vec();
                for _ in 0..random.usize(1..4) {
                    let index = random.usize(..fatbin.len());
                    fatbin[index] = random.u8(..);
                }
                let _ = ptx_for(&fatbin, 90);
            }
        }
    }
}
