//! The example's `shard.rs` for a single rank, through cudarc: the same kernels, temporaries and all-reduces.

use super::shard::PTX;
use crate::model::{HEAD, HEADS, Matrix, Model, POSITIONS, WIDTH};
use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
use cudarc::driver::{CudaContext, CudaFunction, CudaGraph, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use cudarc::nccl::{Comm, ReduceOp};
use std::sync::Arc;

type Floats = CudaSlice<f32>;

fn shape(blocks: usize, threads: usize) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks as u32, 1, 1), block_dim: (threads as u32, 1, 1), shared_mem_bytes: 0 }
}

struct Kernels {
    stream: Arc<CudaStream>,
    embed: CudaFunction,
    normalize: CudaFunction,
    multiply: CudaFunction,
    attend: CudaFunction,
    add: CudaFunction,
}

struct Layer {
    project: Floats,
    merge: Floats,
    up: Floats,
    down: Floats,
    cache: Floats,
}

pub struct Shard {
    /// It is first, so that it is dropped before what it uses.
    graph: Option<CudaGraph>,
    communicator: Comm,
    kernels: Kernels,
    input: CudaSlice<u32>,
    tokens: Floats,
    positions: Floats,
    layers: Vec<Layer>,
    output: Floats,
    /// A graph cannot return a temporary, so this one stays.
    logits: Floats,
}

// SAFETY: the driver and NCCL let a graph and a communicator be used on any thread, if on one at a time.
unsafe impl Send for Shard {}

impl Kernels {
    fn zeroed(&self, len: usize) -> Floats {
        self.stream.alloc_zeros(len).unwrap()
    }

    fn normalize(&self, hidden: &Floats) -> Floats {
        let mut normal = self.zeroed(WIDTH);
        // SAFETY: both have `WIDTH` elements.
        unsafe { self.stream.launch_builder(&self.normalize).arg(hidden).arg(&mut normal).launch(shape(1, 32)) }
            .unwrap();
        normal
    }

    fn multiply_into(&self, matrix: &Floats, vector: &Floats, result: &mut Floats, rectify: bool) {
        let (rows, columns) = (result.len(), vector.len() as u32);
        let mut launch = self.stream.launch_builder(&self.multiply);
        // SAFETY: the matrix has a row for each element of the result, and that has a warp for each.
        unsafe { launch.arg(matrix).arg(vector).arg(result).arg(&columns).arg(&rectify).launch(shape(rows, 32)) }
            .unwrap();
    }

    fn multiply(&self, matrix: &Floats, vector: &Floats, rectify: bool) -> Floats {
        let mut result = self.zeroed(matrix.len() / vector.len());
        self.multiply_into(matrix, vector, &mut result, rectify);
        result
    }

    fn attend(&self, projected: &Floats, input: &CudaSlice<u32>, cache: &mut Floats) -> Floats {
        let mut mixed = self.zeroed(WIDTH);
        let mut launch = self.stream.launch_builder(&self.attend);
        // SAFETY: all three have room for all heads.
        unsafe { launch.arg(projected).arg(input).arg(cache).arg(&mut mixed).launch(shape(HEADS, 32)) }.unwrap();
        mixed
    }
}

impl Shard {
    pub fn load(model: &Model, context: &Arc<CudaContext>) -> Self {
        let (stream, module) = (context.new_stream().unwrap(), context.load_module(PTX.into()).unwrap());
        let [embed, normalize, multiply, attend, add] =
            ["embed", "normalize", "multiply", "attend", "add"].map(|name| module.load_function(name).unwrap());
        let kernels = Kernels { stream: stream.clone(), embed, normalize, multiply, attend, add };
        let upload = |matrix: &Matrix| stream.clone_htod(&matrix.values).unwrap();
        let layers = model.layers.iter().map(|layer| Layer {
            project: upload(&layer.project),
            merge: upload(&layer.merge),
            up: upload(&layer.up),
            down: upload(&layer.down),
            cache: kernels.zeroed(HEADS * POSITIONS * 2 * HEAD),
        });
        Self {
            graph: None,
            communicator: Comm::from_devices(vec![stream.clone()]).unwrap().remove(0),
            input: stream.alloc_zeros(2).unwrap(),
            tokens: upload(&model.tokens),
            positions: upload(&model.positions),
            layers: layers.collect(),
            output: upload(&model.output),
            logits: kernels.zeroed(model.output.values.len() / WIDTH),
            kernels,
        }
    }

    fn step(&mut self) {
        let Self { communicator, kernels, input, tokens, positions, layers, output, logits, .. } = self;
        let mut hidden = kernels.zeroed(WIDTH);
        let mut embed = kernels.stream.launch_builder(&kernels.embed);
        // SAFETY: `logits` has checked that the input names a row of each table.
        unsafe { embed.arg(&*tokens).arg(&*positions).arg(&*input).arg(&mut hidden).launch(shape(1, WIDTH)) }.unwrap();
        let add_from_all_ranks = |mut change: Floats, hidden: &mut Floats| {
            communicator.all_reduce_in_place(&mut change, &ReduceOp::Sum).unwrap();
            // SAFETY: both have `WIDTH` elements.
            unsafe { kernels.stream.launch_builder(&kernels.add).arg(&change).arg(hidden).launch(shape(1, WIDTH)) }
                .unwrap();
        };
        for layer in layers {
            let projected = kernels.multiply(&layer.project, &kernels.normalize(&hidden), false);
            let mixed = kernels.attend(&projected, input, &mut layer.cache);
            add_from_all_ranks(kernels.multiply(&layer.merge, &mixed, false), &mut hidden);
            let active = kernels.multiply(&layer.up, &kernels.normalize(&hidden), true);
            add_from_all_ranks(kernels.multiply(&layer.down, &active, false), &mut hidden);
        }
        kernels.multiply_into(output, &kernels.normalize(&hidden), logits, false);
    }

    pub fn capture(&mut self) {
        self.kernels.stream.begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
        self.step();
        self.graph = self.kernels.stream.end_capture(CUgraphInstantiate_flags(0)).unwrap();
    }

    pub fn logits(&mut self, token: usize, position: usize, as_graph: bool) -> Vec<f32> {
        assert!(token < self.tokens.len() / WIDTH && position < POSITIONS);
        self.kernels.stream.memcpy_htod(&[token as u32, position as u32], &mut self.input).unwrap();
        if as_graph {
            self.graph.as_ref().unwrap().launch().unwrap()
        } else {
            self.step()
        }
        let logits = self.kernels.stream.clone_dtoh(&self.logits).unwrap();
        self.kernels.stream.synchronize().map(|()| logits).unwrap()
    }
}
