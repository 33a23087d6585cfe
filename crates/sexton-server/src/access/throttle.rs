//! Slows the guessing of passwords, without letting a guesser lock others out.
//!
//! Invariants:
//! - Wrong passwords are counted by name, and more strictly by name and address, so one address
//!   cannot use up a name's attempts. A right password costs nothing.
//! - An unknown name is counted and hashed like a real name, so no answer shows which names exist.
//! - A browser in which the person has signed in before has its own count and its own queue, so
//!   strangers cannot delay it.
//! - Each of the two queues hashes one password at a time, which bounds CPU and memory.
//!
//! Failure cases:
//! - A count is used up, or a queue is full: the attempt is refused, with the time to wait.
//! - A client hangs up during the hashing: the attempt still counts, and still holds its queue.
//! - Counts live in each node's memory: a restart clears them, and each further node allows as many
//!   attempts again.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::password;
use crate::error::{Error, ErrorKind};
use crate::lanes;

/// How many attempts may be in a queue.
const LONGEST_QUEUE: usize = 32;
/// A queue pauses this long after a wrong password, which bounds the guesses over all names, and
/// the CPU that they take.
const REST: Duration = Duration::from_millis(250);

/// Who is trying a password, which decides the limits that apply.
pub enum Attempt {
    Stranger {
        name: String,
        address: IpAddr,
    },
    /// Somebody with a credential of that person: a session, or the cookie of a known browser.
    Known {
        credential: i64,
    },
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Bucket {
    Name(String),
    NameFrom(String, IpAddr),
    Credential(i64),
    AuditLog,
}

impl Bucket {
    /// The bucket's size, and how long it takes to regain one attempt.
    fn size_and_refill(&self) -> (u32, Duration) {
        match self {
            Self::NameFrom(..) | Self::Credential(_) => (5, Duration::from_secs(60)),
            Self::Name(_) => (20, Duration::from_secs(20)),
            Self::AuditLog => (100, Duration::from_secs(60)),
        }
    }
}

impl Attempt {
    fn buckets(&self) -> Vec<Bucket> {
        match self {
            Self::Known { credential } => vec![Bucket::Credential(*credential)],
            Self::Stranger { name, address } => {
                // An IPv6 customer usually has a whole /64, so it counts as one address.
                let network = match address.to_canonical() {
                    IpAddr::V6(v6) => IpAddr::V6((v6.to_bits() >> 64 << 64).into()),
                    v4 => v4,
                };
                vec![
                    Bucket::NameFrom(name.to_lowercase(), network),
                    Bucket::Name(name.to_lowercase()),
                ]
            }
        }
    }
}

#[derive(Default)]
struct Buckets {
    /// When each bucket will be full again. Full buckets are left out.
    full_at: HashMap<Bucket, Instant>,
    not_audited: u64,
}

impl Buckets {
    /// Takes an attempt from each bucket, or returns how long to wait until all have one.
    fn take(&mut self, buckets: &[Bucket], now: Instant) -> Result<(), Duration> {
        self.full_at.retain(|_, at| *at > now);
        let wait = buckets.iter().filter_map(|bucket| {
            let (burst, each) = bucket.size_and_refill();
            Some((*self.full_at.get(bucket)? - now).saturating_sub(each * (burst - 1)))
        });
        if let Some(wait) = wait.max().filter(|wait| !wait.is_zero()) {
            return Err(wait);
        }
        for bucket in buckets {
            *self.full_at.entry(bucket.clone()).or_insert(now) += bucket.size_and_refill().1;
        }
        Ok(())
    }

    fn give_back(&mut self, buckets: &[Bucket]) {
        for bucket in buckets {
            self.full_at.entry(bucket.clone()).and_modify(|at| *at -= bucket.size_and_refill().1);
        }
    }
}

/// Hashes one password at a time, as each hash takes a core and 19 MiB.
struct HashQueue {
    places: Semaphore,
    hashing: Arc<Semaphore>,
}

impl Default for HashQueue {
    fn default() -> Self {
        Self { places: Semaphore::new(LONGEST_QUEUE), hashing: Arc::new(Semaphore::new(1)) }
    }
}

impl HashQueue {
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let _place =
            self.places.try_acquire().map_err(|_| too_many(REST * LONGEST_QUEUE as u32))?;
        let hashing = self.hashing.clone().acquire_owned().await.map_err(Error::internal)?;
        // The permit moves into the work, which goes on even if the caller hangs up.
        lanes::blocking(move || (work(), hashing).0).await
    }
}

fn too_many(wait: Duration) -> Error {
    let seconds = wait.as_secs() + 1;
    let detail = format!("there have been too many tries; try again in {seconds} seconds");
    Error::new(ErrorKind::Throttled, detail)
}

#[derive(Default)]
pub struct Throttle {
    buckets: Arc<Mutex<Buckets>>,
    strangers: HashQueue,
    known: HashQueue,
}

impl Throttle {
    /// Checks a password. With no hash the answer is false, and takes just as long.
    pub async fn verify(
        &self,
        attempt: &Attempt,
        typed: String,
        hash: Option<String>,
    ) -> Result<bool, Error> {
        let queue =
            if matches!(attempt, Attempt::Known { .. }) { &self.known } else { &self.strangers };
        let (all, buckets) = (self.buckets.clone(), attempt.buckets());
        // The attempt is counted when its turn comes, so a flood cannot create buckets faster than
        // passwords are hashed.
        queue
            .run(move || {
                all.lock().take(&buckets, Instant::now()).map_err(too_many)?;
                let right = password::verify(&typed, hash.as_deref());
                match right {
                    true => all.lock().give_back(&buckets),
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

    /// Returns `None` if too many refused sign-ins have been audited lately. Otherwise returns how
    /// many have been left out since the last entry.
    pub fn room_in_audit_log(&self) -> Option<u64> {
        let mut buckets = self.buckets.lock();
        let room = buckets.take(&[Bucket::AuditLog], Instant::now()).is_ok();
        buckets.not_audited += u64::from(!room);
        room.then(|| std::mem::take(&mut buckets.not_audited))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stranger(address: &str) -> Vec<Bucket> {
        Attempt::Stranger { name: "Name".into(), address: address.parse().unwrap() }.buckets()
    }

    #[test]
    fn one_address_never_uses_up_the_tries_of_a_name() {
        let (mut buckets, start) = (Buckets::default(), Instant::now());
        let mut guesses = 0;
        for second in 0..3600 {
            let now = start + Duration::from_secs(second);
            guesses +=
                u32::from(buckets.take(&stranger(&format!("2001:db8::{second}")), now).is_ok());
            assert_eq!(buckets.take(&stranger("192.0.2.1"), now), Ok(()), "at {second}");
            buckets.give_back(&stranger("192.0.2.1"));
        }
        assert_eq!(guesses, 5 + 59);
    }

    #[test]
    fn many_addresses_share_the_tries_of_a_name() {
        let (mut buckets, now) = (Buckets::default(), Instant::now());
        let tries: Vec<_> =
            (0..21).map(|host| buckets.take(&stranger(&format!("192.0.2.{host}")), now)).collect();
        assert_eq!(tries[19..], [Ok(()), Err(Duration::from_secs(20))]);
    }

    #[test]
    fn the_audit_log_takes_a_bounded_number_of_refusals() {
        let throttle = Throttle::default();
        assert_eq!((0..150).filter_map(|_| throttle.room_in_audit_log()).count(), 100);
        throttle.buckets.lock().give_back(&[Bucket::AuditLog]);
        assert_eq!(throttle.room_in_audit_log(), Some(50));
    }
}
