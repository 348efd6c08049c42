//! An axum service with shared weights and a kernel for each request, under load on loopback.
//!
//! `cargo run --release --example service -- [REQUESTS]` runs it with and without a `BufferPool`.
//! It checks every answer, and that the device's memory comes back.

#[path = "../common/mod.rs"]
mod common;
mod load;
mod server;

use cuscope::Context;
use std::time::{Duration, Instant};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const INPUTS: usize = 256;
const OUTPUTS: usize = 64;

/// Serves one load from start to end, and returns the requests served in a second.
fn serve(gpu: &Context, requests: usize, with_pool: bool) -> Outcome<f64> {
    let weights = common::numbers(OUTPUTS * INPUTS, 0);
    let router = server::router(gpu, &weights, with_pool)?;
    let rate = tokio::runtime::Runtime::new()?.block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (address, start) = (listener.local_addr()?, Instant::now());
        tokio::spawn(axum::serve(listener, router).into_future());
        tokio::time::timeout(Duration::from_secs(300), load::run(address, &weights, requests)).await??;
        Outcome::Ok(requests as f64 / start.elapsed().as_secs_f64())
    })?;
    assert!(cuscope::finish_releases(Duration::from_secs(30)));
    gpu.trim_memory()?;
    gpu.synchronize()?;
    Ok(rate)
}

fn main() -> Outcome {
    common::choose_driver()?;
    let requests =
        std::env::args().nth(1).map_or(Ok(20_000), |text| text.parse()).map_err(|_| "usage: service [REQUESTS]")?;
    let gpu = Context::primary(0)?;
    // The driver keeps some memory for good once a context has had streams, so warm it up first.
    serve(&gpu, requests / 10, false)?;
    let baseline = gpu.free_memory()?;
    for with_pool in [false, true, false, true] {
        let rate = serve(&gpu, requests, with_pool)?;
        let missing = baseline.saturating_sub(gpu.free_memory()?);
        println!(
            "pool: {with_pool:5}  {requests} requests, every answer right, {rate:.0} a second, {missing} bytes not given back"
        );
        if missing > 0 {
            return Err("the device's memory did not return to its baseline (is another process using it?)".into());
        }
    }
    Ok(())
}
