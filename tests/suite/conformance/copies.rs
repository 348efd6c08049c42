//! Copies and fills.

use super::*;
use crate::support::cu::Address;
use crate::support::foreign::{allocate, read};

// `CUmemorytype`.
const HOST: u64 = 1;
const DEVICE: u64 = 2;
const UNIFIED: u64 = 4;

/// One side of a `CUDA_MEMCPY2D`.
fn place(kind: u64, address: Address, [x, y]: [u64; 2], pitch: u64) -> [u64; 7] {
    if kind == HOST { [x, y, kind, address, 0, 0, pitch] } else { [x, y, kind, 0, address, 0, pitch] }
}

fn rectangle(from: [u64; 7], to: [u64; 7], size: [u64; 2]) -> [u64; 16] {
    [&from[..], &to, &size].concat().try_into().unwrap()
}

fn address_of(bytes: &mut [u8]) -> Address {
    bytes.as_mut_ptr() as Address
}

conformance! {
    fn fills_and_copies() {
        let other = create();
        let far = allocate(16);
        let context = create();
        let (stream, a, b, mut host) = (foreign::stream(), allocate(16), allocate(16), [0u8; 64]);
        answers! {
            cuMemsetD8_v2(a, 1, 16) => SUCCESS;
            cuMemsetD16_v2(a + 2, 0x0302, 1) => SUCCESS;
            cuMemsetD32_v2(a + 4, 0x0706_0504, 1) => SUCCESS;
            cuMemcpyHtoD_v2(a + 8, [8, 9].as_ptr(), 2) => SUCCESS;
            cuMemcpyDtoD_v2(b, a, 16) => SUCCESS;
            cuMemcpyPeer(far, other, b, context, 16) => SUCCESS;
            cuCtxSynchronize() => SUCCESS;
            cuMemsetD8Async(b, 10, 16, stream) => SUCCESS;
            cuMemsetD16Async(b, 0x0C0B, 1, stream) => SUCCESS;
            cuMemsetD32Async(b + 4, 13, 1, stream) => SUCCESS;
            cuMemcpyHtoDAsync_v2(b + 2, [14].as_ptr(), 1, stream) => SUCCESS;
            cuMemcpyPeerAsync(a, context, far, other, 10, stream) => SUCCESS;
            cuMemcpyDtoDAsync_v2(a + 10, b, 6, stream) => SUCCESS;
            cuMemcpyDtoHAsync_v2(host.as_mut_ptr(), a, 16, stream) => SUCCESS;
            cuStreamSynchronize(stream) => SUCCESS;
        }
        assert_eq!(host[..17], [1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 14, 10, 13, 0, 0]);
        answers! {
            cuMemcpyHtoD_v2(0, host.as_ptr(), 0) => SUCCESS;
            cuMemsetD8_v2(0, 0, 0) => SUCCESS;
            cuMemcpyHtoD_v2(a, host.as_ptr(), 64) => INVALID_VALUE;
            cuMemcpyHtoDAsync_v2(a, host.as_ptr(), 64, stream) => INVALID_VALUE;
            cuMemcpyDtoH_v2(host.as_mut_ptr(), a, 64) => INVALID_VALUE;
            cuMemcpyDtoH_v2(null_mut(), a, 8) => INVALID_VALUE;
            cuMemcpyDtoHAsync_v2(host.as_mut_ptr(), a + 8, 16, stream) => INVALID_VALUE;
            cuMemcpyDtoD_v2(a, b, 64) => INVALID_VALUE;
            cuMemcpyDtoDAsync_v2(a, 0, 8, stream) => INVALID_VALUE;
            cuMemcpyPeer(far, other, a, context, 64) => INVALID_VALUE;
            cuMemcpyPeerAsync(far, other, a, context, 64, stream) => INVALID_VALUE;
            cuMemsetD8_v2(a, 0, 64) => INVALID_VALUE;
            cuMemsetD8Async(a, 0, 64, stream) => INVALID_VALUE;
            cuMemsetD16_v2(a + 1, 0, 1) => INVALID_VALUE;
            cuMemsetD16Async(a, 0, 9, stream) => INVALID_VALUE;
            cuMemsetD32_v2(a + 2, 0, 1) => INVALID_VALUE;
            cuMemsetD32Async(a, 0, 5, stream) => INVALID_VALUE;
        }
    }

    fn pageable_memory_is_read_at_the_call_and_pinned_memory_later() {
        create();
        let (stream, memory, kernel, mut pageable) = (foreign::stream(), allocate(2), function(c"hold"), [1u8]);
        let pinned: *mut u8 = get!(|out| cuMemHostAlloc(out, 1, 0));
        let gate = hold(kernel, stream);
        must!(cuMemcpyHtoDAsync_v2(memory, pageable.as_ptr(), 1, stream));
        must!(cuMemcpyHtoDAsync_v2(memory + 1, pinned, 1, stream));
        std::hint::black_box(&mut pageable)[0] = 2;
        // SAFETY: the copy cannot begin before the gate opens.
        unsafe { pinned.write(2) };
        gate.open();
        must!(cuStreamSynchronize(stream));
        assert_eq!(read(memory, 2), [1, 2]);
    }

    fn a_copy_finds_out_where_its_addresses_are() {
        create();
        let (stream, a, b, pinned) = (foreign::stream(), allocate(4), allocate(4), pinned(4) as Address);
        let (mut first, mut middle, mut last) = ([1, 2, 3, 4], [0; 4], [0; 4]);
        answers! {
            cuMemcpy(a, address_of(&mut first), 4) => SUCCESS;
            cuMemcpy(pinned, a, 4) => SUCCESS;
            cuMemcpy(address_of(&mut middle), pinned, 4) => SUCCESS;
            cuMemcpyAsync(b, address_of(&mut middle), 4, stream) => SUCCESS;
            cuMemcpyAsync(a, b + 1, 3, stream) => SUCCESS;
            cuMemcpyAsync(address_of(&mut last), a, 4, stream) => SUCCESS;
            cuStreamSynchronize(stream) => SUCCESS;
            cuMemcpy(address_of(&mut first), address_of(&mut last), 2) => SUCCESS;
            cuMemcpy(0, 0, 0) => SUCCESS;
            cuMemcpy(a, 0, 4) => INVALID_VALUE;
            cuMemcpy(a, b, 64) => INVALID_VALUE;
            cuMemcpy(allocate(64), pinned, 64) => INVALID_VALUE;
            cuMemcpyAsync(0, a, 4, stream) => INVALID_VALUE;
        }
        same!([first, last], [[2, 3, 3, 4], [2, 3, 4, 4]]);
    }

    fn a_call_with_no_stream_waits_only_for_host_memory() {
        create();
        let (kernel, a, b, pinned) = (function(c"hold"), zeros(4), allocate(4), pinned(4) as Address);
        let gate = hold(kernel, 0);
        answers! {
            cuMemcpy(b, a, 4) => SUCCESS;
            cuMemsetD8_v2(a, 1, 4) => SUCCESS;
            cuStreamQuery(0) => NOT_READY;
        }
        same!(gate.open_during(|| [code!(cuMemcpy(pinned, a, 4)), code!(cuStreamQuery(0))]), [SUCCESS; 2]);
        same!(hold(kernel, 0).open_during(|| [code!(cuMemsetD8_v2(pinned, 2, 4)), code!(cuStreamQuery(0))]), [SUCCESS; 2]);
    }

    fn a_copy_of_a_rectangle_leaves_the_gaps_alone() {
        create();
        let (stream, a, b, mut back) = (foreign::stream(), zeros(12), zeros(16), [9; 6]);
        let mut host: Vec<u8> = (1..=9).collect();
        let (host, back_address) = (address_of(&mut host), address_of(&mut back));
        answers! {
            cuMemcpy2D_v2(&rectangle(place(HOST, host, [1, 1], 3), place(DEVICE, a, [2, 0], 4), [2, 2])) => SUCCESS;
            cuMemcpy2DUnaligned_v2(&rectangle(place(DEVICE, a, [2, 0], 4), place(UNIFIED, b, [0, 1], 5), [2, 2])) => SUCCESS;
            cuCtxSynchronize() => SUCCESS;
            cuMemcpy2DAsync_v2(&rectangle(place(DEVICE, b, [1, 1], 5), place(HOST, back_address, [0, 0], 3), [1, 2]), stream) => SUCCESS;
            cuStreamSynchronize(stream) => SUCCESS;
        }
        same!(read(a, 12), vec![0, 0, 5, 6, 0, 0, 8, 9, 0, 0, 0, 0]);
        same!(read(b, 16), vec![0, 0, 0, 0, 0, 5, 6, 0, 0, 0, 8, 9, 0, 0, 0, 0]);
        same!(back, [6, 9, 9, 9, 9, 9]);
    }

    fn a_rectangle_must_fit_its_pitch_and_its_allocation() {
        create();
        let (a, b) = (zeros(16), zeros(16));
        let to_b = |from, size| rectangle(from, place(DEVICE, b, [0, 0], 4), size);
        answers! {
            cuMemcpy2D_v2(null_mut()) => INVALID_VALUE;
            cuMemcpy2D_v2(&to_b(place(DEVICE, a, [0, 0], 4), [0, 4])) => SUCCESS;
            cuMemcpy2D_v2(&to_b(place(DEVICE, a, [0, 0], 0), [4, 1])) => SUCCESS;
            cuMemcpy2D_v2(&to_b(place(DEVICE, a, [0, 0], 2), [4, 2])) => INVALID_VALUE;
            cuMemcpy2D_v2(&to_b(place(DEVICE, a, [1, 0], 4), [4, 2])) => INVALID_VALUE;
            cuMemcpy2D_v2(&to_b(place(DEVICE, a, [0, 1], 4), [4, 4])) => INVALID_VALUE;
            cuMemcpy2D_v2(&to_b(place(0, a, [0, 0], 4), [4, 4])) => INVALID_VALUE;
            cuMemcpy2DAsync_v2(&to_b(place(DEVICE, a, [0, 0], 4), [4, 5]), 0) => INVALID_VALUE;
        }
    }

    fn a_fill_of_a_rectangle_leaves_the_gaps_alone() {
        create();
        let memory = zeros(32);
        answers! {
            cuMemsetD2D8_v2(memory, 16, 1, 1, 2) => SUCCESS;
            cuMemsetD2D8Async(memory + 1, 16, 2, 1, 2, 0) => SUCCESS;
            cuMemsetD2D16_v2(memory + 2, 16, 0x0403, 1, 2) => SUCCESS;
            cuMemsetD2D16Async(memory + 4, 16, 0x0605, 1, 2, 0) => SUCCESS;
            cuMemsetD2D32_v2(memory + 8, 16, 7, 1, 2) => SUCCESS;
            cuMemsetD2D32Async(memory + 12, 16, 8, 1, 2, 0) => SUCCESS;
            cuMemsetD2D8_v2(memory, 16, 9, 0, 2) => SUCCESS;
            cuMemsetD2D8_v2(memory, 2, 9, 4, 2) => INVALID_VALUE;
            cuMemsetD2D8_v2(memory, 16, 9, 1, 3) => INVALID_VALUE;
            cuMemsetD2D16_v2(memory, 5, 9, 1, 2) => INVALID_VALUE;
            cuMemsetD2D32_v2(memory + 2, 16, 9, 1, 2) => INVALID_VALUE;
        }
        same!(read(memory, 32), [1, 2, 3, 4, 5, 6, 0, 0, 7, 0, 0, 0, 8, 0, 0, 0].repeat(2));
    }
}
