//! Spending: what the caps leave room for, and charging usage as it is known.
//!
//! - A call is granted only if its worst case fits in the run's budget and in every allowance, so
//!   calls never pass a limit. Usage that a command reports can, and stops the run afterwards.
//! - A started run reserves what is left of its budget, or its calls in flight if they come to
//!   more.
//! - A call that only reservations keep out waits, because they may be given back.
//! - A granted call whose usage never comes back is charged all that it reserved.
//! - A child's model calls may use a share of what is left of its parent's budget, so children that
//!   run side by side cannot pass it together. The parent stops reserving that share, and only the
//!   child charges the allowances.

use jiff::Timestamp;
use sexton_workflow::{Cost, Status, StepKind, Usage};

use super::items::max_parallel;
use crate::{
    Account, Allowance, Awaited, Call, Charge, Decision, Ending, NoticeKind, Reason, Result, Run,
    StepState, TaskId,
};

/// The shares of an allowance, in percent, at which people are notified.
const NOTIFIED_SHARES: [u8; 2] = [100, 80];
const MILLION: u128 = 1_000_000;

/// What may still be spent; `u64::MAX` where nothing limits it.
#[derive(Clone, Copy)]
struct Headroom {
    input_tokens: u64,
    output_tokens: u64,
    tokens: u64,
    cost: u64,
}

/// Which measures of a run's model calls some budget or allowance limits.
#[derive(Clone, Copy)]
pub(super) struct Caps {
    pub cost: bool,
    pub input: bool,
    pub output: bool,
}

/// Whether a call fits under the caps.
pub(super) enum Fit {
    /// With this output limit.
    Now(u64),
    /// Only reservations keep it out, or would lower its limit.
    Later,
    Never,
}

fn left(limit: u64, taken: u64) -> u64 {
    if limit == 0 { u64::MAX } else { limit.saturating_sub(taken) }
}

impl Headroom {
    fn of_budget(budget: Usage, taken: Usage) -> Self {
        let Usage { input_tokens, output_tokens, cost } = budget.zip(taken, left);
        Self { input_tokens, output_tokens, tokens: u64::MAX, cost: cost.0 }
    }

    fn of_allowance(allowance: Allowance, taken: Usage) -> Self {
        let mut headroom = Self::of_budget(Usage::default(), taken);
        headroom.narrow(allowance, taken);
        headroom
    }

    fn narrow(&mut self, allowance: Allowance, taken: Usage) {
        let tokens = taken.input_tokens.saturating_add(taken.output_tokens);
        self.tokens = self.tokens.min(left(allowance.tokens, tokens));
        self.cost = self.cost.min(left(allowance.cost.0, taken.cost.0));
    }

    /// The largest output limit that fits after the prompt, if that is of use to the call.
    fn output_limit(self, call: &Call) -> Option<u64> {
        let prompt = worst_case(call, 0);
        if prompt.input_tokens > self.input_tokens.min(self.tokens) || prompt.cost.0 > self.cost {
            return None;
        }
        let rate = call.rates.map_or(0, |rates| u128::from(rates.output.0));
        let affordable = (u128::from(self.cost - prompt.cost.0) * MILLION).checked_div(rate);
        let affordable =
            affordable.and_then(|tokens| u64::try_from(tokens).ok()).unwrap_or(u64::MAX);
        let tokens = self.tokens.saturating_sub(prompt.input_tokens);
        let limit = call.output_tokens.min(self.output_tokens).min(tokens).min(affordable);
        (limit >= call.least_output_tokens.max(1).min(call.output_tokens)).then_some(limit)
    }
}

pub(super) fn worst_case(call: &Call, output_tokens: u64) -> Usage {
    let price =
        |tokens: u64, rate: Cost| (u128::from(tokens) * u128::from(rate.0)).div_ceil(MILLION);
    let cost = call.rates.map_or(0, |rates| {
        price(call.input_tokens, rates.input) + price(output_tokens, rates.output)
    });
    Usage { input_tokens: call.input_tokens, output_tokens, cost: Cost::saturating(cost) }
}

/// What the calls in flight have reserved.
fn in_flight(run: &Run) -> Usage {
    let calls = run.tasks().filter_map(|(_, state)| state.call.as_ref()?.reserved);
    let open = run.tasks().flat_map(|(_, state)| &state.open_calls).map(|call| call.reserved);
    calls.chain(open).fold(Usage::default(), |sum, reserved| sum + reserved)
}

/// What the run's children have not yet spent of their shares.
fn lent(run: &Run) -> Usage {
    run.tasks().fold(Usage::default(), |sum, (_, state)| match state.awaited() {
        Some(Awaited::Child(child)) => sum + (child.share - child.spent),
        _ => sum,
    })
}

/// The caps on a run's model calls: its budget, and its share of its parent's. Zero is no limit.
fn call_budget(run: &Run) -> Usage {
    let share = run.parent.as_ref().map(|parent| parent.share).unwrap_or_default();
    run.policy.budget().zip(share, |a, b| if a == 0 || b == 0 { a.max(b) } else { a.min(b) })
}

