//! The traits that programs may rely on. `tests/ui` has the ones that must be missing.

use crate::support::kernels::PTX;
use cuscope::*;
use std::collections::HashSet;
use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};

const fn shareable<T: Send + Sync + Debug + Unpin>() {}
const fn key<T: Clone + Eq + Hash>() {}
const fn element<T: Pod>() {}
const fn crosses_a_catch<T: UnwindSafe + RefUnwindSafe>() {}
const fn error<T: std::error::Error + Clone + Send + Sync + 'static>() {}

#[allow(dead_code, reason = "it only has to compile")]
const CHECKS: () = {
    shareable::<(Device, Context, ContextId, ContextBound<u8>, DropFailure, InContext<std::future::Ready<()>>)>();
    shareable::<(DeviceBuffer<u8>, DeviceView<'_, u8>, DeviceViewMut<'_, u8>, PinnedBuffer<u8>, BufferPool)>();
    shareable::<(Stream, Event, Done, Module, Function, LaunchConfig)>();
    shareable::<(PinnedView<'_, u8>, PinnedViewMut<'_, u8>, Rows, Partition, Graph)>();
    key::<(Device, Context, ContextId, LaunchConfig, Stream, Module)>();
    element::<f32>();
    crosses_a_catch::<(Context, Stream, Event, Module, Function, DeviceBuffer<u8>, PinnedBuffer<u8>, BufferPool)>();
    error::<Error>();
};

#[cuscope::test]
fn a_stream_equals_its_clones_and_no_other() -> Result<()> {
    let (gpu, other) = crate::support::two_contexts()?;
    let (own, buffer) = (Stream::new_in(&gpu)?, DeviceBuffer::<u8>::zeroed_in(1, &gpu)?);
    let distinct = [own.clone(), Stream::new_in(&gpu)?, gpu.default_stream()?, other.default_stream()?];
    #[expect(clippy::mutable_key_type, reason = "a stream's hash is that of its identity")]
    let set: HashSet<_> = distinct.into_iter().collect();
    assert!(set.len() == 4 && set.contains(&own) && set.contains(buffer.stream()));
    Ok(())
}

#[cuscope::test]
fn a_module_equals_its_clones_and_no_other() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (first, second) = (Module::load_in(PTX, &gpu)?, Module::load_in(PTX, &gpu)?);
    assert_eq!(HashSet::from([first.clone(), first, second]).len(), 2);
    Ok(())
}

#[cfg(feature = "cust-raw")]
#[cuscope::test]
fn handles_convert_to_those_of_cust_raw() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let (mut owner, mut device) = (std::ptr::null_mut(), -1);
    let _scope = stream.context().enter()?;
    // SAFETY: the stream is alive, and both results are writable.
    unsafe { (cust_raw::cuStreamGetCtx((&stream).into(), &mut owner), cust_raw::cuCtxGetDevice(&mut device)) };
    assert_eq!((owner, device), (stream.context().into(), stream.context().device().as_raw()));
    Ok(())
}

/// It stops compiling once `Error` can be made from any other type.
#[cuscope::test]
fn the_error_type_of_a_scopes_closure_is_inferred() -> cuscope::Result<()> {
    assert_eq!(cuscope::Context::primary(0)?.scope(|| Ok(7))?, 7);
    Ok(())
}
