//! The one way to memory: it finds what each lane's address points at, and checks the access.

use super::step::Runner;
use super::window::Window;
use super::{Fault, Step};
use crate::check::{AccessKind, Changes, FindingKind, Object};
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::memory::{Denied, Memory, Storage};
use crate::program::*;
use std::ops::Range;

/// One instruction's access, for some lanes.
#[derive(Clone, Copy)]
pub struct Access {
    /// The space that the instruction names.
    pub space: Space,
    pub kind: AccessKind,
    pub size: usize,
    pub lanes: Lanes,
    /// Generic addresses.
    pub addresses: Row,
    /// The views that the addresses are known to be made from. See `ViewCheck::candidates`.
    pub views: u64,
    /// The addresses are junk, and that has been reported.
    pub is_undefined: bool,
    /// Each of the 32 lanes touches the bytes after the lane before it. `Runner::access` sets this.
    pub is_coalesced: bool,
}

/// Moves the bytes for the lanes of one window.
pub type Transfer<'t> = &'t mut dyn FnMut(Window<'_>);

/// An allocation or a variable that is about to be accessed.
struct Region<'a> {
    object: Object,
    /// Its generic addresses. It may be only a part of `memory`.
    range: Range<u64>,
    memory: Memory<'a>,
    /// For local memory, the distance between the bytes of two lanes.
    lane_stride: usize,
}

/// What came of the access of those lanes that fell in one region.
pub struct Served {
    pub object: Object,
    pub range: Range<u64>,
    pub lanes: Lanes,
    pub changes: Changes,
}

impl<'a> Region<'a> {
    fn whole(object: Object, memory: Memory<'a>) -> Self {
        Self { object, range: memory.start..memory.start + memory.bytes.len() as u64, memory, lane_stride: 0 }
    }

    /// Serves those of `lanes` that lie inside it, if the first one does.
    #[inline]
    fn serve(self, access: &Access, lanes: Lanes, transfer: Transfer<'_>) -> Option<Served> {
        let Self { object, range, memory: Memory { start, bytes, unwritten }, lane_stride } = self;
        let last = range.end.wrapping_sub(access.size as u64);
        let margin = |address| margin(address, range.start, last);
        if margin(access.addresses[lanes.first()?]) < 0 {
            return None;
        }
        let are_all_inside = access.any_bits(margin) >= 0;
        let lanes =
            if are_all_inside { lanes } else { lanes & Lanes::matching(|lane| margin(access.addresses[lane]) >= 0) };
        let mut offsets: [usize; WARP_SIZE] =
            std::array::from_fn(|lane| access.addresses[lane].wrapping_sub(start) as usize);
        if lane_stride > 0 {
            lanes.for_each(|lane| offsets[lane] += lane * lane_stride);
        }
        let mut changes = [0; WARP_SIZE];
        let run = (access.is_coalesced && are_all_inside && lane_stride == 0).then_some(access.size);
        transfer(Window { object, lanes, run, offsets: &offsets, bytes, unwritten, changes: &mut changes });
        Some(Served { object, range, lanes, changes })
    }
}

/// It is negative for an address outside `first..=last`. Unlike two comparisons, it vectorizes.
#[inline(always)]
pub fn margin(address: u64, first: u64, last: u64) -> i64 {
    (address.wrapping_sub(first) | last.wrapping_sub(address)) as i64
}

#[inline(always)]
fn are_consecutive(addresses: &Row, size: u64) -> bool {
    let strays = |all, pair: &[u64]| all | pair[1].wrapping_sub(pair[0]) ^ size;
    addresses[WARP_SIZE - 1].wrapping_sub(addresses[0]) == size * (WARP_SIZE as u64 - 1)
        && addresses.windows(2).fold(0, strays) == 0
}

impl Access {
    pub fn at(space: Space, kind: AccessKind, size: usize, lanes: Lanes, addresses: Row) -> Self {
        Self { space, kind, size, lanes, addresses, views: 0, is_undefined: false, is_coalesced: false }
    }

    /// Combines `test` of all addresses with a bitwise or. A range that holds a coalesced access's ends holds it all.
    #[inline(always)]
    pub fn any_bits(&self, test: impl Fn(u64) -> i64) -> i64 {
        if self.is_coalesced {
            test(self.addresses[0]) | test(self.addresses[WARP_SIZE - 1])
        } else {
            self.addresses.iter().fold(0, |all, &address| all | test(address))
        }
    }
}

