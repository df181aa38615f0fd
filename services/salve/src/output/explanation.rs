//! Why, and why not, on one screen.

use salve_planner::{Explanation, GuardCheck, GuardState};
use salve_proto::{Decision, Guard, OutcomeKind, Verdict};

use super::decisions::verdict;
use super::text::{or_dash, time};
use super::{Cell, Table, Terminal, Tone};

/// Rows of the timeline and of the evidence that fit a screen. `-o json` has them all.
const LATEST_ROWS: usize = 10;
/// An empty first column.
const INDENT: &str = "";

pub fn print(query: &str, explanations: &[Explanation], terminal: &mut Terminal) {
    if explanations.is_empty() {
        terminal.line(format_args!("Salve sees {query}, and the journal holds no finding about it."));
        terminal.line("It is healthy, its timeout has not passed, or no policy selects it; `salve doctor` lists what is covered.");
    }
    for (index, explanation) in explanations.iter().enumerate() {
        if index > 0 {
            terminal.line("");
        }
        print_summary(&explanation.decision, terminal);
        section(terminal, "Evidence", &explanation.evidence, |evidence| {
            vec![time(evidence.time).into(), format!("#{}", evidence.seq).into(), (&evidence.summary).into()]
        });
        section(terminal, "Guards", &explanation.guards, guard_row);
        print_history(explanation, terminal);
        if let Some(advice) = advice(&explanation.decision) {
            terminal.heading("What to do");
            terminal.line(format_args!("   {advice}"));
        }
    }
}

fn print_summary(decision: &Decision, terminal: &mut Terminal) {
    terminal.heading(format_args!("{} in {}", decision.target, decision.cluster));
    terminal.line(format_args!("   {}", decision.message));
    let mut table = Table::default();
    let mut row = |name: &str, value: Cell| table.row([INDENT.into(), name.into(), value]);
    row("Verdict", verdict(decision));
    let next_check = decision.next_check.map(|due| format!("{}, and ", time(due))).unwrap_or_default()
        + "whenever something that it rests on changes";
    let facts = [
        ("Finding", Some(decision.finding.clone())),
        ("Action", decision.action.clone()),
        ("Policy", decision.policy.clone()),
        ("Person", decision.actor.clone()),
        ("Decided", Some(format!("{}, record #{}", time(decision.time), decision.seq))),
        ("Next check", (decision.verdict != Verdict::Resolve).then_some(next_check)),
        ("Incident", Some(decision.incident.to_string())),
    ];
    facts
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .for_each(|(name, value)| row(name, value.into()));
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

fn section<T>(terminal: &mut Terminal, title: &str, items: &[T], row: impl Fn(&T) -> Vec<Cell>) {
    let earlier = items.len().saturating_sub(LATEST_ROWS);
    match (items.len(), earlier) {
        (0, _) => return,
        (_, 0) => terminal.heading(title),
        _ => terminal.heading(format_args!("{title} (-o json has {earlier} more)")),
    }
    let mut table = Table::default();
    items[earlier..].iter().for_each(|item| table.row([INDENT.into()].into_iter().chain(row(item))));
    terminal.table(&mut table);
}

/// Commands name the incident, since a name from a cluster is not safe to paste into a shell.
fn advice(decision: &Decision) -> Option<String> {
    let incident = decision.incident;
    let advice = match (decision.verdict, decision.guard) {
        (Verdict::Act, _) if decision.dry_run => {
            "Nothing was sent: this target is only observed. Enforce mode would take the step."
        }
        (Verdict::Act, _) => "Nothing. Salve watches whether the step helps.",
        (Verdict::Escalate, _) => "Salve needs a person here: follow the message above.",
        (_, Some(Guard::Paused)) => {
            "Lift the pause, annotation or freeze that the message names; `salve status` lists pauses."
        }
        (_, Some(Guard::StaleView)) => {
            "Find out why the watcher or the database is not heard; `salve doctor` may say."
        }
        (_, Some(Guard::ShortCircuit)) => {
            "Look for the shared cause. Repairs go on once enough targets are healthy."
        }
        (_, Some(Guard::CoolDown | Guard::Rate)) => "Nothing. The hold ends by itself.",
        (_, Some(Guard::Database)) => {
            "Restore the database's other members. The step is taken once it can stand it."
        }
        (_, Some(Guard::Budget)) => "Restore what is unavailable under that budget, or raise its limit.",
        (_, Some(Guard::InFlight)) => {
            "Wait for the repairs under way. `salve release` frees the slot of one that is stuck."
        }
        (_, Some(Guard::Futile)) => {
            return Some(format!(
                "Find out why repairs did not help. To try again now: salve reset {incident} --reason ..."
            ));
        }
        (_, Some(Guard::Approval)) => {
            return Some(format!("salve approve {} --reason ... (or deny)", decision.id));
        }
        _ => return None,
    };
    Some(advice.into())
}
