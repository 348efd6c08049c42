//! One token of the transformer example on a single rank: feed it, run the step, and read the logits.

#[path = "../../../examples/transformer/shard.rs"]
mod shard;
mod with_cudarc;

use crate::Libraries;
use crate::measure::{Timer, is_wanted, row};
use crate::model::{Model, POSITIONS};
use cuscope::Stream;
use cuscope::nccl::Communicator;
use shard::Shard;
use std::sync::Mutex;

const WORK: &str = "a token of the transformer example";

/// Decodes a sequence, in which each token is its position. `next` gives the logits, and the last must be the CPU's.
fn decode(timer: &Timer, expected: &[f32], mut next: impl FnMut(usize) -> Vec<f32>) {
    let mut logits = Vec::new();
    let time = crate::measure::time_of(|| (0..POSITIONS).for_each(|position| logits = next(position)));
    assert!(logits.len() == expected.len() && logits.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3));
    timer.report(time.as_nanos() as f64 / POSITIONS as f64);
}

pub fn run(libraries: &Libraries) {
    if !is_wanted(WORK) {
        return;
    }
    let model = Model::random();
    let mut cache = vec![Vec::new(); model.layers.len()];
    let expected = (0..POSITIONS).fold(Vec::new(), |_, position| model.on_cpu(position, &mut cache));

    let stream = Stream::new_in(&libraries.ours).unwrap();
    let _scope = stream.enter().unwrap();
    let communicator = Communicator::all(std::slice::from_ref(&libraries.ours)).unwrap().remove(0);
    let mut shard = Shard::load(&model, communicator).unwrap();
    let (graph, logits) = stream.capture(|| shard.step()).unwrap();
    let shard = Mutex::new(shard);
    let with_cuscope = |timer: &Timer, as_graph: bool| {
        let (mut shard, _scope) = (shard.lock().unwrap(), stream.enter().unwrap());
        decode(timer, &expected, |position| {
            shard.feed(position, position).unwrap();
            if as_graph { graph.launch(&stream).and_then(|()| logits.to_vec()) } else { shard.step().unwrap().to_vec() }
                .unwrap()
        });
    };
    let [tracked, untracked] = [&libraries.cudarc, &libraries.cudarc_untracked]
        .map(|context| Mutex::new(with_cudarc::Shard::load(&model, context)));
    untracked.lock().unwrap().capture();
    let with_cudarc = |timer: &Timer, shard: &Mutex<with_cudarc::Shard>, as_graph: bool| {
        let mut shard = shard.lock().unwrap();
        decode(timer, &expected, |position| shard.logits(position, position, as_graph));
    };
    row(
        WORK,
        1,
        &[1],
        &[
            ("cuscope", &|timer| with_cuscope(timer, false)),
            ("cuscope, as a graph", &|timer| with_cuscope(timer, true)),
            ("cudarc", &|timer| with_cudarc(timer, &tracked, false)),
            ("cudarc, tracking off", &|timer| with_cudarc(timer, &untracked, false)),
            ("cudarc, tracking off, as a graph", &|timer| with_cudarc(timer, &untracked, true)),
        ],
    );
    drop(graph);
    shard.into_inner().unwrap().close().unwrap();
}
