//! Why, and why not, on one screen.

use salve_console::status::{Outlook, TargetState};
use salve_planner::{Explanation, GuardCheck, GuardState};
use salve_proto::{Decision, OutcomeKind, Timestamp};

use super::decisions::verdict;
use super::text::{or_dash, time};
use super::{Cell, Table, Terminal, Tone};

/// Rows of the timeline and of the evidence that fit a screen. `-o json` has them all.
const LATEST_ROWS: usize = 10;
/// An empty first column.
const INDENT: &str = "";

pub fn print(explanations: &[Explanation], terminal: &mut Terminal) {
    for (index, explanation) in explanations.iter().enumerate() {
        if index > 0 {
            terminal.line("");
        }
        terminal.heading(format_args!("{} in {}", explanation.target, explanation.cluster));
        print_outlook(&explanation.now, terminal);
        if let Some(decision) = &explanation.decision {
            print_decision(decision, &explanation.now, terminal);
        }
        section(terminal, "Evidence", &explanation.evidence, |evidence| {
            vec![time(evidence.time).into(), format!("#{}", evidence.seq).into(), (&evidence.summary).into()]
        });
        section(terminal, "Guards", &explanation.guards, guard_row);
        print_history(explanation, terminal);
        print_surroundings(explanation, terminal);
        terminal.heading("What to do");
        terminal.indented(&explanation.now.advice);
    }
}

fn print_outlook(now: &Outlook, terminal: &mut Terminal) {
    const ON_CHANGE: &str = "whenever something that it rests on changes";
    let state = match now.state {
        TargetState::Healthy => Tone::Good.on("healthy"),
        TargetState::Pending => Tone::Waiting.on("pending: its timeout has not passed"),
        TargetState::Uncovered => Tone::Waiting.on("uncovered"),
        TargetState::Waiting => Tone::Waiting.on("waiting"),
        TargetState::Unseen => Tone::Bad.on("unseen"),
        TargetState::Incident => Tone::Active.on("incident"),
        TargetState::Gone => Tone::Plain.on("gone"),
    };
    let next_check = match now.next_check {
        // Only a journal whose planner has stopped can be overtaken by the clock.
        Some(due) if due < Timestamp::now() => format!("was due at {}; no later record was read", time(due)),
        Some(due) => format!("by {}, and {ON_CHANGE}", time(due)),
        None => ON_CHANGE.to_owned(),
    };
    let is_there = now.state != TargetState::Gone;
    let facts = [
        ("As of", Some(time(now.time))),
        ("Fault", now.fault.clone()),
        ("Held by", now.reason.as_ref().and_then(|reason| reason.guard).map(|guard| guard.to_string())),
        (
            "Policy",
            is_there.then(|| format!("{}, in {} mode", now.policy.as_deref().unwrap_or("none"), now.mode)),
        ),
        ("Timeout", now.due.map(|due| format!("passes at {}", time(due)))),
        ("Next check", is_there.then_some(next_check)),
    ];
    print_facts(&now.message, ("State", state), facts, terminal);
}

fn print_decision(decision: &Decision, now: &Outlook, terminal: &mut Terminal) {
    terminal.heading("Decision, as it was recorded");
    let facts = [
        ("Finding", Some(decision.finding.clone())),
        ("Action", decision.action.clone()),
        ("Policy", decision.policy.clone().filter(|_| decision.policy != now.policy)),
        ("Person", decision.actor.clone()),
        ("Decided", Some(format!("{}, record #{}", time(decision.time), decision.seq))),
        ("Incident", Some(decision.incident.to_string())),
    ];
    print_facts(&decision.message, ("Verdict", verdict(decision)), facts, terminal);
}

fn print_facts<const N: usize>(
    message: &str,
    first: (&str, Cell),
    rest: [(&str, Option<String>); N],
    terminal: &mut Terminal,
) {
    terminal.indented(message);
    let mut table = Table::default();
    let rest = rest.into_iter().filter_map(|(name, value)| Some((name, value?.into())));
    for (name, value) in [first].into_iter().chain(rest) {
        table.row([INDENT.into(), name.into(), value]);
    }
    terminal.table(&mut table);
}

fn guard_row(check: &GuardCheck) -> Vec<Cell> {
    let state = match check.state {
        GuardState::Passed => Tone::Good.on("passed"),
        GuardState::Held => Tone::Waiting.on("held"),
        GuardState::Overridden => Tone::Bad.on("overridden"),
        GuardState::NotReached => Tone::Plain.on("not reached"),
    };
    let numbers: Vec<_> = check.numbers.iter().map(|(name, number)| format!("{name} {number}")).collect();
    vec![check.guard.into(), state, numbers.join(", ").into()]
}

fn print_history(explanation: &Explanation, terminal: &mut Terminal) {
    section(terminal, "Timeline", &explanation.timeline, |step| {
        vec![
            time(step.time).into(),
            verdict(step),
            or_dash(step.action.as_ref()).into(),
            or_dash(step.guard).into(),
            (&step.message).into(),
        ]
    });
    section(terminal, "Sent", &explanation.commands, |sent| {
        let (result, message) = match &sent.outcome {
            Some(outcome) if outcome.result == OutcomeKind::Done => {
                (Tone::Good.on(outcome.result), &*outcome.message)
            }
            Some(outcome) => (Tone::Waiting.on(outcome.result), &*outcome.message),
            None => (Tone::Waiting.on("no result yet"), ""),
        };
        vec![time(sent.time).into(), (&sent.action).into(), result, message.into()]
    });
}

fn print_surroundings(explanation: &Explanation, terminal: &mut Terminal) {
    section(terminal, "Asked by people", &explanation.requests, |request| {
        vec![time(request.time).into(), format!("{}: {}", request.summary, request.reason).into()]
    });
    let earlier = Vec::from_iter(explanation.history.iter().rev());
    section(terminal, "Other incidents", &earlier, |last| {
        vec![time(last.time).into(), (&last.finding).into(), verdict(last), last.incident.into()]
    });
    section(terminal, "Related", &explanation.related, |other| {
        vec![(&other.relation).into(), (&other.target).into(), (&other.cluster).into()]
    });
}

fn section<T>(terminal: &mut Terminal, title: &str, items: &[T], row: impl Fn(&T) -> Vec<Cell>) {
    let earlier = items.len().saturating_sub(LATEST_ROWS);
    match (items.len(), earlier) {
        (0, _) => return,
        (_, 0) => terminal.heading(title),
        _ => terminal.heading(format_args!("{title} (-o json has {earlier} more)")),
    }
    let mut table = Table::default();
    for item in &items[earlier..] {
        table.row([INDENT.into()].into_iter().chain(row(item)));
    }
    terminal.table(&mut table);
}
