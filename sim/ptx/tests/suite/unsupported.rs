//! What is not simulated fails by name and line, and only when it is reached.

use crate::case::{HEADER, kernel};
use cuscope_ptx::{Fault, FindingKind, Launch, Module, PlainMemory};

#[test]
fn an_instruction_fails_only_if_it_runs() {
    for (name, operands) in [
        ("tex.1d.v4.s32.s32", "{r0, r1, r2, r3}, [d0, {r4}]"),
        ("suld.b.1d.b32.trap", "{r0}, [d0, {r1}]"),
        ("barrier.cluster.arrive", ""),
        ("mapa.u64", "d0, d1, 1"),
        ("cp.async.bulk.commit_group", ""),
        ("wgmma.fence.sync.aligned", ""),
    ] {
        let case = kernel(&format!("@«|!»first {name} {operands}; // here"));
        case.faults(Fault::Unsupported, FindingKind::Unsupported, &[&format!("`{name}` is not simulated")]);
    }
}

#[test]
fn a_special_register_fails_only_if_it_is_read() {
    let case = kernel("«|bra end;» mov.u32 r0, %clusterid.x; end: // here");
    case.faults(Fault::Unsupported, FindingKind::Unsupported, &["`%clusterid.x`"]);
}

#[test]
fn a_launch_from_the_device_fails_only_if_it_runs() {
    let case = kernel("@«|!»first call cudaLaunchDevice; // here").after(".extern .func cudaLaunchDevice();");
    case.faults(Fault::Unsupported, FindingKind::Unsupported, &["a call of `cudaLaunchDevice`"]);
}

#[test]
fn the_modules_other_kernels_run() {
    let kernels = ".entry texture() { wgmma.fence.sync.aligned; }
        .entry cluster() .reqnctapercluster 2 { }
        .entry plain() { }";
    let module = Module::parse(&format!("{HEADER}{kernels}")).unwrap();
    let listed: Vec<_> = module.unsupported().iter().map(ToString::to_string).collect();
    assert_eq!(listed, ["`wgmma.fence.sync.aligned` at PTX line 4", "`.reqnctapercluster` at PTX line 5"]);
    let fault = |kernel| module.run(kernel, &Launch::new([1; 3], [1; 3], &[]), &mut PlainMemory::default()).fault;
    let faults: Vec<_> = module.kernels().map(fault).collect();
    assert_eq!(faults, [Some(Fault::Unsupported), Some(Fault::Unsupported), None]);
}
