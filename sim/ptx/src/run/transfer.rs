//! Loads, stores and atomics.

use super::Step;
use super::access::Access;
use super::step::Runner;
use super::window::bits_of_bytes;
use crate::check::{AccessKind, Effect, Object, Origin, Undefined, Value, blend_undefined};
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::program::{Atomic, AtomicKind, Load, Space, Store, Strength};
use smallvec::SmallVec;

pub const PLAIN_READ: AccessKind = AccessKind { effect: Effect::Read, strength: Strength::Weak };
pub const PLAIN_WRITE: AccessKind = AccessKind { effect: Effect::Write, strength: Strength::Weak };

fn is_global(object: Object) -> bool {
    matches!(object, Object::Allocation(_) | Object::Data(_) | Object::Workspace)
}

impl Runner<'_, '_> {
    #[inline]
    pub fn run_load(&mut self, load: &Load, lanes: Lanes) -> Step {
        match load.to.len() {
            1 => self.load_into::<1>(load, lanes),
            2 => self.load_into::<2>(load, lanes),
            _ => self.load_into::<4>(load, lanes),
        }
    }

    fn load_into<const LEN: usize>(&mut self, load: &Load, lanes: Lanes) -> Step {
        let kind = AccessKind { effect: Effect::Read, strength: load.strength };
        let mut access = self.locate(&load.address, kind, LEN * load.element.bytes(), lanes);
        let mut values = [const { Value { row: [0; WARP_SIZE], undefined: None } }; LEN];
        self.load(&mut access, &mut values)?;
        if load.strength != Strength::Weak {
            self.note_access_as_poll(&access, &values);
        }
        for (index, (&to, value)) in load.to.iter().zip(&mut values).enumerate() {
            if let Some(undefined) = &mut value.undefined {
                let padding = bits_of_bytes((load.padding >> (index * load.element.bytes())).into());
                undefined.bits = undefined.bits.map(|bits| bits & !padding);
            }
            if load.element.is_signed() {
                let undefined = value.undefined.iter_mut().map(|undefined| &mut undefined.bits);
                undefined.chain([&mut value.row]).for_each(|row| *row = row.map(|bits| load.element.extend(bits)));
            }
            self.frame_mut().set_value(to, lanes, value);
        }
        Ok(())
    }

    /// Reads each lane's bytes as equal elements, one for each of `values`.
    pub fn load(&mut self, access: &mut Access, values: &mut [Value]) -> Step {
        let (size, pc) = (access.size / values.len(), self.path.pc);
        self.access(access, &mut |window| {
            for (index, value) in values.iter_mut().enumerate() {
                window.read(index * size, size, &mut value.row);
                if let Some(bits) = window.undefined_bits(index * size, size) {
                    let undefined = Undefined { bits: *bits, origin: Origin::new(pc, window.object) };
                    blend_undefined(&mut value.undefined, window.lanes, Some(&undefined));
                }
            }
        })?;
        if values.iter().any(|value| value.undefined.is_some()) {
            self.recall_origins(access, values);
        }
        Ok(())
    }

    /// If an undefined value was stored by this block, its origin is that of the value, and not this load.
    fn recall_origins(&self, access: &Access, values: &mut [Value]) {
        let size = (access.size / values.len()) as u64;
        for (index, value) in (0..).zip(values) {
            if let Some(undefined) = &mut value.undefined {
                let address = access.addresses[undefined.lanes(u64::MAX).first().unwrap_or(0)] + index * size;
                let stored = self.block.origins.get(&(undefined.origin.object, address & !3));
                undefined.origin = stored.copied().unwrap_or(undefined.origin);
            }
        }
    }

    fn note_access_as_poll(&mut self, access: &Access, values: &[Value]) {
        let lane = access.lanes.first().unwrap_or(0);
        self.warp.polls.note(access.addresses[lane], values.iter().map(|value| value.row[lane]));
    }

    pub fn run_store(&mut self, store: &Store, lanes: Lanes) -> Step {
        // Triton fixes the size of a block, and masks each of its stores.
        let is_masked = self.grid.kernel.required_block.is_some() && self.module.code[self.path.pc].guard.is_some();
        let effect =
            if is_masked && store.address.space == Space::Global { Effect::WriteByOwner } else { Effect::Write };
        let kind = AccessKind { effect, strength: store.strength };
        let mut access = self.locate(&store.address, kind, store.from.len() * store.element.bytes(), lanes);
        let get = |source| self.frame().get(self.module, source);
        match store.from[..] {
            [only] => self.store(&mut access, &[get(only)]),
            _ => self.store(&mut access, &Vec::from_iter(store.from.iter().copied().map(get))),
        }
    }

