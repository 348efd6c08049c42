//! A tour of cuscope: `cargo run --example tour`.

mod common;

use cuscope::{Context, DeviceBuffer, FutureExt, PinnedBuffer, Result, Stream, with_context};

fn main() -> Result<()> {
    common::choose_driver()?;
    let contexts = common::several_contexts()?;
    let (gpu0, gpu1) = (&contexts[0], &contexts[1]);

    // A scope says where new resources go. After that, each resource knows its own context.
    let a = with_context!(gpu0, { DeviceBuffer::from_slice(&[1.0f32; 10])? })?;
    let b = with_context!(gpu1, {
        let mut b = DeviceBuffer::<f32>::zeroed(10)?;
        b.copy_from(&a)?; // across contexts
        drop(a); // freed in gpu0, then gpu1 is current again
        assert_eq!(Context::current().as_ref(), Some(gpu1));
        b
    })?;
    println!("1. Copied a buffer from {} to {}.", gpu0.id(), gpu1.id());

    let values = std::thread::spawn(move || b.to_vec()).join().expect("it does not panic")?;
    assert_eq!(values, [1.0; 10]);
    println!("2. Read and dropped it on a thread that had never touched CUDA: {values:?}");

    let (matrix, vector) = (common::numbers(4 * 64, 1), common::numbers(64, 2));
    let work = async {
        let (kernel, stream) = (common::MatVec::load(gpu0)?, Stream::new()?);
        let (on_device, input) = (DeviceBuffer::from_slice(&matrix)?, DeviceBuffer::from_slice(&vector)?);
        let (mut output, mut host) = (DeviceBuffer::zeroed(4)?, PinnedBuffer::zeroed(4)?);
        kernel.queue(&stream, &on_device, input.view(), &mut output)?;
        output.copy_to_pinned(&mut host, &stream)?;
        drop(output); // its memory is freed only after the copy
        stream.done().await?;
        host.as_slice().map(<[_]>::to_vec)
    };
    let product = pollster::block_on(work.in_context(gpu0))?;
    assert_eq!(product, common::on_cpu(&matrix, &vector));
    println!("3. Awaited a kernel, and it agrees with the CPU: {product:?}");

    let mistake = DeviceBuffer::<u8>::zeroed(1).expect_err("no scope is open");
    println!("4. Outside every scope there is no default device. The error reads: {mistake}");
    Ok(())
}
