//! What forecasts read, and the deadlines that they keep.

mod deadlines;
mod history;
mod snapshots;

pub use deadlines::{DeadlineChange, Watched};
pub use history::{HistoryCache, TimedRun};