/// A message about the budget limit that usage has reached, if any.
fn reached_cap(budget: Usage, usage: Usage) -> Option<String> {
    match budget.zip(usage, left) {
        Usage { cost: Cost(0), .. } => {
            Some(format!("It spent {} of a budget of {}.", usage.cost, budget.cost))
        }
        Usage { input_tokens: 0, .. } => Some(format!(
            "It used {} input tokens of a budget of {}.",
            usage.input_tokens, budget.input_tokens
        )),
        Usage { output_tokens: 0, .. } => Some(format!(
            "It used {} output tokens of a budget of {}.",
            usage.output_tokens, budget.output_tokens
        )),
        _ => None,
    }
}

/// The title and body of the notice for a share that the account has newly reached.
fn due_notice(account: &mut Account, now: Timestamp) -> Option<(String, String)> {
    let percent = account.percent_spent();
    let is_reached = |share: &u8| account.exhausted || percent >= u64::from(*share);
    let share = NOTIFIED_SHARES.into_iter().find(is_reached).filter(|it| *it > account.notified)?;
    account.notified = share;
    let (name, renews) = (account.describe(), account.period_end(now));
    let state = match percent < u64::from(share) {
        true => format!(
            "A model call did not fit in what was left of {name}, so it counts as used up, and \
             runs that call models are refused."
        ),
        false => format!("{percent}% of {name} is spent."),
    };
    Some((format!("has brought {name} to {share}%"), format!("{state} It renews at {renews}.")))
}

