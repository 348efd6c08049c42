//! Casts, slices, fills and clones.

use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, DeviceViewMut, PinnedBuffer, Pod, Result, Stream, with_context};
use std::fmt::Debug;

fn thirds(whole: DeviceViewMut<'_, u8>) -> Result<[DeviceViewMut<'_, u8>; 3]> {
    let third = whole.len() / 3;
    let (first, rest) = whole.into_split(third)?;
    let (second, last) = rest.into_split(third)?;
    Ok([first, second, last.into_slice(..third)?])
}

#[cuscope::test]
fn one_allocation_holds_tensors_of_three_types() -> Result<()> {
    let mut arena = DeviceBuffer::<u8>::zeroed_in(25, &Context::primary(0)?)?;
    let [first, mut second, third] = thirds(arena.view_mut())?;
    first.cast::<u64>()?.fill(0x0807_0605_0403_0201)?;
    second.view_mut().cast::<f32>()?.copy_from_slice(&[1.0, 2.0])?;
    third.cast::<u16>()?.copy_from(second.into_view().cast()?)?;
    let (number, floats) = arena.slice(..24)?.split_at(8)?;
    assert_eq!((number.to_vec()?, floats.cast::<f32>()?.to_vec()?), ((1..=8).collect(), vec![1.0, 2.0, 1.0, 2.0]));
    Ok(())
}

#[cuscope::test]
fn a_cast_checks_size_and_alignment() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (mut device, mut host) = (DeviceBuffer::<u8>::zeroed_in(16, &gpu)?, PinnedBuffer::<u8>::zeroed_in(16, &gpu)?);
    refused(device.slice(..6)?.cast::<f32>(), &["`f32`", "6 bytes", "size, 4"]);
    refused(device.slice_mut(2..10)?.cast::<u64>(), &["2 bytes past", "alignment, 8"]);
    refused(device.view().cast::<()>(), &["16 bytes", "size, 0"]);
    refused(host.slice_mut(1..5)?.cast::<u32>(), &["alignment, 4"]);
    refused(device.view_mut().into_split(17), &["0..17"]);
    assert_eq!(host.slice(1..1)?.cast::<u128>()?.as_slice()?, []);
    assert_eq!(device.slice(3..3)?.cast::<()>()?.len(), 0);
    Ok(())
}

/// Fills some elements at each offset that their alignment allows, and checks those and their neighbours.
fn check_fill<T: Pod + PartialEq + Debug>(gpu: &Context, value: T) -> Result<()> {
    for (offset, len) in [(0, 0), (0, 1), (1, 2), (2, 3), (3, 1000), (4, 1024)] {
        let (start, bytes) = (offset * align_of::<T>(), len * size_of::<T>());
        let mut expected = vec![0xEE; start + bytes + 16];
        let mut buffer = DeviceBuffer::from_slice_in(&expected, gpu)?;
        buffer.slice_mut(start..start + bytes)?.cast::<T>()?.fill(value)?;
        expected[start..][..bytes].copy_from_slice(&bytemuck::bytes_of(&value).repeat(len));
        assert!(buffer.to_vec()? == expected, "{len} of {value:?} at {start}");
    }
    Ok(())
}

#[cuscope::test]
fn fill_takes_any_element_type() -> Result<()> {
    let gpu = &Context::primary(0)?;
    check_fill(gpu, 7u8)?;
    check_fill(gpu, 0x0102u16)?;
    check_fill(gpu, f32::NEG_INFINITY)?;
    check_fill(gpu, std::f64::consts::PI)?;
    check_fill(gpu, u128::MAX)?;
    check_fill(gpu, [1u8, 2, 3])?;
    check_fill(gpu, [1u8, 2, 3, 4])?;
    check_fill(gpu, [1u16, 1, 2])?;
    check_fill(gpu, std::array::from_fn::<u32, 100, _>(|index| index as u32 / 3))?;
    DeviceBuffer::<()>::zeroed_in(3, gpu)?.fill(())
}

#[cuscope::test]
fn a_large_fill_does_not_block_and_is_ordered() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, stream) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    let mut buffer = DeviceBuffer::zeroed_in(LARGE + 1, &gpu)?;
    let gate = kernels.hold(&stream)?;
    buffer.fill_on(1.5f64, &stream)?;
    assert!(gate.open_during(|| buffer.to_vec())? == vec![1.5; LARGE + 1]);
    Ok(())
}

#[cuscope::test]
fn a_clone_has_its_own_memory_in_the_right_place() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (stream, pool) = (Stream::new_in(&gpu)?, BufferPool::new(&Stream::new_in(&gpu)?, 1 << 20));
    let mut original = DeviceBuffer::from_slice_in(&[1, 2], &pool)?;
    let clones = [
        (original.try_clone()?, pool.stream().clone()),
        (with_context!(other, { original.try_clone()? })?, pool.stream().clone()),
        (with_context!(stream, { original.try_clone()? })?, stream.clone()),
        (original.try_clone_in(&other)?, other.default_stream()?),
    ];
    original.fill(0)?;
    for (clone, expected) in clones {
        assert_eq!((clone.to_vec()?, clone.stream()), (vec![1, 2], &expected));
    }
    assert_eq!(pool.idle_bytes(), 2 * 512);
    Ok(())
}
