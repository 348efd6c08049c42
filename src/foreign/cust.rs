//! Conversions to `cust_raw`'s handle types. Each is the type's `as_raw`, with the pointer cast.

use crate::{Context, Event, Function, Module, Stream};

macro_rules! conversions {
    ($($ours:ty => $theirs:ty,)*) => {$(
        impl From<&$ours> for $theirs {
            fn from(resource: &$ours) -> Self {
                resource.as_raw().cast()
            }
        }
    )*};
}

conversions! {
    Context => cust_raw::CUcontext,
    Stream => cust_raw::CUstream,
    Event => cust_raw::CUevent,
    Module => cust_raw::CUmodule,
    Function => cust_raw::CUfunction,
}
