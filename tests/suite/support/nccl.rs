//! NCCL's functions, as another library would call them. The signatures are written from `nccl.h`.

#![allow(non_snake_case, clippy::too_many_arguments)]

use super::cu::{Address, Handle, note_call};
use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

// `ncclResult_t`.
pub const OK: i32 = 0;
pub const BAD_ARGUMENT: i32 = 4;
pub const BAD_USAGE: i32 = 5;
pub const REMOTE_ERROR: i32 = 6;
pub const IN_PROGRESS: i32 = 7;

pub const BYTES: i32 = 1;
pub const SUM: i32 = 0;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct UniqueId(pub [u8; 128]);

/// `ncclConfig_t` of NCCL 2.14: its size, a magic number, the version, whether calls block, and padding.
#[repr(C)]
pub struct Config(pub usize, pub u32, pub u32, pub i32, pub i32);

impl Config {
    pub fn blocking(blocking: i32) -> Self {
        Self(size_of::<Self>(), 0xcafe_beef, 21400, blocking, i32::MIN)
    }
}

/// By the library's name, which in a test on the simulator leads to that.
fn address(symbol: &str) -> *const c_void {
    // SAFETY: NCCL may be loaded at any time.
    static LIBRARY: LazyLock<libloading::Library> =
        LazyLock::new(|| unsafe { libloading::Library::new("libnccl.so.2") }.unwrap());
    note_call(symbol);
    // SAFETY: it is only taken as an address.
    *unsafe { LIBRARY.get(symbol) }.expect(symbol)
}

macro_rules! functions {
    ($($name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        /// The test vouches for the arguments.
        pub fn $name($($arg: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            // SAFETY: the signature is that of `nccl.h`, and each test passes what that asks for, or what NCCL refuses.
            unsafe { std::mem::transmute::<*const c_void, Function>(address(stringify!($name)))($($arg),*) }
        }
    )*};
}

functions! {
    ncclGetErrorString(status: i32) -> *const c_char;
    ncclGetLastError(comm: Handle) -> *const c_char;
    ncclGetVersion(out: Option<&mut i32>) -> i32;
    ncclGetUniqueId(out: Option<&mut UniqueId>) -> i32;
    ncclCommInitRank(out: &mut Handle, size: i32, id: UniqueId, rank: i32) -> i32;
    ncclCommInitRankConfig(out: &mut Handle, size: i32, id: UniqueId, rank: i32, config: &mut Config) -> i32;
    ncclCommInitAll(out: &mut [Handle; 2], count: i32, devices: Option<&[i32; 2]>) -> i32;
    ncclCommFinalize(comm: Handle) -> i32;
    ncclCommDestroy(comm: Handle) -> i32;
    ncclCommAbort(comm: Handle) -> i32;
    ncclCommGetAsyncError(comm: Handle, out: &mut i32) -> i32;
    ncclCommCount(comm: Handle, out: &mut i32) -> i32;
    ncclCommCuDevice(comm: Handle, out: &mut i32) -> i32;
    ncclCommUserRank(comm: Handle, out: &mut i32) -> i32;
    ncclCommSplit(comm: Handle, colour: i32, key: i32, out: &mut Handle, config: usize) -> i32;
    ncclGroupStart() -> i32;
    ncclGroupEnd() -> i32;
    ncclAllReduce(from: Address, to: Address, count: usize, element: i32, how: i32, comm: Handle, stream: Handle) -> i32;
    ncclBroadcast(from: Address, to: Address, count: usize, element: i32, root: i32, comm: Handle, stream: Handle) -> i32;
    ncclBcast(buffer: Address, count: usize, element: i32, root: i32, comm: Handle, stream: Handle) -> i32;
    ncclReduce(from: Address, to: Address, count: usize, element: i32, how: i32, root: i32, comm: Handle, stream: Handle) -> i32;
    ncclAllGather(from: Address, to: Address, count: usize, element: i32, comm: Handle, stream: Handle) -> i32;
    ncclReduceScatter(from: Address, to: Address, count: usize, element: i32, how: i32, comm: Handle, stream: Handle) -> i32;
    ncclSend(from: Address, count: usize, element: i32, peer: i32, comm: Handle, stream: Handle) -> i32;
    ncclRecv(to: Address, count: usize, element: i32, peer: i32, comm: Handle, stream: Handle) -> i32;
}

pub fn new_id() -> UniqueId {
    let mut id = UniqueId([0; 128]);
    assert_eq!(ncclGetUniqueId(Some(&mut id)), OK);
    id
}

pub fn state_of(comm: Handle) -> i32 {
    let mut state = -1;
    assert_eq!(ncclCommGetAsyncError(comm, &mut state), OK);
    state
}

/// The state of a communicator that does not block, once its last call has ended.
pub fn settled(comm: Handle) -> i32 {
    super::eventually(|| state_of(comm) != IN_PROGRESS);
    state_of(comm)
}
