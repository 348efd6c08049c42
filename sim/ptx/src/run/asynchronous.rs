//! Asynchronous copies to shared memory, and the barriers in shared memory that can wait for them.
//!
//! A copy may land at any moment until its thread waits for it. So it is stored twice: when it starts, as bytes that
//! count as unwritten, and when it is waited for, as what was read. A use before the wait is then reported.

use super::Step;
use super::access::Access;
use super::step::Runner;
use super::transfer::{PLAIN_READ, PLAIN_WRITE, all_bits_of};
use crate::check::{AccessKind, Clock, Effect, FindingKind, Origin, Undefined, Value};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::program::{CopyAsync, Mbarrier, MbarrierAction, Pc, Scope, Strength};

/// The copies of a warp that have not been waited for.
#[derive(Default)]
pub struct Copies {
    pending: Vec<PendingCopy>,
    /// How many groups each lane has committed.
    committed: [u64; WARP_SIZE],
}

struct PendingCopy {
    pc: Pc,
    /// The number of the group that it is in, for each lane.
    groups: [u64; WARP_SIZE],
    target: Access,
    /// Four bytes each.
    words: Vec<Value>,
}

impl Copies {
    pub fn commit(&mut self, lanes: Lanes) {
        lanes.for_each(|lane| self.committed[lane] += 1);
    }
}

pub struct MbarrierState {
    expected: u32,
    pending: u32,
    /// How many phases have completed.
    phase: u32,
    /// What came before the arrivals so far, and before those of the completed phases.
    arrived: Clock,
    completed: Clock,
}

impl Runner<'_, '_> {
    pub fn start_copy(&mut self, copy: &CopyAsync, lanes: Lanes) -> Step {
        let sizes = self.row(copy.read_size).map(|size| size as u32 as usize);
        let mut words = vec![Value::default(); copy.size / 4];
        let whole = lanes & Lanes::matching(|lane| sizes[lane] >= copy.size);
        let mut source = self.locate(&copy.from, PLAIN_READ, copy.size, whole);
        let addresses = source.addresses;
        self.load(&mut source, &mut words)?;
        // The lanes that copy only a part read it byte by byte.
        for byte in 0..copy.size {
            let lanes = (lanes - whole) & Lanes::matching(|lane| byte < sizes[lane]);
            if !lanes.is_empty() {
                let addresses = addresses.map(|address| address.wrapping_add(byte as u64));
                let mut value = [Value::default()];
                self.load(&mut Access { size: 1, lanes, addresses, ..source }, &mut value)?;
                words[byte / 4].insert(&value[0], 8 * (byte % 4) as u32);
            }
        }

        let mut target = self.locate(&copy.to, PLAIN_WRITE, copy.size, lanes);
        let (pc, (object, _)) = (self.path.pc, self.shared_object(target.addresses[lanes.first().unwrap_or(0)]));
        let undefined = Some(Box::new(Undefined { bits: all_bits_of(lanes), origin: Origin::new(pc, object) }));
        let in_flight: Vec<Value> =
            words.iter().map(|word| Value { row: word.row, undefined: undefined.clone() }).collect();
        self.store(&mut target, &in_flight)?;
        let groups = self.warp.copies.committed;
        self.warp.copies.pending.push(PendingCopy { pc, groups, target, words });
        Ok(())
    }

    /// Completes these lanes' copies, except those in their newest `groups_to_leave` groups or in no group yet.
    /// With `None`, it completes all.
    pub fn finish_copies(&mut self, lanes: Lanes, groups_to_leave: Option<u32>) -> Step {
        let (mut pending, committed, own_pc) =
            (std::mem::take(&mut self.warp.copies.pending), self.warp.copies.committed, self.path.pc);
        for copy in &mut pending {
            let is_due =
                |lane: usize| groups_to_leave.is_none_or(|left| copy.groups[lane] + u64::from(left) < committed[lane]);
            let due = lanes & copy.target.lanes & Lanes::matching(is_due);
            // A report names the copy, and not the wait.
            self.path.pc = copy.pc;
            self.store(&mut Access { lanes: due, ..copy.target }, &copy.words)?;
            copy.target.lanes = copy.target.lanes - due;
        }
        pending.retain(|copy| !copy.target.lanes.is_empty());
        (self.warp.copies.pending, self.path.pc) = (pending, own_pc);
        Ok(())
    }

    /// An mbarrier's 8 bytes are opaque, so its state is kept beside them. They are touched only for the checks.
    pub fn run_mbarrier(&mut self, mbarrier: &Mbarrier, lanes: Lanes) -> Step {
        use MbarrierAction::*;
        let kind = match mbarrier.action {
            Init => PLAIN_WRITE,
            _ => AccessKind { effect: Effect::Read, strength: Strength::Strong(Scope::Block) },
        };
        let mut access = self.locate(&mbarrier.address, kind, 8, lanes);
        if mbarrier.action == Init {
            self.store(&mut access, &[self.frame().get(self.module, mbarrier.value)])?;
        } else {
            self.load(&mut access, &mut [Value::default()])?;
        }
        if mbarrier.action == ArriveAfterCopies {
            self.finish_copies(lanes, None)?;
        }
        let (values, warp, mut results) = (*self.row(mbarrier.value), self.warp.index, [0; WARP_SIZE]);
        for lane in lanes.iter() {
            let (address, value, only) = (access.addresses[lane], values[lane] as u32, Lanes::only(lane));
            if mbarrier.action == Init {
                let (arrived, completed) = Default::default();
                self.block
                    .mbarriers
                    .insert(address, MbarrierState { expected: value, pending: value, phase: 0, arrived, completed });
                continue;
            }
            let Some(state) = self.block.mbarriers.get_mut(&address) else {
                self.refuse(&access, only, FindingKind::Barrier, "is to an mbarrier that is not initialized");
                return Err(super::Fault::Hang);
            };
            match mbarrier.action {
                Init => {}
                Invalidate => _ = self.block.mbarriers.remove(&address),
                Arrive | ArriveAndDrop | ArriveAfterCopies => {
                    results[lane] = u64::from(state.pending) << 32 | u64::from(state.phase);
                    state.arrived.join(&self.block.order.past_of(warp, only));
                    state.expected =
                        state.expected.saturating_sub(if mbarrier.action == ArriveAndDrop { value } else { 0 });
                    state.pending = state.pending.saturating_sub(value);
                    if state.pending == 0 {
                        (state.phase, state.pending) = (state.phase.wrapping_add(1), state.expected);
                        state.completed = state.arrived.clone();
                    }
                }
                TestState | TestParity => {
                    // The low bit of a state is the parity of its phase.
                    let has_completed = (state.phase ^ value) & 1 == 1;
                    results[lane] = has_completed.into();
                    if has_completed {
                        self.block.order.learn(warp, only, &state.completed);
                    } else {
                        self.warp.polls.note(address, std::iter::empty());
                    }
                }
            }
        }
        self.frame_mut().set(mbarrier.to, lanes, &results, None);
        Ok(())
    }
}
