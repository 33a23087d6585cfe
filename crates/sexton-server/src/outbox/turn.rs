//! One try at one message or digest, and what follows from it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{Notice, NoticeKind};
use sexton_store::{DELIVERY_LEASE, DeliveryLease, DeliveryResult, VaultKind, Wants};
use sexton_targets::{Delivery, Message, Receipts, Target};

use super::compose::Sender;
use crate::app::App;
use crate::error::Error;

const FIRST_DELAY: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(5);
/// After this many tries, which take some seconds, it is more than a hiccup and people are told.
const TRIES_UNTOLD: u32 = 3;
const AFTER_AN_ERROR: Duration = Duration::from_secs(2);

/// Delivers to a target for as long as it has something due and needs no rest.
pub async fn serve(app: App, target: String) {
    loop {
        match take(&app, &target).await {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => {
                tracing::warn!(target, "cannot deliver messages: {error}");
                return tokio::time::sleep(AFTER_AN_ERROR).await;
            }
        }
    }
}

/// Returns whether to ask for the next turn at once.
async fn take(app: &App, name: &str) -> Result<bool, Error> {
    let vault = app.current_vault().await?;
    let target = vault.targets.get(name);
    let wants = Wants {
        // A target that is added later may turn out to want them.
        resolves: target.is_none_or(Target::wants_resolves),
        digests: target.is_some_and(Target::takes_digests),
    };
    let owned = name.to_owned();
    let Some(turn) = app.transact(move |db| db.lease_delivery(&owned, wants)).await? else {
        return Ok(false);
    };
    let turn = Arc::new(turn);
    let sender = Sender { installation: &app.store.id, public_url: &app.public_url };
    let message = sender.compose(&turn.messages);
    let delivery = match target {
        Some(target) => unless_it_panics(try_under_lease(app, target, &turn, &message)).await,
        None => Delivery::Retry { after: None, why: vault.missing(VaultKind::Target, name) },
    };
    let gap = target.map_or(SignedDuration::ZERO, Target::min_gap);
    let tries = || turn.messages.iter().map(|message| message.tries);
    let (fate, rest, trouble) = match delivery {
        Delivery::Delivered => (DeliveryResult::Delivered, gap, None),
        Delivery::Refused { why } => {
            let trouble = notice(name, &message, &why, "It is not tried again by itself.");
            (DeliveryResult::Refused { why }, gap, Some(trouble))
        }
        Delivery::Retry { after, why } => {
            let tell_at = if target.is_some() { TRIES_UNTOLD } else { 1 };
            let tell = tries().any(|tries| tries == tell_at);
            let trouble =
                tell.then(|| notice(name, &message, &why, "It is tried until it arrives."));
            // What a service asks for holds for all of its messages, and an outage gets few tries.
            let rest = after.unwrap_or_default().max(gap).max(FIRST_DELAY);
            (
                DeliveryResult::Retry { after: backoff(tries().min().unwrap_or(1)).max(rest), why },
                rest,
                trouble,
            )
        }
    };
    let (settings, logged) = (app.settings().await?, trouble.clone());
    let end = move |db: &mut sexton_store::Db| match db.end_delivery(&turn, &fate, rest)? {
        true => db.add_notices(trouble.as_slice(), &settings, Timestamp::now()),
        false => Ok(()),
    };
    app.transact(end).await?;
    if let Some(notice) = logged {
        sexton_scheduler::log_notice(&notice);
        app.written.send_replace(());
    }
    Ok(rest.is_zero())
}

/// Makes a panic a failed try. Otherwise the same message would come first at every turn, and keep
/// all others from its target.
async fn unless_it_panics(delivery: impl Future<Output = Delivery>) -> Delivery {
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
        let (turn, address) = (self.1.clone(), address.to_owned());
        if let Err(error) = self.0.transact(move |db| db.note_reached(&turn, &address)).await {
            tracing::warn!(target = self.1.target, "an email may be sent twice: {error}");
        }
    }
}

async fn try_under_lease(
    app: &App,
    target: &Target,
    turn: &Arc<DeliveryLease>,
    message: &Message,
) -> Delivery {
    let receipts = StoredReceipts(app, turn);
    let renew = async {
        loop {
            tokio::time::sleep(DELIVERY_LEASE.unsigned_abs() / 3).await;
            let turn = turn.clone();
            // If the lease lapses, the worst is that the message arrives twice.
            let _ = app.transact(move |db| db.renew_delivery_lease(&turn)).await;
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

/// It belongs to no workflow, and the inbox counts repeats for each target.
fn notice(target: &str, message: &Message, why: &str, outlook: &str) -> (String, Notice) {
    let notice = Notice {
        kind: NoticeKind::Undelivered,
        trigger: Some(target.into()),
        run: message.run,
        title: format!("A message has not reached the target {target}"),
        body: format!("\"{}\" has not arrived: {why}. {outlook}", message.title),
        targets: Vec::new(),
    };
    (String::new(), notice)
}

#[cfg(test)]
mod tests {
    use super::Delivery;

    #[tokio::test]
    async fn a_try_that_panics_is_made_again_like_any_that_fails() {
        let delivery = super::unless_it_panics(async { panic!("a bug") }).await;
        assert!(matches!(delivery, Delivery::Retry { after: None, .. }), "{delivery:?}");
    }

    #[test]
    fn delays_double_up_to_their_cap() {
        let delays = [1, 2, 3, 9, 10, u32::MAX].map(|tries| super::backoff(tries).as_secs());
        assert_eq!(delays, [1, 2, 4, 256, 300, 300]);
    }
}
