//! Budgets, allowances, and model calls that are reserved before they are made.

use jiff::Timestamp;
use sexton_core::{
    Account, Action, Allowance, Call, CallAnswer, CallRequest, Effects, ExecutionId, Input, Memory,
    Node, Outcome, Period, Rates, Reason, Report, Rules, Run, Settlement,
};
use sexton_workflow::{Cost, Policy, Status, Usage};

use crate::case::{case, deploying, every, time};

#[test]
#[rustfmt::skip]
fn a_run_stops_when_it_reaches_a_cap() {
    for (budget, script, expected) in [
        ("output_tokens: 100", "{takes: 1m, output_tokens: 99}", "succeeded 00:00..00:01"),
        ("output_tokens: 100", "{takes: 1m, output_tokens: 100}", "over_budget (budget) 00:00..00:01"),
        ("input_tokens: 100", "{takes: 1m, input_tokens: 60, result: fail}", "over_budget (budget) 00:00..00:02"),
        ("cost: 0.8", "{takes: 1m, cost: 0.1, result: fail}", "over_budget (budget) 00:00..00:08"),
    ] {
        case(every("1d", &format!("budget: {{{budget}}}, retries: 20, retry_delay: 0s"))).work(script).until("01:00").expect(&[&format!("00:00 {expected}")]);
    }
    case(every("1d", "budget: {cost: 1}") + ", steps: [{id: a, run: a}, {id: b, run: b, needs: []}]")
        .with("steps: {a: {takes: 1m, cost: 2}, b: {takes: 1h}}").until("02:00").expect(&["00:00 over_budget (budget) 00:00..00:01"]);
}

#[test]
#[rustfmt::skip]
fn an_allowance_refuses_queues_and_stops() {
    let play = |policy, script| case(every("10m", policy)).with("allowance: {cost: 10}").work(script).until("00:39");
    play("budget: {cost: 5}", "{takes: 1m, cost: 3}")
        .expect(&["00:00 succeeded 00:00..00:01", "00:10 succeeded 00:10..00:11", "00:20 refused (allowance)", "00:30 refused (allowance)"]);
    play("budget: {cost: 6}, overlap: allow", "{takes: 15m, cost: 1}")
        .expect(&["00:00 succeeded 00:00..00:15", "00:10 succeeded 00:15..00:30", "00:20 running 00:30..", "00:30 queued (allowance)"]);
    play("budget: {cost: 6}, overlap: replace", "{takes: 15m}, {takes: 15m}, {takes: 1m}")
        .expect(&["00:00 replaced (overlap) 00:00..00:10", "00:10 replaced (overlap) 00:10..00:20", "00:20 succeeded 00:20..00:21", "00:30 succeeded 00:30..00:31"]);
    play("", "{takes: 1m, cost: 4}")
        .expect(&["00:00 succeeded 00:00..00:01", "00:10 succeeded 00:10..00:11", "00:20 over_budget (allowance) 00:20..00:21", "00:30 refused (allowance)"])
        .notified(&["00:11 allowance", "00:21 allowance", "00:21 dead_letter", "00:30 refused"]);
}

#[test]
#[rustfmt::skip]
fn a_triggers_caps_merge_with_the_workflows_one_by_one() {
    for (own, expected) in [
        ("{input_tokens: 99}", "over_budget (budget)"),
        ("{input_tokens: 0}", "over_budget (budget)"),
        ("{}", "over_budget (budget)"),
        ("{cost: 6}", "succeeded"),
        ("{cost: 0}", "succeeded"),
        ("{cost: 0, output_tokens: 10}", "over_budget (budget)"),
        ("0", "succeeded"),
    ] {
        let on = format!("on: {{schedule: {{id: s, every: 1d, policy: {{budget: {own}}}}}}}");
        case(on + ", policy: {budget: {cost: 0.50}}").work("{takes: 1m, cost: 5, output_tokens: 10}")
            .until("01:00").expect(&[&format!("00:00 {expected} 00:00..00:01")]);
    }
}

