//! Copies.

use super::pointer::Ptr;
use crate::check::Rows;
use crate::code::{Answer, Code, require};
use crate::model::Side::{Anywhere, Device};
use crate::model::Timing::{Asynchronous, Synchronous};
use crate::model::{Address, Call, ContextHandle, NodeHandle, OutOfScope, Side, StreamHandle, Timing};

// `CUmemorytype`.
const HOST: i32 = 1;
const DEVICE: i32 = 2;
const ARRAY: i32 = 3;
const UNIFIED: i32 = 4;

/// A call's stream argument, or `None` for a call that has none.
pub(super) type StreamArgument = Option<StreamHandle>;

pub(super) fn stream_and_timing(stream: StreamArgument) -> (StreamHandle, Timing) {
    stream.map_or((StreamHandle::NULL, Synchronous), |stream| (stream, Asynchronous))
}

fn copy(call: &mut Call, to: Side, from: Side, stream: StreamArgument) -> Answer {
    let (stream, timing) = stream_and_timing(stream);
    let stream = call.stream(stream)?;
    call.copy(stream, to, from, timing)
}

fn on_device(address: Address, len: usize) -> Side {
    Device(Rows::line(address, len))
}

fn anywhere(address: Address, len: usize) -> Side {
    Anywhere(Rows::line(address, len))
}

pub fn upload(call: &mut Call, to: Address, from: Ptr<u8>, len: usize) -> Answer {
    copy(call, on_device(to, len), anywhere(from.address(), len), None)
}

pub fn upload_async(call: &mut Call, to: Address, from: Ptr<u8>, len: usize, stream: StreamHandle) -> Answer {
    copy(call, on_device(to, len), anywhere(from.address(), len), Some(stream))
}

pub fn download(call: &mut Call, to: Ptr<u8>, from: Address, len: usize) -> Answer {
    copy(call, anywhere(to.address(), len), on_device(from, len), None)
}

pub fn download_async(call: &mut Call, to: Ptr<u8>, from: Address, len: usize, stream: StreamHandle) -> Answer {
    copy(call, anywhere(to.address(), len), on_device(from, len), Some(stream))
}

pub fn within(call: &mut Call, to: Address, from: Address, len: usize) -> Answer {
    copy(call, on_device(to, len), on_device(from, len), None)
}

pub fn within_async(call: &mut Call, to: Address, from: Address, len: usize, stream: StreamHandle) -> Answer {
    copy(call, on_device(to, len), on_device(from, len), Some(stream))
}

pub fn any(call: &mut Call, to: Address, from: Address, len: usize) -> Answer {
    copy(call, anywhere(to, len), anywhere(from, len), None)
}

pub fn any_async(call: &mut Call, to: Address, from: Address, len: usize, stream: StreamHandle) -> Answer {
    copy(call, anywhere(to, len), anywhere(from, len), Some(stream))
}

pub fn peer(
    call: &mut Call,
    to: Address,
    to_context: ContextHandle,
    from: Address,
    from_context: ContextHandle,
    len: usize,
) -> Answer {
    let stream = call.stream(StreamHandle::NULL)?;
    call.copy_between(stream, (Rows::line(to, len), to_context), (Rows::line(from, len), from_context), Synchronous)
}

pub fn peer_async(
    call: &mut Call,
    to: Address,
    to_context: ContextHandle,
    from: Address,
    from_context: ContextHandle,
    len: usize,
    stream: StreamHandle,
) -> Answer {
    let stream = call.stream(stream)?;
    call.copy_between(stream, (Rows::line(to, len), to_context), (Rows::line(from, len), from_context), Asynchronous)
}

/// One side of a `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Place {
    /// In bytes.
    x: usize,
    y: usize,
    /// `CUmemorytype`, which says which of the next three fields counts.
    kind: i32,
    host: Ptr<u8>,
    device: Address,
    array: usize,
    pitch: usize,
}

/// `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rectangle {
    from: Place,
    to: Place,
    /// In bytes.
    width: usize,
    height: usize,
}

impl Rectangle {
    fn side(&self, call: &mut Call, place: Place) -> Answer<Side> {
        let is_one_row = self.height <= 1 && place.y == 0;
        require(is_one_row || place.x.saturating_add(self.width) <= place.pitch, Code::INVALID_VALUE)?;
        let rows_from = |base: Address| {
            let offset = place.y.checked_mul(place.pitch)?.checked_add(place.x)?;
            Rows::new(base.checked_add(offset as Address)?, self.width, place.pitch, self.height)
        };
        let side = match place.kind {
            HOST => rows_from(place.host.address()).map(Anywhere),
            DEVICE => rows_from(place.device).map(Device),
            UNIFIED => rows_from(place.device).map(Anywhere),
            ARRAY => return Err(call.out_of_scope(OutOfScope::ArraysAndTextures)),
            _ => None,
        };
        side.ok_or(Code::INVALID_VALUE)
    }

    fn copy(&self, call: &mut Call, stream: StreamArgument) -> Answer {
        let (to, from) = (self.side(call, self.to)?, self.side(call, self.from)?);
        copy(call, to, from, stream)
    }
}

pub fn rectangle(call: &mut Call, rectangle: Ptr<Rectangle>) -> Answer {
    rectangle.get()?.copy(call, None)
}

pub fn rectangle_async(call: &mut Call, rectangle: Ptr<Rectangle>, stream: StreamHandle) -> Answer {
    rectangle.get()?.copy(call, Some(stream))
}

/// One side of a `CUDA_MEMCPY3D`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct PlaceInCuboid {
    position: [usize; 4],
    kind: i32,
    host: Address,
    device: Address,
    array_and_reserved: [usize; 2],
    pitch: usize,
    height: usize,
}

/// `CUDA_MEMCPY3D`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cuboid {
    sides: [PlaceInCuboid; 2],
    width_height_and_depth: [usize; 3],
}

pub fn of_node(call: &mut Call, node: NodeHandle, out: Ptr<Cuboid>) -> Answer {
    let (sides, made_by) = call.copy_of_node(node)?;
    let describe = |(rows, is_on_host): (Rows, bool)| {
        let pitch = if rows.count() > 1 { rows.pitch() } else { 0 };
        match is_on_host {
            _ if made_by == "cuMemcpyAsync" => {
                PlaceInCuboid { kind: UNIFIED, device: rows.start(), pitch, ..Default::default() }
            }
            true => PlaceInCuboid { kind: HOST, host: rows.start(), pitch, ..Default::default() },
            false => PlaceInCuboid { kind: DEVICE, device: rows.start(), pitch, ..Default::default() },
        }
    };
    let rows = sides[0].0;
    out.put(Cuboid { sides: sides.map(describe), width_height_and_depth: [rows.width(), rows.count(), 1] })
}
