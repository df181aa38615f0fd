//! The fleet, as `salve status` shows it.

use salve_console::status::{ClusterStatus, Page, PoolStatus, RefusedDisruption, Status};
use salve_proto::Verdict;
use salve_proto::wire::Mode;

use super::decisions::verdict;
use super::text::{count, or_dash, time};
use super::{Cell, Table, Terminal, Tone, campaigns};

pub fn print(status: &Status, terminal: &mut Terminal) {
    let totals = &status.totals;
    terminal.heading(format_args!("The fleet at {}, in {} mode", time(status.time), status.mode));
    if let Some(outage) = &status.outage {
        terminal.line(format_args!(
            "OUT OF DATE: the planner decides nothing, and knows nothing since then: {}.",
            outage.cause
        ));
    }
    if status.clusters.total == 0 {
        terminal.line("No cluster has reported, so nothing is covered. A token that is limited to clusters sees only those.");
        return print_events(status, terminal);
    }
    terminal.line(format_args!(
        "{}: {} escalated, {} awaiting approval, {} {}, {} held.",
        count(status.incidents.total, "open incident"),
        totals.escalated,
        totals.awaiting_approval,
        totals.acting,
        if status.mode == Mode::Observe { "in a dry run" } else { "acted on" },
        totals.held
    ));
    print_coverage(status, terminal);
    print_events(status, terminal);
}

fn print_coverage(status: &Status, terminal: &mut Terminal) {
    let header =
        &["CLUSTER", "MODE", "NODES", "NOT READY", "MACHINES", "PODS", "DATABASES", "INCIDENTS", "VIEW"];
    section(terminal, header, &status.clusters, |cluster| {
        let ClusterStatus { name, nodes, nodes_not_ready, machines, pods, databases, incidents, .. } =
            cluster;
        let counts = [nodes, nodes_not_ready, machines, pods, databases, incidents].map(Cell::from);
        [name.into(), modes(cluster).into()].into_iter().chain(counts).chain([view(cluster)]).collect()
    });
    let header = &["POOL", "CLUSTER", "TOTAL", "UNHEALTHY", "LIMIT", "IN FLIGHT", "SHORT CIRCUIT"];
    section(terminal, header, &status.pools, |pool| {
        let counts = [pool.total, pool.unhealthy, pool.limit, pool.in_flight].map(Cell::from);
        [&pool.name, &pool.cluster].map(Cell::from).into_iter().chain(counts).chain([circuit(pool)]).collect()
    });
    if status.pools.total == 0 {
        terminal.line("No machine policy is in force, so no machine is repaired.");
    }
    section(terminal, &["BUDGET", "CLUSTER", "TOTAL", "UNAVAILABLE", "LIMIT"], &status.budgets, |budget| {
        let tone = if budget.unavailable < budget.limit { Tone::Plain } else { Tone::Waiting };
        vec![
            (&budget.name).into(),
            (&budget.cluster).into(),
            budget.total.into(),
            tone.on(budget.unavailable),
            budget.limit.into(),
        ]
    });
}

