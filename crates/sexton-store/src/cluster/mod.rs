//! What nodes share in order to work together: leases, signals and the history of the clock.

pub mod absence;
mod clock;
pub mod nodes;
pub mod signals;
