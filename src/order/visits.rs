//! Guesses which use of a piece of memory is the last before another stream takes it over.
//!
//! An event that is recorded at the takeover also covers all that the old stream has queued since. In double
//! buffering that is the work on the other buffer, so the two streams would take turns. An event right behind the
//! last use avoids that, but we learn that a use was the last only later. So we guess from the memory's past.
//!
//! A *visit* is the uses between two takeovers. From the second takeover on, a *mark* is recorded behind the first use
//! of each visit, and behind the use at which one of the last three visits ended:
//!
//! ```text
//! stream       A         B  B  B     A    B  B  B     A    B  B  B  B  B  B ...
//! marks                              ^    ^     ^     ^    ^     ^
//! ```
//!
//! So a visit gets at most four marks, however long it is. Only its first 254 uses can get one.
//! A wrong guess costs only time.

#[derive(Clone, Copy, Default)]
pub(super) struct Visits {
    /// The uses in this visit so far.
    uses: u8,
    /// The uses in each of the last visits, the latest first. Zero stands for no visit.
    earlier: [u8; 3],
}

impl Visits {
    /// Notes that a stream takes the memory over from another.
    pub fn begin(&mut self) {
        *self = Self { uses: 0, earlier: [self.uses.max(1), self.earlier[0], self.earlier[1]] };
    }

    #[inline(always)]
    pub fn count_use(&mut self) {
        self.uses = self.uses.saturating_add(1);
    }

    /// Whether the use that was just counted should get a mark.
    #[inline(always)]
    pub fn may_be_over(&self) -> bool {
        let is_passed_around = self.earlier[1] != 0;
        is_passed_around && (self.uses == 1 || (self.uses < u8::MAX && self.earlier.contains(&self.uses)))
    }
}

#[cfg(test)]
mod tests {
    use super::Visits;

    /// For each visit, the numbers of the uses that get a mark.
    fn marks(lengths: &[u32]) -> Vec<Vec<u32>> {
        let mut visits = Visits::default();
        let visit = |&length: &u32| {
            let is_marked = |_: &u32| {
                visits.count_use();
                visits.may_be_over()
            };
            let marked = (1..=length).filter(is_marked).collect();
            visits.begin();
            marked
        };
        lengths.iter().map(visit).collect()
    }

    #[test]
    fn a_visit_is_marked_where_earlier_ones_ended() {
        assert_eq!(marks(&[2, 5, 2, 5]), [vec![], vec![], vec![1, 2], vec![1, 2, 5]]);
    }

    #[test]
    fn a_visit_of_any_length_gets_few_marks() {
        assert_eq!(marks(&[70_000, 3, 70_000])[2], [1, 3]);
    }
}