fn print_events(status: &Status, terminal: &mut Terminal) {
    section(terminal, &["PAUSED", "BY", "UNTIL", "REASON"], &status.pauses, |in_force| {
        let pause = &in_force.pause;
        let (by, until) = (pause.actor.as_deref().unwrap_or("kubectl"), or_dash(pause.until.map(time)));
        vec![Tone::Waiting.on(&pause.scope), by.into(), until.into(), (&pause.reason).into()]
    });
    section(
        terminal,
        &["RESERVED", "CLUSTER", "BY", "SINCE", "UNTIL", "REASON"],
        &status.reservations,
        |it| {
            let until =
                it.until.map_or("its successor is healthy".to_owned(), |until| time(until).to_string());
            let reason = if it.reason.is_empty() { "an eviction" } else { &it.reason };
            vec![
                Tone::Active.on(&it.target),
                (&it.cluster).into(),
                (&it.holder).into(),
                time(it.since).into(),
                until.into(),
                reason.into(),
            ]
        },
    );
    section(
        terminal,
        &["REFUSED", "CLUSTER", "ASKED BY", "SINCE", "GUARD", "MESSAGE"],
        &status.refusals,
        |RefusedDisruption { decision: it, reason }| {
            let (guard, message) =
                reason.as_ref().map_or((it.guard, &it.message), |now| (now.guard, &now.message));
            let (caller, guard) = (or_dash(it.actor.as_ref()), or_dash(guard));
            vec![
                Tone::Waiting.on(&it.target),
                (&it.cluster).into(),
                caller.into(),
                time(it.time).into(),
                guard.into(),
                message.into(),
            ]
        },
    );
    section(terminal, campaigns::HEADER, &status.campaigns, campaigns::row);
    let header = &["INCIDENT", "CLUSTER", "OPENED", "FINDING", "VERDICT", "ACTION", "GUARD", "MESSAGE"];
    section(terminal, header, &status.incidents, |incident| {
        let decision = &incident.decision;
        let (guard, message) = match incident.now.as_ref().map(|now| (now, &now.reason)) {
            Some((_, Some(reason))) => (reason.guard, &reason.message),
            Some((now, None)) if decision.verdict == Verdict::Hold => (None, &now.message),
            _ => (decision.guard, &decision.message),
        };
        vec![
            (&decision.target).into(),
            (&decision.cluster).into(),
            time(incident.opened).into(),
            (&decision.finding).into(),
            if incident.recovering { Tone::Good.on("recovering") } else { verdict(decision) },
            or_dash(decision.action.as_ref()).into(),
            or_dash(guard).into(),
            message.into(),
        ]
    });
    let header = &["REMOVED BY OTHERS", "CLUSTER", "TIME", "SALVE HELD ON", "MESSAGE"];
    section(terminal, header, &status.removed_by_others, |removal| {
        let (target, guard) = (Tone::Bad.on(&removal.target), or_dash(removal.guard));
        vec![
            target,
            (&removal.cluster).into(),
            time(removal.time).into(),
            guard.into(),
            (&removal.message).into(),
        ]
    });
}

fn section<T>(
    terminal: &mut Terminal,
    header: &'static [&'static str],
    page: &Page<T>,
    row: impl Fn(&T) -> Vec<Cell>,
) {
    if page.items.is_empty() {
        return;
    }
    let mut table = Table::new(header);
    for item in &page.items {
        table.row(row(item));
    }
    terminal.line("");
    terminal.table(&mut table);
    if page.total > page.items.len() {
        terminal.line(format_args!("... and {} more; --limit shows them.", page.total - page.items.len()));
    }
}

/// One word, unless the playbooks differ.
fn modes(cluster: &ClusterStatus) -> String {
    let lowest = cluster.modes.values().min().unwrap_or(&Mode::Observe);
    let higher = cluster.modes.iter().filter(|(_, mode)| *mode != lowest);
    higher.fold(lowest.to_string(), |shown, (playbook, mode)| format!("{shown},{playbook}={mode}"))
}

fn view(cluster: &ClusterStatus) -> Cell {
    if let Some(since) = cluster.no_executor_since.filter(|_| cluster.fresh) {
        return Tone::Bad.on(format_args!("no executor since {}", time(since)));
    }
    match (cluster.fresh, cluster.stale_since) {
        (true, _) if cluster.problems.is_empty() => Tone::Good.on("fresh"),
        (true, _) => Tone::Bad.on(format_args!("partial: {}", cluster.problems.join("; "))),
        (false, Some(since)) => Tone::Bad.on(format_args!("stale since {}", time(since))),
        (false, None) => Tone::Bad.on("stale"),
    }
}

fn circuit(pool: &PoolStatus) -> Cell {
    match (pool.open, pool.cooling_until) {
        (false, _) => Tone::Bad.on("tripped"),
        (true, Some(until)) => Tone::Waiting.on(format_args!("cooling down until {}", time(until))),
        (true, None) => Tone::Good.on("clear"),
    }
}