#[test]
fn stored_budgets_merge_too() {
    let read = |budget: &str| -> Policy {
        serde_json::from_str(&format!(r#"{{"budget": {budget}}}"#)).unwrap()
    };
    for (stored, input_tokens, output_tokens, cost) in [
        (r#"{"input_tokens": 99}"#, 99, 7, 500),
        (r#"{"cost": 0}"#, 0, 7, 0),
        (r#"{"input_tokens": 0, "output_tokens": 0, "cost": 0}"#, 0, 0, 0),
        // Format 1 stored `0`, `{}` and `{cost: 0}` alike, so the workflow's caps are kept.
        ("{}", 0, 7, 500),
    ] {
        let own = read(stored);
        let merged = own.over(&read(r#"{"output_tokens": 7, "cost": 500}"#));
        assert_eq!(merged.budget(), Usage { input_tokens, output_tokens, cost: Cost(cost) });
        for policy in [own, merged] {
            let text = serde_json::to_string(&policy).unwrap();
            assert_eq!(serde_json::from_str::<Policy>(&text).unwrap(), policy);
        }
    }
}

#[test]
fn billing_periods_begin_on_their_day() {
    for (period, now, expected) in [
        (Period::Day, "2027-01-31T23:59Z", "2027-01-31 2027-02-01"),
        (Period::Week, "2027-01-10T12:00Z", "2027-01-04 2027-01-11"),
        (Period::Month { day: 15 }, "2027-01-14T23:59Z", "2026-12-15 2027-01-15"),
        (Period::Month { day: 31 }, "2027-02-28T00:00Z", "2027-02-28 2027-03-31"),
    ] {
        let (start, end) = period.around(now.parse().unwrap());
        assert_eq!(format!("{start} {end}"), expected);
    }
}

/// Runs whose four parallel steps each call a model, the time, and the titles of the notices.
struct Calls(Memory, Timestamp, Vec<String>);

/// A dollar buys a thousand tokens, in or out.
const RATES: Rates = Rates { input: dollars(1000), output: dollars(1000) };

const fn dollars(amount: u64) -> Cost {
    Cost(amount * 1_000_000_000)
}

fn used(input_tokens: u64, output_tokens: u64) -> Usage {
    Usage { input_tokens, output_tokens, cost: Cost((input_tokens + output_tokens) * 1_000_000) }
}

impl Calls {
    fn new(policy: &str, allowance: Option<u64>, runs: usize) -> Self {
        let steps =
            ["a", "b", "c", "d"].map(|id| format!("{{id: {id}, needs: [], llm: {{prompt: hi}}}}"));
        let keys = format!("model: openai/m, policy: {{{policy}}}, steps: [{}]", steps.join(", "));
        let allowance =
            allowance.map(|cost| Allowance { cost: dollars(cost), ..Allowance::default() });
        let accounts = allowance.map(|allowance| Account { allowance, ..Account::default() });
        let memory = Memory::new("flow", Rules::default(), accounts.into_iter().collect());
        let mut calls = Self(memory, time("00:00"), Vec::new());
        calls.tell(Input::Save(Box::new(deploying(&keys))));
        for _ in 0..runs {
            calls.submit();
        }
        calls
    }

    fn submit(&mut self) -> &Run {
        self.tell(Input::Submit { inputs: Default::default(), date: None, by: "ana".into() });
        self.0.runs().max_by_key(|run| run.id).unwrap()
    }

    fn tell(&mut self, input: Input) -> Effects {
        let (effects, _) = self.0.decide(Node::UNLIMITED, vec![input], None, self.1).unwrap();
        self.2.extend(effects.notices.iter().map(|notice| notice.title.clone()));
        effects
    }

    fn ask(&mut self, run: i64, step: usize, rates: Option<Rates>) -> Vec<String> {
        let call = call(rates);
        answers(self.tell(Input::Reserve(ExecutionId { run, step, item: None, number: 1 }, call)))
    }

    /// What the gateway asks for the command of the first run's first step.
    fn gateway(&mut self, ticket: u64, request: CallRequest) -> Vec<String> {
        let execution = ExecutionId { run: 1, step: 0, item: None, number: 1 };
        answers(self.tell(Input::Call(execution, ticket, Box::new(request))))
    }

    fn open(&mut self, ticket: u64, call: Call) -> Vec<String> {
        self.gateway(ticket, CallRequest::Reserve { call, is_bounded: true, can_count: false })
    }

    fn settle(&mut self, ticket: u64, usage: Usage) -> Vec<String> {
        let settlement = Settlement { usage: Some(usage), ..Settlement::default() };
        self.gateway(ticket, CallRequest::Settle(settlement))
    }

    fn finish(
        &mut self,
        run: i64,
        step: usize,
        outcome: Outcome,
        usage: Option<Usage>,
    ) -> Vec<String> {
        let execution = ExecutionId { run, step, item: None, number: 1 };
        answers(self.tell(Input::Finished(execution, Report { outcome, usage })))
    }

    /// Ends the first run, whose steps have been told to stop.
    fn wind_up(&mut self) -> (Status, Option<Reason>, &str) {
        (0..4).for_each(|step| drop(self.finish(1, step, Outcome::Stopped, None)));
        (self.run().status, self.run().reason, self.run().message.as_deref().unwrap())
    }

    fn spend(&mut self, usage: Usage) {
        self.tell(Input::Used(ExecutionId { run: 1, step: 3, item: None, number: 1 }, usage));
    }

    fn run(&self) -> &Run {
        self.0.run(1).unwrap()
    }
}

/// A call of 100 tokens in and 300 out.
fn call(rates: Option<Rates>) -> Call {
    let (input_tokens, output_tokens) = (100, 300);
    Call { model: "openai/m".into(), input_tokens, output_tokens, least_output_tokens: 0, rates }
}

fn answers(effects: Effects) -> Vec<String> {
    let answer = |action: &Action| match action {
        Action::Grant { execution, grant, .. } => {
            format!("{} may use {}", execution.step, grant.output_tokens)
        }
        Action::Stop { execution, .. } => format!("{} stops", execution.step),
        Action::Start(start) => format!("{} starts", start.execution.step),
        Action::Answer { answer: CallAnswer::Granted { grant, .. }, ticket, .. } => {
            format!("call {ticket} may use {}", grant.output_tokens)
        }
        Action::Answer { answer: CallAnswer::OverBudget(_), .. } => "over budget".into(),
        Action::Answer { answer, .. } => format!("{answer:?}"),
        Action::HandOver { .. } => unreachable!("there is one node"),
    };
    effects.actions.iter().map(answer).collect()
}

fn done() -> Outcome {
    Outcome::Succeeded(Default::default())
}

#[test]
fn parallel_calls_never_pass_the_cap() {
    let mut calls = Calls::new("budget: {cost: 1}, retries: 3", None, 1);
    let asked: Vec<_> = (0..4).flat_map(|step| calls.ask(1, step, Some(RATES))).collect();
    assert_eq!(asked, ["0 may use 300", "1 may use 300"]);
    assert!(calls.finish(1, 0, done(), Some(used(100, 300))).is_empty());
    assert_eq!(calls.finish(1, 1, done(), Some(used(100, 300))), ["2 may use 100"]);
    assert_eq!(calls.finish(1, 2, Outcome::OverBudget, Some(used(100, 100))), ["3 stops"]);
    calls.finish(1, 3, Outcome::Stopped, None);
    assert_eq!((calls.run().status, calls.run().usage.cost), (Status::OverBudget, dollars(1)));
}

#[test]
fn a_call_that_waits_gets_what_the_others_did_not_use() {
    let mut calls = Calls::new("budget: {output_tokens: 500}", None, 1);
    assert_eq!(calls.ask(1, 0, None), ["0 may use 300"]);
    assert!(calls.ask(1, 1, None).is_empty());
    assert_eq!(calls.finish(1, 0, done(), Some(used(100, 10))), ["1 may use 300"]);
}

#[test]
fn a_prompt_that_does_not_fit_is_never_sent() {
    let mut calls = Calls::new("budget: {input_tokens: 99}", None, 1);
    assert_eq!(calls.ask(1, 0, Some(RATES)), ["0 stops", "1 stops", "2 stops", "3 stops"]);
    (0..4).for_each(|step| drop(calls.finish(1, step, Outcome::Stopped, None)));
    assert_eq!((calls.run().status, calls.run().usage), (Status::OverBudget, Usage::default()));
}

#[test]
fn a_lost_call_is_charged_what_it_had_reserved() {
    let mut calls = Calls::new("budget: {cost: 0.7}", None, 1);
    calls.ask(1, 0, Some(RATES));
    assert!(calls.ask(1, 1, Some(RATES)).is_empty());
    let charges = calls
        .tell(Input::Lost { run: 1, node: Node::UNLIMITED.id, rescue: Default::default() })
        .charges;
    assert_eq!(charges.iter().map(|charge| charge.usage).collect::<Vec<_>>(), [used(100, 300)]);
    assert_eq!(calls.run().status, Status::Interrupted);
}

#[test]
fn a_model_with_no_price_is_never_free() {
    for (policy, allowance, expected) in [
        ("budget: {cost: 5}", None, "0 stops"),
        ("", Some(5), "0 stops"),
        ("", None, "0 may use 300"),
    ] {
        let mut calls = Calls::new(policy, allowance, 1);
        assert_eq!(calls.ask(1, 0, None), [expected]);
        let error = calls.run().steps[0].error.as_deref();
        assert_eq!(
            error.is_some_and(|error| error.contains("price of openai/m")),
            expected == "0 stops"
        );
    }
}

#[test]
fn runs_without_a_budget_share_what_is_left_of_an_allowance() {
    let mut calls = Calls::new("", Some(1), 3);
    let asked: Vec<_> = (1..=3).flat_map(|run| calls.ask(run, 0, Some(RATES))).collect();
    assert_eq!(asked, ["0 may use 300", "0 may use 300"]);
    (1..=2).for_each(|run| drop(calls.finish(run, 0, done(), Some(used(100, 300)))));
    let again = calls.0.wake_at().unwrap();
    let (effects, _) = calls.0.decide(Node::UNLIMITED, Vec::new(), None, again).unwrap();
    assert_eq!(answers(effects), ["0 may use 100"]);
}

#[test]
fn a_command_is_stopped_by_the_usage_that_it_reports() {
    let mut calls = Calls::new("budget: {cost: 1}, max_parallel_steps: 1", None, 1);
    let report = Input::Used(ExecutionId { run: 1, step: 0, item: None, number: 1 }, used(0, 500));
    assert!(answers(calls.tell(report.clone())).is_empty());
    assert_eq!(answers(calls.tell(report)), ["0 stops"]);
}

#[test]
fn once_a_call_has_not_fitted_an_allowance_runs_that_call_models_are_refused() {
    for is_cut in [false, true] {
        let mut calls = Calls::new("", Some(1), 1);
        calls.spend(used(0, if is_cut { 850 } else { 980 }));
        let answers = calls.ask(1, 0, Some(RATES));
        if is_cut {
            assert_eq!(answers, ["0 may use 50"]);
            calls.finish(1, 0, Outcome::OverBudget, Some(used(80, 50)));
        }
        let (status, reason, message) = calls.wind_up();
        assert_eq!((status, reason), (Status::OverBudget, Some(Reason::Allowance)));
        assert!(message.contains("the installation's allowance"), "{message}");

        let next = calls.submit();
        assert_eq!((next.status, next.reason), (Status::Refused, Some(Reason::Allowance)));
        assert!(next.message.as_ref().unwrap().contains("the installation's allowance"));
        let expected = [
            "flow has brought the installation's allowance to 80%",
            "flow has brought the installation's allowance to 100%",
            "flow was stopped by an allowance",
            "flow was refused by an allowance",
        ];
        assert_eq!(calls.2, expected);

        calls.tell(Input::Save(Box::new(deploying("description: no models"))));
        assert_eq!(calls.submit().status, Status::Running);
        calls.tell(Input::Save(Box::new(deploying("steps: [{llm: {model: a/b, prompt: hi}}]"))));
        assert_eq!(calls.submit().status, Status::Refused);
        calls.1 = "2027-02-01T00:00Z".parse().unwrap();
        assert_eq!(calls.submit().status, Status::Running);
    }
}

#[test]
fn a_call_that_a_budget_or_a_reservation_keeps_out_refuses_nobody() {
    let mut calls = Calls::new("budget: {input_tokens: 99}", Some(1), 1);
    calls.spend(used(0, 980));
    calls.ask(1, 0, Some(RATES));
    assert_eq!(calls.wind_up().1, Some(Reason::Budget));
    assert_eq!(calls.submit().status, Status::Running);

    let mut calls = Calls::new("", Some(1), 2);
    calls.spend(used(0, 550));
    assert_eq!(calls.ask(1, 0, Some(RATES)), ["0 may use 300"]);
    assert!(calls.ask(2, 0, Some(RATES)).is_empty());
    assert_eq!(calls.submit().status, Status::Running);
    assert!(calls.2.is_empty());
}

#[test]
fn a_call_that_is_larger_than_a_whole_allowance_refuses_only_its_own_version() {
    let mut calls = Calls::new("", Some(1), 1);
    calls.ask(1, 0, Some(Rates { input: dollars(20_000), ..RATES }));
    assert_eq!(calls.wind_up().1, Some(Reason::Allowance));
    assert_eq!(calls.submit().status, Status::Refused);
    calls.tell(Input::Save(Box::new(deploying("steps: [{llm: {model: a/b, prompt: hi}}]"))));
    assert_eq!(calls.submit().status, Status::Running);
}

#[test]
fn usage_saturates_at_what_a_database_holds() {
    let mut calls = Calls::new("", None, 1);
    let most =
        Usage { input_tokens: Usage::MAX, output_tokens: Usage::MAX, cost: Cost(Usage::MAX) };
    (0..3).for_each(|_| calls.spend(most));
    assert_eq!(calls.run().usage, most);
}

#[test]
fn a_provider_that_stays_busy_fails_the_step_in_its_own_words() {
    let mut calls = Calls::new("max_parallel_steps: 1", None, 1);
    for number in 1..=12 {
        let answer = Some("api answered 529: Overloaded".into());
        let outcome = Outcome::RateLimited { retry_after: Some(Default::default()), answer };
        let report = Report { outcome, usage: Some(Usage::default()) };
        calls.tell(Input::Finished(ExecutionId { run: 1, step: 0, item: None, number }, report));
    }
    let error = calls.run().steps[0].error.as_deref();
    assert_eq!(error, Some("it was turned away (api answered 529: Overloaded) 12 times in a row"));
}

#[test]
fn the_calls_of_a_command_and_of_llm_steps_share_one_cap() {
    let mut calls = Calls::new("budget: {cost: 1}", None, 1);
    assert_eq!(calls.open(1, call(Some(RATES))), ["call 1 may use 300"]);
    assert_eq!(calls.open(2, call(Some(RATES))), ["call 2 may use 300"]);
    assert_eq!(calls.open(3, call(Some(RATES))), ["Wait([])"]);
    assert!(calls.ask(1, 1, Some(RATES)).is_empty());
    assert_eq!(calls.gateway(2, CallRequest::Withdraw), ["Done", "1 may use 300"]);
    calls.finish(1, 1, done(), Some(used(100, 300)));
    // Only the first settlement counts.
    (0..2).for_each(|_| drop(calls.settle(1, used(100, 300))));
    assert_eq!(calls.open(3, call(Some(RATES))), ["call 3 may use 100"]);
    calls.settle(3, used(100, 50));
    let refused = calls.open(4, call(Some(RATES)));
    assert_eq!(refused, ["0 stops", "2 stops", "3 stops", "over budget"]);
    assert_eq!((calls.wind_up().0, calls.run().usage), (Status::OverBudget, used(300, 650)));
    assert_eq!(calls.open(5, call(Some(RATES))), ["Ended"]);
}

#[test]
fn a_command_is_told_why_its_call_cannot_go_ahead() {
    let priced = || call(Some(RATES));
    let thinking = Call { least_output_tokens: 200, ..priced() };
    let embedding = Call { output_tokens: 0, ..priced() };
    for (policy, call, is_bounded, can_count, expected) in [
        ("budget: {cost: 1}", call(None), true, true, "NoPrice"),
        ("budget: {cost: 1}", priced(), false, false, "Unbounded"),
        ("budget: {input_tokens: 500}", priced(), false, true, "Count"),
        ("budget: {output_tokens: 500}", call(None), false, false, "call 1 may use 300"),
        ("budget: {cost: 1}", priced(), true, true, "call 1 may use 300"),
        ("budget: {cost: 0.3}", priced(), true, true, "Count"),
        ("budget: {cost: 0.3}", thinking.clone(), true, false, "call 1 may use 200"),
        ("budget: {cost: 0.299}", thinking, true, false, "over budget"),
        ("budget: {cost: 0.1}", embedding.clone(), true, false, "call 1 may use 0"),
        ("budget: {cost: 0.099}", embedding, true, false, "over budget"),
    ] {
        let request = CallRequest::Reserve { call, is_bounded, can_count };
        let answer = Calls::new(policy, None, 1).gateway(1, request).pop().unwrap();
        assert!(answer.starts_with(expected), "{policy}: {answer}, not {expected}");
    }
}

#[test]
fn a_commands_calls_that_are_never_settled_are_charged_what_they_reserved() {
    let mut calls = Calls::new("budget: {cost: 2}", None, 1);
    calls.open(1, call(Some(RATES)));
    calls.gateway(2, CallRequest::Lost(vec![Node::UNLIMITED.id + 1]));
    assert_eq!(calls.run().usage, Usage::default());
    calls.gateway(2, CallRequest::Lost(vec![Node::UNLIMITED.id]));
    assert_eq!(calls.run().usage, used(100, 300));
    calls.open(3, call(Some(RATES)));
    calls.finish(1, 0, done(), None);
    assert_eq!(calls.settle(3, used(1, 1)), ["Ended"]);
    assert_eq!(calls.run().usage, used(200, 600));
}
