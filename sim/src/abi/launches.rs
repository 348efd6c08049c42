//! Launches.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Call, EventHandle, FunctionHandle, LaunchShape, StreamHandle};
use cuscope_ptx::Parameter;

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
    extra: Ptr<Ptr<u8>>,
) -> Answer {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let shape = LaunchShape { grid, block, shared_bytes, is_cooperative: false };
    launch_with(call, function, shape, stream, Arguments { args, extra })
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
    let shape = LaunchShape { grid, block, shared_bytes, is_cooperative: true };
    launch_with(call, function, shape, stream, Arguments { args, extra: Ptr::NULL })
}

/// `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: StreamHandle,
    attributes: Ptr<Attribute>,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: i32,
    value: Value,
}

/// `CUlaunchAttributeValue`. The caller sets only the member that the attribute's id names.
#[derive(Clone, Copy)]
#[repr(C)]
union Value {
    is_cooperative: i32,
    cluster: [u32; 3],
    event: EventHandle,
    size: [u64; 8],
}

pub fn launch_with_config(
    call: &mut Call,
    config: Ptr<Config>,
    function: FunctionHandle,
    args: Ptr<Ptr<u8>>,
    extra: Ptr<Ptr<u8>>,
) -> Answer {
    const COOPERATIVE: i32 = 2;
    const CLUSTER_DIMENSION: i32 = 4;
    const PROGRAMMATIC_EVENT: i32 = 7;
    const LAUNCH_COMPLETION_EVENT: i32 = 12;
    const DEVICE_UPDATABLE_NODE: i32 = 13;
    /// They concern caches, priorities, or how early the kernel may start. It starts in its turn here.
    const HINTS: [i32; 10] = [0, 1, 5, 6, 8, 9, 10, 11, 14, 16];
    let Config { grid, block, shared_bytes, stream, attributes, attribute_count } = config.get()?;
    let mut shape = LaunchShape { grid, block, shared_bytes, is_cooperative: false };
    let mut events = Vec::new();
    for index in 0..attribute_count as usize {
        // SAFETY: `attribute_count` is the length of the array.
        let Attribute { id, value } = unsafe { attributes.at(index) }.get()?;
        match id {
            // SAFETY: this is the member that the id names.
            COOPERATIVE => shape.is_cooperative = unsafe { value.is_cooperative } != 0,
            // SAFETY: this is the member that the id names.
            CLUSTER_DIMENSION if unsafe { value.cluster }.iter().all(|&blocks| blocks <= 1) => {}
            CLUSTER_DIMENSION => return Err(call.not_simulated("a launch in clusters")),
            // SAFETY: the members that these ids name begin with an event.
            PROGRAMMATIC_EVENT | LAUNCH_COMPLETION_EVENT => events.push(unsafe { value.event }),
            DEVICE_UPDATABLE_NODE => return Err(call.not_simulated("a node that kernels can update")),
            _ => require(HINTS.contains(&id), Code::INVALID_VALUE)?,
        }
    }
    launch_with(call, function, shape, stream, Arguments { args, extra })?;
    // Such an event may come before the kernel has ended. That it comes after is within what `cuda.h` allows.
    events.into_iter().try_for_each(|event| super::events::record(call, event, stream))
}

/// The two ways to pass a kernel's arguments. One of them is null.
struct Arguments {
    /// A pointer to each argument.
    args: Ptr<Ptr<u8>>,
    /// A list of keys and values, which gives one buffer that has all arguments in their places.
    extra: Ptr<Ptr<u8>>,
}

impl Arguments {
    /// The bytes of the arguments, each in its place. A buffer in `extra` may end too early.
    fn read(self, parameters: &[Parameter]) -> Answer<Vec<u8>> {
        if !self.extra.is_null() {
            require(self.args.is_null(), Code::INVALID_VALUE)?;
            return self.read_buffer(parameters.last().map_or(0, |last| last.offset + last.size));
        }
        let mut bytes = Vec::new();
        for (index, parameter) in parameters.iter().enumerate() {
            bytes.resize(parameter.offset, 0);
            // SAFETY: `cuda.h` asks for one pointer for each parameter, to a value of that parameter's size.
            bytes.extend(unsafe { self.args.at(index).get()?.to_vec(parameter.size) }?);
        }
        Ok(bytes)
    }

    fn read_buffer(self, needed: usize) -> Answer<Vec<u8>> {
        const END: u64 = 0;
        const BUFFER_POINTER: u64 = 1;
        const BUFFER_SIZE: u64 = 2;
        let (mut buffer, mut size) = (Ptr::NULL, 0);
        for index in (0..).step_by(2) {
            // SAFETY: the list goes on to its end mark, and has a value after each other key.
            let (key, value) = unsafe { (self.extra.at(index), self.extra.at(index + 1)) };
            match key.get()?.address() {
                END => break,
                BUFFER_POINTER => buffer = value.get()?,
                // SAFETY: the value of this key points to a `size_t`.
                BUFFER_SIZE => size = unsafe { value.get()?.cast::<usize>() }.get()?,
                _ => return Err(Code::INVALID_VALUE),
            }
        }
        require(size <= needed, Code::LAUNCH_OUT_OF_RESOURCES)?;
        // SAFETY: `size` is that of the buffer.
        if size == 0 { Ok(Vec::new()) } else { unsafe { buffer.to_vec(size) } }
    }
}

fn launch_with(
    call: &mut Call,
    function: FunctionHandle,
    shape: LaunchShape,
    stream: StreamHandle,
    arguments: Arguments,
) -> Answer {
    let (stream, function) = call.begin_launch(stream, function)?;
    let launched = call.check_launch(function, stream, shape).and_then(|shape| {
        let bytes = arguments.read(call.profile(function).parameters())?;
        call.launch(function, stream, shape, bytes)
    });
    launched.inspect_err(|_| call.abandon_launch(stream))
}
