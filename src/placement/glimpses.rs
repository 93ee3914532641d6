//! Chooses where to look first for proof that a move is too risky.
//!
//! Once a large cluster has no more room of the right kind, every further pick fails, and for the
//! same starting points as the last. The choice changes how much is scored, and never a verdict.
//! Without it, 5,000 nodes on which most picks fail take up to twice as long.

use super::{
    PodFilter,
    sampling::{Extent, STARTS, Starts, risk_by_start},
};
use crate::cluster::NodeRef;

/// Six of forty starting points can show a risk of 15%, which is more than a move may have.
const NEIGHBOURS: usize = 6;
const RISKIEST: usize = 10;
/// A glimpse is wasted on a move that succeeds, so none is taken after this many in a row.
const SUCCESSES_TO_SKIP: usize = 8;

pub(crate) struct Glimpses {
    /// Starting points in a row, whose samples overlap.
    narrow: Starts,
    /// Those, and the riskiest elsewhere.
    wide: Starts,
    successes_in_a_row: usize,
}

impl Default for Glimpses {
    fn default() -> Self {
        Self::by_risk(&[0.0; STARTS])
    }
}

impl Glimpses {
    /// After a move has failed for the risk of landing on these nodes.
    pub fn after_failure(filter: &PodFilter<'_, '_>, bad_nodes: &[NodeRef<'_>]) -> Self {
        Self::by_risk(&risk_by_start(filter, bad_nodes))
    }

    fn by_risk(risks: &[f64; STARTS]) -> Self {
        let row = |first: usize| (first..first + NEIGHBOURS).map(|start| start % STARTS);
        let risk_of_row = |first: usize| row(first).map(|start| risks[start]).sum::<f64>();
        let first = (0..STARTS).max_by(|a, b| risk_of_row(*a).total_cmp(&risk_of_row(*b)));
        let narrow = row(first.unwrap_or(0)).fold(Starts::default(), Starts::with);

        let mut starts = Vec::from_iter(0..STARTS);
        starts.sort_by(|a, b| risks[*b].total_cmp(&risks[*a]));
        let wide = starts.into_iter().take(RISKIEST).fold(narrow, Starts::with);
        Self {
            narrow,
            wide,
            successes_in_a_row: 0,
        }
    }

    /// Takes note of how a move was weighed.
    pub fn record(&mut self, has_succeeded: bool) {
        if has_succeeded {
            self.successes_in_a_row += 1;
        } else {
            self.successes_in_a_row = 0;
        }
    }

    /// The cheaper comes first.
    pub fn extents(&self) -> Vec<Extent> {
        if self.successes_in_a_row >= SUCCESSES_TO_SKIP {
            return Vec::new();
        }
        vec![Extent::Glimpse(self.narrow), Extent::Glimpse(self.wide)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glimpses_stop_while_moves_succeed_and_resume_after_a_failure() {
        let mut glimpses = Glimpses::default();
        for _ in 0..SUCCESSES_TO_SKIP {
            assert_eq!(glimpses.extents().len(), 2);
            glimpses.record(true);
        }
        assert_eq!(glimpses.extents(), []);
        glimpses.record(false);
        assert_eq!(glimpses.extents().len(), 2);
    }
}
