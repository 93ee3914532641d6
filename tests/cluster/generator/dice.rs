//! The few kinds of random choice that the generator makes.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// A seeded source of choices.
pub struct Dice(StdRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    /// Both ends are included.
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        self.0.random_range(low..=high)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() - 1)].clone()
    }

    /// Each choice with this probability, in order.
    pub fn some<T: Copy>(&mut self, choices: &[T], probability: f64) -> Vec<T> {
        let chosen = choices.iter().filter(|_| self.chance(probability));
        chosen.copied().collect()
    }
}
