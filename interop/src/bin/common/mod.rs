//! What `cudarc_peer_copy` and `cudarc_drop` share.

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DriverError};
use std::sync::Arc;

pub const ROUNDS: usize = 5;
/// How many elements a round checks. Reading a whole slice would take longer than the race lasts.
pub const SAMPLE: usize = 1024;

/// The case and the length of a `u32` slice, from `[CASE] [MIB]`. The defaults are the first case, and 1 MiB.
pub fn arguments(cases: &[&str]) -> (String, usize) {
    let mut arguments = std::env::args().skip(1);
    let case = arguments.next().unwrap_or_else(|| cases[0].to_owned());
    match arguments.next().map_or(Ok(1), |mib| mib.parse::<usize>()) {
        Ok(mib @ 1..=4096) if cases.contains(&case.as_str()) => (case, (mib << 20) / size_of::<u32>()),
        _ => {
            eprintln!("arguments: [{}] [MiB, from 1 to 4096]", cases.join("|"));
            std::process::exit(2)
        }
    }
}

/// Contexts on two devices, or two contexts on the only one. The second is a primary context either way.
pub fn two_contexts() -> Result<(Arc<CudaContext>, Arc<CudaContext>), DriverError> {
    let (first, second) = match CudaContext::device_count()? {
        1 => (CudaContext::new_non_primary(0, 0)?, CudaContext::new(0)?),
        _ => (CudaContext::new(0)?, CudaContext::new(1)?),
    };
    println!("contexts on devices {} and {} ({})", first.ordinal(), second.ordinal(), first.name()?);
    Ok((first, second))
}

/// Queues zeros for `slice` many times over, in place of a slow kernel that writes to it.
pub fn keep_busy(stream: &Arc<CudaStream>, slice: &mut CudaSlice<u32>) -> Result<(), DriverError> {
    (0..100).try_for_each(|_| stream.memset_zeros(slice))
}
