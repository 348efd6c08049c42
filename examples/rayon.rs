//! A rayon job split over all devices: `cargo run --example rayon`.
//!
//! It computes `M * (M * v)`. Each context has some rows of `M`, and after the first product each
//! collects the others' parts.

mod common;

use common::{MatVec, numbers, on_cpu};
use cuscope::{DeviceBuffer, Result};
use rayon::prelude::*;

const SIZE: usize = 1024;

struct Share {
    kernel: MatVec,
    rows: DeviceBuffer<f32>,
}

impl Share {
    fn times(&self, vector: &DeviceBuffer<f32>) -> Result<DeviceBuffer<f32>> {
        let mut part = DeviceBuffer::zeroed_in(self.rows.len() / SIZE, self.rows.context())?;
        self.kernel.queue(self.rows.stream(), &self.rows, vector.view(), &mut part).map(|()| part)
    }
}

fn main() -> Result<()> {
    common::choose_driver()?;
    let contexts = common::several_contexts()?;
    let (matrix, vector) = (numbers(SIZE * SIZE, 1), numbers(SIZE, 2));

    // The `_in` constructors, and no scopes: a worker that waits may run another job meanwhile.
    let rows = matrix.par_chunks(SIZE.div_ceil(contexts.len()) * SIZE).zip(&contexts);
    let shares =
        rows.map(|(rows, gpu)| Ok(Share { kernel: MatVec::load(gpu)?, rows: DeviceBuffer::from_slice_in(rows, gpu)? }));
    let shares: Vec<Share> = shares.collect::<Result<_>>()?;

    let first =
        shares.par_iter().map(|share| share.times(&DeviceBuffer::from_slice_in(&vector, share.rows.context())?));
    let parts: Vec<DeviceBuffer<f32>> = first.collect::<Result<_>>()?;

    let second = shares.par_iter().map(|share| {
        let (mut whole, mut filled) = (DeviceBuffer::zeroed_in(SIZE, share.rows.context())?, 0);
        for part in &parts {
            whole.slice_mut(filled..filled + part.len())?.copy_from(part)?; // waits for the other device
            filled += part.len();
        }
        share.times(&whole)?.to_vec()
    });
    let result = second.collect::<Result<Vec<_>>>()?.concat();

    assert!(result == on_cpu(&matrix, &on_cpu(&matrix, &vector)), "the result differs from the CPU's");
    println!("{SIZE} values from {} contexts agree with the CPU.", shares.len());
    Ok(())
}
