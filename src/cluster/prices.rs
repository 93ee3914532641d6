//! What nodes cost. The currency is whatever the user's file is in.

use std::{fmt, iter::Sum, ops::Add};

use serde::{Deserialize, Serialize};

use super::{Node, Selector};
use crate::text::first_few;

const MILLIONTHS: f64 = 1e6;
/// A year's hours, divided by twelve.
const HOURS_A_MONTH: f64 = 730.0;

/// Money an hour, in millionths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub(crate) struct Cost(pub i64);

impl Cost {
    pub fn is_zero(&self) -> bool {
        self.0 == 0
    }

    pub fn monthly(self) -> Monthly {
        Monthly(f64::from(self) * HOURS_A_MONTH)
    }
}

impl From<f64> for Cost {
    fn from(hourly: f64) -> Self {
        Self((hourly * MILLIONTHS).round() as i64)
    }
}

impl From<Cost> for f64 {
    fn from(cost: Cost) -> Self {
        cost.0 as f64 / MILLIONTHS
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

/// It displays in whole units, but for a small amount.
pub(crate) struct Monthly(f64);

impl fmt::Display for Monthly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0 > 0.0 && self.0 < 10.0 { 2 } else { 0 };
        write!(f, "{:.decimals$}", self.0)
    }
}

/// The entries of `--prices`. There are none without that flag.
#[derive(Clone, Debug, Default)]
pub(crate) struct Prices(pub Vec<(Selector, Cost)>);

impl Prices {
    pub const NONE: &Self = &Self(Vec::new());

    pub fn are_given(&self) -> bool {
        !self.0.is_empty()
    }

    /// That of the first entry that matches.
    pub fn of(&self, node: &Node) -> Option<Cost> {
        let mut entries = self.0.iter();
        let (_, cost) = entries.find(|(selector, _)| selector.matches(&node.labels))?;
        Some(*cost)
    }

    /// `None` if no prices are given. A node with no price adds nothing.
    pub fn total<'n>(&self, nodes: impl IntoIterator<Item = &'n Node>) -> Option<Cost> {
        let costs = nodes.into_iter().filter_map(|node| self.of(node));
        self.are_given().then(|| costs.sum())
    }

    /// Names the machines that no entry matches.
    pub fn warning<'n>(&self, nodes: impl IntoIterator<Item = &'n Node>) -> Option<String> {
        if !self.are_given() {
            return None;
        }
        let machines = nodes.into_iter().filter(|node| !node.is_virtual());
        let unpriced = machines.filter(|node| self.of(node).is_none());
        let names: Vec<_> = unpriced.map(|node| node.name().to_owned()).collect();
        (!names.is_empty()).then(|| {
            format!(
                "--prices has no price for {}; such a node counts as no cost and no saving",
                first_few(&names)
            )
        })
    }
}
