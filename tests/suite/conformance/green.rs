//! Green contexts: parts of a device's multiprocessors.

use super::*;
use crate::support::cu::Resource;

const MULTIPROCESSORS: i32 = 1;
const WITH_DEFAULT_STREAM: u32 = 1;
const NON_BLOCKING: u32 = 1;

/// Each block sets the word that has its multiprocessor's number.
const MARK: &CStr = c".version 7.0\n.target sm_70\n.address_size 64
.entry mark(.param .u64 marks) {
    .reg .u64 %marks; .reg .u32 %number, %old;
    ld.param.u64 %marks, [marks];
    mov.u32 %number, %smid;
    mad.wide.u32 %marks, %number, 4, %marks;
    atom.global.exch.b32 %old, [%marks], 1;
    ret;
}";

fn whole_device() -> Resource {
    get!(|out| cuDeviceGetDevResource(0, out, MULTIPROCESSORS))
}

/// Two green contexts with at least 10 multiprocessors each.
fn two_green() -> [Handle; 2] {
    let mut parts = [Resource::default(); 2];
    must!(cuDevSmResourceSplitByCount(parts.as_mut_ptr(), &mut 2, &whole_device(), null_mut(), 0, 10));
    parts.map(|part| {
        let descriptor = get!(|out| cuDevResourceGenerateDesc(out, &part, 1));
        get!(|out| cuGreenCtxCreate(out, descriptor, 0, WITH_DEFAULT_STREAM))
    })
}

fn stream_of(green: Handle) -> Handle {
    get!(|out| cuGreenCtxStreamCreate(out, green, NON_BLOCKING, 0))
}

fn as_context(green: Handle) -> Handle {
    get!(|out| cuCtxFromGreenCtx(out, green))
}

fn size_of_green(green: Handle) -> usize {
    let resource: Resource = get!(|out| cuGreenCtxGetDevResource(green, out, MULTIPROCESSORS));
    resource.count as usize
}

/// Finds out which multiprocessors a launch runs on.
struct Marker {
    kernel: Handle,
    marks: u64,
}

impl Marker {
    fn new() -> Self {
        let module = get!(|out| cuModuleLoadData(out, MARK.as_ptr()));
        Self { kernel: get!(|out| cuModuleGetFunction(out, module, c"mark".as_ptr())), marks: zeros(1024) }
    }

    fn launch(&self, stream: Handle) {
        let mut args = [(&raw const self.marks).cast()];
        answers!(cuLaunchKernel(self.kernel, 1024, 1, 1, 32, 1, 1, 0, stream, args.as_mut_ptr(), null_mut()) => SUCCESS;);
    }

    fn take(&self, stream: Handle) -> HashSet<usize> {
        must!(cuStreamSynchronize(stream));
        let marks = foreign::read(self.marks, 1024);
        must!(cuMemsetD8_v2(self.marks, 0, 1024));
        must!(cuStreamSynchronize(0));
        (0..256).filter(|number| marks[4 * number] == 1).collect()
    }

    fn run(&self, stream: Handle) -> HashSet<usize> {
        self.launch(stream);
        self.take(stream)
    }
}

fn a_part() -> Resource {
    let whole = whole_device();
    get!(|out| cuDevSmResourceSplitByCount(out, &mut 1, &whole, &mut Resource::default(), 0, 16))
}

