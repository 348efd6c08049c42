//! Launches.

use super::pointer::Ptr;
use crate::code::Answer;
use crate::model::{Call, FunctionHandle, LaunchShape, StreamHandle};

#[expect(clippy::too_many_arguments, reason = "the signature of cuLaunchKernel")]
pub fn launch(
    call: &mut Call,
    function: FunctionHandle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: StreamHandle,
    args: Ptr<Ptr<u8>>,
    extra: Ptr<usize>,
) -> Answer {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let shape = LaunchShape { grid, block, shared_bytes, is_cooperative: false };
    launch_with(call, function, shape, stream, Some(args).filter(|_| extra.is_null()))
}

#[expect(clippy::too_many_arguments, reason = "the signature of cuLaunchCooperativeKernel")]
pub fn launch_cooperative(
    call: &mut Call,
    function: FunctionHandle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: StreamHandle,
    args: Ptr<Ptr<u8>>,
) -> Answer {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    launch_with(call, function, LaunchShape { grid, block, shared_bytes, is_cooperative: true }, stream, Some(args))
}

/// `args` is `None` if the caller has passed them in `extra`.
fn launch_with(
    call: &mut Call,
    function: FunctionHandle,
    shape: LaunchShape,
    stream: StreamHandle,
    args: Option<Ptr<Ptr<u8>>>,
) -> Answer {
    let stream = call.stream_for_launch(stream)?;
    let parameters = call.parameters(function)?;
    let shape = call.check_launch(function, stream, shape)?;
    let args = args.ok_or_else(|| call.not_simulated("passing arguments in `extra`"))?;
    let mut bytes = Vec::new();
    for (index, parameter) in parameters.into_iter().enumerate() {
        bytes.resize(parameter.offset, 0);
        // SAFETY: `cuda.h` asks for one pointer for each parameter, to a value of that parameter's size.
        bytes.extend(unsafe { args.at(index).get()?.to_vec(parameter.size) }?);
    }
    call.launch(function, stream, shape, bytes)
}
