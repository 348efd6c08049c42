//! cudarc in a `#[cuscope::test]` gets the test's driver. It needs no set-up, and no `libcuda` on the machine.

use cudarc::driver::CudaContext;
use cuscope::{Context, sim};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[cuscope::test(devices = 3)]
fn cudarc_has_the_tests_devices_and_contexts() -> Outcome {
    let gpu = Context::primary(2)?;
    let _scope = gpu.enter()?;
    let theirs = CudaContext::new(2)?;
    assert_eq!(theirs.cu_ctx().cast(), gpu.as_raw());
    assert_eq!(theirs.name()?.contains("simulated"), sim::is_active());

    let stream = theirs.new_stream()?;
    let memory = stream.clone_htod(&[1u32, 2, 3])?;
    assert_eq!(stream.clone_dtoh(&memory)?, [1, 2, 3]);
    Ok(())
}
