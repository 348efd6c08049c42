//! A cudarc program that knows nothing of cuscope, to run on the simulator's `libcuda`.

use cudarc::driver::{CudaContext, DriverError};

fn main() -> Result<(), DriverError> {
    let context = CudaContext::new(0)?;
    let (first, second) = (context.new_stream()?, context.new_stream()?);
    let source = first.clone_htod(&[1u32, 2, 3])?;
    let mut target = second.alloc_zeros::<u32>(3)?;
    let uploaded = first.record_event(None)?;
    second.wait(&uploaded)?;
    second.memcpy_dtod(&source, &mut target)?;
    assert_eq!(second.clone_dtoh(&target)?, [1, 2, 3]);
    assert!(uploaded.is_complete());
    println!("cudarc ran on {}", context.name()?);
    context.synchronize()
}
