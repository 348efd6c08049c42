//! What the driver knows of an address.

use super::*;
use crate::support::cu::Address;

const SYNC_MEMOPS: i32 = 6;
const BUFFER_ID: i32 = 7;
const LEN: usize = 2 << 20;
/// What a result holds before the call, so that the width of the answer shows.
const UNTOUCHED: u64 = 0xAAAA_AAAA_AAAA_AAAA;

/// Memory of each kind, and what it may be known by.
struct Samples {
    starts: [Address; 5],
    context: Handle,
    pools: [Handle; 2],
}

impl Samples {
    fn new() -> Self {
        let context = create();
        let pools = [get!(|out| cuDeviceGetDefaultMemPool(out, 0)), pools::host_pool()];
        let [on_device, on_host] = pools.map(|pool| get!(|out| cuMemAllocFromPoolAsync(out, LEN, pool, 0)));
        let registered = (vec![0u8; LEN + 4096].leak().as_mut_ptr() as usize).next_multiple_of(4096);
        must!(cuMemHostRegister_v2(registered as *mut u8, LEN, 0));
        must!(cuCtxSynchronize());
        Self {
            starts: [foreign::allocate(LEN), on_device, pinned(LEN) as Address, registered as Address, on_host],
            context,
            pools,
        }
    }

    /// Says in a word what an answer for `start + 8` was. A value of four bytes ends in "u32".
    fn word(&self, start: Address, attribute: i32, code: i32, found: u64) -> String {
        let is_narrow = found >> 32 == UNTOUCHED >> 32;
        match (attribute, found) {
            _ if code != SUCCESS => format!("error{code}"),
            (_, UNTOUCHED) => "untouched".into(),
            // These announce features that the simulator does not have.
            (10 | 14 | 15 | 21, _) if found as u32 <= 1 => if is_narrow { "flag_u32" } else { "flag" }.into(),
            _ if is_narrow => format!("{}_u32", found as i32),
            (7 | 20, 1..) => "id".into(),
            // A real mapping may hold several allocations.
            (18, _) if found >= LEN as u64 => "len".into(),
            (19, _) if (start.saturating_sub(64 << 20)..=start).contains(&found) && found != 0 => "start".into(),
            _ if found == start + 8 => "address".into(),
            _ if found == start => "start".into(),
            _ if found == LEN as u64 => "len".into(),
            _ if found == self.context as u64 => "context".into(),
            _ if self.pools.contains(&(found as Handle)) => "pool".into(),
            _ => format!("{found:#x}"),
        }
    }

    fn one_by_one(&self, start: Address, attribute: i32) -> String {
        // Attribute 5 takes two words.
        let mut found = [UNTOUCHED; 2];
        let code = code!(cuPointerGetAttribute(found.as_mut_ptr().cast(), attribute, start + 8));
        self.word(start, attribute, code, found[0])
    }

    fn in_a_list(&self, start: Address, attribute: i32) -> String {
        let mut found = [UNTOUCHED; 2];
        let code = code!(cuPointerGetAttributes(1, &attribute, &found.as_mut_ptr(), start + 8));
        self.word(start, attribute, code, found[0])
    }
}

/// For each attribute from 1 on: plain memory, that of a device's pool, pinned, registered, and that of a host's pool.
/// Then come pageable memory, and what the call for several attributes says of plain and of pageable memory.
const ANSWERS: [&str; 22] = [
    "context 0x0 context context 0x0 error1 context 0x0",
    "2_u32 2_u32 1_u32 1_u32 1_u32 error1 2_u32 0_u32",
    "address address address address address error1 address 0x0",
    "error1 error1 address address address error1 0x0 address",
    "0x0 0x0 error1 error1 error1 error1 error1 error1",
    // Asking for the attribute before this one has set it.
    "1_u32 1_u32 0_u32 0_u32 0_u32 error1 1_u32 0_u32",
    "id id id id id error1 id 0x0",
    "0_u32 0_u32 0_u32 0_u32 0_u32 error1 0_u32 0_u32",
    "0_u32 0_u32 0_u32 0_u32 0_u32 error1 0_u32 -2_u32",
    "flag_u32 flag_u32 flag_u32 flag_u32 flag_u32 error1 flag_u32 flag_u32",
    "start start start start 0x0 error1 start untouched",
    "len len len len len error1 len untouched",
    "1_u32 1_u32 1_u32 1_u32 1_u32 error1 1_u32 0_u32",
    "flag flag flag flag flag error1 flag flag",
    "flag_u32 flag_u32 flag_u32 flag_u32 flag_u32 error1 flag_u32 flag_u32",
    "3_u32 3_u32 3_u32 3_u32 3_u32 error1 3_u32 0_u32",
    "0x0 pool 0x0 0x0 pool error1 0x0 0x0",
    "len len len len len error1 len 0x0",
    "start start start start start error1 start 0x0",
    "id id id id id error1 id 0x0",
    "flag_u32 flag_u32 flag_u32 flag_u32 flag_u32 error1 flag_u32 flag_u32",
    "error1 error1 error1 error1 error1 error1 error1 error1",
];

