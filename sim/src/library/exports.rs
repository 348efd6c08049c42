//! The symbols that a stand-in for `libcuda` exports. It stands in for `libnccl` too, under that name.
//!
//! An export knows only its own name. It looks that up and jumps to the answer, with the caller's
//! arguments still in their registers and on the stack, so nothing here depends on their types.
//!
//! This is no module of the crate `cuscope-sim`, which must export no driver symbol. Each shared
//! library includes it by path, and gives it the two tables' macros and `find`.

use super::find;
use core::arch::naked_asm;
use core::ffi::c_void;
use core::sync::atomic::{AtomicPtr, Ordering::SeqCst};

/// Looks a symbol up, given as a pointer and a length. The answer is never null.
type Lookup = unsafe extern "C" fn(*const u8, usize) -> *const c_void;

/// A `Lookup`, or null.
static FORWARD_TO: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());

/// Sends every later call to another copy of the simulator.
///
/// `#[cuscope::test]` links its own copy, where the test registers kernels and reads violations.
/// With this, libraries that load `libcuda` themselves reach that same copy.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuscope_sim_forward_to(lookup: Lookup) {
    FORWARD_TO.store(lookup as *mut c_void, SeqCst);
}

/// The function that serves a call of `symbol`.
extern "C" fn resolve(symbol: &&str) -> *const c_void {
    // SAFETY: only `cuscope_sim_forward_to` stores there, and `None` is the null pointer.
    let lookup = unsafe { core::mem::transmute::<*mut c_void, Option<Lookup>>(FORWARD_TO.load(SeqCst)) };
    match lookup {
        // SAFETY: the pointer and the length are those of a `str`.
        Some(lookup) => unsafe { lookup(symbol.as_ptr(), symbol.len()) },
        None => find(symbol),
    }
}

/// Calls `resolve` with `r11`, and jumps to its answer. No driver function takes more than two floats.
// SAFETY: it restores the stack and the argument registers, and the stack is aligned to 16 at the call.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn resolve_and_jump() {
    naked_asm!(
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9",
        "sub rsp, 24; movsd [rsp], xmm0; movsd [rsp + 8], xmm1",
        "mov rdi, r11; call {resolve}",
        "movsd xmm0, [rsp]; movsd xmm1, [rsp + 8]; add rsp, 24",
        "pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "jmp rax",
        resolve = sym resolve,
    )
}

/// Calls `resolve` with `x9`, and jumps to its answer. No driver function takes more than two floats.
// SAFETY: it restores the stack, the return address and the argument registers.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn resolve_and_jump() {
    naked_asm!(
        "stp x29, x30, [sp, #-96]!",
        "stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]; stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]",
        "stp d0, d1, [sp, #80]",
        "mov x0, x9; bl {resolve}; mov x16, x0",
        "ldp d0, d1, [sp, #80]",
        "ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]; ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]",
        "ldp x29, x30, [sp], #96",
        "br x16",
        resolve = sym resolve,
    )
}

macro_rules! export {
    ($symbol:ident) => {
        const _: () = {
            static NAME: &str = stringify!($symbol);

            // SAFETY: it changes only a scratch register that carries no argument.
            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            unsafe extern "C" fn $symbol() {
                #[cfg(target_arch = "x86_64")]
        naked_asm!("lea r11, [rip + {0}]; jmp {1}", sym NAME, sym resolve_and_jump);
                #[cfg(target_arch = "aarch64")]
        naked_asm!("adrp x9, {0}; add x9, x9, :lo12:{0}; b {1}", sym NAME, sym resolve_and_jump);
            }
        };
    };
}

macro_rules! export_all {
    ($($function:ident {
        $($symbol:ident $since:literal $(, per_thread $variant:ident $variant_since:literal)? $(($($arguments:tt)*) = $body:path)?;)*
    })*) => {$($(
        export!($symbol);
        $(export!($variant);)?
    )*)*};
}

crate::with_entry_points!(export_all);

macro_rules! export_nccl {
    (
        texts { $($text:ident = $text_body:path;)* }
        simulated { $($symbol:ident($($arguments:tt)*) = $body:path;)* }
        stubs { $($stub:ident)* }
    ) => {
        $(export!($text);)*
        $(export!($symbol);)*
        $(export!($stub);)*
    };
}

crate::with_nccl_entry_points!(export_nccl);
