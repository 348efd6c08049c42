//! Loading modules and launching kernels.

use crate::support::kernels::{Kernels, ONE_THREAD, PTX};
use crate::support::*;
use cuscope::{Context, DeviceBuffer, Error, LaunchConfig, Module, Result, Stream, args, sim};

const CUBIN: &[u8] = include_bytes!("../fixtures/kernels.sm_90.cubin");
const FATBIN: &[u8] = include_bytes!("../fixtures/kernels.fatbin");

/// Loads an image from memory, at an odd address, and from a file, and runs a kernel of each.
fn assert_runs(image: &[u8], gpu: &Context) -> Result<()> {
    let path = std::env::temp_dir().join(format!("cuscope-test-{}.image", std::process::id()));
    std::fs::write(&path, image).unwrap();
    let modules = [Module::load_in(&[&[0], image].concat()[1..], gpu), Module::load_file_in(&path, gpu)];
    std::fs::remove_file(path).unwrap();
    for module in modules {
        let (source, mut target) =
            (DeviceBuffer::from_slice_in(&pattern(1000, 0), gpu)?, DeviceBuffer::zeroed_in(1000, gpu)?);
        Kernels::from_module(&module?)?.add(source.stream(), &source, &mut target, 6)?;
        assert_pattern(&target.to_vec()?, 6);
    }
    Ok(())
}

#[cuscope::test]
fn ptx_loads_however_it_was_saved() -> Result<()> {
    let gpu = Context::primary(0)?;
    let crlf = PTX.replace('\n', "\r\n");
    let texts = [
        PTX.trim_end().to_owned(),
        format!("{PTX}\0"),
        format!("\u{feff}{crlf}\0\0"),
        format!("\n\n// Größe, 大きさ\n{crlf}"),
        PTX.replace('\n', "\r"),
    ];
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(unit).collect();
    let latin1 = [b"// Gr\xf6\xdfe\n", PTX.as_bytes()].concat();
    let (little, big): (Vec<u8>, Vec<u8>) = (utf16(u16::to_le_bytes), utf16(u16::to_be_bytes));
    // A program that adds a NUL to whatever it read leaves UTF-16 with an odd length.
    let odd = [&little[..], &[0]].concat();
    let mut images = texts.map(String::into_bytes).into_iter().chain([little, big, odd, latin1]);
    images.try_for_each(|image| assert_runs(&image, &gpu))
}

#[cuscope::test]
#[ignore = "needs a GPU of compute capability 9.0"]
fn a_cubin_and_a_fatbin_load() -> Result<()> {
    let gpu = Context::primary(0)?;
    [CUBIN, FATBIN].into_iter().try_for_each(|image| assert_runs(image, &gpu))
}

#[cuscope::test(simulator)]
fn the_simulator_runs_the_ptx_in_a_fatbin() -> Result<()> {
    assert_runs(FATBIN, &Context::primary(0)?)
}

