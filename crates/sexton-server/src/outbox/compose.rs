//! Composes what a target receives: one stored message, or a digest of many.

use std::cmp::Reverse;
use std::fmt::Write;

use foldhash::HashMap;
use sexton_core::NoticeKind;
use sexton_net::one_line;
use sexton_store::OutboxMessage;
use sexton_targets::{Message, Severity};

/// In bytes. An email carries the whole digest, and a chat's is cut shorter.
const LONGEST_DIGEST: usize = 15_000;

pub struct Sender<'a> {
    pub installation: &'a str,
    pub public_url: &'a str,
}

impl Sender<'_> {
    /// `stored` is in order of id.
    pub fn compose(&self, stored: &[OutboxMessage]) -> Message {
        match stored {
            [first, .., last] => self.digest(stored, first, last),
            _ => stored.first().map(|only| self.single(only)).unwrap_or_default(),
        }
    }

    fn single(&self, stored: &OutboxMessage) -> Message {
        use NoticeKind::*;
        let OutboxMessage { id, workflow, trigger, kind, run, title, body, at, count, .. } =
            stored.clone();
        let installation = self.installation;
        let thread =
            format!("{installation}/{workflow}/{}", trigger.as_deref().unwrap_or_default());
        let page = if kind.is_about_deadline() { "plan" } else { "inbox" };
        let page = run.map_or(page.into(), |run| format!("runs/{run}"));
        Message {
            // The time keeps ids apart after a backup has been restored.
            id: format!("{installation}-{id}-{:x}", at.as_millisecond()),
            kind: kind.to_string(),
            severity: match kind {
                DeadLetter | Missed | Refused | TriggerStopped | Workflow | Undelivered | Clock
                | AtRisk | DeadlineMissed => Severity::Error,
                Expired | QueueFull | Blocking | NoWorker | Coverage | Calendar | Allowance
                | Alert => Severity::Warning,
                Approval | Recovered | DeadlineResolved => Severity::Info,
            },
            title,
            body,
            link: Some(format!("{}/{page}", self.public_url)),
            at,
            workflow: Some(workflow).filter(|name| !name.is_empty()),
            trigger,
            run,
            // These kinds are not a run's outcome. They get their own key, so that their incident
            // does not hide the next failure.
            dedup_key: match kind {
                Approval | Blocking | NoWorker | Allowance | Workflow => format!("{thread}/{kind}"),
                _ if kind.is_about_deadline() => format!("{thread}/deadline"),
                _ => thread,
            },
            repeats: u32::try_from(count.saturating_sub(1)).unwrap_or(u32::MAX),
            resolves: kind.resolves(),
        }
    }

    fn digest(
        &self,
        all: &[OutboxMessage],
        first: &OutboxMessage,
        last: &OutboxMessage,
    ) -> Message {
        let total: u64 = all.iter().map(|message| message.count).sum();
        let causes = by_cause(all);
        let commonest = causes.last().map_or(last, |alike| alike[0]);
        let in_inbox = all.iter().any(|message| message.kind.is_notification());
        let newest = self.single(last);
        Message {
            // Mail programs hide a second message with the same id, so each set of messages gets
            // its own id.
            id: format!("{}-{}-{total}", newest.id, first.id),
            kind: "digest".into(),
            title: format!("{total} messages from Sexton, such as: {}", commonest.title),
            body: list(&causes, all.len()),
            link: Some(format!("{}/{}", self.public_url, if in_inbox { "inbox" } else { "runs" })),
            at: last.at,
            ..Message::default()
        }
    }
}

/// Groups messages that differ only in their numbers, such as a run's id and time. The rarest cause
/// comes first, so that a flood does not hide it. Each group starts with its newest message.
fn by_cause(all: &[OutboxMessage]) -> Vec<Vec<&OutboxMessage>> {
    let mut causes = HashMap::<_, Vec<_>>::default();
    for message in all.iter().rev() {
        let words = message.body.replace(|letter: char| letter.is_ascii_digit(), "");
        causes.entry((<&str>::from(message.kind), words)).or_default().push(message);
    }
    let mut kinds = HashMap::<_, usize>::default();
    all.iter().for_each(|message| *kinds.entry(<&str>::from(message.kind)).or_default() += 1);
    let mut causes: Vec<_> = causes.into_values().collect();
    causes.sort_by_key(|alike| {
        (alike.len(), kinds[<&str>::from(alike[0].kind)], Reverse(alike[0].id))
    });
    causes
}

/// Lists each cause's newest message in full, followed by the titles of the similar messages.
fn list(causes: &[Vec<&OutboxMessage>], mut left: usize) -> String {
    let mut text = String::new();
    for (index, message) in causes.iter().flat_map(|alike| alike.iter().enumerate()) {
        if text.len() > LONGEST_DIGEST {
            return format!("{text}\n\nAnd {left} more.");
        }
        let mut title = one_line(&message.title, 200);
        if message.count > 1 {
            let _ = write!(title, " ({} times)", message.count);
        }
        let _ = match index {
            0 => write!(text, "\n\n{title}\n{}", one_line(&message.body, 300)),
            1 => write!(text, "\nLike it: {title}"),
            _ => write!(text, "; {title}"),
        };
        left -= 1;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed(id: i64, why: &str) -> OutboxMessage {
        let message = serde_json::json!({
            "id": id, "target": "ops", "workflow": format!("w{id}"), "kind": "dead_letter",
            "title": format!("w{id} failed"), "body": format!("Run {id} ended failed. {why}"),
            "at": "2027-01-04T09:00:00Z", "count": 1, "status": "queued", "tries": 0,
        });
        serde_json::from_value(message).unwrap()
    }

    fn compose(stored: &[OutboxMessage]) -> Message {
        Sender { installation: "i", public_url: "http://127.0.0.1" }.compose(stored)
    }

    #[test]
    fn a_digest_leads_with_the_odd_one_out() {
        let twice = OutboxMessage { count: 2, ..failed(3, "No route") };
        let all = [failed(1, "No route"), failed(2, "No funds"), twice, failed(40, "No route")];
        let digest = compose(&all);
        assert_eq!(digest.title, "5 messages from Sexton, such as: w40 failed");
        assert_eq!(
            digest.body.trim(),
            "w2 failed\nRun 2 ended failed. No funds\n\n\
             w40 failed\nRun 40 ended failed. No route\nLike it: w3 failed (2 times); w1 failed"
        );
        assert_eq!(digest.id, compose(&all).id);
        assert!([&all[1..], &all[..3], &all[3..]].iter().all(|some| compose(some).id != digest.id));
    }

    #[test]
    fn a_long_digest_counts_what_it_leaves_out() {
        let body = compose(&Vec::from_iter((1..=2000).map(|id| failed(id, "No route")))).body;
        let left_out = 2000 - (body.matches(" failed").count() - 1);
        assert!(body.len() < 16_000 && body.ends_with(&format!("And {left_out} more.")), "{body}");
    }
}
