//! Instructions that lanes of a warp run together.
//!
//! A path that reaches one waits there. Once all lanes that it names wait at an instruction of the same kind, which
//! need not be the same instruction, their operands are gathered, it is run once, and the results are handed back.

use super::access::Access;
use super::exchange::exchange;
use super::step::Runner;
use super::transfer::{PLAIN_READ, PLAIN_WRITE};
use super::warp::{Path, State};
use super::{Fault, Step};
use crate::check::{FindingKind, Value, spread, trace};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::matrix::Transfer;
use crate::program::{Address, Collective, CollectiveKind, Exchange, Members, Module, Op, Pc};
use crate::types::Type;
use smallvec::SmallVec;

/// The lanes that can now run their instruction, in groups that each named the same lanes.
pub type Groups = SmallVec<[Lanes; 4]>;

pub fn collective_at(module: &Module, pc: Pc) -> &Collective {
    match &module.code[pc].op {
        Op::Collective(collective) => collective,
        _ => unreachable!("a path waits only at a collective instruction"),
    }
}

fn can_meet(a: &Collective, b: &Collective) -> bool {
    match (&a.kind, &b.kind) {
        (CollectiveKind::Exchange(a), CollectiveKind::Exchange(b)) => a == b,
        (CollectiveKind::Barrier(a), CollectiveKind::Barrier(b)) => a == b,
        (CollectiveKind::SyncWarp, CollectiveKind::SyncWarp) => true,
        _ => std::ptr::eq(a, b),
    }
}

impl Runner<'_, '_> {
    pub fn complete_collectives(&mut self) -> Step {
        let mut index = 0;
        while let Some(&path) = self.warp.paths.get(index) {
            index += 1;
            if path.state == State::AtCollective {
                let groups = self.complete_groups(path);
                if !groups.is_empty() {
                    self.run_collective(&groups)?;
                    index = 0;
                }
            }
        }
        Ok(())
    }

    /// The groups that are complete, among the lanes that wait at an instruction like this path's.
    fn complete_groups(&mut self, leader: Path) -> Groups {
        // Lanes belong together if they have the same mask, and for a barrier the same number, which is kept above it.
        let (mut arrived, mut keys) = (Lanes::NONE, [0; WARP_SIZE]);
        for path in self.warp.paths.iter().filter(|path| path.state == State::AtCollective) {
            let (collective, frame) = (collective_at(self.module, path.pc), &self.warp.frames[path.frame]);
            if can_meet(collective, collective_at(self.module, leader.pc)) {
                arrived = arrived | path.lanes;
                let own_keys = match (collective.members, &collective.kind) {
                    (Members::Mask(mask), _) => frame.row(self.module, mask).map(|mask| mask & u64::from(u32::MAX)),
                    (Members::Active, _) => [path.lanes.0.into(); WARP_SIZE],
                    (_, CollectiveKind::Barrier(_)) => {
                        frame.row(self.module, collective.from[0]).map(|number| number << 32 | u64::from(u32::MAX))
                    }
                    (Members::WholeWarp, _) => [u32::MAX.into(); WARP_SIZE],
                };
                path.lanes.copy(&own_keys, &mut keys);
            }
        }
        let mut groups = Groups::new();
        while let Some(first) = arrived.first() {
            let (group, mask) =
                (arrived & Lanes::matching(|lane| keys[lane] == keys[first]), Lanes(keys[first] as u32));
            if !((group - mask) & leader.lanes).is_empty() {
                self.path = leader;
                let text = format!("is not in the mask {:#x} of the lanes that it synchronizes with", mask.0);
                self.report_here(FindingKind::Barrier, (group - mask) & leader.lanes, text);
            }
            if ((mask & self.warp.live) - group).is_empty() {
                groups.push(group);
            }
            arrived = arrived - group;
        }
        groups
    }

