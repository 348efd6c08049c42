//! One rank's share of the model: some of the heads, and some of the feed-forward units.
//!
//! Each rank computes what its share adds to the hidden state, and an all-reduce sums those: two in each layer.

use crate::model::{FEED_FORWARD, HEAD, HEADS, Model, POSITIONS, WIDTH};
use cuscope::nccl::{Communicator, Reduce};
use cuscope::{DeviceBuffer, Function, LaunchConfig, Module, Result, Stream, args};

type Floats = DeviceBuffer<f32>;

pub const PTX: &str = include_str!("kernels.ptx");
const ONE_THREAD_EACH: LaunchConfig = LaunchConfig::new([1; 3], [WIDTH as u32, 1, 1]);

fn warps(count: usize) -> LaunchConfig {
    LaunchConfig::new([count as u32, 1, 1], [32, 1, 1])
}

/// The kernels, on the stream of the scope that they were loaded in.
struct Kernels {
    stream: Stream,
    embed: Function,
    normalize: Function,
    multiply: Function,
    attend: Function,
    add: Function,
}

struct Layer {
    project: Floats,
    merge: Floats,
    up: Floats,
    down: Floats,
    cache: Floats,
}

pub struct Shard {
    communicator: Communicator,
    kernels: Kernels,
    /// The token and its position.
    input: DeviceBuffer<u32>,
    tokens: Floats,
    positions: Floats,
    layers: Vec<Layer>,
    output: Floats,
}

impl Kernels {
    fn load() -> Result<Self> {
        let module = Module::load(PTX)?;
        Ok(Self {
            stream: Stream::current()?,
            embed: module.function("embed")?,
            normalize: module.function("normalize")?,
            multiply: module.function("multiply")?,
            attend: module.function("attend")?,
            add: module.function("add")?,
        })
    }

    fn normalize(&self, hidden: &Floats) -> Result<Floats> {
        let mut normal = Floats::zeroed(WIDTH)?;
        // SAFETY: both have `WIDTH` elements.
        unsafe { self.normalize.launch(&self.stream, warps(1), args![hidden, &mut normal]) }.map(|()| normal)
    }

    fn multiply(&self, matrix: &Floats, vector: &Floats, rectify: bool) -> Result<Floats> {
        let (mut result, columns) = (Floats::zeroed(matrix.len() / vector.len())?, vector.len() as u32);
        // SAFETY: the matrix has a row for each element of the result, and that has a warp for each.
        unsafe {
            self.multiply.launch(
                &self.stream,
                warps(result.len()),
                args![matrix, vector, &mut result, columns, rectify],
            )
        }?;
        Ok(result)
    }

    fn attend(&self, projected: &Floats, input: &DeviceBuffer<u32>, cache: &mut Floats) -> Result<Floats> {
        let heads = cache.len() / (POSITIONS * 2 * HEAD);
        let mut mixed = Floats::zeroed(heads * HEAD)?;
        // SAFETY: all three have room for so many heads.
        unsafe { self.attend.launch(&self.stream, warps(heads), args![projected, input, cache, &mut mixed]) }
            .map(|()| mixed)
    }
}

impl Shard {
    /// Uploads the rank's share, in the innermost scope.
    pub fn load(model: &Model, communicator: Communicator) -> Result<Self> {
        let (rank, size) = (communicator.rank(), communicator.size());
        let share = |count: usize, each: usize| count * rank / size * each..count * (rank + 1) / size * each;
        let layers = model.layers.iter().map(|layer| {
            Ok(Layer {
                project: Floats::from_slice(&layer.project.rows(share(HEADS, 3 * HEAD)))?,
                merge: Floats::from_slice(&layer.merge.columns(share(HEADS, HEAD)))?,
                up: Floats::from_slice(&layer.up.rows(share(FEED_FORWARD, 1)))?,
                down: Floats::from_slice(&layer.down.columns(share(FEED_FORWARD, 1)))?,
                cache: Floats::zeroed(share(HEADS, POSITIONS * 2 * HEAD).len())?,
            })
        });
        Ok(Self {
            kernels: Kernels::load()?,
            input: DeviceBuffer::zeroed(2)?,
            tokens: Floats::from_slice(&model.tokens.values)?,
            positions: Floats::from_slice(&model.positions.values)?,
            layers: layers.collect::<Result<_>>()?,
            output: Floats::from_slice(&model.output.values)?,
            communicator,
        })
    }

    /// Sets what the next step works on.
    pub fn feed(&mut self, token: usize, position: usize) -> Result<()> {
        assert!(token < self.tokens.len() / WIDTH && position < POSITIONS);
        self.input.copy_from_slice(&[token as u32, position as u32])
    }

    /// Queues one step, and gives the logits of the next token. It is the same directly and in a capture.
    pub fn step(&mut self) -> Result<Floats> {
        let Self { communicator, kernels, input, tokens, positions, layers, output } = self;
        let (mut hidden, stream) = (Floats::zeroed(WIDTH)?, &kernels.stream);
        // SAFETY: `feed` has checked that the input names a row of each table.
        unsafe { kernels.embed.launch(stream, ONE_THREAD_EACH, args![&*tokens, &*positions, &*input, &mut hidden]) }?;
        let add_from_all_ranks = |mut change: Floats, hidden: &mut Floats| {
            communicator.all_reduce(&mut change, Reduce::Sum, stream)?;
            // SAFETY: both have `WIDTH` elements.
            unsafe { kernels.add.launch(stream, ONE_THREAD_EACH, args![&change, hidden]) }
        };
        for layer in layers {
            let projected = kernels.multiply(&layer.project, &kernels.normalize(&hidden)?, false)?;
            let mixed = kernels.attend(&projected, input, &mut layer.cache)?;
            add_from_all_ranks(kernels.multiply(&layer.merge, &mixed, false)?, &mut hidden)?;
            let active = kernels.multiply(&layer.up, &kernels.normalize(&hidden)?, true)?;
            add_from_all_ranks(kernels.multiply(&layer.down, &active, false)?, &mut hidden)?;
        }
        kernels.multiply(output, &kernels.normalize(&hidden)?, false)
    }

    /// Lets NCCL send what it still has, before the process ends.
    pub fn close(self) -> Result<()> {
        self.communicator.close()
    }
}