impl Decision<'_> {
    pub(super) fn caps(&mut self, run: &Run) -> Result<Caps> {
        let mut room = Headroom::of_budget(call_budget(run), Usage::default());
        let workflow = self.definition(run.revision)?;
        for account in self.store.accounts(&workflow.project)? {
            room.narrow(account.allowance, Usage::default());
        }
        let (cost, both) = (room.cost < u64::MAX, room.cost.min(room.tokens));
        let (input, output) = (both.min(room.input_tokens), both.min(room.output_tokens));
        Ok(Caps { cost, input: input < u64::MAX, output: output < u64::MAX })
    }

    pub(super) fn fit(&mut self, run: &Run, call: &Call) -> Result<Fit> {
        let (alone, shared) = self.headroom(run)?;
        Ok(match alone.output_limit(call) {
            None => Fit::Never,
            limit if shared.output_limit(call) < limit => Fit::Later,
            Some(limit) => Fit::Now(limit),
        })
    }

    /// The share of a run's budget for the child that a task calls. What is left is divided among
    /// the calls and children that could come before this one has ended.
    pub(super) fn share_for_child(&mut self, run: &Run, task: TaskId) -> Result<Usage> {
        let budget = call_budget(run);
        if budget == Usage::default() {
            return Ok(budget);
        }
        let workflow = self.definition(run.revision)?;
        let later = workflow.steps_after(task.step);
        let is_child =
            |(_, state): &(_, &StepState)| matches!(state.awaited(), Some(Awaited::Child(_)));
        let claims = workflow.steps.iter().zip(run.steps.iter()).zip(later).map(
            |((step, state), is_later)| {
                let spends = step.calls_models() || matches!(step.kind, StepKind::Workflow(_));
                let left = state.items.as_ref().map(|it| it.total - it.done - it.failed);
                match &step.for_each {
                    _ if !spends || is_later || state.status.is_ended() => 0,
                    Some(_) => max_parallel(&run.policy, step).min(left.unwrap_or(u32::MAX)),
                    None => 1,
                }
            },
        );
        let rivals =
            claims.sum::<u32>().saturating_sub(run.tasks().filter(is_child).count() as u32);
        let left = budget - (run.spent() + in_flight(run) + lent(run));
        // At least one, as zero would mean no limit.
        let share =
            |cap, left: u64| if cap == 0 { 0 } else { (left / u64::from(rivals.max(1))).max(1) };
        Ok(budget.zip(left, share))
    }

    /// Counts what a child has newly spent against its parent's budget.
    pub(super) fn charge_for_child(&mut self, run: &mut Run, usage: Usage) -> Result<()> {
        run.children_usage += usage;
        self.update_reservation(run)?;
        if usage == Usage::default() {
            return Ok(());
        }
        self.tell_parent(run);
        match reached_cap(run.policy.budget(), run.spent()) {
            Some(message) => {
                self.stop(run, Ending::new(Status::OverBudget, Reason::Budget, message))
            }
            None => Ok(()),
        }
    }

    /// Finds the budget or allowance that limits a call to `granted` output tokens, which was too
    /// few, or to no grant at all. An allowance is marked to refuse later runs that call models.
    /// Reservations are ignored here, because they may be given back.
    pub(super) fn blame(
        &mut self,
        run: &Run,
        call: &Call,
        granted: Option<u64>,
    ) -> Result<(Reason, String)> {
        if Headroom::of_budget(call_budget(run), run.spent()).output_limit(call) <= granted {
            let is_own = call_budget(run) == run.policy.budget();
            let limit = if is_own { "its budget" } else { "its share of its parent's budget" };
            return Ok((Reason::Budget, limit.into()));
        }
        let workflow = self.definition(run.revision)?;
        let (mut name, mut notices) = (None, Vec::new());
        for account in self.store.accounts(&workflow.project)? {
            account.roll(self.now);
            let allowance = account.allowance;
            let limit = |taken| Headroom::of_allowance(allowance, taken).output_limit(call);
            if limit(account.spent) > granted {
                continue;
            }
            name.get_or_insert(account.describe());
            if limit(Usage::default()).is_some() {
                account.exhausted = true;
                notices.extend(due_notice(account, self.now));
            } else if !account.oversized.contains(&(self.loaded.id, run.revision)) {
                account.oversized.push((self.loaded.id, run.revision));
            }
        }
        self.notify_of_shares(run, notices);
        // With no name, the allowance has been raised or renewed since the call was granted.
        Ok((Reason::Allowance, name.unwrap_or_else(|| "an allowance".into())))
    }

    fn notify_of_shares(&mut self, run: &Run, notices: Vec<(String, String)>) {
        for (what, body) in notices {
            self.notify(NoticeKind::Allowance, None, Some(run.id), &what, body);
        }
    }

    /// What a run's next call could spend if nothing were reserved, and what it can spend now.
    fn headroom(&mut self, run: &Run) -> Result<(Headroom, Headroom)> {
        let (budget, calls) = (call_budget(run), in_flight(run));
        let mut alone = Headroom::of_budget(budget, run.spent());
        let mut shared = Headroom::of_budget(budget, run.spent() + calls + lent(run));
        let workflow = self.definition(run.revision)?;
        for account in self.store.accounts(&workflow.project)? {
            account.roll(self.now);
            let own =
                if run.reserved_in.contains(&account.id) { run.reserved } else { Usage::default() };
            alone.narrow(account.allowance, account.spent);
            shared.narrow(account.allowance, account.spent + (account.reserved - own) + calls);
        }
        Ok((alone, shared))
    }

    /// Reserves in each allowance what the run may still spend, which is nothing once it has ended.
    pub(super) fn update_reservation(&mut self, run: &mut Run) -> Result<()> {
        let wanted = match run.status.is_ended() {
            true => Usage::default(),
            false => {
                (run.policy.budget() - (run.spent() + lent(run))).zip(in_flight(run), u64::max)
            }
        };
        if wanted == run.reserved {
            return Ok(());
        }
        let workflow = self.definition(run.revision)?;
        let held_in = std::mem::take(&mut run.reserved_in);
        for account in self.store.accounts(&workflow.project)? {
            if held_in.contains(&account.id) {
                account.reserved -= run.reserved;
            }
            account.reserved += wanted;
            account.waiters.note_reservation(run.id, wanted);
            self.effects.wake.extend(account.next_to_wake().filter(|id| *id != self.loaded.id));
            run.reserved_in.extend((wanted != Usage::default()).then_some(account.id));
        }
        run.reserved = wanted;
        Ok(())
    }

    /// Enters usage in the run, the ledger and the allowances, and stops a run that is at a cap.
    pub(crate) fn charge(
        &mut self,
        run: &mut Run,
        model: Option<String>,
        usage: Usage,
    ) -> Result<()> {
        run.usage += usage;
        self.update_reservation(run)?;
        if usage == Usage::default() {
            return Ok(());
        }
        self.tell_parent(run);
        let project = self.definition(run.revision)?.project.clone();
        let budget = run.policy.budget();
        let mut ending = reached_cap(budget, run.spent()).map(|message| (Reason::Budget, message));
        let mut notices = Vec::new();
        for account in self.store.accounts(&project)? {
            account.roll(self.now);
            account.spent += usage;
            self.effects.wake.extend(account.next_to_wake().filter(|id| *id != self.loaded.id));
            notices.extend(due_notice(account, self.now));
            // A run that has reserved its budget may spend it, whatever the others have done.
            let mut limits = account.limits(account.spent).zip(account.limits(budget));
            let reserved = run.reserved_in.contains(&account.id);
            if limits.any(|((limit, spent), (_, own))| spent >= limit && (own == 0 || !reserved)) {
                ending.get_or_insert((
                    Reason::Allowance,
                    format!("It was stopped: {} is used up.", account.describe()),
                ));
            }
        }
        self.notify_of_shares(run, notices);
        self.effects.charges.push(Charge { project, model, usage });
        match ending {
            Some((reason, message)) => {
                self.stop(run, Ending::new(Status::OverBudget, reason, message))
            }
            None => Ok(()),
        }
    }
}
