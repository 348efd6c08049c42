//! Instructions that touch memory.

use super::compute::compute;
use super::operands::Width;
use super::{Builder, Decoded, exactly, invalid};
use crate::arithmetic;
use crate::modifiers::{Modifiers, Refusal};
use crate::program::*;
use crate::syntax::Operand;
use crate::types::Type;

/// The type of each element, and how many there are. A `.b128` is two of 64 bits.
pub fn elements(words: &mut Modifiers<'_>) -> Decoded<(Type, usize)> {
    let len = words.take_any(&["v2", "v4"]).map_or(1, |word| if word == "v2" { 2 } else { 4 });
    match words.take_type()? {
        Type::B128 if len == 1 => Ok((Type::B64, 2)),
        Type::B128 => invalid("there are no vectors of .b128"),
        ty => Ok((ty, len)),
    }
}

/// Like [`elements`], for an access to memory.
fn accessed_elements(words: &mut Modifiers<'_>) -> Decoded<(Type, usize)> {
    match elements(words)? {
        (Type::Pred, _) => invalid("memory holds no predicates"),
        (ty, len) if ty.bytes() * len > 16 => Err(Refusal::Unsupported),
        elements => Ok(elements),
    }
}

pub fn space(words: &mut Modifiers<'_>) -> Space {
    words.take_with(Space::named).unwrap_or(Space::Generic)
}

fn scope(words: &mut Modifiers<'_>) -> Scope {
    match words.take_any(&["cta", "cluster", "gpu", "gl", "sys"]) {
        Some("cta" | "cluster") => Scope::Block,
        _ => Scope::Device,
    }
}

