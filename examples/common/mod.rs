//! What the examples share: the choice of driver, and a kernel.

#![allow(dead_code, reason = "each example uses a part")]

use cuscope::{Context, Device, DeviceBuffer, DeviceView, Function, LaunchConfig, Module, Result, Stream, args, sim};

/// Uses the GPU if there is one, and otherwise chooses the simulator. cuscope never does that itself.
pub fn choose_driver() -> Result<()> {
    match Device::get(0) {
        Ok(device) => println!("Running on {}.", device.name()?),
        Err(reason) => {
            println!("Running on the simulator, because: {reason}");
            sim::install()?;
        }
    }
    Ok(())
}

/// Two contexts or more: one for each device, or two on a device that is alone.
pub fn several_contexts() -> Result<Vec<Context>> {
    match Device::count()? {
        1 => Ok(vec![Context::primary(0)?, Context::create(0)?]),
        count => (0..count).map(Context::primary).collect(),
    }
}

/// Multiplies a row-major matrix by a vector on the device.
pub struct MatVec(Function);

impl MatVec {
    pub fn load(context: &Context) -> Result<Self> {
        Module::load_in(include_str!("matvec.ptx"), context)?.function("matvec").map(Self)
    }

    pub fn queue(
        &self,
        stream: &Stream,
        matrix: &DeviceBuffer<f32>,
        vector: DeviceView<'_, f32>,
        result: &mut DeviceBuffer<f32>,
    ) -> Result<()> {
        let (rows, columns) = (u32::try_from(result.len()).unwrap(), u32::try_from(vector.len()).unwrap());
        assert!(columns > 0 && matrix.len() == result.len() * vector.len());
        // SAFETY: the sizes fit, as checked above, and the kernel writes only `result`.
        unsafe { self.0.launch(stream, LaunchConfig::for_elements(rows), args![matrix, vector, result, rows, columns]) }
    }
}

pub fn on_cpu(matrix: &[f32], vector: &[f32]) -> Vec<f32> {
    matrix.chunks(vector.len()).map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum()).collect()
}

/// Small whole numbers, so that sums are exact in any order and results can be compared with `==`.
pub fn numbers(len: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.i8(-2..=2).into()).collect()
}