conformance! {
    fn every_attribute_of_every_kind_of_memory() {
        let (samples, pageable) = (Samples::new(), [0u8; 16]);
        let (plain, pageable) = (samples.starts[0], pageable.as_ptr() as Address);
        for (attribute, expected) in (1..).zip(ANSWERS) {
            let mut words: Vec<String> = samples.starts.iter().chain([&pageable]).map(|&start| samples.one_by_one(start, attribute)).collect();
            words.extend([plain, pageable].map(|start| samples.in_a_list(start, attribute)));
            check(&format!("attribute {attribute}"), words.join(" ").as_str(), expected);
        }
        answers!(cuPointerGetAttributes(0, &1, &null_mut(), plain) => INVALID_VALUE;);
    }

    fn an_id_is_not_reused_with_its_address() {
        create();
        let id_of_a_new_allocation = || {
            let memory = foreign::allocate(LEN);
            let id: usize = ask!(|out| cuPointerGetAttribute(out, BUFFER_ID, memory));
            must!(cuMemFree_v2(memory));
            answers!(cuPointerGetAttribute(&mut 0, BUFFER_ID, memory) => INVALID_VALUE;);
            id
        };
        same!(id_of_a_new_allocation() == id_of_a_new_allocation(), false);
    }

    fn memory_can_make_its_fills_wait() {
        create();
        let (memory, kernel) = (foreign::allocate(LEN), function(c"hold"));
        answers! {
            cuPointerSetAttribute(&1, BUFFER_ID, memory) => INVALID_VALUE;
            cuPointerSetAttribute(&1, SYNC_MEMOPS, 4096) => INVALID_VALUE;
            cuPointerSetAttribute(&1, SYNC_MEMOPS, memory) => SUCCESS;
        }
        same!(ask!(|out| cuPointerGetAttribute(out, SYNC_MEMOPS, memory)), 1);
        let answer = hold(kernel, 0).open_during(|| [code!(cuMemsetD8_v2(memory, 0, 4)), code!(cuStreamQuery(0))]);
        same!(answer, [SUCCESS; 2]);
    }

    fn an_address_leads_to_its_range() {
        for start in Samples::new().starts {
            let mut len = 0;
            same!((ask!(|out| cuMemGetAddressRange_v2(out, &mut len, start + 8)), len), (start, LEN));
        }
        answers!(cuMemGetAddressRange_v2(&mut 0, &mut 0, 4096) => NOT_FOUND;);
    }

    fn pinned_memory_is_mapped_at_its_own_address() {
        const PORTABLE: u32 = 1;
        const MAPPED: u32 = 2;
        const WRITE_COMBINED: u32 = 4;
        let [plain, _, pinned, registered, _] = Samples::new().starts;
        for start in [pinned, registered] {
            let mapped = ask!(|out| cuMemHostGetDevicePointer_v2(out, (start + 8) as *mut u8, 0));
            same!((mapped, launch(function(c"poke"), 0, &[start + 8, 5]), code!(cuCtxSynchronize())), (start + 8, SUCCESS, SUCCESS));
            // SAFETY: it is host memory, and the kernel has ended.
            same!(unsafe { *((start + 8) as *const u32) }, 5);
            same!(ask!(|out| cuMemHostGetFlags(out, start as *mut u8)), MAPPED);
        }
        let combined = get!(|out| cuMemHostAlloc(out, 64, PORTABLE | WRITE_COMBINED));
        same!(ask!(|out| cuMemHostGetFlags(out, combined)), PORTABLE | MAPPED | WRITE_COMBINED);
        answers! {
            cuMemHostGetDevicePointer_v2(&mut 0, pinned as *mut u8, 1) => INVALID_VALUE;
            cuMemHostGetDevicePointer_v2(&mut 0, [0; 8].as_mut_ptr(), 0) => INVALID_VALUE;
            cuMemHostGetDevicePointer_v2(&mut 0, plain as *mut u8, 0) => INVALID_VALUE;
            cuMemHostGetFlags(&mut 0, plain as *mut u8) => INVALID_VALUE;
        }
    }
}