#[cuscope::test(simulator)]
fn the_simulator_refuses_a_cubin_and_says_how_to_get_ptx() -> Result<()> {
    refused(Module::load_in(CUBIN, &Context::primary(0)?), &["NO_BINARY_FOR_GPU", "nvcc -ptx"]);
    assert_reported(sim::ViolationKind::NotSimulated, &["nvcc -ptx"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_cubin_for_another_device_is_an_error_but_no_violation() -> Result<()> {
    sim::set_compute_capability(8, 6);
    refused(Module::load_in(CUBIN, &Context::primary(0)?), &["NO_BINARY_FOR_GPU", "nvcc -ptx"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn every_truncation_of_a_binary_is_refused_before_the_driver_sees_it() -> Result<()> {
    let gpu = Context::primary(0)?;
    for image in [CUBIN, FATBIN] {
        let made = calls(|| {
            for len in 0..image.len() {
                let error = refused(Module::load_in(&image[..len], &gpu), if len < 4 { &[] } else { &["truncated"] });
                assert!(matches!(error, Error::InvalidModule { .. }));
            }
        });
        assert_eq!(made, [""; 0]);
    }
    Ok(())
}

#[cuscope::test]
fn a_failed_load_says_why() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    refused(Module::load(".version 7.0\n.target sm_70\n.entry {"), &["INVALID_PTX", "line 3", "syntax error"]);
    refused(Module::load(&PTX[..PTX.len() - 30]), &["INVALID_PTX", "line"]);
    refused(Module::load(""), &["empty"]);
    refused(Module::load("__global__ void kernel() {}"), &["not PTX", "nvcc"]);
    refused(Module::load(PTX.replacen("ret;", "ret;\0", 1)), &["line 14", "0x00"]);
    refused(Module::load([b"\xb1CbF", PTX.as_bytes()].concat()), &["not PTX"]);
    refused(Module::load_file("no/such.ptx"), &["no/such.ptx", "No such file"]);
    for name in ["absent", "", "add\0"] {
        refused(Module::load(PTX)?.function(name), &["no kernel named"]);
    }
    Ok(())
}

#[cuscope::test]
fn arguments_of_every_form_arrive() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, stream, mut cells) =
        (Kernels::load(&gpu)?, Stream::new_in(&gpu)?, DeviceBuffer::<u32>::zeroed_in(5, &gpu)?);
    let other = DeviceBuffer::from_slice_in(&[40u32, 50], &gpu)?;
    // SAFETY: each kernel writes one element of its mutable view, and `add` reads one of its shared one.
    unsafe {
        kernels.poke.launch(&stream, ONE_THREAD, args![&mut cells, 1u32])?;
        kernels.poke.launch(&stream, ONE_THREAD.with_shared_bytes(64), args![cells.slice_mut(1..)?, 2u32])?;
        let (low, mut high) = cells.split_at_mut(2)?;
        kernels.add.launch(&stream, ONE_THREAD, args![&low, &mut high, 1u32, 2u32])?;
        kernels.add.launch(&stream, LaunchConfig::for_elements(0), args![&low, &mut high, 0u32, 9u32])?;
        kernels.add.launch(&stream, ONE_THREAD, args![other.slice(1..)?, cells.slice_mut(3..)?, 1u32, 0u32])?;
        kernels.wide.launch(
            &stream,
            ONE_THREAD,
            args![cells.slice_mut(4..)?, &other, 2u8, 3u16, 4f32, 5f64, [6u32; 3], 7, 8, 9, 10, 11, 12, 13, 14, 15],
        )?;
    }
    assert_eq!(cells.to_vec()?, [1, 2, 3, 50, 15]);
    Ok(())
}

#[cuscope::test]
fn a_wrong_count_size_or_shape_is_an_error() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (poke, stream, mut cell) =
        (Kernels::load(&gpu)?.poke, Stream::new_in(&gpu)?, DeviceBuffer::<u32>::zeroed_in(1, &gpu)?);
    // SAFETY: none of these is launched.
    unsafe {
        refused(poke.launch(&stream, ONE_THREAD, args![]), &["\"poke\" takes 2 arguments", "given 0"]);
        refused(poke.launch(&stream, ONE_THREAD, args![&mut cell, 1u32, 1u32]), &["given 3"]);
        refused(poke.launch(&stream, ONE_THREAD, args![&mut cell, 1usize]), &["4 bytes as argument 1", "given 8"]);
        refused(poke.launch(&stream, LaunchConfig::new([0, 1, 1], [1; 3]), args![&mut cell, 1u32]), &["[0, 1, 1]"]);
        refused(
            poke.launch(&stream, LaunchConfig::new([1; 3], [2048, 1, 1]), args![&mut cell, 1u32]),
            &["2048", "limits"],
        );
    }
    assert_eq!(cell.to_vec()?, [0]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_driver_that_cannot_list_parameters_still_launches() {
    sim::set_driver_version(12030);
    let made = calls(|| assert_runs(PTX.as_bytes(), &Context::primary(0).unwrap()).unwrap());
    assert!(!made.contains(&"cuFuncGetParamInfo"));
}

#[cuscope::test(stderr = silent)]
fn a_module_is_dropped_while_its_kernel_runs() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, stream) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    let (source, mut target) =
        (DeviceBuffer::from_slice_in(&pattern(large(), 0), &gpu)?, DeviceBuffer::zeroed_in(large(), &gpu)?);
    let gate = kernels.hold(&stream)?;
    kernels.add(&stream, &source, &mut target, 8)?;
    drop(kernels);
    assert!(!stream.is_done()?);
    drop(stream);
    assert_pattern(&gate.open_during(|| target.to_vec())?, 8);
    settle();
    assert_eq!(live("a module"), 0);
    Ok(())
}
