//! Shuffles, votes, matches and reductions.

use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::program::{Exchange, Reduction};

/// Gives each lane's result, and the predicate that a shuffle or `match.all` also has.
pub fn exchange(kind: Exchange, groups: &[Lanes], inputs: &[Row]) -> [Row; 2] {
    let [mut results, mut predicates] = [[0; WARP_SIZE]; 2];
    let values = &inputs[0];
    for &group in groups {
        let votes = || group & Lanes::matching(|lane| values[lane] & 1 == 1);
        let equal_to = |own: usize, mask: u64| group & Lanes::matching(|lane| (values[lane] ^ values[own]) & mask == 0);
        let (result, predicate) = match kind {
            Exchange::VoteAll => ((votes() == group).into(), false),
            Exchange::VoteAny => ((!votes().is_empty()).into(), false),
            Exchange::VoteUniform => ([Lanes::NONE, group].contains(&votes()).into(), false),
            Exchange::Ballot => (votes().0.into(), false),
            Exchange::MatchAll(ty) if equal_to(group.first().unwrap_or(0), ty.mask()) == group => {
                (group.0.into(), true)
            }
            Exchange::MatchAll(_) => (0, false),
            Exchange::Reduce(reduction) => {
                (group.iter().map(|lane| values[lane]).reduce(|a, b| reduce(reduction, a, b)).unwrap_or(0), false)
            }
            Exchange::MatchAny(ty) => {
                group.for_each(|lane| results[lane] = equal_to(lane, ty.mask()).0.into());
                continue;
            }
            Exchange::ShuffleUp | Exchange::ShuffleDown | Exchange::ShuffleButterfly | Exchange::ShuffleIndexed => {
                group.for_each(|lane| {
                    let source = source_lane(kind, lane as i64, inputs[1][lane] as i64, inputs[2][lane] as i64);
                    (results[lane], predicates[lane]) = (values[source.unwrap_or(lane)], source.is_some().into());
                });
                continue;
            }
        };
        group.for_each(|lane| (results[lane], predicates[lane]) = (result, predicate.into()));
    }
    [results, predicates]
}

/// The lane that a shuffle reads, or `None` if that is outside the lane's segment of the warp.
#[inline]
fn source_lane(kind: Exchange, lane: i64, operand: i64, bounds: i64) -> Option<usize> {
    let (operand, clamp, segment_bits) = (operand & 31, bounds & 31, bounds >> 8 & 31);
    let segment_start = lane & segment_bits;
    let limit = segment_start | clamp & !segment_bits;
    let source = match kind {
        Exchange::ShuffleUp => return (lane - operand >= limit).then_some((lane - operand) as usize),
        Exchange::ShuffleDown => lane + operand,
        Exchange::ShuffleButterfly => lane ^ operand,
        _ => segment_start | operand & !segment_bits,
    };
    (source <= limit).then_some(source as usize)
}

fn reduce(reduction: Reduction, a: u64, b: u64) -> u64 {
    match reduction {
        Reduction::Add => a.wrapping_add(b),
        Reduction::Min(ty) => std::cmp::min_by_key(a, b, |&value| ty.extend(value) as i64),
        Reduction::Max(ty) => std::cmp::max_by_key(a, b, |&value| ty.extend(value) as i64),
        Reduction::And => a & b,
        Reduction::Or => a | b,
        Reduction::Xor => a ^ b,
    }
}
