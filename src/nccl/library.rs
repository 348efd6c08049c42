//! NCCL's functions, as `nccl.h` has them.

use super::exit;
use crate::driver::{self, RawStream};
use crate::error::{Error, Result};
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

const LIBRARY: &str = "libnccl.so.2";
/// The first with communicators that do not block, and with `ncclCommFinalize`.
const OLDEST: i32 = 21400;

/// `ncclResult_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Status(i32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const IN_PROGRESS: Self = Self(7);
}

/// `ncclComm_t`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct RawComm(usize);

/// `ncclUniqueId`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub(super) struct RawId(pub [u8; 128]);

/// `ncclConfig_t` as NCCL 2.14 has it. Later versions take their other fields as unset.
#[repr(C)]
pub(super) struct Config {
    size: usize,
    magic: u32,
    version: i32,
    blocking: i32,
    /// Padding in 2.14, and a field since.
    unset: i32,
}

impl Config {
    /// Only a communicator whose calls do not block can be aborted while it waits for a peer.
    pub const NON_BLOCKING: Self =
        Self { size: size_of::<Self>(), magic: 0xcafe_beef, version: OLDEST, blocking: 0, unset: i32::MIN };
}

macro_rules! functions {
    ($($field:ident = $symbol:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {
        pub(super) struct Nccl {
            $(pub $field: unsafe extern "C" fn($($name: $type),*) -> $result,)*
        }

        impl Nccl {
            #[expect(clippy::missing_transmute_annotations, reason = "the field's type says it")]
            fn fill(find: impl Fn(&str) -> Result<*const c_void>) -> Result<Self> {
                // SAFETY: each line below mirrors `nccl.h`.
                unsafe { Ok(Self { $($field: std::mem::transmute(find(stringify!($symbol))?),)* }) }
            }
        }
    };
}

functions! {
    error_text = ncclGetErrorString(status: Status) -> *const c_char;
    last_error = ncclGetLastError(comm: RawComm) -> *const c_char;
    new_id = ncclGetUniqueId(id: *mut RawId) -> Status;
    init = ncclCommInitRankConfig(comm: *mut RawComm, size: i32, id: RawId, rank: i32, config: *mut Config) -> Status;
    state = ncclCommGetAsyncError(comm: RawComm, state: *mut Status) -> Status;
    finalize = ncclCommFinalize(comm: RawComm) -> Status;
    destroy = ncclCommDestroy(comm: RawComm) -> Status;
    abort = ncclCommAbort(comm: RawComm) -> Status;
    start_group = ncclGroupStart() -> Status;
    end_group = ncclGroupEnd() -> Status;
    all_reduce = ncclAllReduce(from: u64, to: u64, len: usize, element: i32, reduce: i32, comm: RawComm, stream: RawStream) -> Status;
    broadcast = ncclBroadcast(from: u64, to: u64, len: usize, element: i32, root: i32, comm: RawComm, stream: RawStream) -> Status;
    reduce = ncclReduce(from: u64, to: u64, len: usize, element: i32, reduce: i32, root: i32, comm: RawComm, stream: RawStream) -> Status;
    all_gather = ncclAllGather(from: u64, to: u64, source_len: usize, element: i32, comm: RawComm, stream: RawStream) -> Status;
    reduce_scatter = ncclReduceScatter(from: u64, to: u64, target_len: usize, element: i32, reduce: i32, comm: RawComm, stream: RawStream) -> Status;
    send = ncclSend(from: u64, len: usize, element: i32, peer: i32, comm: RawComm, stream: RawStream) -> Status;
    receive = ncclRecv(to: u64, len: usize, element: i32, peer: i32, comm: RawComm, stream: RawStream) -> Status;
}

/// The NCCL that goes with the driver in use. It is loaded on first use and never unloaded.
pub(super) fn nccl() -> Result<&'static Nccl> {
    static NCCL: OnceLock<Nccl> = OnceLock::new();
    let _hold = driver::held_driver()?;
    match NCCL.get() {
        Some(nccl) => Ok(nccl),
        None => load().map(|loaded| NCCL.get_or_init(|| loaded)),
    }
}

fn load() -> Result<Nccl> {
    let missing = |symbol: &str| Error::NcclNotFound { reason: format!("the library has no {symbol}") };
    #[cfg(feature = "sim")]
    if crate::sim::is_active() {
        return Nccl::checked(|symbol| cuscope_sim::symbol(symbol).ok_or_else(|| missing(symbol)));
    }
    // SAFETY: the library of this name is NCCL, which programs may load at any time.
    let library = unsafe { Library::new(LIBRARY) }.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        Error::NcclNotFound { reason: format!("loading {LIBRARY}: {cause}") }
    })?;
    exit::get_ahead_of_nccl();
    let library = Box::leak(Box::new(library));
    Nccl::checked(|symbol| {
        // SAFETY: the symbol is only taken as an address.
        unsafe { library.get::<*const c_void>(symbol) }.map(|address| *address).map_err(|_| missing(symbol))
    })
}

impl Nccl {
    fn checked(find: impl Fn(&str) -> Result<*const c_void>) -> Result<Self> {
        type GetVersion = unsafe extern "C" fn(*mut i32) -> Status;
        let mut version = 0;
        // SAFETY: that is the signature in `nccl.h`, and `version` is writable. It stays 0 if the call fails.
        unsafe { std::mem::transmute::<*const c_void, GetVersion>(find("ncclGetVersion")?)(&mut version) };
        if version < OLDEST {
            return Err(Error::NcclNotFound {
                reason: format!("the library's version code is {version}, and {OLDEST} is needed"),
            });
        }
        Self::fill(find)
    }

    /// Passes an answer that is a success or is in progress. The error says what any other means.
    pub fn check(&self, call: &str, status: Status) -> std::result::Result<Status, String> {
        if status == Status::SUCCESS || status == Status::IN_PROGRESS {
            return Ok(status);
        }
        // SAFETY: both give text that ends in a NUL and is static. The second ignores its argument.
        let [meaning, detail] = unsafe {
            [(self.error_text)(status), (self.last_error)(RawComm::default())]
                .map(|text| CStr::from_ptr(text).to_string_lossy())
        };
        let separator = if detail.is_empty() { "" } else { "; NCCL's last message: " };
        Err(format!("{call} gave error {}, {meaning}{separator}{detail}", status.0))
    }
}
