//! How fast the simulator runs kernels, with every check on, and how much memory the checks take.
//! `docs/kernels.md` has the results. With arguments, it runs only the parts that they name.

mod heap;

use cuscope::{Context, DeviceBuffer, Function, LaunchConfig, Module, Result, Stream, args, sim};
use std::hint::black_box;
use std::time::Instant;

const PRODUCT: &str = include_str!("kernels.ptx");
/// Each time is the best of so many runs.
const RUNS: usize = 5;

type Part = fn(&Stream) -> Result<()>;

fn main() -> Result<()> {
    sim::install()?;
    let _scope = Context::primary(0)?.enter()?;
    let stream = Stream::new()?;
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, Part); 4] = [("product", product), ("rates", rates), ("memory", memory), ("load", load)];
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            part(&stream)?;
        }
    }
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

fn best_seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..RUNS).try_fold(f64::MAX, |best, _| {
        let start = Instant::now();
        work().map(|()| best.min(start.elapsed().as_secs_f64()))
    })
}

/// Two square matrices of `size`, and room for their product.
struct Matrices {
    size: usize,
    on_host: [Vec<f32>; 2],
    inputs: [DeviceBuffer<f32>; 2],
    output: DeviceBuffer<f32>,
    kernel: Function,
}

impl Matrices {
    fn new(size: usize) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(1);
        let on_host = [(); 2].map(|()| Vec::from_iter((0..size * size).map(|_| random.f32() - 0.5)));
        let inputs = [DeviceBuffer::from_slice(&on_host[0])?, DeviceBuffer::from_slice(&on_host[1])?];
        let (output, kernel) = (DeviceBuffer::zeroed(size * size)?, Module::load(PRODUCT)?.function("product")?);
        Ok(Self { size, on_host, inputs, output, kernel })
    }

    fn multiply(&mut self, stream: &Stream) -> Result<()> {
        let ([a, b], size) = (&self.inputs, self.size as u32);
        let shape = LaunchConfig::new([size / 16, size / 16, 1], [16, 16, 1]);
        // SAFETY: all three are square, and the kernel writes only the last.
        unsafe { self.kernel.launch(stream, shape, args![a, b, &mut self.output, size]) }?;
        stream.synchronize()
    }

    fn multiply_on_host(&self) -> Vec<f32> {
        let ([a, b], size) = black_box((&self.on_host, self.size));
        let mut product = vec![0.0; size * size];
        for row in 0..size {
            for column in 0..size {
                product[row * size + column] = (0..size).map(|k| a[row * size + k] * b[k * size + column]).sum();
            }
        }
        black_box(product)
    }
}

fn product(stream: &Stream) -> Result<()> {
    let mut matrices = Matrices::new(256)?;
    let simulated = best_seconds(|| matrices.multiply(stream))?;
    let mut expected = Vec::new();
    let plain = best_seconds(|| {
        expected = matrices.multiply_on_host();
        Ok(())
    })?;
    assert!(matrices.output.to_vec()?.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3));
    let (ratio, plain_ms) = (simulated / plain, plain * 1e3);
    println!("tiled product of 256: {:.0} ms, {ratio:.1} times a scalar loop's {plain_ms:.1} ms", simulated * 1e3);

    let mut larger = Matrices::new(560)?;
    let (work, time) = ((560.0f64 / 256.0).powi(3), best_seconds(|| larger.multiply(stream))? / simulated);
    println!("tiled product of 560: {work:.1} times the work in {time:.1} times the time");
    Ok(())
}

/// A kernel whose threads each run `body` so many times. `%own` starts at the thread's element of the buffer.
fn looping(body: &str, rounds: usize, element_bytes: usize) -> Result<Function> {
    let text = format!(
        ".version 7.0
        .target sm_80
        .entry k(.param .u64 buffer) {{
            .reg .pred %again; .reg .b32 %a, %b, %round, %cell; .reg .f32 %x, %y; .reg .b64 %own;
            .shared .align 4 .b8 cells[1024];
            mov.u32 %a, %ctaid.x; mov.u32 %b, %tid.x; mov.u32 %cell, cells; mad.lo.u32 %cell, %b, 4, %cell;
            mad.lo.u32 %a, %a, 256, %b; ld.param.u64 %own, [buffer]; mad.wide.u32 %own, %a, {element_bytes}, %own;
            cvt.rn.f32.u32 %x, %a; mov.f32 %y, 0.3; mov.u32 %round, 0;
        AGAIN:
            {body}
            add.u32 %round, %round, 1; setp.lt.u32 %again, %round, {rounds}; @%again bra AGAIN;
        }}"
    );
    Module::load(text)?.function("k")
}

