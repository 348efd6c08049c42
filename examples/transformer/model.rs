//! The model's random weights, and the same model on the CPU.

use std::ops::Range;

// As in kernels.cu.
pub const WIDTH: usize = 128;
pub const HEAD: usize = 8;
pub const POSITIONS: usize = 32;

pub const HEADS: usize = WIDTH / HEAD;
pub const FEED_FORWARD: usize = 2 * WIDTH;
const LAYERS: usize = 2;
const VOCABULARY: usize = 96;

/// Row by row.
#[derive(Clone)]
pub struct Matrix {
    pub values: Vec<f32>,
    columns: usize,
}

pub struct Layer {
    /// Each head's query, key and value.
    pub project: Matrix,
    pub merge: Matrix,
    pub up: Matrix,
    pub down: Matrix,
}

pub struct Model {
    pub tokens: Matrix,
    pub positions: Matrix,
    pub layers: Vec<Layer>,
    pub output: Matrix,
}

impl Matrix {
    fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.columns..][..self.columns]
    }

    pub fn rows(&self, range: Range<usize>) -> Vec<f32> {
        range.flat_map(|index| self.row(index)).copied().collect()
    }

    pub fn columns(&self, range: Range<usize>) -> Vec<f32> {
        self.values.chunks(self.columns).flat_map(|row| &row[range.clone()]).copied().collect()
    }

    fn times(&self, vector: &[f32]) -> Vec<f32> {
        self.values.chunks(self.columns).map(|row| dot(row, vector)).collect()
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn sum(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

fn normalize(hidden: &[f32]) -> Vec<f32> {
    let size = (dot(hidden, hidden) / WIDTH as f32 + 1e-5).sqrt();
    hidden.iter().map(|value| value / size).collect()
}

/// `history` has the projections of all positions so far.
fn attend(history: &[Vec<f32>], head: usize) -> Vec<f32> {
    let part = |position: usize, which: usize| &history[position][(3 * head + which) * HEAD..][..HEAD];
    let query = part(history.len() - 1, 0);
    let weights: Vec<f32> =
        (0..history.len()).map(|at| (dot(query, part(at, 1)) / (HEAD as f32).sqrt()).exp()).collect();
    let total: f32 = weights.iter().sum();
    (0..HEAD).map(|i| weights.iter().enumerate().map(|(at, weight)| weight / total * part(at, 2)[i]).sum()).collect()
}

impl Model {
    /// Every process makes the same one.
    pub fn random() -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let mut matrix = |rows: usize, columns: usize| {
            let values = (0..rows * columns).map(|_| (random.f32() - 0.5) * 4.0 / (columns as f32).sqrt());
            Matrix { values: values.collect(), columns }
        };
        let layer = |_| Layer {
            project: matrix(3 * WIDTH, WIDTH),
            merge: matrix(WIDTH, WIDTH),
            up: matrix(FEED_FORWARD, WIDTH),
            down: matrix(WIDTH, FEED_FORWARD),
        };
        let layers = (0..LAYERS).map(layer).collect();
        Self {
            layers,
            tokens: matrix(VOCABULARY, WIDTH),
            positions: matrix(POSITIONS, WIDTH),
            output: matrix(VOCABULARY, WIDTH),
        }
    }

    /// The logits of the next token. `cache` has the history of each layer.
    pub fn on_cpu(&self, token: usize, cache: &mut [Vec<Vec<f32>>]) -> Vec<f32> {
        let mut hidden = sum(self.tokens.row(token), self.positions.row(cache[0].len()));
        for (layer, history) in self.layers.iter().zip(cache) {
            history.push(layer.project.times(&normalize(&hidden)));
            let mixed: Vec<f32> = (0..HEADS).flat_map(|head| attend(history, head)).collect();
            hidden = sum(&hidden, &layer.merge.times(&mixed));
            let active: Vec<f32> = layer.up.times(&normalize(&hidden)).iter().map(|value| value.max(0.0)).collect();
            hidden = sum(&hidden, &layer.down.times(&active));
        }
        self.output.times(&normalize(&hidden))
    }
}
