//! Slows the guessing of passwords, without letting a guesser keep others out.
//!
//! Tries are counted by name, whether or not anybody has it, and more strictly by name and address,
//! so that one address cannot use up a name's tries. A browser in which the person has signed in
//! before has a count of its own, and does not queue behind strangers. Each node counts for itself.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::password;
use crate::error::{Error, ErrorKind};
use crate::lanes;

/// How many may wait in a lane.
const LONGEST_QUEUE: usize = 32;
/// A lane rests this long after a wrong password, which bounds guesses over all names, and their cost.
const REST: Duration = Duration::from_millis(250);

/// Who tries a password.
pub enum Attempt {
    Stranger {
        name: String,
        address: IpAddr,
    },
    /// The holder of a credential of that person: a session, or a browser's mark.
    Known {
        credential: i64,
    },
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Count {
    Name(String),
    NameFrom(String, IpAddr),
    Credential(i64),
    AuditLog,
}

impl Count {
    /// How many may come at once, and how long each further one takes to earn.
    fn allowance(&self) -> (u32, Duration) {
        match self {
            Self::NameFrom(..) | Self::Credential(_) => (5, Duration::from_secs(60)),
            Self::Name(_) => (20, Duration::from_secs(20)),
            Self::AuditLog => (100, Duration::from_secs(60)),
        }
    }
}

impl Attempt {
    fn counts(&self) -> Vec<Count> {
        match self {
            Self::Known { credential } => vec![Count::Credential(*credential)],
            Self::Stranger { name, address } => {
                // One subscriber has a whole /64.
                let network = match address.to_canonical() {
                    IpAddr::V6(v6) => IpAddr::V6((v6.to_bits() >> 64 << 64).into()),
                    v4 => v4,
                };
                vec![
                    Count::NameFrom(name.to_lowercase(), network),
                    Count::Name(name.to_lowercase()),
                ]
            }
        }
    }
}

#[derive(Default)]
struct Counts {
    /// When each will have its whole allowance again.
    whole_at: HashMap<Count, Instant>,
    not_audited: u64,
}

impl Counts {
    /// Takes one from each, or says how long it is until that can be done.
    fn take(&mut self, counts: &[Count], now: Instant) -> Result<(), Duration> {
        self.whole_at.retain(|_, at| *at > now);
        let wait = counts.iter().filter_map(|count| {
            let (burst, each) = count.allowance();
            Some((*self.whole_at.get(count)? - now).saturating_sub(each * (burst - 1)))
        });
        if let Some(wait) = wait.max().filter(|wait| !wait.is_zero()) {
            return Err(wait);
        }
        for count in counts {
            *self.whole_at.entry(count.clone()).or_insert(now) += count.allowance().1;
        }
        Ok(())
    }

    fn give_back(&mut self, counts: &[Count]) {
        for count in counts {
            self.whole_at.entry(count.clone()).and_modify(|at| *at -= count.allowance().1);
        }
    }
}

/// Hashes one password at a time, as each takes a core and 19 MiB.
struct Lane {
    queue: Semaphore,
    turn: Arc<Semaphore>,
}

impl Default for Lane {
    fn default() -> Self {
        Self { queue: Semaphore::new(LONGEST_QUEUE), turn: Arc::new(Semaphore::new(1)) }
    }
}

impl Lane {
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let _place = self.queue.try_acquire().map_err(|_| too_many(REST * LONGEST_QUEUE as u32))?;
        let turn = self.turn.clone().acquire_owned().await.map_err(Error::internal)?;
        // The turn goes with the work, which a caller that hangs up does not stop.
        lanes::blocking(move || (work(), turn).0).await
    }
}

fn too_many(wait: Duration) -> Error {
    let seconds = wait.as_secs() + 1;
    let detail = format!("there have been too many tries; try again in {seconds} seconds");
    Error::new(ErrorKind::Throttled, detail)
}

#[derive(Default)]
pub struct Throttle {
    counts: Arc<Mutex<Counts>>,
    strangers: Lane,
    known: Lane,
}

impl Throttle {
    /// Whether a password is right. With no hash it is wrong, after just as long.
    pub async fn verify(
        &self,
        attempt: &Attempt,
        typed: String,
        hash: Option<String>,
    ) -> Result<bool, Error> {
        let lane =
            if matches!(attempt, Attempt::Known { .. }) { &self.known } else { &self.strangers };
        let (all, counts) = (self.counts.clone(), attempt.counts());
        // Counted only in its turn, so that the counts grow no faster than a lane moves.
        lane.run(move || {
            all.lock().take(&counts, Instant::now()).map_err(too_many)?;
            let right = password::verify(&typed, hash.as_deref());
            match right {
                true => all.lock().give_back(&counts),
                false => std::thread::sleep(REST),
            }
            Ok(right)
        })
        .await
    }

    /// Hashes a new password, for somebody who has shown their right to set it.
    pub async fn hash(&self, field: &'static str, typed: String) -> Result<String, Error> {
        self.known.run(move || password::hash(field, &typed)).await
    }

    /// If a refused sign-in may be audited: how many were not, since the last that was.
    pub fn room_in_audit_log(&self) -> Option<u64> {
        let mut counts = self.counts.lock();
        let room = counts.take(&[Count::AuditLog], Instant::now()).is_ok();
        counts.not_audited += u64::from(!room);
        room.then(|| std::mem::take(&mut counts.not_audited))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stranger(address: &str) -> Vec<Count> {
        Attempt::Stranger { name: "Name".into(), address: address.parse().unwrap() }.counts()
    }

    #[test]
    fn one_address_never_uses_up_the_tries_of_a_name() {
        let (mut counts, start) = (Counts::default(), Instant::now());
        let mut guesses = 0;
        for second in 0..3600 {
            let now = start + Duration::from_secs(second);
            guesses +=
                u32::from(counts.take(&stranger(&format!("2001:db8::{second}")), now).is_ok());
            assert_eq!(counts.take(&stranger("192.0.2.1"), now), Ok(()), "at {second}");
            counts.give_back(&stranger("192.0.2.1"));
        }
        assert_eq!(guesses, 5 + 59);
    }

    #[test]
    fn many_addresses_share_the_tries_of_a_name() {
        let (mut counts, now) = (Counts::default(), Instant::now());
        let tries: Vec<_> =
            (0..21).map(|host| counts.take(&stranger(&format!("192.0.2.{host}")), now)).collect();
        assert_eq!(tries[19..], [Ok(()), Err(Duration::from_secs(20))]);
    }

    #[test]
    fn the_audit_log_takes_a_bounded_number_of_refusals() {
        let throttle = Throttle::default();
        assert_eq!((0..150).filter_map(|_| throttle.room_in_audit_log()).count(), 100);
        throttle.counts.lock().give_back(&[Count::AuditLog]);
        assert_eq!(throttle.room_in_audit_log(), Some(50));
    }
}
