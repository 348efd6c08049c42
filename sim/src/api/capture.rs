//! Stream capture, the calls that ruin one, and the graphs that come of it.

use super::work::Work;
use crate::call::Call;
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use crate::order::{Clock, Serial};
use crate::process::ThreadId;
use crate::queue::join;
use crate::report::Made;
use crate::state::Life;
use std::collections::BTreeMap;

const GLOBAL: i32 = 0;
const RELAXED: i32 = 2;

pub(crate) struct Capture {
    id: usize,
    origin: StreamHandle,
    owner: Life,
    thread: ThreadId,
    mode: i32,
    pub ruined: bool,
    /// In the order of capture, which is one that the dependencies allow.
    work: Vec<Work>,
    /// For each stream that takes part, the captured work that it comes after.
    follows: BTreeMap<StreamHandle, Clock>,
}

/// What an event holds that was recorded during a capture.
#[derive(Clone)]
pub(crate) struct CapturePoint {
    id: usize,
    origin: StreamHandle,
    follows: Clock,
}

impl Capture {
    pub fn add(&mut self, stream: StreamHandle, work: Work) {
        self.work.push(work);
        self.follows.entry(stream).or_default().insert(stream, self.work.len() as Serial);
    }

    pub fn point(&self, stream: StreamHandle) -> CapturePoint {
        CapturePoint { id: self.id, origin: self.origin, follows: self.follows[&stream].clone() }
    }

    fn is_joined(&self) -> bool {
        self.follows.iter().all(|(stream, own)| own.get(stream) == self.follows[&self.origin].get(stream))
    }
}

#[derive(Clone)]
pub(crate) struct Graph {
    pub made: Made,
    work: Vec<Work>,
}

impl Call {
    /// The capture that the stream takes part in, which must not be ruined.
    pub fn capture_of(&mut self, stream: StreamHandle) -> Answer<Option<&mut Capture>> {
        let capture = self.streams[&stream].capture.and_then(|origin| self.captures.get_mut(&origin));
        require(!capture.as_ref().is_some_and(|capture| capture.ruined), Code::STREAM_CAPTURE_INVALIDATED)?;
        Ok(capture)
    }

    /// Ruins the captures that pass `filter`, and fails with `code` if there was one.
    fn ruin(&mut self, code: Code, filter: impl Fn(&Capture) -> bool) -> Answer {
        let hit = self.captures.values_mut().filter(|capture| filter(capture));
        require(hit.map(|capture| capture.ruined = true).count() == 0, code)
    }

    /// Applies the rule for calls that `cuda.h` names "potentially unsafe" during a capture.
    pub fn potentially_unsafe(&mut self) -> Answer {
        let thread = self.thread;
        let mode = self.threads.get(&thread).map_or(GLOBAL, |thread| thread.capture_mode);
        self.ruin(Code::STREAM_CAPTURE_UNSUPPORTED, |capture| {
            let own = capture.thread == thread && capture.mode != RELAXED && mode != RELAXED;
            own || (capture.mode == GLOBAL && mode == GLOBAL)
        })
    }

    pub fn refuse_in_capture(&mut self, stream: StreamHandle) -> Answer {
        self.capture_of(stream)?;
        self.ruin(Code::STREAM_CAPTURE_UNSUPPORTED, |capture| capture.follows.contains_key(&stream))
    }

    pub fn refuse_captures_in(&mut self, context: Life) -> Answer {
        self.ruin(Code::STREAM_CAPTURE_UNSUPPORTED, |capture| capture.owner == context)
    }

    /// If `stream` is a null stream, the captures on blocking streams that it would wait for.
    fn captures_beside(&self, stream: StreamHandle, owner: Life) -> Vec<StreamHandle> {
        let context = &self.contexts[&owner.handle];
        let blocking = context.blocking_streams.iter().filter(|_| stream == context.null_stream);
        blocking.filter_map(|other| self.streams.get(other)?.capture).collect()
    }

    pub fn refuse_null_stream_in_capture(&mut self, stream: StreamHandle, owner: Life) -> Answer {
        let beside = self.captures_beside(stream, owner);
        self.ruin(Code::STREAM_CAPTURE_IMPLICIT, |capture| beside.contains(&capture.origin))
    }

    pub fn refuse_captured_event(&mut self, point: &CapturePoint) -> Code {
        self.ruin(Code::CAPTURED_EVENT, |capture| capture.id == point.id).err().unwrap_or(Code::INVALID_VALUE)
    }

