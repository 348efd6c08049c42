//! What other libraries do behind cuscope's back.

use super::codes::*;
use super::cu::{Address, Handle, code, get, must};
use super::kernels::Gate;
use cuscope::Context;

pub fn handle(context: &Context) -> Handle {
    context.as_raw() as Handle
}

pub fn current() -> Handle {
    get!(|out| cuCtxGetCurrent(out))
}

pub fn push(context: Handle) {
    must!(cuCtxPushCurrent_v2(context));
}

pub fn pop() -> Handle {
    get!(|out| cuCtxPopCurrent_v2(out))
}

pub fn set(context: Handle) {
    must!(cuCtxSetCurrent(context));
}

/// Empties the driver's stack, and returns what it held, bottom first.
pub fn take_stack() -> Vec<Handle> {
    let mut stack: Vec<_> = std::iter::from_fn(|| (current() != 0).then(pop)).collect();
    stack.reverse();
    stack
}

pub fn is_primary_active(device: i32) -> bool {
    let active: i32 = get!(|out| cuDevicePrimaryCtxGetState(device, &mut 0, out));
    active != 0
}

pub fn retain_primary() -> Handle {
    get!(|out| cuDevicePrimaryCtxRetain(out, 0))
}

pub fn release_primary() {
    must!(cuDevicePrimaryCtxRelease_v2(0));
}

pub fn reset_primary() {
    must!(cuDevicePrimaryCtxReset_v2(0));
}

pub fn stream() -> Handle {
    get!(|out| cuStreamCreate(out, 1))
}

pub fn allocate(bytes: usize) -> Address {
    get!(|out| cuMemAlloc_v2(out, bytes))
}

pub fn read(address: Address, bytes: usize) -> Vec<u8> {
    let mut values = vec![0; bytes];
    must!(cuMemcpyDtoH_v2(values.as_mut_ptr(), address, bytes));
    values
}

pub fn is_pool_memory_in_use() -> bool {
    pool_memory_in_use() > 0
}

/// The bytes that this process has allocated from device 0's pool.
pub fn pool_memory_in_use() -> u64 {
    const USED_NOW: i32 = 7;
    let mut pool = 0;
    match code!(cuDeviceGetDefaultMemPool(&mut pool, 0)) {
        OUT_OF_MEMORY | NOT_SUPPORTED => return 0, // there is no pool, as under `ulimit -v`
        code => assert_eq!(code, SUCCESS),
    }
    get!(|out| cuMemPoolGetAttribute(pool, USED_NOW, out))
}

/// Runs a closure as a host callback of a stream. The stream's context must be current.
pub fn in_host_callback(stream: Handle, work: impl FnOnce() + Send + 'static) {
    type Work = Box<dyn FnOnce() + Send>;
    extern "C" fn call(work: usize) {
        // SAFETY: the pointer comes from `Box::into_raw` below, and the driver calls us once.
        let work = unsafe { Box::from_raw(work as *mut Work) };
        work();
    }
    let work = Box::into_raw(Box::<Work>::new(Box::new(work)));
    must!(cuLaunchHostFunc(stream, Some(call), work as usize));
}

/// Captures a graph on `stream` in global mode while `work` runs, and checks that it replays.
pub fn while_capturing<T>(context: &Context, stream: Handle, work: impl FnOnce() -> T) -> T {
    push(handle(context));
    let memory = allocate(8);
    must!(cuStreamBeginCapture_v2(stream, 0));
    must!(cuMemsetD8Async(memory, 1, 8, stream));
    pop();
    let value = work();
    push(handle(context));
    must!(cuMemsetD8Async(memory, 2, 4, stream));
    let mut graph = 0;
    assert_eq!(code!(cuStreamEndCapture(stream, &mut graph)), SUCCESS, "the capture was ruined");
    let runnable = get!(|out| cuGraphInstantiateWithFlags(out, graph, 0));
    must!(cuGraphLaunch(runnable, stream));
    must!(cuStreamSynchronize(stream));
    assert_eq!(read(memory, 8), [2, 2, 2, 2, 1, 1, 1, 1]);
    must!(cuGraphExecDestroy(runnable));
    must!(cuGraphDestroy(graph));
    must!(cuMemFree_v2(memory));
    pop();
    value
}

/// Launches one thread. An argument of four bytes is read from the low half of its value.
pub fn launch(function: Handle, stream: Handle, args: &[u64]) -> i32 {
    let mut pointers: Vec<_> = args.iter().map(|arg| std::ptr::from_ref(arg).cast()).collect();
    code!(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, pointers.as_mut_ptr(), std::ptr::null_mut()))
}

/// Launches the kernel `hold`, which keeps the stream busy until the gate is opened.
pub fn hold(kernel: Handle, stream: Handle) -> Gate {
    let gate = Gate::new();
    assert_eq!(launch(kernel, stream, &[gate.address()]), SUCCESS);
    gate
}
