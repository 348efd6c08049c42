//! cudarc and cust beside cuscope. cust is linked to `libcuda`, so this program starts only where there is one: on a
//! machine with a driver, or under `cuscope-sim run`.

// Here as well, so that the bundle has it without another program.
#[path = "cudarc.rs"]
mod cudarc_alone;

use cudarc::driver::{CudaContext, DevicePtrMut, result::ctx, sys::CUcontext};
use cuscope::{Context, ContextBound, DeviceBuffer, Stream, sim, with_context};
use cust::context::ContextHandle;
use cust::memory::{AsyncCopyDestination, DevicePointer, DeviceSlice};
use cust::stream::StreamFlags;

type Outcome = Result<(), Box<dyn std::error::Error>>;

const LEN: usize = 4 << 20;

fn current() -> Option<*mut std::ffi::c_void> {
    ctx::get_current().unwrap().map(CUcontext::cast)
}

fn counting() -> Vec<u32> {
    (0..LEN as u32).collect()
}

#[cuscope::test]
fn memory_and_streams_pass_to_and_from_cudarc() -> Outcome {
    let gpu = Context::primary(0)?;
    let _scope = gpu.enter()?;
    let theirs = CudaContext::new(0)?;
    assert_eq!(theirs.cu_ctx().cast(), gpu.as_raw());

    // Their memory, on their stream, read and written by us.
    let their_stream = theirs.new_stream()?;
    let mut their_memory = their_stream.clone_htod(&counting())?;
    let mut ours = DeviceBuffer::<u32>::zeroed_in(LEN, &Stream::new()?)?;
    {
        let (address, _in_use) = their_memory.device_ptr_mut(&their_stream);
        // SAFETY: the stream lives to the end of the test, and the memory is borrowed for this block.
        let mut borrowed = unsafe {
            DeviceBuffer::<u32>::borrow_raw(address, LEN, &Stream::borrow_raw(their_stream.cu_stream().cast(), &gpu)?)
        }?;
        ours.copy_from(&borrowed)?;
        borrowed.slice_mut(..1)?.copy_from_on(ours.slice(7..8)?, ours.stream())?;
    }
    assert_eq!(their_stream.clone_dtoh(&their_memory)?[..2], [7, 1]);

    // Our memory, on our stream, written by them.
    let our_stream = Stream::new()?;
    // SAFETY: the stream outlives the wrapper, and the slice is leaked so that they do not free it.
    let (wrapped, mut lent) = unsafe {
        let wrapped = theirs.wrap_borrowed_stream(our_stream.as_raw().cast());
        let lent = wrapped.upgrade_device_ptr::<u32>(ours.device_ptr_mut(&our_stream)?, LEN);
        (wrapped, lent)
    };
    wrapped.memset_zeros(&mut lent.slice_mut(..LEN - 1))?;
    lent.leak();
    assert_eq!(ours.slice(LEN - 2..)?.to_vec()?, [0, LEN as u32 - 1]);
    assert!(cuscope::finish_releases(std::time::Duration::from_secs(30)));
    Ok(())
}

#[cuscope::test]
fn cudarc_switches_contexts_inside_our_scope() -> Outcome {
    let gpu = Context::primary(0)?;
    let theirs = with_context!(gpu, {
        let ours = DeviceBuffer::from_slice(&[1, 2])?;
        let theirs = CudaContext::new_non_primary(0, 0)?;
        theirs.bind_to_thread()?;
        assert_eq!((ours.to_vec()?, DeviceBuffer::from_slice(&[3])?.context()), (vec![1, 2], &gpu));
        drop(ours);
        assert_eq!(current(), Some(theirs.cu_ctx().cast()));
        theirs
    })?;
    assert_eq!(current(), None);
    drop(theirs);
    Ok(())
}

#[cuscope::test]
fn memory_and_streams_pass_to_and_from_cust() -> Outcome {
    let gpu = Context::primary(0)?;
    let _scope = gpu.enter()?;
    let theirs = cust::quick_init()?;
    assert_eq!(theirs.get_inner().cast(), gpu.as_raw());

    // Their memory, on their stream, read by us.
    let their_stream = cust::stream::Stream::new(StreamFlags::NON_BLOCKING, None)?;
    let their_memory = cust::memory::DeviceBuffer::from_slice(&counting())?;
    gpu.synchronize()?; // their blocking copy returns before its last bytes have arrived
    let mut ours = DeviceBuffer::<u32>::zeroed(LEN)?;
    // SAFETY: both outlive the `finish_releases` below, and the memory has no pending use.
    let (stream, borrowed) = unsafe {
        let stream = Stream::borrow_raw(their_stream.as_inner().cast(), &gpu)?;
        let borrowed = DeviceBuffer::<u32>::borrow_raw(their_memory.as_device_ptr().as_raw(), LEN, &stream)?;
        (stream, borrowed)
    };
    ours.copy_from(&borrowed)?;
    drop(borrowed);

    // Our memory, written by them. cust cannot wrap a foreign stream, but its raw calls take ours.
    let (address, our_stream) = (ours.device_ptr_mut(&stream)?, Stream::new()?);
    // SAFETY: each range is inside our buffer, and each is written on the stream that was named for it.
    unsafe {
        DeviceSlice::from_raw_parts(DevicePointer::<u32>::from_raw(address), 2)
            .async_copy_from(&their_memory.index(8..10), &their_stream)?;
        let code = cust::sys::cuMemsetD32Async(ours.device_ptr_mut(&our_stream)?, 5, 1, our_stream.as_raw().cast());
        assert_eq!(code, cust::sys::CUresult::CUDA_SUCCESS);
    }
    assert_eq!(ours.slice(..3)?.to_vec()?, [5, 9, 2]);
    drop(stream);
    assert!(cuscope::finish_releases(std::time::Duration::from_secs(30)));
    Ok(())
}

#[cuscope::test]
fn cust_switches_contexts_inside_our_scope() -> Outcome {
    let gpu = Context::create(0)?;
    let theirs = with_context!(gpu, {
        let theirs = cust::quick_init()?;
        assert_eq!(DeviceBuffer::from_slice(&[3])?.to_vec()?, [3]);
        assert_eq!(current(), Some(theirs.get_inner().cast()));
        theirs
    })?;
    assert_eq!(current(), None);
    drop(theirs);
    Ok(())
}

#[cuscope::test(simulator)]
fn on_the_simulator_a_cust_buffer_is_reported_unless_it_is_bound() -> Outcome {
    let (owner, other) = (Context::primary(0)?, Context::primary(1)?);
    let make = || cust::memory::DeviceBuffer::from_slice(&[1u8; 100]).map_err(Box::<dyn std::error::Error>::from);
    let (bare, bound) = (owner.scope(make)?, ContextBound::try_new(&owner, make)?);
    let _scope = other.enter()?;

    drop(bare);
    let reported = sim::take_violations();
    let expected = "cuMemFree with context 2 on device 1 current: wrong context for 100 bytes";
    assert!(reported.len() == 1 && reported[0].to_string().starts_with(expected), "{reported:?}");
    println!("{}", reported[0]);

    drop(bound);
    assert_eq!(sim::take_violations(), []);
    Ok(())
}
