//! Attempts to deliver a target's next message or digest, and stores the result.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{Notice, NoticeKind};
use sexton_store::{
    DELIVERY_LEASE, DeliveryLease, DeliveryResult, OutboxMessage, VaultKind, Wants,
};
use sexton_targets::{Delivery, Message, Receipts, Target};

use super::compose::Sender;
use crate::app::App;
use crate::error::Error;

const FIRST_DELAY: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(5);
/// The inbox is told after this many failed attempts, so that a brief outage bothers nobody.
const TRIES_BEFORE_NOTICE: u32 = 3;
const AFTER_AN_ERROR: Duration = Duration::from_secs(2);

/// Delivers to a target until nothing is due, or the target needs a pause.
pub async fn serve(app: App, target: String) {
    loop {
        match deliver_next(&app, &target).await {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => {
                tracing::warn!(target, "cannot deliver messages: {error}");
                return tokio::time::sleep(AFTER_AN_ERROR).await;
            }
        }
    }
}

/// Leases the target's next delivery and attempts it. Returns whether to go on at once.
async fn deliver_next(app: &App, name: &str) -> Result<bool, Error> {
    let vault = app.current_vault().await?;
    let target = vault.targets.get(name);
    let wants = Wants {
        // If the target is not defined, keep its `recovered` messages: it may be added later as a
        // kind that needs them.
        resolves: target.is_none_or(Target::wants_resolves),
        digests: target.is_some_and(Target::takes_digests),
    };
    let (owned, projects) =
        (name.to_owned(), target.map(Target::projects).cloned().unwrap_or_default());
    // A default target simply gets less. A policy that names a target must learn that it may not.
    let is_default = app.settings().await?.default_targets.contains(name);
    let why = (!is_default).then(|| format!("the target `{name}` is kept to other projects"));
    let lease = move |db: &mut sexton_store::Db| {
        if !projects.is_all() {
            db.turn_away_messages(&owned, &projects, why.as_deref())?;
        }
        db.lease_delivery(&owned, wants)
    };
    let Some(lease) = app.transact(lease).await? else {
        return Ok(false);
    };
    let lease = Arc::new(lease);
    let sender = Sender { installation: &app.store.id, public_url: &app.public_url };
    let message = sender.compose(&lease.messages);
    let is_for = |target: &Target, message: &OutboxMessage| {
        target.projects().contains(message.project.as_deref().unwrap_or_default())
    };
    let delivery = match target {
        // Such a message was stored in the last instant, and the next try turns it away.
        Some(target) if !lease.messages.iter().all(|message| is_for(target, message)) => {
            Delivery::Retry { after: None, why: "it is for another project".into() }
        }
        Some(target) => catch_panic(try_under_lease(app, target, &lease, &message)).await,
        None => Delivery::Retry { after: None, why: vault.missing(VaultKind::Target, name) },
    };
    let gap = target.map_or(SignedDuration::ZERO, Target::min_gap);
    let tries = || lease.messages.iter().map(|message| message.tries);
    let (result, pause, failure) = match delivery {
        Delivery::Delivered => (DeliveryResult::Delivered, gap, None),
        Delivery::Refused { why } => {
            let failure = notice(name, &message, &why, "It is not tried again by itself.");
            (DeliveryResult::Refused { why }, gap, Some(failure))
        }
        Delivery::Retry { after, why } => {
            let tell_at = if target.is_some() { TRIES_BEFORE_NOTICE } else { 1 };
            let tell = tries().any(|tries| tries == tell_at);
            let failure =
                tell.then(|| notice(name, &message, &why, "It is tried until it arrives."));
            // The whole target pauses: a service's `Retry-After` applies to all its messages, and
            // an outage should get few attempts.
            let pause = after.unwrap_or_default().max(gap).max(FIRST_DELAY);
            (
                DeliveryResult::Retry {
                    after: backoff(tries().min().unwrap_or(1)).max(pause),
                    why,
                },
                pause,
                failure,
            )
        }
    };
    let (settings, logged) = (app.settings().await?, failure.clone());
    let end = move |db: &mut sexton_store::Db| match db.end_delivery(&lease, &result, pause)? {
        true => db.add_notices(failure.as_slice(), &settings, Timestamp::now()),
        false => Ok(()),
    };
    app.transact(end).await?;
    if let Some(notice) = logged {
        sexton_scheduler::log_notice(&notice);
        app.written.send_replace(());
    }
    Ok(pause.is_zero())
}

/// Turns a panic into a failed attempt. Otherwise the same message would always come first, and
/// block all others for its target.
async fn catch_panic(delivery: impl Future<Output = Delivery>) -> Delivery {
    AssertUnwindSafe(delivery).catch_unwind().await.unwrap_or_else(|_| Delivery::Retry {
        after: None,
        why: "Sexton failed while sending it; the server's log says where".into(),
    })
}

/// Keeps an email's receipts in the database, where a restart and other nodes find them.
struct StoredReceipts<'a>(&'a App, &'a Arc<DeliveryLease>);

impl Receipts for StoredReceipts<'_> {
    fn has(&self, address: &str) -> bool {
        self.1.reached.iter().any(|reached| reached == address)
    }

    async fn add(&self, address: &str) {
        let (lease, address) = (self.1.clone(), address.to_owned());
        if let Err(error) = self.0.transact(move |db| db.note_reached(&lease, &address)).await {
            tracing::warn!(target = self.1.target, "an email may be sent twice: {error}");
        }
    }
}

async fn try_under_lease(
    app: &App,
    target: &Target,
    lease: &Arc<DeliveryLease>,
    message: &Message,
) -> Delivery {
    let receipts = StoredReceipts(app, lease);
    let renew = async {
        loop {
            tokio::time::sleep(DELIVERY_LEASE.unsigned_abs() / 3).await;
            let lease = lease.clone();
            // If the lease lapses, the worst is that the message arrives twice.
            let _ = app.transact(move |db| db.renew_delivery_lease(&lease)).await;
        }
    };
    tokio::select! {
        delivery = app.outbox.client.deliver_with(target, message, &receipts) => delivery,
        never = renew => never,
    }
}

fn backoff(tries: u32) -> SignedDuration {
    (FIRST_DELAY * (1 << tries.saturating_sub(1).min(16))).min(LONGEST_DELAY)
}

/// The notice that a message has not arrived. It has no workflow, and names the target as its
/// trigger, so that the inbox counts repeats for each target.
fn notice(target: &str, message: &Message, why: &str, what_next: &str) -> (String, Notice) {
    let notice = Notice {
        kind: NoticeKind::Undelivered,
        trigger: Some(target.into()),
        run: message.run,
        date: None,
        title: format!("A message has not reached the target {target}"),
        body: format!("\"{}\" has not arrived: {why}. {what_next}", message.title),
        targets: Vec::new(),
    };
    (String::new(), notice)
}

#[cfg(test)]
mod tests {
    use super::Delivery;

    #[tokio::test]
    async fn a_try_that_panics_is_made_again_like_any_that_fails() {
        let delivery = super::catch_panic(async { panic!("a bug") }).await;
        assert!(matches!(delivery, Delivery::Retry { after: None, .. }), "{delivery:?}");
    }

    #[test]
    fn delays_double_up_to_their_cap() {
        let delays = [1, 2, 3, 9, 10, u32::MAX].map(|tries| super::backoff(tries).as_secs());
        assert_eq!(delays, [1, 2, 4, 256, 300, 300]);
    }
}
