//! A report's sentences and tables, which are the same in the terminal and on the page.

use salve_planner::figures::{Durations, Endings, Fates, Latest, Report};
use salve_proto::Span;

use crate::output::text::{count, or_dash, time};

pub const REPAIRS: &str = "Repairs";
pub const TIMES: &str = "Times";
pub const GUARDS: &str = "What the guards held";

pub struct Section {
    pub title: &'static str,
    pub summary: String,
    pub header: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

macro_rules! row {
    ($($cell:expr),+ $(,)?) => { vec![$($cell.to_string()),+] };
}

pub fn period(report: &Report) -> String {
    let cut = if report.is_cut_short { " Retention has dropped what came before." } else { "" };
    format!("From {} to {}, in journal {}.{cut}", time(report.from), time(report.to), report.journal)
}

pub fn all(report: &Report) -> Vec<Section> {
    let always = [incidents, repairs, times, guards, gate, offenders, overrides];
    let with_rows = [requests, observed].map(|section| section(report)).into_iter().flatten();
    always.map(|section| section(report)).into_iter().chain(with_rows).collect()
}

pub fn seconds(seconds: Option<u64>) -> String {
    or_dash(seconds.map(Span::seconds))
}

/// "3 succeeded, 1 failed", without what did not happen.
fn listing(counts: &[(u64, &str)]) -> String {
    let parts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
    Vec::from_iter(parts).join(", ")
}

fn endings(endings: &Endings) -> String {
    let Endings { succeeded, failed, unproved, abandoned } = *endings;
    listing(&[(succeeded, "succeeded"), (failed, "failed"), (unproved, "unproved"), (abandoned, "abandoned")])
}

fn shortened<T>(list: &Latest<T>) -> String {
    let shown = list.items.len();
    if (shown as u64) < list.total { format!(" The last {shown} are listed.") } else { String::new() }
}

fn incidents(report: &Report) -> Section {
    let (found, fates) = (&report.incidents, &report.incidents.fates);
    let rows = [
        ("repaired", fates.repaired, "Salve's repair helped."),
        ("repair failed", fates.repair_failed, "Salve removed it, and that did not help."),
        ("recovered", fates.recovered, "It became healthy without a repair that helped."),
        ("removed", fates.removed, "It is gone, without a repair that helped."),
        ("closed", fates.closed, "It ended otherwise, as when its policy was deleted."),
        ("open", fates.open, "It had not ended when the period did."),
    ];
    Section {
        title: "Incidents",
        summary: format!(
            "{} opened, and {} escalated to a person.",
            count(found.opened, "incident"),
            found.escalated
        ),
        header: &["OUTCOME", "INCIDENTS", "MEANING"],
        rows: rows
            .into_iter()
            .filter(|it| it.1 > 0)
            .map(|(what, count, why)| row![what, count, why])
            .collect(),
    }
}

fn repairs(report: &Report) -> Section {
    let (found, planned) = (&report.repairs, &report.maintenance);
    let mut summary = match found.endings.total() {
        0 => "No repair ended.".to_owned(),
        total => format!("{} ended: {}.", count(total, "repair"), endings(&found.endings)),
    };
    if found.under_way > 0 {
        summary += &format!(" {} had yet to end.", found.under_way);
    }
    if planned.total() > 0 {
        summary +=
            &format!(" Campaigns worked on a Node {}: {}.", count(planned.total(), "time"), endings(planned));
    }
    let rows = found.by_action.iter().map(|it| {
        row![it.action, it.endings.succeeded, it.endings.failed, it.endings.unproved, it.endings.abandoned]
    });
    let header = &["LAST STEP", "SUCCEEDED", "FAILED", "UNPROVED", "ABANDONED"];
    Section { title: REPAIRS, summary, header, rows: rows.collect() }
}

fn times(report: &Report) -> Section {
    let spread = |(name, it): (&str, &Durations)| {
        row![name, it.count, seconds(it.median_seconds), seconds(it.p90_seconds), seconds(it.max_seconds)]
    };
    Section {
        title: TIMES,
        summary: "From the start of a fault to Salve's first decision, and to the end of a repair that helped. Both \
                  include the policy's timeout."
            .into(),
        header: &["TIME TO", "FAULTS", "MEDIAN", "90% WITHIN", "LONGEST"],
        rows: [("detect", &report.time_to_detect), ("repair", &report.time_to_repair)].map(spread).into(),
    }
}

fn guards(report: &Report) -> Section {
    let rows = report.guards.iter().map(|it| {
        let Fates { repaired, repair_failed, recovered, removed, closed, open } = it.fates;
        row![it.guard, it.held, recovered, repaired, repair_failed, removed, closed, open]
    });
    let summary = match report.guards.is_empty() {
        true => "No guard held a step.",
        false => {
            "The targets that each guard held, and how they ended. One that recovered was spared its repair."
        }
    };
    Section {
        title: GUARDS,
        summary: summary.into(),
        header: &["GUARD", "HELD", "RECOVERED", "REPAIRED", "FAILED", "REMOVED", "CLOSED", "OPEN"],
        rows: rows.collect(),
    }
}

fn gate(report: &Report) -> Section {
    let refused =
        |action| report.gate.iter().filter(|it| it.action == action).map(|it| it.refused).sum::<u64>();
    let (evictions, reservations) =
        (count(refused("evict"), "eviction"), count(refused("reserve"), "reservation"));
    let rows =
        report.gate.iter().map(|it| row![it.caller, it.action, it.granted, it.refused, it.would_refuse]);
    Section {
        title: "Evictions and reservations",
        summary: format!("The gate refused {evictions} and {reservations}."),
        header: &["CALLER", "ASKED TO", "GRANTED", "REFUSED", "WOULD REFUSE"],
        rows: rows.collect(),
    }
}

fn offenders(report: &Report) -> Section {
    let summary = match report.repeat_offenders.is_empty() {
        true => "Nothing broke twice.",
        false => "What broke, or was repaired, more than once. A pod counts for its workload.",
    };
    let rows = report.repeat_offenders.iter().map(|it| row![it.target, it.cluster, it.incidents, it.repairs]);
    Section {
        title: "Repeat offenders",
        summary: summary.into(),
        header: &["TARGET", "CLUSTER", "INCIDENTS", "REPAIRS"],
        rows: rows.collect(),
    }
}

fn overrides(report: &Report) -> Section {
    let rows = report.overrides.items.iter().map(|it| {
        let guards = Vec::from_iter(it.guards.iter().map(|guard| guard.as_str())).join(", ");
        row![time(it.time), it.actor, guards, it.action, it.target, it.cluster, it.reason]
    });
    let steps = count(report.overrides.total, "step");
    Section {
        title: "Overrides",
        summary: format!("{steps} went past a guard at a person's request.{}", shortened(&report.overrides)),
        header: &["TIME", "WHO", "GUARDS", "STEP", "TARGET", "CLUSTER", "REASON"],
        rows: rows.collect(),
    }
}

fn requests(report: &Report) -> Option<Section> {
    let total: u64 = report.requests.iter().map(|it| it.count).sum();
    (total > 0).then(|| Section {
        title: "Requests",
        summary: format!("People made {}.", count(total, "request")),
        header: &["WHO", "COMMAND", "TIMES"],
        rows: report.requests.iter().map(|it| row![it.actor, it.request, it.count]).collect(),
    })
}

fn observed(report: &Report) -> Option<Section> {
    let found = &report.observed;
    let counts = listing(&[
        (found.both, "that Salve would have repaired too"),
        (found.while_held, "that Salve would not have repaired then"),
        (found.before_timeout, "before Salve's timeout had passed"),
    ]);
    let rows = found.differences.items.iter().map(|it| {
        let salve = match (it.difference, it.guard) {
            ("onlySalve", _) => "would repair; nothing else did".into(),
            ("beforeTimeout", _) => "was still waiting".into(),
            (_, Some(guard)) => format!("held: {guard}"),
            _ => "called a person".into(),
        };
        row![time(it.time), it.target, it.cluster, salve, it.message]
    });
    (found.both + found.differences.total > 0).then(|| Section {
        title: "Observe mode beside the stock controller",
        summary: format!(
            "Machines that something else deleted or handed to a remediator: {}. Salve alone would have repaired {}.{}",
            if counts.is_empty() { "none" } else { &counts },
            found.only_salve,
            shortened(&found.differences)
        ),
        header: &["TIME", "TARGET", "CLUSTER", "SALVE", "WHY"],
        rows: rows.collect(),
    })
}
