//! The lease file: until when commands may go on. A server writes it, and every keeper reads it, so
//! the next server on a data folder renews the lease of the commands that it finds there.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

/// A time on the machine's monotonic clock, in milliseconds. It is not a duration, so one that is
/// written late cannot extend the lease.
#[derive(Clone, Copy)]
pub struct Deadline(u64);

impl Deadline {
    pub fn after(duration: Duration) -> Self {
        Self(u64::try_from(now().saturating_add(duration).as_millis()).unwrap_or(u64::MAX))
    }
}

fn now() -> Duration {
    clock_gettime(ClockId::CLOCK_MONOTONIC).expect("every Unix has a monotonic clock").into()
}

pub struct LeaseFile(PathBuf);

impl LeaseFile {
    pub fn of(spools: &Path) -> Self {
        Self(spools.join("lease"))
    }

    /// Returns the function that renews it. A new file sets no limit until then.
    pub fn open(&self) -> io::Result<impl Fn(Deadline) -> io::Result<()> + use<>> {
        let mut options = OpenOptions::new();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(&self.0)?;
        // Writing in place needs no room on the disk.
        Ok(move |until: Deadline| file.write_all_at(&until.0.to_le_bytes(), 0))
    }

    /// It has also lapsed if the data folder has been deleted.
    pub fn has_lapsed(&self) -> bool {
        let reads_as_lapsed = || match fs::read(&self.0) {
            Ok(bytes) => bytes
                .try_into()
                .is_ok_and(|it| Duration::from_millis(u64::from_le_bytes(it)) <= now()),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        // The first read may have met a write.
        reads_as_lapsed() && reads_as_lapsed()
    }
}
