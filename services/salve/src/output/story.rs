//! The demo's decisions as a story: what broke, what Salve did or refused, and why.

use std::collections::BTreeSet;

use salve_planner::figures::Report;
use salve_proto::wire::{Action, Class};
use salve_proto::{Decision, Guard, Resolution, Span, Timestamp, Verdict};

use super::text::count;
use super::{Table, Terminal, Tone};

pub struct Story {
    began: Timestamp,
    table: Table,
    /// One cause holds many targets, and a bad image fails many repairs. Each is told once for its cluster.
    told: BTreeSet<(String, &'static str)>,
}

impl Story {
    pub fn new(began: Timestamp) -> Self {
        let table =
            Table::new(&["TIME", "WHERE", "SALVE", "WHAT AND WHY"]).at_least(&[5, 5, 7]).always_wrapped();
        Self { began, table, told: BTreeSet::new() }
    }

    pub fn tell(&mut self, decision: &Decision, terminal: &mut Terminal) {
        let Some((tone, verb, sentence)) = self.news(decision) else { return };
        let seconds = (decision.time - self.began).as_seconds();
        let clock = format!("{:2}:{:02}", seconds / 60, seconds % 60);
        let place = decision.cluster.trim_start_matches('_');
        self.table.row([clock.into(), place.into(), tone.on(verb), sentence.into()]);
        terminal.table(&mut self.table);
    }

    /// `None` for housekeeping, for waits that end by themselves, and for the steps of a campaign.
    fn news(&mut self, decision: &Decision) -> Option<(Tone, &'static str, String)> {
        let Decision { target, message, finding, .. } = decision;
        let mut is_first = |what| self.told.insert((decision.cluster.clone(), what));
        let action = decision.action.as_deref().and_then(Action::named);
        match (decision.verdict, decision.guard) {
            (Verdict::Act, _) if target.kind == "Campaign" => is_first("campaign").then(|| {
                let nodes = decision.numbers.get("total").copied().unwrap_or_default();
                let who = decision.actor.as_deref().unwrap_or_default();
                (Tone::Active, "starts", format!("{who}'s campaign {}, over {nodes} nodes.", target.name))
            }),
            _ if finding == "maintenance" => None,
            (Verdict::Act, _) if finding == "reservation" => {
                Some((Tone::Active, "allows", first_sentence(message)))
            }
            (Verdict::Hold, _) if finding == "reservation" => {
                Some((Tone::Waiting, "refuses", message.replace(" Refused.", "")))
            }
            (Verdict::Act, _) => {
                let action = action.filter(|action| action.class() == Class::Disruptive)?;
                let is_retry = finding == "startup-timeout" && !is_first("retry");
                (!is_retry).then(|| (Tone::Active, "acts", format!("{} {}", fault(decision), deed(action))))
            }
            (Verdict::Hold, Some(Guard::Approval)) => Some((
                Tone::Waiting,
                "asks",
                format!("{} Here a person must approve each step.", fault(decision)),
            )),
            (Verdict::Hold, Some(Guard::ShortCircuit)) => is_first("short circuit").then(|| {
                (Tone::Waiting, "refuses", "To repair so many at once: the short circuit has tripped.".into())
            }),
            (Verdict::Hold, Some(Guard::Database | Guard::Budget)) if target.kind == "Machine" => Some((
                Tone::Waiting,
                "refuses",
                format!("{} Its repair is not safe: {message}", fault(decision)),
            )),
            (Verdict::Escalate, _) => Some((Tone::Bad, "pages", first_sentence(message))),
            (Verdict::Resolve, _) => {
                let took = Span::seconds((decision.time - decision.fault_since?).as_seconds().unsigned_abs());
                let sentence = match decision.resolution? {
                    Resolution::Repaired => format!("{} is repaired, {took} after it broke.", target.name),
                    Resolution::Recovered if target.kind == "Zone" => {
                        format!("{target} is back.")
                    }
                    _ => return None,
                };
                Some((Tone::Good, "sees", sentence))
            }
            _ => None,
        }
    }
}

fn fault(decision: &Decision) -> String {
    let name = &decision.target.name;
    match decision.finding.as_str() {
        "node-condition" => format!("Node {name} has failed."),
        "node-missing" => format!("Machine {name} has lost its Node."),
        "startup-timeout" => format!("The new machine, {name}, does not boot."),
        "crash-loop" => format!("Pod {name} keeps crashing."),
        "process-missing" => format!("FoundationDB has lost {name}."),
        "marked-for-removal" => format!("The data of {name} is proved whole elsewhere."),
        other => format!("{}: {other}.", decision.target),
    }
}

fn deed(action: Action) -> String {
    match action {
        Action::ReplaceMachine | Action::ReplaceGroup => "Replacing it.".into(),
        Action::RestartPod => "Restarting it.".into(),
        Action::RemoveGroup => "Only now is its volume deleted.".into(),
        other => format!("Next step: {other}."),
    }
}

/// The first that does not just date the fault, without its details.
fn first_sentence(message: &str) -> String {
    let sentence = message.split(". ").find(|sentence| !sentence.contains(" since ")).unwrap_or(message);
    format!("{}.", sentence.split(", in the pods").next().unwrap_or(sentence).trim_end_matches('.'))
}

pub fn summary(report: &Report) -> String {
    let repairs = &report.repairs.endings;
    let circuit = report.guards.iter().find(|held| held.guard == Guard::ShortCircuit);
    let (held, spared) = circuit.map_or((0, 0), |it| (it.held, it.fates.recovered));
    format!(
        "{} succeeded and {} did not help. The short circuit held {}, of which {spared} came back by themselves. \
         Salve paged a person {}.",
        count(repairs.succeeded, "repair"),
        repairs.failed,
        count(held, "machine"),
        count(report.incidents.escalated, "time"),
    )
}
