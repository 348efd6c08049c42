//! The traits that programs may rely on. `tests/ui` has the ones that must be missing.

use cuscope::*;
use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};

const fn shareable<T: Send + Sync + Debug + Unpin>() {}
const fn key<T: Clone + Eq + Hash>() {}
const fn crosses_a_catch<T: UnwindSafe + RefUnwindSafe>() {}
const fn error<T: std::error::Error + Clone + Send + Sync + 'static>() {}

#[allow(dead_code, reason = "it only has to compile")]
const CHECKS: () = {
    shareable::<(Device, Context, ContextId, ContextBound<u8>, DropFailure, InContext<std::future::Ready<()>>)>();
    shareable::<(DeviceBuffer<u8>, DeviceView<'_, u8>, DeviceViewMut<'_, u8>, PinnedBuffer<u8>, BufferPool)>();
    shareable::<(Stream, Event, Done, Module, Function, LaunchConfig)>();
    key::<(Device, Context, ContextId, LaunchConfig)>();
    crosses_a_catch::<(Context, Stream, Event, Module, Function, DeviceBuffer<u8>, PinnedBuffer<u8>, BufferPool)>();
    error::<Error>();
};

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