impl<'a> Runner<'_, 'a> {
    /// Works out each lane's address.
    #[inline]
    pub fn locate(&mut self, address: &Address, kind: AccessKind, size: usize, lanes: Lanes) -> Access {
        let is_undefined = !self.check_defined(address.base, address.mask, lanes, "is used as an address");
        let (base, window) = (self.row(address.base), address.space.window(self.grid.launch.data_address));
        let addresses =
            std::array::from_fn(|lane| (base[lane].wrapping_add(address.offset) & address.mask).wrapping_add(window));
        let views = if self.path.frame == 0 { self.grid.views.candidates(address.base) } else { 0 };
        Access { space: address.space, kind, size, lanes, addresses, views, is_undefined, is_coalesced: false }
    }

    pub fn access(&mut self, access: &mut Access, transfer: Transfer<'_>) -> Step {
        // The lanes that do not take part get an address of one that does, so that whole rows can be tested.
        let Some(first) = access.lanes.first() else { return Ok(()) };
        (Lanes::ALL - access.lanes).iter().for_each(|lane| access.addresses[lane] = access.addresses[first]);
        let low_bits = access.size as u64 - 1;
        access.is_coalesced = are_consecutive(&access.addresses, access.size as u64);
        if access.any_bits(|address| (address & low_bits) as i64) != 0 {
            let lanes = access.lanes & Lanes::matching(|lane| access.addresses[lane] & low_bits != 0);
            self.refuse(access, lanes, FindingKind::InvalidAccess, "is misaligned");
            return Err(Fault::MisalignedAddress);
        }
        let mut remaining = access.lanes;
        while !remaining.is_empty() {
            let served = self.serve(access, remaining, transfer).map_err(|(kind, problem)| {
                self.refuse(access, remaining, kind, problem);
                Fault::IllegalAddress
            })?;
            match served.object {
                Object::Local(..) | Object::Parameters => {}
                Object::Allocation(_) => {
                    self.check_views(access, &served);
                    self.check_races(access, &served);
                }
                _ => self.check_races(access, &served),
            }
            remaining = remaining - served.lanes;
        }
        Ok(())
    }

    /// Serves the first of `lanes`, and the others that fall in the same region.
    #[inline]
    fn serve(
        &mut self,
        access: &Access,
        lanes: Lanes,
        transfer: Transfer<'_>,
    ) -> Result<Served, (FindingKind, &'static str)> {
        let invalid = |problem| (FindingKind::InvalidAccess, problem);
        let address = access.addresses[lanes.first().unwrap_or(0)];
        let (space, writes) = (Space::of(address), access.kind.writes());
        let served = match (access.space, space) {
            (Space::Generic | Space::Shared, Space::Shared) => {
                self.shared_region(address).and_then(|region| region.serve(access, lanes, transfer))
            }
            (Space::Generic | Space::Local | Space::Param, Space::Local) if address < LOCAL_WINDOW + FRAMES_START => {
                if writes {
                    return Err(invalid("is to memory that is read-only"));
                }
                let memory = self.grid.parameters.at(LOCAL_WINDOW + PARAMETERS_START);
                Region::whole(Object::Parameters, memory).serve(access, lanes, transfer)
            }
            (Space::Generic | Space::Local | Space::Param, Space::Local) => {
                if access.kind.is_atomic() {
                    return Err(invalid("is to local memory, which has no atomics"));
                }
                self.local_region(address).and_then(|region| region.serve(access, lanes, transfer))
            }
            (Space::Generic | Space::Global, Space::Global) if WORKSPACE.contains(&address) => {
                Region::whole(Object::Workspace, self.grid.workspace.at(WORKSPACE.start)).serve(access, lanes, transfer)
            }
            (Space::Generic | Space::Global | Space::Const, Space::Global) => {
                let variable = self.data_variable(address);
                let is_constant = variable.is_some_and(|(_, variable)| variable.space == Space::Const);
                if is_constant && writes {
                    return Err(invalid("is to memory that is read-only"));
                }
                let mut served = None;
                let found = self.grid.global.with_allocation(address, &mut |memory| {
                    let mut region = Region::whole(Object::Allocation(memory.start), memory);
                    if let Some((index, variable)) = variable {
                        let start = self.grid.launch.data_address + variable.address;
                        (region.object, region.range) =
                            (Object::Data(index), start..region.range.end.min(start + variable.size));
                    }
                    if is_constant || access.space != Space::Const {
                        served = region.serve(access, lanes, transfer);
                    }
                });
                if found == Err(Denied::Unreachable) {
                    return Err((FindingKind::Unreachable, "is to memory that the kernel's context has no access to"));
                }
                served
            }
            _ => return Err(invalid("is not in the state space that the instruction names")),
        };
        served.ok_or(invalid(if space == Space::Global {
            "is out of bounds, or to freed memory"
        } else {
            "is out of bounds"
        }))
    }

    /// The variable at or next to an address, if that is in the module's data.
    pub fn data_variable(&self, address: u64) -> Option<(usize, &'a Variable)> {
        let (data, offset) = (&self.module.data, address.wrapping_sub(self.grid.launch.data_address));
        let index = if offset < data.end { data.nearest(offset)? } else { return None };
        Some((index, &data.variables[index]))
    }

    /// The shared memory at or next to a generic address, with its range in the shared space.
    pub fn shared_object(&self, address: u64) -> (Object, Range<u64>) {
        let offset = address.wrapping_sub(SHARED_WINDOW);
        // An address a little below one kind of memory counts as a miss of that kind.
        match self.module.shared.nearest(offset).filter(|_| offset >= SHARED_VARIABLES_START - (64 << 10)) {
            Some(index) => (Object::Shared(index), self.module.shared.variables[index].range()),
            None if offset < DYNAMIC_SHARED_START / 2 => (Object::ReservedShared, RESERVED_SHARED),
            None => {
                let len = u64::from(self.grid.launch.dynamic_shared_bytes);
                (Object::DynamicShared, DYNAMIC_SHARED_START..DYNAMIC_SHARED_START + len)
            }
        }
    }

    /// A block gets the memory of a shared variable when it first touches it.
    #[inline]
    fn shared_region(&mut self, address: u64) -> Option<Region<'_>> {
        let holds =
            |(_, start, storage): &(Object, u64, Storage)| address.wrapping_sub(*start) < storage.bytes.len() as u64;
        let index = match self.block.shared.iter().position(holds) {
            Some(index) => index,
            None => {
                let (object, range) = self.shared_object(address);
                if !range.contains(&(address - SHARED_WINDOW))
                    || (object == Object::ReservedShared && !self.module.uses_reserved_shared)
                {
                    return None;
                }
                let len = (range.end - range.start) as usize;
                // Cooperative groups clear and test single bits of the reserved memory, and never write it whole.
                let storage = if object == Object::ReservedShared {
                    Storage::with(vec![0; len])
                } else {
                    Storage::unwritten(len)
                };
                self.block.shared.push((object, SHARED_WINDOW + range.start, storage));
                self.block.shared.len() - 1
            }
        };
        let (object, start, storage) = &mut self.block.shared[index];
        Some(Region::whole(*object, storage.at(*start)))
    }

    /// The innermost of the running path's frames that starts at or below a generic address.
    pub fn frame_holding(&self, address: u64) -> usize {
        let mut index = self.path.frame;
        while let Some((caller, _)) = self.warp.frames[index].caller
            && address < LOCAL_WINDOW + self.warp.frames[index].start
        {
            index = caller;
        }
        index
    }

    fn local_region(&mut self, address: u64) -> Option<Region<'_>> {
        let index = self.frame_holding(address);
        let frame = &mut self.warp.frames[index];
        let (index, variable) = frame.variable_near(self.module, address - LOCAL_WINDOW)?;
        let start = LOCAL_WINDOW + frame.start + variable.address;
        let (range, lane_stride) = (start..start + variable.size, variable.padded_size() as usize);
        let first_byte = start - variable.packed_offset * WARP_SIZE as u64;
        Some(Region {
            object: Object::Local(frame.function, index),
            range,
            lane_stride,
            memory: frame.locals.at(first_byte),
        })
    }
}
