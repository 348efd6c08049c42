//! Stream capture, and the calls that ruin one.

use crate::check::Origin;
use crate::code::{Answer, Code, require};
use crate::model::call::Call;
use crate::model::capture::{Capture, CaptureMode, Dependencies};
use crate::model::graph::{Action, Frontier, Graph, Node};
use crate::model::handle::{ContextInstance, GraphHandle, KnownStream, NodeHandle, StreamHandle};
use crate::model::objects::StreamKind;
use crate::model::state::Model;
use std::collections::BTreeMap;

/// `CUstreamCaptureStatus`.
pub(crate) enum CaptureStatus<'a> {
    None,
    /// The graph that it builds, and what the stream's next work will depend on.
    Active(GraphHandle, &'a Dependencies),
    Ruined,
}

impl Call {
    /// Sets this thread's capture mode, and returns the one that it had.
    pub fn exchange_capture_mode(&mut self, mode: i32) -> i32 {
        std::mem::replace(&mut self.this_thread().capture_mode, mode)
    }

    pub fn begin_capture(&mut self, stream: KnownStream, mode: CaptureMode) -> Answer {
        require(self.objects[stream.handle].kind != StreamKind::Null, Code::STREAM_CAPTURE_UNSUPPORTED)?;
        require(self.objects[stream.handle].capture.is_none(), Code::ILLEGAL_STATE)?;
        let graph = Graph { owner: stream.owner, nodes: Vec::new(), user_objects: BTreeMap::new(), executable: None };
        let id = self.objects.insert(graph, Origin::here());
        self.objects[stream.handle].capture = Some(id);
        let capture = Capture::new(stream.handle, stream.owner, self.thread, mode);
        self.captures.insert(id, capture);
        Ok(())
    }

    /// Ends the capture that began on a stream. If that fails, its graph is destroyed.
    pub fn end_capture(&mut self, stream: KnownStream) -> Answer<GraphHandle> {
        let id = self.objects[stream.handle].capture.ok_or(Code::ILLEGAL_STATE)?;
        self.ruin(Code::STREAM_CAPTURE_UNMATCHED, |found, capture| {
            found == id && capture.first_stream != stream.handle
        })?;
        let capture = self.remove_capture(id).ok_or(Code::ILLEGAL_STATE)?;
        let failure = if capture.mode != CaptureMode::Relaxed && capture.thread != self.thread {
            Code::STREAM_CAPTURE_WRONG_THREAD
        } else if capture.is_ruined {
            Code::STREAM_CAPTURE_INVALIDATED
        } else if !capture.has_joined(&self.objects[id].nodes) {
            Code::STREAM_CAPTURE_UNJOINED
        } else {
            return Ok(id);
        };
        self.remove_graph(id);
        Err(failure)
    }

    /// Ends the captures that pass `filter`, and destroys their graphs.
    pub(super) fn abandon_captures(&mut self, filter: impl Fn(&Model, &Capture) -> bool) {
        let abandoned = self.captures.iter().filter(|(_, capture)| filter(self, capture));
        for id in abandoned.map(|(&id, _)| id).collect::<Vec<GraphHandle>>() {
            self.remove_capture(id);
            self.remove_graph(id);
        }
    }

    pub fn capture_status(&mut self, stream: KnownStream) -> Answer<CaptureStatus<'_>> {
        require(self.captures_that_block(stream).is_empty(), Code::STREAM_CAPTURE_IMPLICIT)?;
        Ok(match self.capture_of(stream.handle) {
            Ok(None) => CaptureStatus::None,
            Ok(Some((id, capture))) => CaptureStatus::Active(id, capture.dependencies(stream.handle, id)),
            Err(_) => CaptureStatus::Ruined,
        })
    }

    /// Adds a node after a stream's frontier. The stream must be capturing.
    pub(super) fn add_node(&mut self, stream: KnownStream, action: Action) -> Answer {
        let id = self.capture_of(stream.handle)?.ok_or(Code::ILLEGAL_STATE)?.0;
        let index = self.objects[id].nodes.len();
        let dependencies = self.captures.get_mut(&id).ok_or(Code::ILLEGAL_STATE)?.advance(stream.handle, index);
        let made_by = self.name();
        self.objects[id].nodes.push(Node { owner: stream.owner, action, made_by, dependencies });
        Ok(())
    }

    /// Makes a stream's next work depend on some nodes of its capture, beside or in place of what it depends on now.
    pub fn set_dependencies(&mut self, stream: KnownStream, nodes: &[NodeHandle], replaces: bool) -> Answer {
        let id = self.capture_of(stream.handle)?.ok_or(Code::ILLEGAL_STATE)?.0;
        let count = self.objects[id].nodes.len();
        require(nodes.iter().all(|node| node.graph() == id && node.index() < count), Code::INVALID_VALUE)?;
        let frontier = nodes.iter().map(|node| node.index()).collect();
        let capture = self.captures.get_mut(&id).ok_or(Code::ILLEGAL_STATE)?;
        if replaces {
            capture.replace_frontier(stream.handle, frontier);
        } else {
            capture.extend_frontier(stream.handle, &frontier);
        }
        Ok(())
    }

    /// The capture that a stream takes part in, which must not be ruined.
    pub(super) fn capture_of(&mut self, stream: StreamHandle) -> Answer<Option<(GraphHandle, &mut Capture)>> {
        let Some(id) = self.objects[stream].capture else { return Ok(None) };
        match self.captures.get_mut(&id) {
            Some(capture) if capture.is_ruined => Err(Code::STREAM_CAPTURE_INVALIDATED),
            capture => Ok(capture.map(|capture| (id, capture))),
        }
    }

    /// Makes a stream wait for an event of a capture, which draws the stream into that capture.
    pub(super) fn join_capture(&mut self, stream: StreamHandle, id: GraphHandle, frontier: &Frontier) -> Answer {
        require(self.captures.contains_key(&id), Code::INVALID_VALUE)?;
        if self.objects[stream].kind == StreamKind::Null {
            return self.ruin(Code::STREAM_CAPTURE_IMPLICIT, |found, _| found == id);
        }
        if let Some(other) = self.objects[stream].capture.filter(|&own| own != id) {
            return self.ruin(Code::STREAM_CAPTURE_MERGE, |found, _| found == id || found == other);
        }
        // The stream takes part even if the capture is ruined, so that its end lets the stream go.
        self.objects[stream].capture = Some(id);
        self.captures.entry(id).and_modify(|capture| capture.extend_frontier(stream, frontier));
        self.capture_of(stream).map(drop)
    }

    /// Ruins the captures that pass `filter`, and fails with `code` if there was one.
    pub(super) fn ruin(&mut self, code: Code, filter: impl Fn(GraphHandle, &Capture) -> bool) -> Answer {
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
    fn captures_that_block(&self, stream: KnownStream) -> Vec<GraphHandle> {
        let blocking = &self.objects[stream.handle].takes_turns_with;
        blocking.iter().filter_map(|&other| self.objects.get(other)?.capture).collect()
    }
}
