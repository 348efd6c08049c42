//! The limits of a launch, attributes, and the forms of arguments.

use crate::support::kernels::{Kernels, ONE_THREAD, feature};
use crate::support::*;
use cuscope::{
    Context, Device, DeviceAttribute, DeviceBuffer, Function, FunctionAttribute, KernelArg, LaunchConfig, Partition,
    Result, Stream, args,
};
use std::sync::{Arc, Mutex};

fn rig(kernel: &str) -> Result<(Function, Stream, DeviceBuffer<u32>)> {
    let gpu = Context::primary(0)?;
    Ok((feature(kernel, &gpu)?, Stream::new_in(&gpu)?, DeviceBuffer::zeroed_in(2, &gpu)?))
}

fn limit(attribute: DeviceAttribute) -> Result<u32> {
    Device::get(0)?.attribute(attribute).map(i32::unsigned_abs)
}

#[cuscope::test]
fn dynamic_shared_memory_goes_up_to_the_devices_limit() -> Result<()> {
    let (kernel, stream, mut cell) = rig("through_shared")?;
    let all = limit(DeviceAttribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    let mut launch = |bytes: u32| {
        // SAFETY: the kernel writes one `u32`, and stays inside so much shared memory.
        unsafe { kernel.launch(&stream, ONE_THREAD.with_shared_bytes(bytes), args![&mut cell, bytes]) }?;
        Ok(cell.to_vec()?[0])
    };
    // The second is over the default only with the kernel's static memory.
    for bytes in [47 << 10, (47 << 10) + 4, all - 1024, 50 << 10, 4] {
        assert_eq!(launch(bytes)?, bytes);
    }
    refused(
        launch(all - 1020),
        &[&format!("{} bytes of dynamic shared", all - 1020), &format!("limit is {}", all - 1024), "1024 static"],
    );
    Ok(())
}

#[cuscope::test]
fn a_refused_launch_names_its_limit_and_both_numbers() -> Result<()> {
    let (narrow, stream, _) = rig("narrow")?;
    let (exact, plain) = (feature("exact", stream.context())?, feature("accumulate", stream.context())?);
    // SAFETY: none of them has a parameter.
    let launch =
        |kernel: &Function, grid, block| unsafe { kernel.launch(&stream, LaunchConfig::new(grid, block), args![]) };
    // The driver's own refusal would ruin the capture.
    foreign::while_capturing(stream.context(), stream.as_raw() as _, || {
        refused(launch(&plain, [1, 65536, 1], [1; 3]), &["\"accumulate\"", "grid", "y is 65536", "1 to 65535"]);
        refused(launch(&plain, [1; 3], [1, 1, 0]), &["block", "z is 0", "1 to 64"]);
        refused(launch(&plain, [1; 3], [1, 1, 65]), &["block", "z is 65", "1 to 64"]);
        refused(launch(&plain, [1; 3], [u32::MAX; 3]), &["x is 4294967295", "1 to 1024"]);
        refused(launch(&plain, [1; 3], [64, 32, 1]), &["2048 threads", "device's limit is 1024"]);
        refused(launch(&narrow, [1; 3], [65, 1, 1]), &["65 threads", "launch bounds limit it to 64"]);
    });
    refused(launch(&exact, [1; 3], [16, 2, 1]), &["[16, 2, 1]", ".reqntid"]);
    launch(&exact, [1; 3], [32, 2, 1])?;
    launch(&narrow, [1; 3], [64, 1, 1])?;
    stream.synchronize()
}

#[cuscope::test]
fn attributes_and_occupancy_are_answered() -> Result<()> {
    let (kernel, stream, _) = rig("through_shared")?;
    assert_eq!(
        (limit(DeviceAttribute::WARP_SIZE)?, kernel.attribute(FunctionAttribute::SHARED_SIZE_BYTES)?),
        (32, 1024)
    );
    refused(Device::get(0)?.attribute(DeviceAttribute(9999)), &["no device attribute 9999"]);
    refused(kernel.attribute(FunctionAttribute(9999)), &["no function attribute 9999"]);

    assert_eq!(
        kernel.blocks_per_multiprocessor(256, 0)?,
        limit(DeviceAttribute::MAX_THREADS_PER_MULTIPROCESSOR)? / 256
    );
    let most_shared = limit(DeviceAttribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? - 1024;
    assert_eq!((kernel.best_block_size(most_shared)?, kernel.blocks_per_multiprocessor(32, most_shared)?), (1024, 1));
    assert_eq!(feature("narrow", stream.context())?.best_block_size(0)?, 64);
    refused(kernel.blocks_per_multiprocessor(0, 0), &["0 threads"]);
    refused(kernel.best_block_size(u32::MAX), &["dynamic shared memory"]);
    Ok(())
}

#[cuscope::test]
fn cooperative_blocks_all_run_at_once_up_to_what_the_stream_has() -> Result<()> {
    let (meet, whole, mut cells) = rig("meet")?;
    let part = Partition::split_in(&[8], whole.context())?.remove(0);
    let shared_bytes = limit(DeviceAttribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    for (stream, multiprocessors) in
        [(&whole, limit(DeviceAttribute::MULTIPROCESSOR_COUNT)?), (part.stream(), part.multiprocessors())]
    {
        let mut launch = |blocks: u32| {
            let shape = LaunchConfig::new([blocks, 1, 1], [1; 3]).with_shared_bytes(shared_bytes).cooperative();
            cells.fill(0)?;
            // SAFETY: the kernel writes two `u32`s.
            unsafe { meet.launch(stream, shape, args![&mut cells]) }?;
            cells.to_vec()
        };
        assert_eq!(launch(multiprocessors)?, [multiprocessors, multiprocessors * multiprocessors]);
        refused(
            launch(multiprocessors + 1),
            &[&format!("{} cooperative blocks: the limit is {multiprocessors}", multiprocessors + 1)],
        );
    }
    Ok(())
}

#[cuscope::test]
fn options_arcs_and_bools_are_arguments() -> Result<()> {
    let (choose, stream, mut target) = rig("choose")?;
    let (mut own, kernels) =
        (DeviceBuffer::from_slice_in(&[10u32, 20], stream.context())?, Kernels::load(stream.context())?);
    let shared = Arc::new(own.try_clone()?);
    macro_rules! chosen {
        ($source:expr, $flag:expr) => {{
            // SAFETY: the kernel reads one `u32` unless the source is null, and writes one.
            unsafe { choose.launch(&stream, ONE_THREAD, args![$source, Some(&mut target), $flag]) }?;
            target.to_vec()?[0]
        }};
    }
    assert_eq!([chosen!(None::<&DeviceBuffer<u32>>, false), chosen!(Some(&own), true)], [100, 11]);
    assert_eq!([chosen!(Some(own.slice(1..)?), false), chosen!(Some(own.slice_mut(1..)?), true)], [20, 21]);
    assert_eq!([chosen!(&shared, false), chosen!(Some(&shared), false), chosen!(shared.clone(), 2u8)], [10, 10, 12]);

    let gate = kernels.hold(own.stream())?;
    own.fill(30)?;
    let behind_an_arc = Arc::new(own);
    assert_eq!(gate.open_during(|| Result::Ok(chosen!(Some(&behind_an_arc), false)))?, 30);
    Ok(())
}

#[cuscope::test]
fn one_exclusive_borrow_serves_two_launches() -> Result<()> {
    struct Layer<'a> {
        output: &'a mut DeviceBuffer<u32>,
    }
    let (_, stream, mut cells) = rig("choose")?;
    let poke = Kernels::load(stream.context())?.poke;
    // SAFETY: the kernel writes one `u32`.
    let launch = |list: &[&dyn KernelArg]| unsafe { poke.launch(&stream, ONE_THREAD, list) };
    let output = &mut cells;
    launch(args![output, 1u32])?;
    launch(args![output, 2u32])?;
    let layer = Layer { output };
    launch(args![layer.output, 3u32])?;
    launch(args![layer.output, 4u32])?;
    assert_eq!(cells.to_vec()?, [4, 0]);
    Ok(())
}

/// It stops compiling if `args!` needs a type early, moves twice, or drops its temporaries early.
#[cuscope::test]
fn arguments_are_plain_expressions() -> Result<()> {
    let (_, stream, cells) = rig("choose")?;
    let (poke, cells, mut evaluations) = (Kernels::load(stream.context())?.poke, Mutex::new(cells), 0u32);
    // SAFETY: the kernel writes one `u32`.
    let launch = |list: &[&dyn KernelArg]| unsafe { poke.launch(&stream, ONE_THREAD, list) };
    const IN_A_CONSTANT: &[&dyn KernelArg] = args![1u32, 2.0f32];
    refused(launch(IN_A_CONSTANT), &["argument 0"]);
    let inferred_later = |value| launch(args![cells.lock().unwrap().view_mut(), value]);
    inferred_later(1u32)?;
    let mut cells = cells.into_inner().unwrap();
    let view = cells.view_mut();
    let kept = args![view.into_slice(1..)?, {
        evaluations += 1;
        evaluations + 1
    }];
    launch(kept)?;
    assert_eq!(cells.to_vec()?, [1, 2]);
    Ok(())
}

#[cuscope::test(gpu)]
#[ignore = "needs a GPU with clusters"]
fn a_grid_must_be_whole_clusters() -> Result<()> {
    const PTX: &str =
        ".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry pairs() .reqnctapercluster 2, 1, 1 { ret; }";
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let pairs = cuscope::Module::load_in(PTX, stream.context())?.function("pairs")?;
    // SAFETY: it has no parameter.
    let launch = |blocks| unsafe { pairs.launch(&stream, LaunchConfig::new([blocks, 1, 1], [1; 3]), args![]) };
    refused(launch(3), &["[3, 1, 1]", "cluster, [2, 1, 1]"]);
    launch(4).and_then(|()| stream.synchronize())
}
