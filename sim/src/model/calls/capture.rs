//! Stream capture, and the calls that ruin one.

use crate::code::{Answer, Code, require};
use crate::model::call::{Call, KnownStream};
use crate::model::graph::{Capture, CaptureId, CaptureMode, Frontier, Node};
use crate::model::handle::{ContextInstance, StreamHandle};
use crate::model::objects::StreamKind;

impl Call {
    /// Sets this thread's capture mode, and returns the one that it had.
    pub fn exchange_capture_mode(&mut self, mode: i32) -> i32 {
        std::mem::replace(&mut self.this_thread().capture_mode, mode)
    }

    pub fn begin_capture(&mut self, stream: KnownStream, mode: CaptureMode) -> Answer {
        require(self.objects[stream.handle].kind != StreamKind::Null, Code::STREAM_CAPTURE_UNSUPPORTED)?;
        require(self.objects[stream.handle].capture.is_none(), Code::ILLEGAL_STATE)?;
        let id = CaptureId(self.objects.new_number());
        self.objects[stream.handle].capture = Some(id);
        let capture = Capture::new(stream.handle, stream.owner, self.thread, mode);
        self.captures.insert(id, capture);
        Ok(())
    }

    /// Ends the capture that began on a stream, and returns its nodes.
    pub(super) fn end_capture(&mut self, stream: KnownStream) -> Answer<Vec<Node>> {
        let id = self.objects[stream.handle].capture.ok_or(Code::ILLEGAL_STATE)?;
        self.ruin(Code::STREAM_CAPTURE_UNMATCHED, |found, capture| {
            found == id && capture.first_stream != stream.handle
        })?;
        let capture = self.remove_capture(id).ok_or(Code::ILLEGAL_STATE)?;
        require(
            capture.mode == CaptureMode::Relaxed || capture.thread == self.thread,
            Code::STREAM_CAPTURE_WRONG_THREAD,
        )?;
        require(!capture.is_ruined, Code::STREAM_CAPTURE_INVALIDATED)?;
        capture.into_graph().ok_or(Code::STREAM_CAPTURE_UNJOINED)
    }

    /// `CUstreamCaptureStatus`: 0 for none, 1 for a capture under way, and 2 for one that is ruined.
    pub fn capture_status(&mut self, stream: KnownStream) -> Answer<i32> {
        require(self.captures_that_block(stream).is_empty(), Code::STREAM_CAPTURE_IMPLICIT)?;
        Ok(self.capture_of(stream.handle).map_or(2, |capture| capture.is_some().into()))
    }

    /// The capture that a stream takes part in, which must not be ruined.
    pub(super) fn capture_of(&mut self, stream: StreamHandle) -> Answer<Option<(CaptureId, &mut Capture)>> {
        let Some(id) = self.objects[stream].capture else { return Ok(None) };
        match self.captures.get_mut(&id) {
            Some(capture) if capture.is_ruined => Err(Code::STREAM_CAPTURE_INVALIDATED),
            capture => Ok(capture.map(|capture| (id, capture))),
        }
    }

    /// Makes a stream wait for an event of a capture, which draws the stream into that capture.
    pub(super) fn join_capture(&mut self, stream: StreamHandle, id: CaptureId, frontier: &Frontier) -> Answer {
        require(self.captures.contains_key(&id), Code::INVALID_VALUE)?;
        if let Some(other) = self.objects[stream].capture.filter(|&own| own != id) {
            return self.ruin(Code::STREAM_CAPTURE_MERGE, |found, _| found == id || found == other);
        }
        // The stream takes part even if the capture is ruined, so that its end lets the stream go.
        self.objects[stream].capture = Some(id);
        self.captures.entry(id).and_modify(|capture| capture.extend_frontier(stream, frontier));
        self.capture_of(stream).map(drop)
    }

    /// Ruins the captures that pass `filter`, and fails with `code` if there was one.
    pub(super) fn ruin(&mut self, code: Code, filter: impl Fn(CaptureId, &Capture) -> bool) -> Answer {
        let mut answer = Ok(());
        for (_, capture) in self.captures.iter_mut().filter(|(id, capture)| filter(**id, capture)) {
            capture.is_ruined = true;
            answer = Err(code);
        }
        answer
    }

    /// Applies the rule for the calls that `cuda.h` names "potentially unsafe" during a capture, such as
    /// allocations and waits. Which captures they ruin depends on the capture's mode and on this thread's.
    pub(super) fn check_potentially_unsafe(&mut self) -> Answer {
        let (thread, state) = (self.thread, self.threads.get(&self.thread));
        let is_global = state.is_none_or(|state| state.is_in(CaptureMode::Global));
        let is_relaxed = state.is_some_and(|state| state.is_in(CaptureMode::Relaxed));
        self.ruin(Code::STREAM_CAPTURE_UNSUPPORTED, |_, capture| {
            let is_own_and_strict = capture.thread == thread && capture.mode != CaptureMode::Relaxed && !is_relaxed;
            is_own_and_strict || (capture.mode == CaptureMode::Global && is_global)
        })
    }

    /// For a call that cannot be captured.
    pub(super) fn check_not_capturing(&mut self, stream: StreamHandle) -> Answer {
        let own = self.capture_of(stream)?.map(|(id, _)| id);
        self.ruin(Code::STREAM_CAPTURE_UNSUPPORTED, |id, _| Some(id) == own)
    }

    /// For a call that waits for a whole context.
    pub(super) fn check_no_capture_in(&mut self, context: ContextInstance) -> Answer {
        self.ruin(Code::STREAM_CAPTURE_UNSUPPORTED, |_, capture| capture.owner == context)
    }

    /// For any use of a stream. The null stream cannot be used while a blocking stream captures.
    pub(super) fn check_null_stream_is_usable(&mut self, stream: KnownStream) -> Answer {
        let blocking = self.captures_that_block(stream);
        self.ruin(Code::STREAM_CAPTURE_IMPLICIT, |id, _| blocking.contains(&id))
    }

    /// For a null stream, the captures on the blocking streams that it would have to wait for.
    fn captures_that_block(&self, stream: KnownStream) -> Vec<CaptureId> {
        let blocking = &self.objects[stream.handle].takes_turns_with;
        blocking.iter().filter_map(|&other| self.objects.get(other)?.capture).collect()
    }
}
