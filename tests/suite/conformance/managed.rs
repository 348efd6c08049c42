//! Managed memory. These tests follow `cuda.h` and run on the simulator only: they have not been compared with a GPU.

use super::*;
use crate::support::cu::{Address, Location};

const GLOBAL: u32 = 1;
const HOST: u32 = 2;
const SINGLE: u32 = 4;
const PAGE: usize = 4096;
const ON_THE_HOST: i32 = -1;
const NOWHERE: i32 = -2;

// `CUmem_range_attribute`.
const READ_MOSTLY: i32 = 1;
const PREFERRED_LOCATION: i32 = 2;
const ACCESSED_BY: i32 = 3;
const LAST_PREFETCH_LOCATION: i32 = 4;
const LAST_PREFETCH_LOCATION_TYPE: i32 = 7;

/// Starts the driver, and allocates two pages.
fn two_pages() -> Address {
    must!(cuInit(0));
    create();
    get!(|out| cuMemAllocManaged(out, 2 * PAGE, GLOBAL))
}

fn attribute(attribute: i32, address: Address, len: usize) -> i32 {
    ask!(|out| cuMemRangeGetAttribute(out, 4, attribute, address, len))
}

#[cuscope::test(simulator, allow_leaks)]
fn the_host_and_every_device_reach_it() {
    const IS_MANAGED: i32 = 8;
    let memory = two_pages();
    must!(cuMemsetD8_v2(memory, 1, 8));
    must!(cuCtxCreate_v2(&mut 0, 0, 1));
    same!([launch(function(c"poke"), 0, &[memory + 4, 7]), code!(cuCtxSynchronize())], [SUCCESS; 2]);
    // SAFETY: managed memory is the host's too, and the kernel has ended.
    same!(unsafe { *(memory as *const [u8; 8]) }, [1, 1, 1, 1, 7, 0, 0, 0]);
    same!(ask!(|out| cuPointerGetAttribute(out, IS_MANAGED, memory)), 1);
    foreign::pop();
    answers!(cuMemFree_v2(memory) => SUCCESS;);
    same!(cuscope::sim::take_violations(), vec![]);
    finish();
}

#[cuscope::test(simulator, allow_leaks)]
fn it_is_allocated_and_attached_whole() {
    let (memory, stream) = (two_pages(), foreign::stream());
    answers! {
        cuMemAllocManaged(&mut 0, 0, GLOBAL) => INVALID_VALUE;
        cuMemAllocManaged(&mut 0, 8, SINGLE) => INVALID_VALUE;
        cuMemAllocManaged(&mut 0, 8, HOST) => SUCCESS;
        cuStreamAttachMemAsync(stream, memory, 0, SINGLE) => SUCCESS;
        cuStreamAttachMemAsync(0, memory, 2 * PAGE, GLOBAL) => SUCCESS;
        cuStreamAttachMemAsync(0, memory, 0, SINGLE) => INVALID_VALUE;
        cuStreamAttachMemAsync(stream, memory, PAGE, HOST) => INVALID_VALUE;
        cuStreamAttachMemAsync(stream, foreign::allocate(8), 0, HOST) => INVALID_VALUE;
    }
    finish();
}