conformance! {
    #[ignore = "needs compute capability 9.0"]
    fn a_split_rounds_up_to_eight() {
        let (whole, mut part, mut rest, mut count) = (whole_device(), Resource::default(), Resource::default(), 1);
        same!((whole.kind, whole.least, whole.step), (MULTIPROCESSORS, 8, 8));
        answers!(cuDevSmResourceSplitByCount(&mut part, &mut count, &whole, &mut rest, 0, 10) => SUCCESS;);
        same!((count, part.count, rest.count), (1, 16, whole.count - 16));
        const IGNORE_COSCHEDULING: u32 = 1;
        answers!(cuDevSmResourceSplitByCount(&mut part, &mut count, &whole, &mut rest, IGNORE_COSCHEDULING, 9) => SUCCESS;);
        same!(part.count, 10);
    }

    fn a_device_has_only_so_many_multiprocessors() {
        let (whole, mut part, mut count) = (whole_device(), Resource::default(), 0);
        same!(ask!(|out| cuDeviceGetAttribute(out, 16, 0)), whole.count as i32);
        answers! {
            cuDeviceGetDevResource(99, &mut part, MULTIPROCESSORS) => INVALID_DEVICE;
            cuDeviceGetDevResource(0, &mut part, 0) => INVALID_RESOURCE_TYPE;
            cuDevSmResourceSplitByCount(null_mut(), &mut count, &whole, null_mut(), 0, 16) => SUCCESS;
            cuDevSmResourceSplitByCount(&mut part, &mut 1, &whole, null_mut(), 0, whole.count + 1) => INVALID_RESOURCE_CONFIGURATION;
        }
        same!((1..=whole.count / 16).contains(&count), true);
    }

    fn a_part_cannot_be_split_again() {
        answers!(cuDevSmResourceSplitByCount(&mut Resource::default(), &mut 1, &a_part(), null_mut(), 0, 8) => INVALID_RESOURCE_CONFIGURATION;);
    }

    fn a_green_context_needs_its_flag() {
        let part = a_part();
        let descriptor = get!(|out| cuDevResourceGenerateDesc(out, &part, 1));
        answers!(cuGreenCtxCreate(&mut 0, descriptor, 0, 0) => INVALID_VALUE;);
    }

    fn a_green_context_needs_a_device() {
        let part = a_part();
        let descriptor = get!(|out| cuDevResourceGenerateDesc(out, &part, 1));
        answers!(cuGreenCtxCreate(&mut 0, descriptor, 99, WITH_DEFAULT_STREAM) => INVALID_DEVICE;);
    }

    fn its_streams_cannot_be_blocking() {
        answers!(cuGreenCtxStreamCreate(&mut 0, two_green()[0], 0, 0) => INVALID_VALUE;);
    }

    fn its_streams_run_the_primarys_kernels_on_its_own_multiprocessors() {
        let primary = enter_primary();
        let (marker, plain, [first, second]) = (Marker::new(), foreign::stream(), two_green());
        let stream = stream_of(first);
        let (used, used_by_second) = (marker.run(stream), marker.run(stream_of(second)));
        same!((used.len(), used.is_disjoint(&used_by_second), foreign::current()), (size_of_green(first), true, primary));
        same!(marker.run(plain).len(), whole_device().count as usize);

        same!(ask!(|out| cuStreamGetCtx(stream, out)), as_context(first));
        let mut green = 0;
        same!((ask!(|out| cuStreamGetCtx_v2(stream, out, &mut green)), green), (primary, first));
        same!([stream, plain].map(|stream| ask!(|out| cuStreamGetGreenCtx(stream, out))), [first, 0]);
        let (pooled, done) = (ask!(|out| cuMemAllocAsync(out, 4096, stream)), event(2));
        answers! {
            cuMemsetD8Async(pooled, 0, 4096, stream) => SUCCESS;
            cuEventRecord(done, stream) => SUCCESS;
            cuStreamWaitEvent(plain, done, 0) => SUCCESS;
            cuMemFreeAsync(pooled, plain) => SUCCESS;
        }
    }

    fn a_graph_runs_where_it_was_captured() {
        enter_primary();
        let (marker, plain, [green, _]) = (Marker::new(), foreign::stream(), two_green());
        let stream = stream_of(green);
        for (captured_on, replayed_on, count) in [(stream, plain, size_of_green(green)), (plain, stream, whole_device().count as usize)] {
            let runnable = instantiate(captured(captured_on, || marker.launch(captured_on)));
            answers!(cuGraphLaunch(runnable, replayed_on) => SUCCESS;);
            same!(marker.take(replayed_on).len(), count);
        }
    }

    fn while_it_is_current_new_streams_are_its_own() {
        let primary = enter_primary();
        let (marker, plain, [green, _]) = (Marker::new(), foreign::stream(), two_green());
        foreign::push(as_context(green));
        let counts = [foreign::stream(), 0, plain].map(|stream| marker.run(stream).len());
        same!(counts, [size_of_green(green), size_of_green(green), whole_device().count as usize]);
        let resource: Resource = ask!(|out| cuCtxGetDevResource(as_context(green), out, MULTIPROCESSORS));
        same!(resource.count as usize, size_of_green(green));
        let ids: [u64; 2] = [0, primary].map(|context| ask!(|out| cuCtxGetId(context, out)));
        same!(ids[0] == ids[1], false);
        let id: u64 = ask!(|out| cuGreenCtxGetId(green, out));
        same!(ask!(|out| cuGreenCtxGetId(0, out)), id);
        answers!(cuStreamGetCtx(2, &mut 0) => INVALID_HANDLE;);

        let (made_there, loaded_there) = (event(2), Marker::new());
        foreign::pop();
        answers!(cuEventRecord(made_there, plain) => SUCCESS;);
        same!(loaded_there.run(plain).len(), whole_device().count as usize);
    }

    fn its_event_covers_its_streams_and_the_primarys_synchronize_covers_it() {
        enter_primary();
        let (kernel, memory, [busy, other]) = (function(c"hold"), foreign::allocate(1), two_green());
        let (slow, late, events) = (stream_of(busy), stream_of(other), [event(2), event(2)]);
        let gate = hold(kernel, slow);
        answers! {
            cuGreenCtxRecordEvent(busy, events[0]) => SUCCESS;
            cuGreenCtxRecordEvent(other, events[1]) => SUCCESS;
            cuGreenCtxWaitEvent(other, events[0]) => SUCCESS;
            cuMemsetD8Async(memory, 1, 1, late) => SUCCESS;
        }
        pause();
        answers! {
            cuEventQuery(events[0]) => NOT_READY;
            cuEventQuery(events[1]) => SUCCESS;
            cuStreamQuery(late) => NOT_READY;
        }
        same!(gate.open_during(|| [code!(cuCtxSynchronize()), code!(cuStreamQuery(slow))]), [SUCCESS; 2]);
    }

    fn it_holds_the_primary_context() {
        let [first, second] = two_green();
        let stream = stream_of(first);
        same!(foreign::is_primary_active(0), true);
        answers! {
            cuDevicePrimaryCtxReset_v2(0) => NOT_PERMITTED;
            cuStreamQuery(stream) => SUCCESS;
            cuStreamDestroy_v2(stream) => SUCCESS;
            cuGreenCtxDestroy(first) => SUCCESS;
            cuGreenCtxDestroy(second) => SUCCESS;
        }
        same!(foreign::is_primary_active(0), false);
    }

    fn its_end_waits_for_no_kernel_and_ends_its_streams() {
        enter_primary();
        let (kernel, [green, _]) = (function(c"hold"), two_green());
        let (slow, kept) = (stream_of(green), stream_of(green));
        let gate = hold(kernel, slow);
        answers! {
            cuStreamDestroy_v2(slow) => SUCCESS;
            cuGreenCtxDestroy(green) => SUCCESS;
            cuStreamQuery(kept) => CONTEXT_IS_DESTROYED;
        }
        gate.open();
        answers!(cuCtxSynchronize() => SUCCESS;);
    }
}
