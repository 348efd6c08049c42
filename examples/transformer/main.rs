//! A tensor-parallel transformer that decodes tokens with a cache: `cargo run --example transformer [SEQUENCES]`.
//!
//! It runs on all the GPUs of the machine, or on four simulated ones. If `RANK` is set, the process is that one rank of
//! `WORLD_SIZE`, on the device `LOCAL_RANK`, and the ranks meet at `NCCL_COMM_ID`, which is rank 0's `address:port`.

#[path = "../common/mod.rs"]
mod common;
mod model;
mod shard;

use cuscope::nccl::{Communicator, Id};
use cuscope::{Context, Device, Stream, sim};
use model::{HEADS, Model, POSITIONS};
use shard::Shard;
use std::process::ExitCode;
use std::time::Duration;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn number_in(variable: &str) -> Outcome<usize> {
    let number = std::env::var(variable).ok().and_then(|text| text.parse().ok());
    Ok(number.ok_or(format!("set {variable} to a number"))?)
}

/// The ranks that this process runs.
fn own_ranks() -> Outcome<Vec<Communicator>> {
    if std::env::var_os("RANK").is_none() {
        sim::set_devices(4);
        common::choose_driver()?;
        let gpus = (0..Device::count()?.min(HEADS)).map(Context::primary).collect::<Result<Vec<_>, _>>()?;
        return Ok(Communicator::all(&gpus)?);
    }
    let (rank, size, device) = (number_in("RANK")?, number_in("WORLD_SIZE")?, number_in("LOCAL_RANK")?);
    if size > HEADS {
        return Err(format!("WORLD_SIZE is {size}, and the model has only {HEADS} heads to share").into());
    }
    let gpu = Context::primary(device)?;
    Ok(vec![Communicator::join(&gpu, Id::from_environment(&gpu)?, rank, size, Duration::from_secs(60))?])
}

fn decode(model: &Model, communicator: Communicator, sequences: usize) -> Outcome<()> {
    let (rank, size, stream) = (communicator.rank(), communicator.size(), Stream::new_in(communicator.context())?);
    let _scope = stream.enter()?;
    let mut shard = Shard::load(model, communicator)?;
    let (step, logits) = stream.capture(|| shard.step())?;

    let mut token = 0;
    for _ in 0..sequences {
        let (mut tokens, mut cpu_cache) = (Vec::new(), vec![Vec::new(); model.layers.len()]);
        for position in 0..POSITIONS {
            shard.feed(token, position)?;
            step.launch(&stream)?;
            let expected = model.on_cpu(token, &mut cpu_cache);
            let found = logits.to_vec()?;
            if !found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3) {
                return Err(format!("rank {rank} differs from the CPU at position {position}").into());
            }
            token = (0..found.len()).max_by(|&a, &b| found[a].total_cmp(&found[b])).expect("there are tokens");
            tokens.push(token);
        }
        println!("Rank {rank} of {size} agrees with the CPU: {tokens:?}");
    }
    drop(step);
    Ok(shard.close()?)
}

fn run() -> Outcome<()> {
    let sequences = std::env::args().nth(1).map_or(Ok(1), |text| text.parse()).or(Err("SEQUENCES must be a number"))?;
    let (model, ranks) = (&Model::random(), own_ranks()?);
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            ranks.into_iter().map(|rank| scope.spawn(move || decode(model, rank, sequences))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a rank has panicked"))
    })?;
    // On the simulator, any mistake in the kernels or in their order is here.
    sim::take_violations().first().map_or(Ok(()), |violation| Err(violation.to_string().into()))
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