/// Drops the hints for caches, and the last operand if one of them has a policy there.
fn without_hints<'o, 'a>(words: &mut Modifiers<'_>, operands: &'o [Operand<'a>]) -> &'o [Operand<'a>] {
    let has_policy = words.take("L2::cache_hint");
    while words.take_with(|word| (word.starts_with("L1::") || word.starts_with("L2::")).then_some(())).is_some() {}
    &operands[..operands.len().saturating_sub(has_policy.into())]
}

impl<'a> Builder<'a> {
    /// Takes an access's ordering and scope. A release becomes a fence before it.
    fn ordering<'m>(&mut self, words: &mut Modifiers<'m>) -> (Option<&'m str>, Scope) {
        let (order, scope) = (words.take_any(&["volatile", "relaxed", "acquire", "release", "acq_rel"]), scope(words));
        if matches!(order, Some("release" | "acq_rel")) {
            self.emit(Op::Fence(Some(scope)));
        }
        (order, scope)
    }

    fn strength(&mut self, words: &mut Modifiers<'_>) -> Strength {
        words.take_any(&["weak", "mmio"]);
        words.take("nc");
        match (self.ordering(words), words.take_any(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"])) {
            ((Some("relaxed"), scope), _) => Strength::Relaxed(scope),
            ((Some(_), scope), _) => Strength::Strong(scope),
            (_, Some("cg" | "cv" | "wt")) => Strength::Uncached,
            _ => Strength::Weak,
        }
    }

    pub(super) fn load(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        let ((element, len), strength) = (accessed_elements(words)?, self.strength(words));
        let [to, address] = exactly(without_hints(words, operands))?;
        let (to, address) =
            (self.destinations(to, len, element, Width::AtLeast)?, self.address(address, space(words))?);
        let padding = std::mem::take(&mut self.padding);
        self.emit(Op::Load(Box::new(Load { address, strength, element, to, padding })));
        Ok(())
    }

    pub(super) fn store(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        let ((element, len), strength) = (accessed_elements(words)?, self.strength(words));
        let [address, from] = exactly(without_hints(words, operands))?;
        let (from, address) = (self.sources(from, len, element, Width::AtLeast)?, self.address(address, space(words))?);
        self.emit(Op::Store(Box::new(Store { address, strength, element, from })));
        Ok(())
    }

    pub(super) fn atomic(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>], has_result: bool) -> Decoded {
        let ((element, len), (_, scope)) = (accessed_elements(words)?, self.ordering(words));
        words.take("noftz");
        let operation = words.take_any(&["add", "and", "or", "xor", "inc", "dec", "min", "max", "cas", "exch"]);
        let update = |in_global| arithmetic::atomic(operation?, element, in_global);
        let Some((in_global, in_shared)) = update(true).zip(update(false)) else {
            return invalid("there is no such atomic operation for this type");
        };
        let kind = match operation {
            Some("exch") => AtomicKind::Exchange,
            Some("cas") => AtomicKind::CompareAndSwap,
            _ => AtomicKind::Other,
        };
        let (to, operands) = match without_hints(words, operands) {
            [result, rest @ ..] if has_result => (self.destinations(result, len, element, Width::Exact)?, rest),
            all => (Registers::from_elem(Register::SINK, len), all),
        };
        let (address, b, c) = match (kind == AtomicKind::CompareAndSwap, operands) {
            (true, [address, b, c]) => (address, b, c),
            (false, [address, b]) => (address, b, b),
            _ => return invalid("it has the wrong number of operands"),
        };
        let (b, c) = (self.sources(b, len, element, Width::Exact)?, self.sources(c, len, element, Width::Exact)?);
        let from = b.into_iter().zip(c).map(<[Source; 2]>::from).collect();
        let address = self.address(address, space(words))?;
        self.emit(Op::Atomic(Box::new(Atomic { address, scope, kind, element, in_global, in_shared, to, from })));
        Ok(())
    }

    pub(super) fn fence(&mut self, words: &mut Modifiers<'_>) -> Decoded {
        // These order other ways into memory, such as TMA's, against the ordinary one.
        if words.take_any(&["proxy", "mbarrier_init"]).is_some() {
            while words.take_with(Some).is_some() {}
            return Ok(());
        }
        words.take_with(|word| word.starts_with("sync_restrict").then_some(()));
        let (order, scope) = (words.take_any(&["sc", "acq_rel", "release", "acquire"]), scope(words));
        self.emit(Op::Fence(Some(scope).filter(|_| order != Some("acquire"))));
        Ok(())
    }

    pub(super) fn copy_async(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        if !words.take("async") {
            return invalid("`.async` is missing");
        }
        match words.take_any(&["commit_group", "wait_group", "wait_all", "mbarrier"]) {
            Some("commit_group") => self.emit(Op::CommitCopies),
            Some("wait_group") => self.emit(Op::WaitForCopies(constant(&exactly::<1>(operands)?[0])? as u32)),
            Some("wait_all") => [Op::CommitCopies, Op::WaitForCopies(0)].into_iter().for_each(|op| self.emit(op)),
            Some(_) => {
                words.take("arrive");
                words.take("b64");
                let value = self.immediate(words.take("noinc").into());
                let address = self.address(&exactly::<1>(operands)?[0], space(words))?;
                let action = MbarrierAction::ArriveAfterCopies;
                self.emit(Op::Mbarrier(Box::new(Mbarrier { address, action, to: Register::SINK, value })));
            }
            None => self.start_copy(words, operands)?,
        }
        Ok(())
    }

    fn start_copy(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        words.take_any(&["ca", "cg"]);
        if [space(words), space(words)] != [Space::Shared, Space::Global] {
            return invalid("it copies to shared memory from global memory");
        }
        let [to, from, size, rest @ ..] = without_hints(words, operands) else {
            return invalid("an operand is missing");
        };
        let size @ (4 | 8 | 16) = constant(size)? else { return invalid("it copies 4, 8 or 16 bytes") };
        let whole = self.immediate(size);
        let is_predicate =
            |builder: &mut Self, name| builder.declared(name).is_some_and(|found| found.element == Type::Pred);
        let read_size = match rest {
            [] => whole,
            [ignores @ (Operand::Name(name, _) | Operand::Not(name))] if is_predicate(self, name) => {
                let inputs = [self.immediate(0), whole, self.source(ignores, Type::Pred, Width::Exact)?];
                self.helper("selp.u32", &inputs)?
            }
            [read_size] => self.source(read_size, Type::U32, Width::AtLeast)?,
            _ => return invalid("it has too many operands"),
        };
        let (to, from) = (self.address(to, Space::Shared)?, self.address(from, Space::Global)?);
        self.emit(Op::CopyAsync(Box::new(CopyAsync { to, from, size: size as usize, read_size })));
        Ok(())
    }

    pub(super) fn mbarrier(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        use MbarrierAction::*;
        let name =
            words.take_any(&["init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count"]);
        let has_parity = words.take("parity");
        words.take("noComplete");
        words.take("b64");
        words.take_any(&["release", "acquire", "relaxed"]);
        scope(words);
        let arrive = if name == Some("arrive") { Arrive } else { ArriveAndDrop };
        let (test, tested) = if has_parity { (TestParity, Type::U32) } else { (TestState, Type::B64) };
        let (action, to, address, value) = match (name.unwrap_or_default(), operands) {
            ("init", [address, count]) => (Init, None, address, Some((count, Type::U32))),
            ("inval", [address]) => (Invalidate, None, address, None),
            ("arrive" | "arrive_drop", [to, address, count @ ..]) if count.len() < 2 => {
                (arrive, Some((to, Type::B64)), address, count.first().map(|count| (count, Type::U32)))
            }
            ("test_wait", [to, address, value]) | ("try_wait", [to, address, value] | [to, address, value, _]) => {
                (test, Some((to, Type::Pred)), address, Some((value, tested)))
            }
            // A state has the pending count in its upper half.
            ("pending_count", [to, state]) => {
                let (to, state) =
                    (self.destination(to, Type::U32, Width::Exact)?, self.source(state, Type::B64, Width::Exact)?);
                self.emit(compute(Operation::Unpack { shift: 32 }, [to, Register::SINK], &[state]));
                return Ok(());
            }
            _ => return invalid("there is no such form"),
        };
        let to = to.map_or(Ok(Register::SINK), |(to, ty)| self.destination(to, ty, Width::Exact))?;
        let value = match value {
            Some((value, ty)) => self.source(value, ty, Width::Exact)?,
            None => self.immediate(1),
        };
        let address = self.address(address, space(words))?;
        self.emit(Op::Mbarrier(Box::new(Mbarrier { address, action, to, value })));
        Ok(())
    }
}

pub fn constant(operand: &Operand<'_>) -> Decoded<u64> {
    let value = if let Operand::Number(number) = operand { number.integer() } else { None };
    value.map_or_else(|| invalid("an operand must be an integer constant"), Ok)
}
