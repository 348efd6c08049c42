//! Green contexts, and the multiprocessors that they are made from.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Call, ContextHandle, DescriptorHandle, EventHandle, GreenHandle, StreamHandle, partition_rule};
use std::ops::Range;

/// `CU_DEV_RESOURCE_TYPE_SM`.
const MULTIPROCESSORS: i32 = 1;

/// `CUdevResource`. The fields between `kind` and `count` are the driver's own.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Resource {
    kind: i32,
    device: i32,
    first: u32,
    /// 1 if it comes from a split, and so cannot be split again.
    is_split: u32,
    unused: [u32; 20],
    count: u32,
    least: u32,
    step: u32,
    reserved: [u32; 9],
}

impl Resource {
    fn new(call: &mut Call, device: usize, range: Range<u32>) -> Self {
        let (least, step) = partition_rule(call.config().compute_capability);
        let (first, count) = (range.start, range.len() as u32);
        Self { kind: MULTIPROCESSORS, device: device as i32, first, count, least, step, ..Self::default() }
    }

    fn part(self, offset: u32, count: u32) -> Self {
        if count == 0 { Self::default() } else { Self { first: self.first + offset, count, is_split: 1, ..self } }
    }
}

fn put_resource(call: &mut Call, out: Ptr<Resource>, kind: i32, device: usize, green: Option<GreenHandle>) -> Answer {
    require(kind == MULTIPROCESSORS, Code::INVALID_RESOURCE_TYPE)?;
    let range = call.multiprocessors(green);
    out.put(Resource::new(call, device, range))
}

pub fn of_device(call: &mut Call, device: i32, out: Ptr<Resource>, kind: i32) -> Answer {
    put_resource(call, out, kind, call.device(device)?, None)
}

pub fn of_context(call: &mut Call, context: ContextHandle, out: Ptr<Resource>, kind: i32) -> Answer {
    let device = call.context(context)?.device;
    put_resource(call, out, kind, device, call.as_green(context))
}

pub fn of_green(call: &mut Call, green: GreenHandle, out: Ptr<Resource>, kind: i32) -> Answer {
    let device = call.check_green(green)?;
    put_resource(call, out, kind, device, Some(green))
}

/// With null for `groups`, it only counts them.
pub fn split(
    _: &mut Call,
    groups: Ptr<Resource>,
    group_count: Ptr<u32>,
    whole: Ptr<Resource>,
    remainder: Ptr<Resource>,
    flags: u32,
    at_least: u32,
) -> Answer {
    const IGNORE_COSCHEDULING: u32 = 1;
    const LARGEST_CLUSTERS: u32 = 2;
    let whole = whole.get()?;
    require(whole.kind == MULTIPROCESSORS && whole.step > 0, Code::INVALID_RESOURCE_TYPE)?;
    require(flags <= LARGEST_CLUSTERS, Code::INVALID_VALUE)?;
    require(whole.is_split == 0 && at_least <= whole.count, Code::INVALID_RESOURCE_CONFIGURATION)?;
    let (least, step) = if flags == IGNORE_COSCHEDULING { (2, 2) } else { (whole.least, whole.step) };
    let size = at_least.max(least).next_multiple_of(step).min(whole.count).max(1);
    if groups.is_null() {
        return group_count.put(whole.count / size);
    }
    let count = group_count.get()?.min(whole.count / size);
    // SAFETY: the caller has given the length of the array, and `count` is no more than that.
    unsafe { groups.put_all((0..count).map(|index| whole.part(index * size, size))) }?;
    group_count.put(count)?;
    remainder.put_unless_null(whole.part(count * size, whole.count - count * size))
}

/// The multiprocessors of several resources are numbered as if those lay side by side.
pub fn describe(call: &mut Call, out: Ptr<DescriptorHandle>, resources: Ptr<Resource>, count: u32) -> Answer {
    // SAFETY: `count` is the length of the array.
    let resources = unsafe { resources.to_vec(count as usize) }?;
    let lowest = resources.iter().min_by_key(|resource| resource.first).ok_or(Code::INVALID_VALUE)?;
    require(resources.iter().all(|resource| resource.kind == MULTIPROCESSORS), Code::INVALID_RESOURCE_TYPE)?;
    require(resources.iter().all(|resource| resource.device == lowest.device), Code::INVALID_RESOURCE_CONFIGURATION)?;
    let end = resources.iter().fold(lowest.first, |end, resource| end.saturating_add(resource.count));
    require(end <= call.multiprocessors(None).end, Code::INVALID_RESOURCE_CONFIGURATION)?;
    out.put(call.describe_multiprocessors(call.device(lowest.device)?, lowest.first..end))
}

pub fn create(call: &mut Call, out: Ptr<GreenHandle>, descriptor: DescriptorHandle, device: i32, flags: u32) -> Answer {
    const WITH_DEFAULT_STREAM: u32 = 1;
    require(!out.is_null() && flags == WITH_DEFAULT_STREAM, Code::INVALID_VALUE)?;
    out.put(call.create_green(descriptor, call.device(device)?)?)
}

pub fn destroy(call: &mut Call, green: GreenHandle) -> Answer {
    call.destroy_green(green)
}

pub fn as_context(call: &mut Call, out: Ptr<ContextHandle>, green: GreenHandle) -> Answer {
    call.check_green(green)?;
    out.put(green.as_context())
}

/// Null means the green context that is current.
pub fn id(call: &mut Call, green: GreenHandle, out: Ptr<u64>) -> Answer {
    let green = if green.0 == 0 { call.current_green().ok_or(Code::INVALID_CONTEXT)? } else { green };
    call.check_green(green)?;
    out.put(call.context_id(green.as_context())?)
}

pub fn create_stream(call: &mut Call, out: Ptr<StreamHandle>, green: GreenHandle, flags: u32, priority: i32) -> Answer {
    call.check_green(green)?;
    require(flags == super::streams::NON_BLOCKING && !out.is_null(), Code::INVALID_VALUE)?;
    out.put(call.create_green_stream(green, flags, priority))
}

pub fn of_stream(call: &mut Call, stream: StreamHandle, out: Ptr<GreenHandle>) -> Answer {
    out.put(call.find_stream(stream)?.green.unwrap_or(GreenHandle(0)))
}

pub fn record_event(call: &mut Call, green: GreenHandle, event: EventHandle) -> Answer {
    call.check_green(green)?;
    call.record_context_event(green.as_context(), event)
}

pub fn wait_for_event(call: &mut Call, green: GreenHandle, event: EventHandle) -> Answer {
    call.check_green(green)?;
    call.context_wait_for_event(green.as_context(), event)
}
