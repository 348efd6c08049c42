//! A decoded instruction, and the ways to build one from what it does in a single lane.

use crate::lanes::{Lanes, Row};
use crate::types::Type;
use std::{array, fmt};

/// The most inputs that an instruction has, with the carry flag.
pub const MAX_INPUTS: usize = 5;

/// An instruction's inputs. Unused ones point at any row.
pub type Inputs<'a> = [&'a Row; MAX_INPUTS];

/// An instruction's results. Most fill only the first. They are boxed so that a register can take one with no copy.
pub type Results = [Box<Row>; 2];

type Compute = dyn Fn(Lanes, Inputs<'_>, &mut Results) + Send + Sync;

/// An instruction that is ready to run.
///
/// The bits of an input or a result above its type are arbitrary, with two exceptions: a predicate is exactly 0 or 1,
/// and `cvt` extends an integer result to 64 bits.
pub struct Arithmetic {
    /// The type of each result, in PTX's order.
    pub results: Vec<Type>,
    /// The type of each input, in PTX's order.
    pub inputs: Vec<Type>,
    /// Whether the last input is the carry flag.
    pub reads_carry: bool,
    /// Whether the last result is the carry flag.
    pub writes_carry: bool,
    compute: Box<Compute>,
}

impl Arithmetic {
    /// Computes the results in `lanes`. It may write anything in the other lanes.
    #[inline]
    pub fn run(&self, lanes: Lanes, inputs: Inputs<'_>, results: &mut Results) {
        (self.compute)(lanes, inputs, results);
    }

    /// An instruction with its own loop over the lanes.
    pub(super) fn whole_warp(
        results: &[Type],
        inputs: &[Type],
        compute: impl Fn(Lanes, Inputs<'_>, &mut Results) + Send + Sync + 'static,
    ) -> Self {
        let (results, inputs) = (results.to_vec(), inputs.to_vec());
        Self { results, inputs, reads_carry: false, writes_carry: false, compute: Box::new(compute) }
    }

    /// An instruction that is computed in all 32 lanes, so that the compiler can vectorize it.
    ///
    /// `compute` gets the first `N` inputs. Those beyond `inputs` are arbitrary.
    pub(super) fn cheap<const N: usize>(
        result: Type,
        inputs: &[Type],
        compute: impl Fn([u64; N]) -> u64 + Copy + Send + Sync + 'static,
    ) -> Self {
        Self::whole_warp(&[result], inputs, move |_, inputs, [row, _]| fill(row, inputs, compute))
    }

    /// Like [`Self::cheap`], but computed only in the lanes that need it.
    pub(super) fn costly<const N: usize>(
        result: Type,
        inputs: &[Type],
        compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Self {
        Self::whole_warp(&[result], inputs, move |lanes, inputs, [row, _]| {
            for lane in lanes.iter() {
                row[lane] = compute(in_lane(inputs, lane));
            }
        })
    }

    /// Like [`Self::costly`], with two results.
    pub(super) fn with_two_results<const N: usize>(
        results: &[Type],
        inputs: &[Type],
        compute: impl Fn([u64; N]) -> [u64; 2] + Send + Sync + 'static,
    ) -> Self {
        Self::whole_warp(results, inputs, move |lanes, inputs, [first, second]| {
            for lane in lanes.iter() {
                [first[lane], second[lane]] = compute(in_lane(inputs, lane));
            }
        })
    }

    /// Speeds up an instruction that was built with [`Self::costly`].
    ///
    /// `shortcut` runs in all 32 lanes, and returns a result and whether that is in doubt. The instruction itself then
    /// runs only in the doubtful lanes.
    pub(super) fn with_shortcut<const N: usize>(
        self,
        shortcut: impl Fn([u64; N]) -> (u64, bool) + Copy + Send + Sync + 'static,
    ) -> Self {
        let general = self.compute;
        let compute = move |lanes: Lanes, inputs: Inputs<'_>, results: &mut Results| {
            let mut has_doubt = false;
            for (lane, result) in results[0].iter_mut().enumerate() {
                let is_doubtful;
                (*result, is_doubtful) = shortcut(in_lane(inputs, lane));
                has_doubt |= is_doubtful;
            }
            if has_doubt {
                general(doubtful_lanes(lanes, inputs, shortcut), inputs, results);
            }
        };
        Self { compute: Box::new(compute), ..self }
    }
}

#[cold]
#[inline(never)]
fn doubtful_lanes<const N: usize>(
    lanes: Lanes,
    inputs: Inputs<'_>,
    shortcut: impl Fn([u64; N]) -> (u64, bool),
) -> Lanes {
    lanes & Lanes::matching(|lane| shortcut(in_lane(inputs, lane)).1)
}

impl fmt::Debug for Arithmetic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Arithmetic")
            .field("results", &self.results)
            .field("inputs", &self.inputs)
            .field("reads_carry", &self.reads_carry)
            .field("writes_carry", &self.writes_carry)
            .finish_non_exhaustive()
    }
}

/// One lane's first `N` inputs.
#[inline(always)]
pub(super) fn in_lane<const N: usize>(inputs: Inputs<'_>, lane: usize) -> [u64; N] {
    array::from_fn(|input| inputs[input][lane])
}

/// Computes every lane of `row`.
#[inline(always)]
pub(super) fn fill<const N: usize>(row: &mut Row, inputs: Inputs<'_>, compute: impl Fn([u64; N]) -> u64) {
    for (lane, result) in row.iter_mut().enumerate() {
        *result = compute(in_lane(inputs, lane));
    }
}