    /// Makes a stream wait for a captured event, which draws the stream into that capture.
    pub fn join_capture(&mut self, stream: StreamHandle, point: &CapturePoint) -> Answer {
        require(self.captures.get(&point.origin).is_some_and(|capture| capture.id == point.id), Code::INVALID_VALUE)?;
        if let Some(other) = self.streams[&stream].capture.filter(|&origin| origin != point.origin) {
            return self.ruin(Code::STREAM_CAPTURE_MERGE, |capture| [other, point.origin].contains(&capture.origin));
        }
        self.streams.entry(stream).and_modify(|stream| stream.capture = Some(point.origin));
        if let Some(capture) = self.capture_of(stream)? {
            join(capture.follows.entry(stream).or_default(), &point.follows);
        }
        Ok(())
    }

    pub fn close_capture(&mut self, origin: StreamHandle) -> Option<Capture> {
        let capture = self.captures.remove(&origin)?;
        for &stream in capture.follows.keys() {
            self.streams.entry(stream).and_modify(|stream| stream.capture = None);
        }
        Some(capture)
    }

    fn graph(&mut self, handle: GraphHandle) -> Answer<Graph> {
        self.graphs.get(&handle).cloned().ok_or_else(|| {
            self.stale("graph", handle.0);
            Code::INVALID_VALUE
        })
    }

    fn add_graph(&mut self, owner: Life, work: Vec<Work>) -> GraphHandle {
        let handle = GraphHandle(self.new_handle());
        self.graphs.insert(handle, Graph { made: Made::here(owner), work });
        handle
    }
}

pub fn exchange_mode(call: &mut Call, mode: Ptr<i32>) -> Answer {
    let wanted = mode.get()?;
    mode.put(std::mem::replace(&mut call.this_thread().capture_mode, wanted))
}

pub fn status(call: &mut Call, stream: StreamHandle, out: Ptr<i32>) -> Answer {
    let (stream, owner) = call.stream(stream)?;
    require(call.captures_beside(stream, owner).is_empty(), Code::STREAM_CAPTURE_IMPLICIT)?;
    out.put(call.capture_of(stream).map_or(2, |capture| capture.is_some().into()))
}

pub fn begin(call: &mut Call, handle: StreamHandle, mode: i32) -> Answer {
    let (origin, owner) = call.stream(handle)?;
    require(handle == origin, Code::STREAM_CAPTURE_UNSUPPORTED)?;
    require((GLOBAL..=RELAXED).contains(&mode), Code::INVALID_VALUE)?;
    require(call.streams[&origin].capture.is_none(), Code::ILLEGAL_STATE)?;
    call.streams.entry(origin).and_modify(|stream| stream.capture = Some(origin));
    let (id, thread, follows) = (call.new_handle(), call.thread, BTreeMap::from([(origin, Clock::new())]));
    call.captures.insert(origin, Capture { id, origin, owner, thread, mode, ruined: false, work: Vec::new(), follows });
    Ok(())
}

pub fn end(call: &mut Call, stream: StreamHandle, out: Ptr<GraphHandle>) -> Answer {
    let (stream, owner) = call.stream(stream)?;
    out.put(GraphHandle(0))?;
    let origin = call.streams[&stream].capture.ok_or(Code::ILLEGAL_STATE)?;
    call.ruin(Code::STREAM_CAPTURE_UNMATCHED, |capture| capture.origin == origin && origin != stream)?;
    let capture = call.close_capture(origin).ok_or(Code::ILLEGAL_STATE)?;
    require(capture.mode == RELAXED || capture.thread == call.thread, Code::STREAM_CAPTURE_WRONG_THREAD)?;
    require(!capture.ruined, Code::STREAM_CAPTURE_INVALIDATED)?;
    require(capture.is_joined(), Code::STREAM_CAPTURE_UNJOINED)?;
    out.put(call.add_graph(owner, capture.work))
}

pub fn instantiate(call: &mut Call, out: Ptr<GraphHandle>, graph: GraphHandle, _flags: u64) -> Answer {
    out.valid()?;
    let graph = call.graph(graph)?;
    out.put(call.add_graph(graph.made.owner, graph.work))
}

pub fn replay(call: &mut Call, graph: GraphHandle, stream: StreamHandle) -> Answer {
    let (stream, owner) = call.stream(stream)?;
    call.graph(graph)?.work.into_iter().try_for_each(|work| call.submit(stream, owner, work))
}

pub fn destroy(call: &mut Call, graph: GraphHandle) -> Answer {
    call.graph(graph)?;
    call.graphs.remove(&graph);
    Ok(())
}