#[cuscope::test(simulator, allow_leaks)]
fn advice_is_read_back_where_it_holds_for_every_page() {
    const SET_READ_MOSTLY: i32 = 1;
    const SET_PREFERRED_LOCATION: i32 = 3;
    const SET_ACCESSED_BY: i32 = 5;
    let memory = two_pages();
    answers! {
        cuMemAdvise(memory, 1, SET_READ_MOSTLY, 99) => SUCCESS;
        cuMemAdvise(memory, 1, SET_PREFERRED_LOCATION, 1) => SUCCESS;
        cuMemAdvise_v2(memory, 2 * PAGE, SET_ACCESSED_BY, Location::HOST) => SUCCESS;
        cuMemAdvise(memory, 1, SET_PREFERRED_LOCATION, 99) => INVALID_DEVICE;
        cuMemAdvise(memory, 1, 99, 0) => INVALID_VALUE;
        cuMemAdvise(foreign::allocate(8), 8, SET_READ_MOSTLY, 0) => INVALID_VALUE;
        cuMemRangeGetAttribute(&mut 0, 2, READ_MOSTLY, memory, 1) => INVALID_VALUE;
    }
    same!([PAGE, PAGE + 1].map(|len| attribute(READ_MOSTLY, memory, len)), [1, 0]);
    same!([PAGE, PAGE + 1].map(|len| attribute(PREFERRED_LOCATION, memory, len)), [1, NOWHERE]);
    let mut accessors = [0; 2];
    answers!(cuMemRangeGetAttributes(&accessors.as_mut_ptr(), &8, &ACCESSED_BY, 1, memory, 2 * PAGE) => SUCCESS;);
    same!(accessors, [ON_THE_HOST, NOWHERE]);
    finish();
}

#[cuscope::test(simulator, allow_leaks)]
fn the_last_prefetch_is_read_back() {
    let memory = two_pages();
    same!(attribute(LAST_PREFETCH_LOCATION, memory, PAGE), NOWHERE);
    answers! {
        cuMemPrefetchAsync(memory, 2 * PAGE, 1, 0) => SUCCESS;
        cuMemPrefetchAsync_v2(memory, PAGE, Location::HOST, 0, 0) => SUCCESS;
        cuMemPrefetchAsync(memory, 3 * PAGE, 0, 0) => INVALID_VALUE;
        cuMemPrefetchAsync(memory, PAGE, 99, 0) => INVALID_DEVICE;
    }
    let pages = [memory, memory + PAGE as Address];
    same!(pages.map(|page| attribute(LAST_PREFETCH_LOCATION, page, PAGE)), [ON_THE_HOST, 1]);
    same!(
        pages.map(|page| attribute(LAST_PREFETCH_LOCATION_TYPE, page, PAGE)),
        [Location::HOST.0, Location::device(1).0]
    );
    finish();
}

#[cuscope::test(simulator, allow_leaks)]
fn a_managed_variable_is_the_hosts_too() {
    two_pages();
    let library = libraries::load(
        c".version 7.0\n.target sm_70\n.address_size 64
        .global .attribute(.managed) .u32 count = 5;
        .entry bump() { red.global.add.u32 [count], 1; ret; }",
    );
    let count = get!(|out| cuLibraryGetManaged(out, &mut 0, library, c"count".as_ptr())) as *mut u32;
    let bump = get!(|out| cuLibraryGetKernel(out, library, c"bump".as_ptr()));
    // SAFETY: managed memory is the host's too, and no kernel runs.
    unsafe { *count *= 2 };
    same!([launch(bump, 0, &[]), code!(cuCtxSynchronize())], [SUCCESS; 2]);
    // SAFETY: the kernel has ended.
    same!(unsafe { *count }, 11);
    finish();
}

#[cuscope::test(simulator, allow_leaks)]
fn a_pool_of_it_serves_the_host_and_every_device() {
    const MANAGED: i32 = 2;
    const IS_MANAGED: i32 = 8;
    two_pages();
    let pool = get!(|out| cuMemGetDefaultMemPool(out, &Location(0, 0), MANAGED));
    same!(ask!(|out| cuMemGetMemPool(out, &Location::device(0), MANAGED)) == pool, false);
    let memory = get!(|out| cuMemAllocFromPoolAsync(out, 4, pool, 0));
    must!(cuCtxSynchronize());
    same!(ask!(|out| cuPointerGetAttribute(out, IS_MANAGED, memory)), 1);
    must!(cuCtxCreate_v2(&mut 0, 0, 1));
    same!([launch(function(c"poke"), 0, &[memory, 7]), code!(cuCtxSynchronize())], [SUCCESS; 2]);
    // SAFETY: managed memory is the host's too, and the kernel has ended.
    same!(unsafe { *(memory as *const u32) }, 7);
    answers!(cuMemFreeAsync(memory, 0) => SUCCESS;);
    finish();
}