    /// The opposite of `load`.
    pub fn store(&mut self, access: &mut Access, values: &[Value]) -> Step {
        let size = access.size / values.len();
        let (mut undefined_stores, misused) = (Vec::new(), self.lanes_that_store_junk(access, values));
        self.access(access, &mut |mut window| {
            for (index, value) in values.iter().enumerate() {
                window.write(index * size, size, &value.row);
                let mut undefined = value.undefined.as_deref();
                if let Some(found) = undefined {
                    let stored = found.lanes(u64::MAX >> (64 - 8 * size));
                    let lanes = window.lanes & if is_global(window.object) { misused[index] } else { stored };
                    undefined_stores.push((window.object, lanes, index * size, found.origin));
                    // Once it is reported, its readers are not.
                    undefined = undefined.filter(|_| !is_global(window.object) || lanes.is_empty());
                }
                window.mark(index * size, size, undefined.map(|undefined| &undefined.bits));
            }
        })?;
        if access.lanes.first().is_some_and(|lane| Space::of(access.addresses[lane]) == Space::Global) {
            access.lanes.for_each(|lane| self.warp.store_ends[lane] = access.addresses[lane] + access.size as u64);
        }
        for (object, lanes, skip, origin) in undefined_stores {
            if is_global(object) {
                self.report_undefined(origin, lanes, |grid| format!("is stored in {}", grid.describe(object)));
                continue;
            }
            for start in lanes.iter().map(|lane| access.addresses[lane] + skip as u64) {
                self.block
                    .origins
                    .extend((start & !3..start + size as u64).step_by(4).map(|word| ((object, word), origin)));
            }
        }
        Ok(())
    }

    /// For each element, the lanes for which storing it in global memory would be a mistake. Other undefined bytes
    /// just leave that memory unwritten, and are reported if they are used.
    fn lanes_that_store_junk(&self, access: &Access, values: &[Value]) -> [Lanes; 4] {
        let (mut misused, mask) = ([Lanes::NONE; 4], u64::MAX >> (64 - 8 * access.size / values.len()));
        // CUB's scans publish the sum of a last tile with its padding in it, which nothing reads.
        let values = values.iter().enumerate().filter(|_| access.kind.strength == Strength::Weak);
        for (index, undefined) in values.filter_map(|(index, value)| Some((index, value.undefined.as_ref()?))) {
            // A struct's padding is only ever copied. It follows a field, in the same store or in the one before,
            // and so never begins at a multiple of 16.
            let follows_a_field = |lane: usize| {
                access.addresses[lane] == self.warp.store_ends[lane] && !access.addresses[lane].is_multiple_of(16)
            };
            misused[index] = match (undefined.origin.is_computed, index) {
                (true, _) => undefined.lanes(mask),
                (false, 0) => undefined.lanes(0xFF) - Lanes::matching(follows_a_field),
                (false, _) => Lanes::NONE,
            };
        }
        misused
    }

    pub fn run_atomic(&mut self, atomic: &Atomic, lanes: Lanes) -> Step {
        let effect = if atomic.kind == AtomicKind::CompareAndSwap { Effect::CompareAndSwap } else { Effect::Update };
        let (kind, size) = (AccessKind { effect, strength: Strength::Strong(atomic.scope) }, atomic.element.bytes());
        let mut access = self.locate(&atomic.address, kind, atomic.to.len() * size, lanes);
        let get = |source| self.frame().get(self.module, source);
        let operands: SmallVec<[[Value; 2]; 1]> = atomic.from.iter().map(|sources| sources.map(get)).collect();
        let mut old_values: SmallVec<[Value; 1]> = SmallVec::from_elem(Value::default(), operands.len());
        let (pc, mut mistakes) = (self.path.pc, Vec::new());
        self.access(&mut access, &mut |mut window| {
            let object = window.object;
            let update = if is_global(object) { atomic.in_global } else { atomic.in_shared };
            for (index, ([b, c], old)) in operands.iter().zip(&mut old_values).enumerate() {
                let unwritten = window.undefined_bits(index * size, size);
                let unwritten = unwritten.map(|bits| Undefined { bits: *bits, origin: Origin::new(pc, object) });
                window.update(index * size, size, &mut old.row, |lane, old| update(old, b.row[lane], c.row[lane]));
                blend_undefined(&mut old.undefined, window.lanes, unwritten.as_ref());

                let kept = unwritten.as_ref().filter(|_| atomic.kind != AtomicKind::Exchange);
                let inputs = [kept, b.undefined.as_deref(), c.undefined.as_deref()];
                let undefined =
                    inputs.into_iter().flatten().map(|input| (input.origin, input.lanes(0xFF) & window.lanes));
                let undefined = undefined.max_by_key(|(_, lanes)| !lanes.is_empty());
                match undefined {
                    Some((_, lanes)) if !is_global(object) => {
                        window.mark(index * size, size, Some(&all_bits_of(lanes)))
                    }
                    _ => window.mark(index * size, size, None),
                }
                mistakes.extend(undefined.filter(|_| is_global(object)).map(|found| (object, found)));
            }
        })?;
        for (object, (origin, lanes)) in mistakes {
            self.report_undefined(origin, lanes, |grid| format!("is part of an atomic on {}", grid.describe(object)));
        }
        self.recall_origins(&access, &mut old_values);
        self.note_access_as_poll(&access, &old_values);
        self.note_access_as_poll(&access, &operands[0]);
        for (&to, old) in atomic.to.iter().zip(&old_values) {
            self.frame_mut().set_value(to, lanes, old);
        }
        Ok(())
    }

    /// Reads a number of up to 8 bytes for one lane, at a generic address. Its bits need not be defined.
    pub fn load_number(&mut self, lane: usize, address: u64, size: usize) -> Step<u64> {
        let mut access = Access::at(Space::Generic, PLAIN_READ, size, Lanes::only(lane), [address; WARP_SIZE]);
        let mut value = [Value::default()];
        self.load(&mut access, &mut value).map(|()| value[0].row[lane])
    }
}

pub fn all_bits_of(lanes: Lanes) -> Row {
    std::array::from_fn(|lane| if lanes.contains(lane) { u64::MAX } else { 0 })
}