    fn run_collective(&mut self, groups: &Groups) -> Step {
        let lanes = groups.iter().fold(Lanes::NONE, |all, &group| all | group);
        let parts = self.warp.take_lanes(lanes);
        self.path = parts[0];
        let collective = collective_at(self.module, self.path.pc);
        let inputs = self.gather(&parts);
        let (warp, live) = (self.warp.index, self.warp.live);
        let results = match &collective.kind {
            CollectiveKind::Barrier(action) => return self.arrive_at_barrier(*action, &parts, &inputs),
            CollectiveKind::SyncWarp => {
                groups.iter().for_each(|&group| self.block.order.synchronize_lanes(warp, group, live));
                Vec::new()
            }
            &CollectiveKind::Exchange(kind) => {
                groups.iter().for_each(|&group| self.block.order.exchange(warp, group, live));
                let mut results = trace(&inputs, |rows| exchange(kind, groups, rows).into());
                if matches!(kind, Exchange::Reduce(_)) {
                    spread_all(&mut results, Type::B32);
                }
                results
            }
            CollectiveKind::Product(product) => {
                self.block.order.synchronize_lanes(warp, lanes, live);
                let mut results = trace(&inputs, |rows| product.run(rows));
                // `movmatrix`, with its one input, only moves halves.
                if inputs.len() > 1 {
                    spread_all(&mut results, product.result_type);
                }
                results
            }
            CollectiveKind::Transfer(transfer, address) => {
                self.block.order.synchronize_lanes(warp, lanes, live);
                let results = self.transfer_matrix(transfer, address, lanes, &inputs)?;
                self.block.order.synchronize_lanes(warp, lanes, live);
                results
            }
        };
        for part in parts {
            for (&to, result) in collective_at(self.module, part.pc).to.iter().zip(&results) {
                self.warp.frames[part.frame].set_value(to, part.lanes, result);
            }
            self.warp.add(Path { pc: part.pc + 1, state: State::Ready, ..part });
        }
        Ok(())
    }

    /// Each lane's operands, from its own instruction and frame.
    fn gather(&self, parts: &[Path]) -> Vec<Value> {
        let operands = |part: &Path| (&self.warp.frames[part.frame], &collective_at(self.module, part.pc).from);
        // A shuffle from a lane that does not take part gets whatever is in that lane's register.
        let (frame, sources) = operands(&parts[0]);
        let mut inputs: Vec<Value> =
            sources.iter().map(|&source| Value::defined(*frame.row(self.module, source))).collect();
        for part in parts {
            let (frame, sources) = operands(part);
            for (input, &source) in inputs.iter_mut().zip(sources) {
                input.blend(part.lanes, frame.row(self.module, source), frame.undefined(source));
            }
        }
        inputs
    }

    /// `ldmatrix`, `stmatrix`, `wmma.load` and `wmma.store`.
    fn transfer_matrix(
        &mut self,
        transfer: &Transfer,
        address: &Address,
        lanes: Lanes,
        inputs: &[Value],
    ) -> Step<Vec<Value>> {
        let kind = if transfer.is_store { PLAIN_WRITE } else { PLAIN_READ };
        let whole = self.locate(address, kind, 1, lanes);
        let stride = inputs[0].row[lanes.first().unwrap_or(0)] as u32;
        let pieces = transfer.pieces(&whole.addresses, stride).map_err(|misaligned| {
            let access =
                Access { size: misaligned.alignment as usize, addresses: [misaligned.address; WARP_SIZE], ..whole };
            self.refuse(&access, Lanes::only(misaligned.lane), FindingKind::InvalidAccess, "is misaligned");
            Fault::MisalignedAddress
        })?;
        let mut results = vec![Value::default(); if transfer.is_store { 0 } else { transfer.registers }];
        for piece in pieces {
            let mut access = Access { size: piece.size, addresses: piece.addresses, ..whole };
            if transfer.is_store {
                self.store(&mut access, &[inputs[1 + piece.register].shifted_down(piece.shift)])?;
            } else {
                let mut value = [Value::default()];
                self.load(&mut access, &mut value)?;
                results[piece.register].insert(&value[0], piece.shift);
            }
        }
        Ok(results)
    }
}

fn spread_all(results: &mut [Value], ty: Type) {
    for undefined in results.iter_mut().filter_map(|result| result.undefined.as_mut()) {
        undefined.bits = undefined.bits.map(|bits| spread(bits, ty));
        undefined.origin.is_computed = true;
    }
}
