//! Entering and leaving a context.

use crate::Libraries;
use crate::measure::{Timer, row};
use crate::raw::{Handle, call};
use cudarc::driver::CudaContext;
use cuscope::Context;
use cust::context::legacy::{ContextStack, CurrentContext};
use std::ptr::null_mut;

pub fn run(libraries: &Libraries) {
    let Libraries { raw, ours, cudarc, cuda_core, .. } = libraries;
    let ask = |context: Handle| {
        call!(raw, cuCtxGetCurrent(&mut null_mut()));
        call!(raw, cuCtxGetId(context, &mut 0));
    };

    let by_hand = |timer: &Timer| {
        let (_scope, context) = (ours.enter().unwrap(), ours.as_raw());
        timer.time(|| {
            ask(context);
            call!(raw, cuCtxGetCurrent(&mut null_mut()));
        });
    };
    let nested = |timer: &Timer| {
        let _scope = ours.enter().unwrap();
        timer.time(|| drop(ours.enter().unwrap()));
    };
    let outermost = |timer: &Timer| {
        cudarc.bind_to_thread().unwrap();
        timer.time(|| drop(ours.enter().unwrap()));
    };
    row(
        "enter and leave the current context",
        100_000,
        &[1, 8],
        &[
            ("raw, the same three calls", &by_hand),
            ("cuscope", &nested),
            ("cuscope, made current by other code", &outermost),
            ("cudarc bind", &|timer| timer.time(|| cudarc.bind_to_thread().unwrap())),
            ("cuda-core bind", &|timer| timer.time(|| cuda_core.bind_to_thread().unwrap())),
        ],
    );

    let cudarc_other = CudaContext::new_non_primary(0, 0).unwrap();
    let cust_other = CurrentContext::get_current().unwrap();
    // SAFETY: `cudarc_other` is dropped after it, and it gets no resources.
    let other = unsafe { Context::borrow_raw(cudarc_other.cu_ctx().cast()) }.unwrap();
    cudarc.bind_to_thread().unwrap();
    let by_hand = |timer: &Timer| {
        let (_scope, context) = (ours.enter().unwrap(), other.as_raw());
        timer.time(|| {
            ask(context);
            call!(raw, cuCtxPushCurrent_v2(context));
            call!(raw, cuCtxPopCurrent_v2(&mut null_mut()));
        });
    };
    let scoped = |timer: &Timer| {
        let _scope = ours.enter().unwrap();
        timer.time(|| drop(other.enter().unwrap()));
    };
    let bind_and_back =
        |timer: &Timer| timer.time(|| cudarc_other.bind_to_thread().and_then(|()| cudarc.bind_to_thread()).unwrap());
    let push_and_pop = |timer: &Timer| {
        let _scope = ours.enter().unwrap();
        timer.time(|| _ = ContextStack::push(&cust_other).and_then(|()| ContextStack::pop()).unwrap());
    };
    row(
        "enter and leave another context",
        20_000,
        &[1, 8],
        &[
            ("raw, the same four calls", &by_hand),
            ("cuscope", &scoped),
            ("cudarc bind and bind back", &bind_and_back),
            ("cust push and pop", &push_and_pop),
        ],
    );
}
