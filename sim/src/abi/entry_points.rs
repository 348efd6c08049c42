//! The functions that programs call, made from the table, and their lookup by name.

use super::location::RawLocation;
use super::pointer::{EdgeData, HostFn, Opaque, Ptr, StreamCallback};
use super::{
    captures, contexts, copies, devices, events, fills, functions, graphs, green, launches, libraries, lookup, managed,
    memory, modules, nccl, occupancy, pointers, pools, settings, streams, user_objects,
};
use crate::model::*;
use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

/// One symbol of `libcuda`.
pub(super) struct EntryPoint {
    pub form: Form,
    /// The version that brought it.
    pub since: i32,
    /// If not, it is a stub that fails by name.
    pub is_simulated: bool,
    pub address: fn() -> *const c_void,
}

macro_rules! entry_point {
    ($form:expr, $since:literal) => {{
        // In the C calling convention, a function may ignore its arguments.
        extern "C" fn stub() -> i32 {
            refuse($form)
        }
        EntryPoint { form: $form, since: $since, is_simulated: false, address: || stub as *const c_void }
    }};
    ($form:expr, $since:literal, ($($arg:ident: $type:ty),*) = $body:path) => {{
        unsafe extern "C" fn entry($($arg: $type),*) -> i32 {
            dispatch($form, |call| $body(call $(, $arg)*))
        }
        EntryPoint { form: $form, since: $since, is_simulated: true, address: || entry as *const c_void }
    }};
}

macro_rules! form {
    ($function:ident, $symbol:ident, $is_per_thread:literal) => {
        Form { function: stringify!($function), symbol: stringify!($symbol), is_per_thread: $is_per_thread }
    };
}

/// A form's entry point, and that of its per-thread variant if it has one.
macro_rules! with_variant {
    ($function:ident, $symbol:ident $since:literal, [], $($implementation:tt)*) => {
        &[entry_point!(form!($function, $symbol, false), $since $($implementation)*)]
    };
    ($function:ident, $symbol:ident $since:literal, [$variant:ident $variant_since:literal], $($implementation:tt)*) => {
        &[
            entry_point!(form!($function, $symbol, false), $since $($implementation)*),
            entry_point!(form!($function, $variant, true), $variant_since $($implementation)*),
        ]
    };
}

/// The symbol of a form that is simulated.
macro_rules! simulated_symbol {
    ($symbol:ident $body:path) => {
        stringify!($symbol)
    };
}

macro_rules! define {
    ($($function:ident {
        $($symbol:ident $since:literal $(, per_thread $variant:ident $variant_since:literal)? $(($($arguments:tt)*) = $body:path)?;)*
    })*) => {
        static TABLE: &[&[EntryPoint]] = &[$($(
            with_variant!($function, $symbol $since, [$($variant $variant_since)?], $(, ($($arguments)*) = $body)?),
        )*)*];

        /// The symbols that the simulator implements, without their variants for the per-thread default stream.
        pub const ENTRY_POINTS: &[&str] = &[$($($(simulated_symbol!($symbol $body),)?)*)*];
    };
}

crate::with_entry_points!(define);

fn all() -> impl Iterator<Item = &'static EntryPoint> {
    TABLE.iter().copied().flatten()
}

fn by_symbol(name: &str) -> Option<&'static EntryPoint> {
    static BY_SYMBOL: LazyLock<HashMap<&str, &EntryPoint>> =
        LazyLock::new(|| all().map(|entry| (entry.form.symbol, entry)).collect());
    BY_SYMBOL.get(name).copied()
}

/// A function's entry points, oldest first.
pub(super) fn forms_of(function: &str) -> impl Iterator<Item = &'static EntryPoint> {
    all().filter(move |entry| entry.form.function == function)
}

/// The name without a version of a simulated function, given by that name or by one of its symbols.
pub(crate) fn simulated_function(name: &str) -> Option<&'static str> {
    if let Some(function) = nccl::NCCL_ENTRY_POINTS.iter().find(|&&function| function == name) {
        return Some(function);
    }
    let function = all().find(|entry| entry.form.function == name || entry.form.symbol == name)?.form.function;
    forms_of(function).any(|entry| entry.is_simulated).then_some(function)
}

/// The address of a driver function, by its symbol in `libcuda`, such as `cuMemAlloc_v2`, or of one of NCCL's.
///
/// It has the signature and the requirements that its header gives it. The answer is `None`
/// for a function that is not simulated, or is newer than the simulated driver's version.
pub fn symbol(name: &str) -> Option<*const c_void> {
    let of_the_driver = by_symbol(name).filter(|entry| entry.is_simulated && entry.since <= driver_version());
    of_the_driver.map(|entry| (entry.address)()).or_else(|| nccl::symbol(name))
}

/// Like [`symbol`], but a function that is not simulated has an address too: that of a stub that fails by name.
pub fn symbol_or_stub(name: &str) -> Option<*const c_void> {
    let of_the_driver = by_symbol(name).filter(|entry| entry.since <= driver_version());
    of_the_driver.map(|entry| (entry.address)()).or_else(|| nccl::symbol(name)).or_else(|| nccl::stub(name))
}
