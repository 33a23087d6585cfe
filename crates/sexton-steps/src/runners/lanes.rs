//! Spreads calls over as few connections as will carry them.

use std::sync::Arc;

use parking_lot::Mutex;

pub struct Lanes {
    /// How many calls one connection takes.
    width: usize,
    taken: Arc<Mutex<Vec<usize>>>,
}

/// A call's share of the connection with this `number`.
pub struct Lane {
    taken: Arc<Mutex<Vec<usize>>>,
    pub number: usize,
}

impl Lanes {
    pub fn new(width: usize) -> Self {
        Self { width, taken: Arc::default() }
    }

    pub fn take(&self) -> Lane {
        let mut taken = self.taken.lock();
        let number = taken.iter().position(|calls| *calls < self.width).unwrap_or_else(|| {
            taken.push(0);
            taken.len() - 1
        });
        taken[number] += 1;
        Lane { taken: self.taken.clone(), number }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.taken.lock()[self.number] -= 1;
    }
}
