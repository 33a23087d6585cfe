//! One try at one message, and what follows from it.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sexton_core::{Notice, NoticeKind};
use sexton_store::{Fate, OutboxMessage, TURN_LEASE, Turn, VaultKind};
use sexton_targets::{Delivery, Message, Severity, Target};

use crate::api::ApiError;
use crate::app::App;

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

/// Returns whether the next message may follow at once.
async fn take(app: &App, name: &str) -> Result<bool, ApiError> {
    let vault = app.current_vault().await?;
    let target = vault.targets.get(name);
    // A target that is added later may turn out to want them.
    let (wants_resolves, owned) = (target.is_none_or(Target::wants_resolves), name.to_owned());
    let Some(turn) = app.transact(move |db| db.take_turn(&owned, wants_resolves)).await? else {
        return Ok(false);
    };
    let delivery = match target {
        Some(target) => try_under_lease(app, target, &turn).await,
        None => Delivery::Retry { after: None, why: vault.missing(VaultKind::Target, name) },
    };
    let (tries, gap) = (turn.message.tries, target.map_or(SignedDuration::ZERO, Target::min_gap));
    let (fate, rest, trouble) = match delivery {
        Delivery::Delivered => (Fate::Delivered, gap, None),
        Delivery::Refused { why } => {
            let trouble = notice(&turn.message, &why, "It is not tried again by itself.");
            (Fate::Refused { why }, gap, Some(trouble))
        }
        Delivery::Retry { after, why } => {
            let tell = tries == if target.is_some() { TRIES_UNTOLD } else { 1 };
            let trouble =
                tell.then(|| notice(&turn.message, &why, "It is tried until it arrives."));
            // What a service asks for holds for all of its messages, and an outage gets few tries.
            let rest = after.unwrap_or_default().max(gap).max(FIRST_DELAY);
            (Fate::Retry { after: backoff(tries).max(rest), why }, rest, trouble)
        }
    };
    let (settings, logged) = (app.settings().await?, trouble.clone());
    let end = move |db: &mut sexton_store::Db| match db.end_turn(&turn, &fate, rest)? {
        true => db.add_notices(trouble.as_slice(), &settings, Timestamp::now()),
        false => Ok(()),
    };
    app.transact(end).await?;
    if let Some(notice) = logged {
        crate::scheduler::log_notice(&notice);
        app.written.send_replace(());
    }
    Ok(rest.is_zero())
}

async fn try_under_lease(app: &App, target: &Target, turn: &Turn) -> Delivery {
    let message = message(app, &turn.message);
    let renew = async {
        loop {
            tokio::time::sleep(TURN_LEASE.unsigned_abs() / 3).await;
            let turn = turn.clone();
            // If the lease lapses, the worst is that the message arrives twice.
            let _ = app.transact(move |db| db.renew_turn(&turn)).await;
        }
    };
    tokio::select! {
        delivery = app.outbox.courier.deliver(target, &message) => delivery,
        never = renew => never,
    }
}

fn backoff(tries: u32) -> SignedDuration {
    (FIRST_DELAY * (1 << tries.saturating_sub(1).min(16))).min(LONGEST_DELAY)
}

fn message(app: &App, stored: &OutboxMessage) -> Message {
    use NoticeKind::*;
    let OutboxMessage { id, workflow, trigger, kind, run, title, body, at, count, .. } =
        stored.clone();
    let installation = &app.store.id;
    let thread = format!("{installation}/{workflow}/{}", trigger.as_deref().unwrap_or_default());
    let page = run.map_or("inbox".into(), |run| format!("runs/{run}"));
    Message {
        // The time keeps ids apart after a backup has been restored.
        id: format!("{installation}-{id}-{:x}", at.as_millisecond()),
        kind: kind.to_string(),
        severity: match kind {
            DeadLetter | Missed | Refused | TriggerStopped | Workflow | Undelivered | Clock => {
                Severity::Error
            }
            Expired | QueueFull | Blocking | NoWorker | Coverage | Allowance | Alert => {
                Severity::Warning
            }
            Approval | Recovered => Severity::Info,
        },
        title,
        body,
        link: Some(format!("{}/{page}", app.public_url)),
        at,
        workflow: Some(workflow).filter(|name| !name.is_empty()),
        trigger,
        run,
        // These are no run's ending, so they must not hide the next failure in their incident.
        dedup_key: match kind {
            Approval | Blocking | NoWorker | Allowance | Workflow => format!("{thread}/{kind}"),
            _ => thread,
        },
        repeats: u32::try_from(count.saturating_sub(1)).unwrap_or(u32::MAX),
        resolves: kind == Recovered,
    }
}

/// It belongs to no workflow, and the inbox counts repeats for each target.
fn notice(message: &OutboxMessage, why: &str, outlook: &str) -> (String, Notice) {
    let notice = Notice {
        kind: NoticeKind::Undelivered,
        trigger: Some(message.target.clone()),
        run: message.run,
        title: format!("A message has not reached the target {}", message.target),
        body: format!("\"{}\" has not arrived: {why}. {outlook}", message.title),
        targets: Vec::new(),
    };
    (String::new(), notice)
}

#[cfg(test)]
mod tests {
    #[test]
    fn delays_double_up_to_their_cap() {
        let delays = [1, 2, 3, 9, 10, u32::MAX].map(|tries| super::backoff(tries).as_secs());
        assert_eq!(delays, [1, 2, 4, 256, 300, 300]);
    }
}