fn run(kernel: &Function, stream: &Stream, threads: usize, buffer: &mut DeviceBuffer<u8>) -> Result<()> {
    // SAFETY: the callers size the buffer for their kernels.
    unsafe { kernel.launch(stream, LaunchConfig::for_elements(threads as u32), args![buffer]) }?;
    stream.synchronize()
}

/// Only the instructions of each kind are counted, though the time includes those of the loop around them.
fn rates(stream: &Stream) -> Result<()> {
    const THREADS: usize = 16 << 10;
    let arithmetic = "add.u32 %a, %a, %b; xor.b32 %b, %b, %a; mad.lo.u32 %a, %a, %b, 7; shr.u32 %b, %b, 1;
                      mul.f32 %y, %y, 0.999; add.f32 %x, %x, %y; fma.rn.f32 %y, %y, 0.37, 0.61; and.b32 %b, %b, %a;";
    let global =
        |step: usize| format!("ld.global.u32 %a, [%own + {0}]; st.global.u32 [%own + {0}], %b;", step * 4 * THREADS);
    let global = (0..16).map(global).collect::<String>() + &format!("add.u64 %own, %own, {};", 16 * 4 * THREADS);
    let shared = "st.shared.u32 [%cell], %round; ld.shared.u32 %a, [%cell];";
    let mut buffer = DeviceBuffer::zeroed(THREADS * 4 * 16 * 16)?;
    for (name, body, rounds) in [
        ("arithmetic", arithmetic.repeat(4), 256),
        ("global memory", global, 16),
        ("shared memory", shared.repeat(16), 32),
    ] {
        let kernel = looping(&body, rounds, 4)?;
        let count = THREADS / 32 * rounds * 32;
        let seconds = best_seconds(|| run(&kernel, stream, THREADS, &mut buffer))?;
        println!("{name}: {:.1} million warp instructions a second", count as f64 / seconds / 1e6);
    }
    Ok(())
}

fn memory(stream: &Stream) -> Result<()> {
    const BYTES: usize = 12 << 20;
    let report = |name: &str, added: usize, touched: usize| {
        println!("{name}: the checks add {:.1} bytes for each 4 touched", 4.0 * added as f64 / touched as f64);
    };
    let update = |ty: &str, offset: usize| {
        format!("ld.global.{ty} %a, [%own + {offset}]; st.global.{ty} [%own + {offset}], %b;")
    };
    for (name, element_bytes, body) in [
        ("updating words", 4, update("u32", 0)),
        ("updating bytes", 1, update("u8", 0)),
        ("updating structs of three words", 12, [0, 4, 8].map(|offset| update("u32", offset)).concat()),
    ] {
        let (kernel, mut buffer) = (looping(&body, 1, element_bytes)?, DeviceBuffer::zeroed(BYTES)?);
        let (ran, added) = heap::growth(|| run(&kernel, stream, BYTES / element_bytes, &mut buffer));
        ran.map(|()| report(name, added, BYTES))?;
    }
    let mut matrices = Matrices::new(256)?;
    let (ran, added) = heap::growth(|| matrices.multiply(stream));
    ran.map(|()| report("tiled product of 256", added, 3 * 4 * 256 * 256))
}

fn load(_: &Stream) -> Result<()> {
    let (header, kernel) = PRODUCT.split_at(PRODUCT.find(".visible .entry").expect("it has a kernel"));
    for megabytes in [5, 50] {
        let copies = (0..megabytes * 1_000_000 / kernel.len() + 1)
            .map(|index| kernel.replacen("product", &format!("k{index}"), 1));
        let text = header.to_owned() + &copies.collect::<String>();
        let seconds = best_seconds(|| Module::load(&text)?.close())?;
        println!("loading {megabytes} MB of PTX: {:.0} ms", seconds * 1e3);
    }
    Ok(())
}
