//! cuscope beside the raw driver and its peers. `docs/performance.md` has the method and the results.
//!
//! With arguments, it runs only the rows whose names contain one of them.

mod between_contexts;
mod collectives;
mod double_buffering;
mod graphs;
mod measure;
mod memory;
#[path = "../../examples/transformer/model.rs"]
mod model;
mod raw;
mod scopes;
mod slices;
mod transformer;
mod waiting;
mod work;

use cudarc::driver::CudaContext;
use cuscope::{Context, ContextGuard, Stream};
use std::sync::Arc;

/// Device 0's primary context, as each library holds it.
struct Libraries {
    raw: raw::Raw,
    ours: Context,
    cudarc: Arc<CudaContext>,
    cudarc_untracked: Arc<CudaContext>,
    cuda_core: Arc<cuda_core::Context>,
}

impl Libraries {
    /// Makes the context current on this thread, with a stream for it.
    fn enter(&self) -> (Stream, ContextGuard) {
        (Stream::new_in(&self.ours).unwrap(), self.ours.enter().unwrap())
    }
}

fn cust_stream() -> cust::stream::Stream {
    cust::stream::Stream::new(cust::stream::StreamFlags::NON_BLOCKING, None).unwrap()
}

fn main() {
    let ours = Context::primary(0).unwrap_or_else(|error| {
        eprintln!("the benchmark needs a GPU: {error}");
        std::process::exit(1)
    });
    match std::env::var(collectives::RANK).as_deref() {
        Ok("0") => return collectives::lead(&ours),
        Ok(_) => return collectives::follow(&ours),
        Err(_) => {}
    }
    if let Ok(description) = std::env::var(slices::FIRST_COPY) {
        return slices::first_copy(&ours, &description);
    }
    let [cudarc, cudarc_untracked] = [(); 2].map(|()| CudaContext::new(0).unwrap());
    // SAFETY: each of its buffers is written on one stream only, and read elsewhere only after a synchronize.
    unsafe { cudarc_untracked.disable_event_tracking() };
    let libraries = Libraries {
        raw: raw::Raw::load(),
        ours,
        cudarc,
        cudarc_untracked,
        cuda_core: cuda_core::Context::new(0).unwrap(),
    };

    let loader = if cfg!(feature = "cust-raw") { "cust-raw" } else { "the default loader" };
    println!("{}, through {loader}. Nanoseconds for one operation.\n", libraries.ours.device().name().unwrap());
    println!("| Work | Done by | 1 thread | 8 threads |\n|---|---|---:|---:|");
    scopes::run(&libraries);
    memory::run(&libraries);
    memory::pinned(&libraries);
    work::run(&libraries);
    double_buffering::run(&libraries);
    slices::run(&libraries);
    between_contexts::run(&libraries);
    graphs::run(&libraries);
    transformer::run(&libraries);
    waiting::run(&libraries);
    collectives::run();
    // Last, since they leave the driver's allocator in another state.
    memory::many_readers(&libraries);
    memory::drop_many(&libraries);
}
