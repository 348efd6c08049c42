//! A scope in which another library queues work on our memory.

use crate::error::{Error, Result};
use crate::memory::{DeviceView, DeviceViewMut};
use crate::order::{Access, Length, Stay, Turn, is_capturing};
use crate::stream::{Capture, Operand, Operation, Stream};
use bytemuck::Pod;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::fmt;
use std::result::Result as StdResult;

/// What the closure of [`Stream::foreign_work`] gets. The memory that it names stays borrowed until the closure ends.
pub struct ForeignScope<'memory> {
    stream: &'memory Stream,
    loans: RefCell<SmallVec<[Loan<'memory>; 4]>>,
    /// It keeps another thread's capture from swallowing the work. In our own capture there is none.
    stay: Option<Stay<'memory>>,
    failures_before: u64,
}

struct Loan<'a> {
    operand: Operand<'a>,
    _turn: Option<Turn<'a>>,
}

impl Stream {
    /// Runs a closure in which another library queues work on this stream, with its context current.
    ///
    /// The closure names each buffer that the work reads or writes, and gets its address. The stream then waits for
    /// the buffer's earlier uses, and later ones wait for all that the closure has queued, even if it fails or panics.
    ///
    /// ```
    /// # cuscope::sim::install()?;
    /// # use cuscope::{Context, DeviceBuffer, Stream};
    /// # let stream = Stream::new_in(&Context::primary(0)?)?;
    /// # fn their_copy(to: u64, from: u64, stream: *mut std::ffi::c_void) -> cuscope::Result<()> {
    /// #     let work = cuscope::sim::ForeignWork::new("copy").reads(from, 8).writes(to, 8);
    /// #     work.queue(stream, move |memory| memory.write(to, &memory.read::<u32>(from, 2)?))
    /// # }
    /// let input = DeviceBuffer::from_slice_in(&[1u32, 2], &stream)?;
    /// let mut output = DeviceBuffer::<u32>::zeroed_in(2, &stream)?;
    /// stream.foreign_work(|work| their_copy(work.writes(&mut output)?, work.reads(&input)?, stream.as_raw()))?;
    /// assert_eq!(output.to_vec()?, [1, 2]);
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    pub fn foreign_work<'memory, T, E: From<Error>>(
        &'memory self,
        work: impl FnOnce(&ForeignScope<'memory>) -> StdResult<T, E>,
    ) -> StdResult<T, E> {
        let _entered = self.context().enter_keeping_place()?;
        let stay = match is_capturing() {
            true => Capture::of(self.context())?.lend(self).map(|()| None)?,
            false => Some(self.open().admit()?.stay()),
        };
        let failures_before = self.context().streams().failures.settled()?;
        work(&ForeignScope { stream: self, loans: RefCell::default(), stay, failures_before })
    }
}

impl<'memory> ForeignScope<'memory> {
    /// The `CUdeviceptr` of a buffer or view that the work reads.
    ///
    /// # Errors
    /// [`Error::WrongContext`] if it is not of the stream's context.
    pub fn reads<T: Pod>(&self, memory: impl Into<DeviceView<'memory, T>>) -> Result<u64> {
        self.lend(memory.into(), Access::Read)
    }

    /// Like [`reads`](Self::reads), for memory that the work writes, and may also read.
    pub fn writes<T: Pod>(&self, memory: impl Into<DeviceViewMut<'memory, T>>) -> Result<u64> {
        self.lend(memory.into().0, Access::Write)
    }

    fn lend<T: Pod>(&self, view: DeviceView<'memory, T>, access: Access) -> Result<u64> {
        let operand = view.allocation.operand(access);
        self.stream.context().must_own("buffer", view.context())?;
        if self.stay.is_none() {
            // The work is only captured, so there is no real use to end.
            return self.stream.submit(Operation::Loan, &[operand], |_| Ok(view.extent.address));
        }
        let turn = self.stream.take_turn(&[operand], Length::ForeignWork)?;
        self.stream.submit(Operation::Loan, &[operand], |_| Ok(()))?;
        self.loans.borrow_mut().push(Loan { operand, _turn: turn });
        Ok(view.extent.address)
    }
}

impl Drop for ForeignScope<'_> {
    fn drop(&mut self) {
        // Other code may have queued a kernel of one of our modules, and named no buffer.
        self.stream.open().progress().note_work();
        // It fails only where the context cannot be used any more.
        let _ = self.stream.end_loans(self.loans.get_mut().iter().map(|loan| loan.operand));
        self.loans.get_mut().clear();
        if let Some(failure) = self.stream.context().streams().failures.since(self.failures_before) {
            let _ = self.stream.open().progress().spoil(&failure);
        }
    }
}

impl fmt::Debug for ForeignScope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForeignScope").field("stream", self.stream).finish_non_exhaustive()
    }
}
