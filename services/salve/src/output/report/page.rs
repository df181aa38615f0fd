//! A report as one web page. It has no script, and loads nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use salve_planner::figures::{Durations, Endings, Report};

use super::plot::{self, Bar, Series};
use super::sections::{self, Section, seconds};
use crate::output::text::{neutral, time};

const ENDINGS: &[Series] =
    &[("succeeded", "good"), ("failed", "bad"), ("unproved", "waiting"), ("abandoned", "quiet")];
const FATES: &[Series] = &[
    ("recovered", "active"),
    ("repaired", "good"),
    ("repair failed", "bad"),
    ("removed", "other"),
    ("closed", "quiet"),
    ("open", "waiting"),
];

pub fn html(report: &Report) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Salve report, " (time(report.from)) " to " (time(report.to)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { h1 { "What Salve did" } p { (sections::period(report)) } }
                (headline(report))
                @for it in sections::all(report) {
                    section { h2 { (it.title) } p { (it.summary) } (plots(it.title, report)) (table(&it)) }
                }
            }
        }
    };
    page.into_string()
}

fn headline(report: &Report) -> Markup {
    let refused: u64 = report.gate.iter().map(|it| it.refused).sum();
    let figures = [
        (report.repairs.endings.succeeded.to_string(), "Repairs that succeeded"),
        (report.repairs.endings.failed.to_string(), "Repairs that failed"),
        (seconds(report.time_to_repair.median_seconds), "Median time to repair"),
        (report.incidents.escalated.to_string(), "Calls for a person"),
        (refused.to_string(), "Disruptions refused"),
        (report.overrides.total.to_string(), "Overrides"),
    ];
    html! { dl { @for (figure, meaning) in figures { div { dt { (meaning) } dd { (figure) } } } } }
}

fn table(section: &Section) -> Markup {
    let is_figure = |column: usize| {
        let is_number = |text: &str| text == "-" || text.starts_with(|it: char| it.is_ascii_digit());
        section.rows.iter().all(|row| is_number(&row[column]) && row[column].len() < 12)
    };
    html! {
        @if !section.rows.is_empty() {
            .scrolls tabindex="0" {
                table {
                    thead { tr { @for (index, name) in section.header.iter().enumerate() {
                        th.figure[is_figure(index)] scope="col" { (name) }
                    } } }
                    tbody { @for row in &section.rows { tr { @for (index, cell) in row.iter().enumerate() {
                        td.figure[is_figure(index)].long[cell.len() > 40] { (neutral(cell)) }
                    } } } }
                }
            }
        }
    }
}

fn plots(section: &str, report: &Report) -> Markup {
    match section {
        sections::REPAIRS => timeline(report),
        sections::TIMES => html! { .pair {
            (histogram("Time to detect", &report.time_to_detect))
            (histogram("Time to repair", &report.time_to_repair))
        } },
        sections::GUARDS => {
            let bars = report.guards.iter().map(|held| {
                let it = &held.fates;
                let values =
                    vec![it.recovered, it.repaired, it.repair_failed, it.removed, it.closed, it.open];
                Bar { label: held.guard.to_string(), values }
            });
            plot::rows("Held targets", FATES, &Vec::from_iter(bars))
        }
        _ => html! {},
    }
}

fn timeline(report: &Report) -> Markup {
    let bars = report.timeline.iter().map(|interval| {
        let Endings { succeeded, failed, unproved, abandoned } = interval.endings;
        Bar { label: time(interval.from), values: vec![succeeded, failed, unproved, abandoned] }
    });
    let title = match &report.timeline[..] {
        [first, second, ..] => format!("Repairs that ended in each {}", second.from - first.from),
        _ => "Repairs that ended".into(),
    };
    plot::columns(&title, ENDINGS, &Vec::from_iter(bars))
}

/// It ends with the last bucket that has anything.
fn histogram(title: &str, durations: &Durations) -> Markup {
    let used = durations.buckets.iter().rposition(|bucket| bucket.count > 0).map_or(0, |last| last + 1);
    let bars = durations.buckets[..used].iter().map(|bucket| Bar {
        label: bucket
            .up_to_seconds
            .map_or("longer".into(), |bound| format!("up to {}", seconds(Some(bound)))),
        values: vec![bucket.count],
    });
    plot::rows(title, &[("faults", "active")], &Vec::from_iter(bars))
}
