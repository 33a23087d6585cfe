//! Gate 4: with `confirm`, a person must approve the run.

use super::{Facts, GateNotice, Verdict};
use crate::{NoticeKind, Run, after};

pub(crate) fn judge(facts: Facts<'_>, run: &Run) -> Verdict {
    if !run.policy.confirm() || run.approved || facts.is_forecast {
        return Verdict::Pass;
    }
    let by = after(facts.now, run.policy.confirm_within());
    let body = format!("Run {} starts only if somebody approves it by {by:.0}.", run.id);
    let notify =
        GateNotice { kind: NoticeKind::Approval, run: run.id, what: "needs approval", body };
    Verdict::AskApproval { by, notify }
}
