//! Spreads calls over as few connections as will carry them.

use parking_lot::Mutex;

pub struct Lanes {
    /// How many calls one connection takes.
    width: usize,
    taken: Mutex<Vec<usize>>,
}

/// A call's share of the connection with this `number`.
pub struct Lane<'a> {
    lanes: &'a Lanes,
    pub number: usize,
}

impl Lanes {
    pub fn new(width: usize) -> Self {
        Self { width, taken: Mutex::default() }
    }

    pub fn take(&self) -> Lane<'_> {
        let mut taken = self.taken.lock();
        let number = taken.iter().position(|calls| *calls < self.width).unwrap_or_else(|| {
            taken.push(0);
            taken.len() - 1
        });
        taken[number] += 1;
        Lane { lanes: self, number }
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.lanes.taken.lock()[self.number] -= 1;
    }
}
