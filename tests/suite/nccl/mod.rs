//! Communicators and their collectives.

mod aftermath;
mod collectives;
#[cfg(unix)]
mod exit;
mod failures;
mod joining;
mod mistakes;

use crate::support::kernels::Kernels;
use crate::support::ranks::{Rank, ranks, stay_on_loopback};
use crate::support::*;
use cuscope::nccl::{Communicator, Group, Id, Reduce};
use cuscope::{Context, DeviceBuffer, Error, Result, Stream, sim};
use std::time::Duration;

/// Joins, and makes the first all-reduce, in which NCCL connects the ranks and may wait for the device.
fn connected(rank: &Rank) -> Result<Communicator> {
    let (communicator, mut one) = (rank.join()?, rank.buffer(&[1u32])?);
    communicator.all_reduce(&mut one, Reduce::Sum, &rank.stream)?;
    assert_eq!(one.to_vec()?, [rank.size as u32]);
    Ok(communicator)
}

/// Starts a thread that owns the rank, and panics.
fn panic_with(communicator: Communicator) -> std::thread::JoinHandle<()> {
    std::thread::spawn(move || {
        let _dropped = communicator;
        std::panic::resume_unwind(Box::new(()));
    })
}

#[track_caller]
fn assert_failed<T: std::fmt::Debug>(result: Result<T>) {
    assert!(matches!(result, Err(Error::Communication { .. })), "{result:?}");
}
