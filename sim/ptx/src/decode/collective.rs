//! Instructions that the lanes of a warp run together.

use super::memory::space;
use super::operands::Width;
use super::{Builder, Decoded, exactly, invalid};
use crate::matrix::{self, Matrix};
use crate::modifiers::Modifiers;
use crate::program::*;
use crate::syntax::Operand;
use crate::types::Type;
use std::sync::Arc;

impl<'a> Builder<'a> {
    fn emit_collective(&mut self, kind: CollectiveKind, members: Members, to: &[Register], from: Sources) -> Decoded {
        self.emit(Op::Collective(Box::new(Collective { kind, members, to: to.into(), from })));
        Ok(())
    }

    pub(super) fn barrier(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        if words.take("warp") && words.take("sync") {
            let members = Members::Mask(self.source(&exactly::<1>(operands)?[0], Type::B32, Width::Exact)?);
            return self.emit_collective(CollectiveKind::SyncWarp, members, &[], Sources::new());
        }
        words.take("cta");
        words.take("aligned");
        let action = match (words.take_any(&["sync", "arrive", "red"]), words.take_any(&["popc", "and", "or"])) {
            (Some("sync") | None, None) => BarrierAction::Sync,
            (Some("arrive"), None) => BarrierAction::Arrive,
            (Some("red"), Some("popc")) => BarrierAction::Count,
            (Some("red"), Some("and")) => BarrierAction::All,
            (Some("red"), Some(_)) => BarrierAction::Any,
            _ => return invalid("there is no such form"),
        };
        let zero = self.immediate(0);
        let (mut to, mut from) = (Registers::new(), Sources::from_elem(zero, 3));
        let numbers = match (action, operands) {
            (BarrierAction::Sync | BarrierAction::Arrive, all) => all,
            (_, [result, numbers @ .., predicate]) => {
                to.push(self.destination(result, words.take_type()?, Width::Exact)?);
                from[2] = self.source(predicate, Type::Pred, Width::Exact)?;
                numbers
            }
            _ => &[],
        };
        if !(1..=2).contains(&numbers.len()) {
            return invalid("it takes a barrier's number, and may take a count of threads");
        }
        for (index, number) in numbers.iter().enumerate() {
            from[index] = self.source(number, Type::U32, Width::Exact)?;
        }
        self.emit_collective(CollectiveKind::Barrier(action), Members::WholeWarp, &to, from)
    }

    pub(super) fn exchange(&mut self, name: &str, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        use Exchange::*;
        let (has_mask, ty) = (words.take("sync"), words.take_type()?);
        let (exchange, result, inputs): (_, _, &[Type]) = match (name, words.take_with(Some).unwrap_or_default()) {
            ("shfl", "up") => (ShuffleUp, ty, &[Type::B32; 3]),
            ("shfl", "down") => (ShuffleDown, ty, &[Type::B32; 3]),
            ("shfl", "bfly") => (ShuffleButterfly, ty, &[Type::B32; 3]),
            ("shfl", "idx") => (ShuffleIndexed, ty, &[Type::B32; 3]),
            ("vote", "all") => (VoteAll, ty, &[Type::Pred]),
            ("vote", "any") => (VoteAny, ty, &[Type::Pred]),
            ("vote", "uni") => (VoteUniform, ty, &[Type::Pred]),
            ("vote", "ballot") => (Ballot, ty, &[Type::Pred]),
            ("match", "any") => (MatchAny(ty), Type::B32, &[ty]),
            ("match", "all") => (MatchAll(ty), Type::B32, &[ty]),
            ("redux", _) if ty.is_float() => return Err(crate::modifiers::Refusal::Unsupported),
            ("redux", "add") => (Reduce(Reduction::Add), ty, &[ty]),
            ("redux", "min") => (Reduce(Reduction::Min(ty)), ty, &[ty]),
            ("redux", "max") => (Reduce(Reduction::Max(ty)), ty, &[ty]),
            ("redux", "and") => (Reduce(Reduction::And), ty, &[ty]),
            ("redux", "or") => (Reduce(Reduction::Or), ty, &[ty]),
            ("redux", "xor") => (Reduce(Reduction::Xor), ty, &[ty]),
            _ => return invalid("there is no such form"),
        };
        let count = 1 + inputs.len() + usize::from(has_mask);
        if operands.len() != count {
            return invalid(format!("it takes {count} operands, but has {}", operands.len()));
        }
        let to = self.destination_pair(&operands[0], [result, Type::Pred])?;
        let from = operands[1..].iter().zip(inputs).map(|(input, &ty)| self.source(input, ty, Width::Exact));
        let from = from.collect::<Decoded<_>>()?;
        let members = match operands.last().filter(|_| has_mask) {
            Some(mask) => Members::Mask(self.source(mask, Type::B32, Width::Exact)?),
            None => Members::Active,
        };
        self.emit_collective(CollectiveKind::Exchange(exchange), members, &to, from)
    }

    pub(super) fn matrix(&mut self, name: &str, mut words: Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        let space = space(&mut words);
        match matrix::decode(name, words).unwrap_or_else(|| invalid("there is no such form"))? {
            Matrix::Product(product) => {
                let Some((result, inputs)) =
                    operands.split_first().filter(|(_, rest)| rest.len() == product.inputs.len())
                else {
                    return invalid(format!("it takes {} operands", product.inputs.len() + 1));
                };
                let to = self.destinations(result, product.results, product.result_type, Width::Exact)?;
                let mut from = Sources::new();
                for (input, &(ty, len)) in inputs.iter().zip(&product.inputs) {
                    from.extend(self.sources(input, len, ty, Width::Exact)?);
                }
                self.emit_collective(CollectiveKind::Product(Arc::new(product)), Members::WholeWarp, &to, from)
            }
            Matrix::Transfer(transfer) => {
                let (first, second, stride) = match operands {
                    [first, second] => (first, second, self.immediate(transfer.default_stride.unwrap_or(0).into())),
                    [first, second, stride] if transfer.default_stride.is_some() => {
                        (first, second, self.source(stride, Type::U32, Width::Exact)?)
                    }
                    _ => return invalid("it has the wrong number of operands"),
                };
                let (mut to, mut from) = (Registers::new(), Sources::from_elem(stride, 1));
                let (len, ty) = (transfer.registers, transfer.register_type);
                let address = if transfer.is_store {
                    from.extend(self.sources(second, len, ty, Width::Exact)?);
                    self.address(first, space)?
                } else {
                    to = self.destinations(first, len, ty, Width::Exact)?;
                    self.address(second, space)?
                };
                self.emit_collective(
                    CollectiveKind::Transfer(Arc::new(transfer), address),
                    Members::WholeWarp,
                    &to,
                    from,
                )
            }
        }
    }
}
