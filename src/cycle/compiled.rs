//! A policy as a cycle runs it.

use std::{ops::Deref, sync::Arc};

use super::{
    policy::{EnabledStrategy, Rules},
    strategy::Strategy,
};

/// Strategies call on the code that applies the rules, so that code is given the rules alone.
#[derive(Clone, Default)]
pub(crate) struct CompiledPolicy {
    pub rules: Rules,
    /// One for each of the rules' strategies.
    implementations: Vec<Arc<dyn Strategy>>,
}

impl CompiledPolicy {
    /// The rules must have no strategies yet.
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            implementations: Vec::new(),
        }
    }

    /// Adds a strategy at this place in the running order.
    pub fn insert(
        &mut self,
        position: usize,
        strategy: EnabledStrategy,
        implementation: Arc<dyn Strategy>,
    ) {
        let needs = implementation.reads().0;
        self.rules
            .strategies
            .insert(position, EnabledStrategy { needs, ..strategy });
        self.implementations.insert(position, implementation);
        for (position, strategy) in self.rules.strategies.iter_mut().enumerate() {
            strategy.position = position;
        }
    }

    pub(super) fn implementation(&self, strategy: &EnabledStrategy) -> &dyn Strategy {
        &*self.implementations[strategy.position]
    }
}

impl Deref for CompiledPolicy {
    type Target = Rules;

    fn deref(&self) -> &Rules {
        &self.rules
    }
}
