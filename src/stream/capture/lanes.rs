//! The streams that the driver captures.
//!
//! While a stream is captured, no other thread can use it. So the capture takes only the one that it began on, and
//! those whose handles other libraries have. For any other stream it makes a stand-in, and that stream goes on working.

use super::{CapturedGraph, NAME};
use crate::driver::{CaptureMode, Current, RawGraph, RawStream};
use crate::error::{Code, Error, Result, hook};
use crate::order::{ContextStreams, DriverEvent, OpenStream};
use crate::stream::Stream;
use crate::util::KeptAlive;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub(super) struct Lane {
    /// The stream that the closure names.
    stream: Stream,
    /// It has that stream's handle, or a stand-in's.
    open: OpenStream,
    is_the_stream_itself: bool,
}

impl Lane {
    pub fn open(&self) -> &OpenStream {
        &self.open
    }
}

pub(super) struct Lanes {
    first: Stream,
    /// It has the lanes' clock, which no real wait moves.
    streams: ContextStreams,
    /// The first is where the capture began.
    all: RefCell<Vec<Rc<Lane>>>,
    /// The index of each stream's latest lane. It goes by the handle, which two borrowed streams can share.
    by_stream: RefCell<HashMap<RawStream, usize>>,
    /// It was recorded before any work. Waiting for it draws a lane into the capture, and orders nothing.
    start: RefCell<Option<DriverEvent>>,
}

impl Lanes {
    pub fn begin(stream: &Stream) -> Result<Self> {
        let (streams, all, by_stream, start) = Default::default();
        let lanes = Self { first: stream.clone(), streams, all, by_stream, start };
        let begun = stream.context().run(|current| {
            let lane = lanes.add(current, stream, true)?;
            lanes.by_stream.borrow_mut().insert(stream.open().as_raw(), 0);
            let live = lane.open.live(current);
            // In relaxed mode the driver forbids nothing on other threads.
            // SAFETY: a `LiveStream` is alive.
            unsafe { current.begin_capture(live.raw(), CaptureMode::RELAXED) }?;
            live.record(lanes.start.borrow_mut().insert(DriverEvent::create(current)?))
        });
        match begun {
            Ok(()) => Ok(lanes),
            Err(error) => {
                // The first error is the one to report.
                let _ = lanes.end().map(|graph| CapturedGraph::new(graph, stream.context()));
                Err(error)
            }
        }
    }

    /// The lane for a stream's work. If that is another library's work, it has to be the stream itself.
    pub fn of(&self, current: Current<'_>, stream: &Stream, is_foreign: bool) -> Result<Rc<Lane>> {
        let open = stream.open();
        let needs_the_stream = is_foreign || (open.progress().is_shared() && !open.as_raw().is_null_stream());
        let latest = self.by_stream.borrow().get(&open.as_raw()).map(|&index| self.all.borrow()[index].clone());
        match latest {
            Some(lane) if lane.is_the_stream_itself || !needs_the_stream => Ok(lane),
            stand_in => {
                let lane = self.add(current, stream, needs_the_stream)?;
                let live = lane.open.live(current);
                let joined = match (stand_in, &*self.start.borrow()) {
                    (Some(stand_in), _) => live.wait_for_stream(stand_in.open.live(current)),
                    (None, Some(start)) => live.wait_for(start, current.context()),
                    (None, None) => Err(Error::Capturing),
                };
                // Work on a lane that is not in the capture would run at once, so only now is it listed.
                joined?;
                self.by_stream.borrow_mut().insert(open.as_raw(), self.all.borrow().len() - 1);
                Ok(lane)
            }
        }
    }

    fn add(&self, current: Current<'_>, stream: &Stream, is_the_stream_itself: bool) -> Result<Rc<Lane>> {
        let open = match stream.partition() {
            _ if is_the_stream_itself => {
                if stream.open().as_raw().is_null_stream() {
                    return Err(Error::invalid("the null stream cannot be captured: use a stream from `Stream::new`"));
                }
                stream.open().reserve_for_capture(current)?;
                // SAFETY: the lane holds the stream.
                unsafe { self.streams.borrow_for_capture(current, stream.open().as_raw()) }
            }
            Some(partition) => partition.create_stream(current, 0, &self.streams)?,
            None => self.streams.create(current, 0)?,
        };
        let lane = Rc::new(Lane { stream: stream.clone(), open, is_the_stream_itself });
        self.all.borrow_mut().push(lane.clone());
        Ok(lane)
    }

    /// The partitions that the lanes are in.
    pub fn partitions(&self) -> Vec<KeptAlive> {
        self.all.borrow().iter().filter_map(|lane| Some(lane.stream.partition()?.keep())).collect()
    }

    /// Whether other code may have queued work on a lane.
    pub fn is_any_shared(&self) -> bool {
        self.all.borrow().iter().any(|lane| lane.is_the_stream_itself && lane.stream.open().progress().is_shared())
    }

    /// Joins all lanes, ends the capture, and gives the streams back.
    pub fn end(&self) -> Result<RawGraph> {
        let context = self.first.context();
        let end = || context.run(|current| Ok(self.end_entered(current)));
        // It gets a second try, since every later call on these streams depends on it. Without that they stay
        // reserved: work that was queued on them would never run.
        end().or_else(|_| end()).inspect_err(|error| hook::report(NAME, context.id(), error.clone()))?.map_err(explain)
    }

    fn end_entered(&self, current: Current<'_>) -> Result<RawGraph> {
        let lanes: Vec<Lane> = self.all.take().into_iter().filter_map(Rc::into_inner).collect();
        let first = lanes.first().ok_or(Error::Capturing)?.open.live(current);
        // If a join fails, so does the end.
        let joined = lanes[1..].iter().try_for_each(|lane| first.wait_for_stream(lane.open.live(current)));
        // SAFETY: a `LiveStream` is alive.
        let is_capturing = || unsafe { current.is_capturing(first.raw()) } == Ok(true);
        // SAFETY: a `LiveStream` is alive.
        let end = || unsafe { current.end_capture(first.raw()) };
        let graph = end().or_else(|error| if is_capturing() { end() } else { Err(error) });
        let has_ended = graph.is_ok() || !is_capturing();

        let mut released = self.start.take().map_or(Ok(()), |start| start.destroy(current));
        for lane in lanes {
            if lane.is_the_stream_itself && has_ended {
                released = released.and(lane.stream.open().end_reservation());
            }
            released = released.and(lane.open.discard(current));
        }
        if let Err(error) = released {
            hook::report(NAME, current.id(), error);
        }
        graph.map_err(|error| joined.err().unwrap_or(error))
    }
}

fn explain(error: Error) -> Error {
    match error.is(Code::STREAM_CAPTURE_INVALIDATED) {
        true => Error::invalid(
            "the capture was ruined, by a call in the closure that failed or by another library's wait for its stream or context: \
             check the closure's results, and make such waits before or after",
        ),
        false => error,
    }
}
