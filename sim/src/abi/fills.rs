//! Fills.

use super::copies::{StreamArgument, stream_and_timing};
use crate::check::Rows;
use crate::code::{Answer, Code, require};
use crate::model::{Address, Call, StreamHandle};
use bytemuck::Pod;

/// `width` counts values, and `pitch` bytes.
fn fill<T: Pod>(
    call: &mut Call,
    to: Address,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
    stream: StreamArgument,
) -> Answer {
    let (stream, timing) = stream_and_timing(stream);
    let stream = call.stream(stream)?;
    let rows = Rows::new(to, width.saturating_mul(size_of::<T>()), pitch, height).ok_or(Code::INVALID_VALUE)?;
    let is_aligned =
        to.is_multiple_of(size_of::<T>() as Address) && (height <= 1 || pitch.is_multiple_of(size_of::<T>()));
    require(is_aligned || rows.len() == 0, Code::INVALID_VALUE)?;
    call.fill(stream, rows, bytemuck::bytes_of(&value), timing)
}

pub fn line<T: Pod>(call: &mut Call, to: Address, value: T, count: usize) -> Answer {
    fill(call, to, 0, value, count, 1, None)
}

pub fn line_async<T: Pod>(call: &mut Call, to: Address, value: T, count: usize, stream: StreamHandle) -> Answer {
    fill(call, to, 0, value, count, 1, Some(stream))
}

pub fn rectangle<T: Pod>(call: &mut Call, to: Address, pitch: usize, value: T, width: usize, height: usize) -> Answer {
    fill(call, to, pitch, value, width, height, None)
}

pub fn rectangle_async<T: Pod>(
    call: &mut Call,
    to: Address,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
    stream: StreamHandle,
) -> Answer {
    fill(call, to, pitch, value, width, height, Some(stream))
}
