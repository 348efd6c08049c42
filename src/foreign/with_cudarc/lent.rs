//! Our buffers, as types that cudarc takes.

use super::CudarcStream;
use crate::error::{Error, Result};
use crate::foreign::ForeignScope;
use crate::memory::{DeviceView, DeviceViewMut};
use bytemuck::Pod;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, LaunchArgs, PushKernelArg, SyncOnDrop};
use std::marker::PhantomData;
use std::sync::Arc;

/// What the closure of [`CudarcStream::foreign_work`] gets.
#[derive(Debug)]
pub struct CudarcScope<'scope, 'memory> {
    pub(super) scope: &'scope ForeignScope<'memory>,
    pub(super) stream: &'memory CudarcStream,
}

/// Our memory, which cudarc may read: a `DevicePtr`, and as `&lent` a kernel's argument.
///
/// It is meant for the stream that lent it. A library's call on another stream is still ordered, by two waits on the
/// host, and panics in a graph capture, where those cannot be made. cudarc does not tell us a *launch's* stream, so
/// making that on the right one is part of the launch's `unsafe` contract.
///
/// cudarc's copy to another context cannot be ordered, and panics, as does `lent.device_ptr(lent.stream())`, by which we
/// know it. Use [`copy_from`](crate::DeviceBuffer::copy_from).
#[derive(Debug)]
pub struct Lent<'scope, T> {
    address: u64,
    len: usize,
    stream: &'scope CudarcStream,
    elements: PhantomData<T>,
}

/// Like [`Lent`], but cudarc may write it too: a `DevicePtrMut`, and as `&mut lent` a kernel's argument.
#[derive(Debug)]
pub struct LentMut<'scope, T>(Lent<'scope, T>);

impl<'memory> CudarcScope<'_, 'memory> {
    /// Lends a buffer or view that the work reads.
    ///
    /// # Errors
    /// [`Error::WrongContext`] if it is not of the stream's context.
    pub fn reads<T: Pod>(&self, memory: impl Into<DeviceView<'memory, T>>) -> Result<Lent<'_, T>> {
        let view = memory.into();
        Ok(Lent { len: view.len(), address: self.scope.reads(view)?, stream: self.stream, elements: PhantomData })
    }

    /// Like [`reads`](Self::reads), for memory that the work writes, and may also read.
    pub fn writes<T: Pod>(&self, memory: impl Into<DeviceViewMut<'memory, T>>) -> Result<LentMut<'_, T>> {
        let view = memory.into();
        Ok(LentMut(Lent {
            len: view.len(),
            address: self.scope.writes(view)?,
            stream: self.stream,
            elements: PhantomData,
        }))
    }
}

impl<T> DevicePtr<T> for Lent<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        // That is how cudarc's copy between contexts asks, and it then reads the memory on a stream that we never see.
        assert!(
            !std::ptr::eq(stream, &**self.stream.stream_of_lent_memory()),
            "cudarc cannot copy lent memory to another context in order: use cuscope's `copy_from`, \
             and give `device_ptr` the stream from `as_cudarc`"
        );
        if stream == &**self.stream.as_cudarc() {
            return (self.address, SyncOnDrop::Sync(None));
        }
        // cudarc gives us no way to fail. After any other error, such as a fault, its own call fails too.
        assert!(
            self.stream.stream().with_live(|ours| ours.drain()) != Err(Error::Capturing),
            "in a graph capture, memory must be used on the stream that lent it: make cudarc's handle with that stream"
        );
        (self.address, SyncOnDrop::sync_stream(stream))
    }
}

impl<T> DevicePtr<T> for LentMut<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}

impl<T> DevicePtrMut<T> for LentMut<'_, T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}

impl<T> DeviceSlice<T> for Lent<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.stream.stream_of_lent_memory()
    }
}

impl<T> DeviceSlice<T> for LentMut<'_, T> {
    fn len(&self) -> usize {
        self.0.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.0.stream()
    }
}

// SAFETY: the kernel gets the memory's address, which stays borrowed for as long as the launch's arguments do.
unsafe impl<'launch, 'arg: 'launch, T> PushKernelArg<&'arg Lent<'_, T>> for LaunchArgs<'launch> {
    fn arg(&mut self, lent: &'arg Lent<'_, T>) -> &mut Self {
        self.arg(&lent.address)
    }
}

// SAFETY: as for `Lent`.
unsafe impl<'launch, 'arg: 'launch, T> PushKernelArg<&'arg mut LentMut<'_, T>> for LaunchArgs<'launch> {
    fn arg(&mut self, lent: &'arg mut LentMut<'_, T>) -> &mut Self {
        self.arg(&lent.0.address)
    }
}
