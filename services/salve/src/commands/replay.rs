//! `salve replay`: an audit, or with `--policy` a backtest.

use clap::Args;
use salve_planner::{Backtest, Difference, History, ReplayOptions, Stretch, StretchResult};
use salve_proto::Timestamp;

use crate::failure::{Exit, Failure, Result};
use crate::flags::{OutputFlag, PolicyFlag, values};
use crate::output::progress::Progress;
use crate::output::text::{count, or_dash, time};
use crate::output::{Format, Table, Terminal, difference};
use crate::source::SourceOrExport;

#[derive(Args)]
#[command(mut_arg("paths", |policy| policy.help(
    "Backtest: stands in for the recorded policies of the same kind and name; may be repeated"
)))]
pub struct Replay {
    #[command(flatten)]
    source: SourceOrExport,
    /// Compare from this time on: RFC 3339, or how long ago
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    from: Option<Timestamp>,
    /// Compare up to this time
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    to: Option<Timestamp>,
    /// Compare only this cluster's decisions
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    policy: PolicyFlag,
    #[command(flatten)]
    output: OutputFlag,
}

impl Replay {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        if self.from.zip(self.to).is_some_and(|(from, to)| from > to) {
            return Err(Failure::unusable("--from is later than --to"));
        }
        let policies = self.policy.read()?.parsed;
        let history = self.source.history()?;
        let options = ReplayOptions { from: self.from, to: self.to, cluster: self.cluster };
        if policies.is_empty() {
            return audit(&history, &options, self.output.format, terminal);
        }
        let mut progress = Progress::new();
        let backtest =
            history.backtest(&options, policies, &mut |done, total| progress.update(done, total))?;
        drop(progress);
        match self.output.format {
            Format::Json => terminal.json(&backtest),
            Format::Table => print_backtest(&backtest, terminal),
        }
        Ok(Exit::failed_if(!backtest.changes.is_empty()))
    }
}

fn audit(
    history: &History,
    options: &ReplayOptions,
    format: Format,
    terminal: &mut Terminal,
) -> Result<Exit> {
    let mut progress = Progress::new();
    let replayed = history.replay(options, &mut |done, total| progress.update(done, total))?;
    drop(progress);
    if let Some(from) = options.from.filter(|from| replayed.records == 0 && *from > Timestamp::now()) {
        return Err(Failure::unusable(format!("--from {from} lies in the future")));
    }
    match format {
        Format::Json => terminal.json(&replayed),
        Format::Table => {
            for line in describe(&replayed) {
                terminal.line(line);
            }
        }
    }
    Ok(exit(&replayed))
}

pub fn exit(replayed: &salve_planner::Replay) -> Exit {
    match replayed.difference {
        None => Exit::Success,
        Some(Difference { other_rules: Some(_), .. }) => Exit::OtherRules,
        Some(_) => Exit::Failed,
    }
}

pub fn describe(replayed: &salve_planner::Replay) -> Vec<String> {
    let mut lines = Vec::new();
    let is_plain = |it: &Stretch| it.result == StretchResult::Reproduced && it.reworded == 0;
    if replayed.stretches.len() > 1 || !replayed.stretches.iter().all(is_plain) {
        lines.extend(replayed.stretches.iter().map(describe_stretch));
    }
    for stretch in replayed.stretches.iter().filter(|it| it.result == StretchResult::OtherRules) {
        lines.push(format!(
            "Records {} to {} are not confirmed. Replay them with Salve {}, --to {} and --data-dir; `salve journal import -f FILE --data-dir DIR` makes a folder from an export.",
            stretch.first_seq, stretch.last_seq, stretch.release, stretch.to
        ));
    }
    match &replayed.difference {
        Some(difference) => lines.extend(difference::describe(difference)),
        None if replayed.records == 0 => {
            lines.push("No record lies in that range, so nothing was compared.".to_owned())
        }
        None => {
            let (records, decisions) =
                (count(replayed.records, "record"), count(replayed.decisions, "decision"));
            lines.push(format!("Replayed {records} and reproduced {decisions} with no difference."));
        }
    }
    lines
}

fn describe_stretch(stretch: &Stretch) -> String {
    let Stretch { first_seq, last_seq, release, rules, different, reworded, .. } = stretch;
    let result = match stretch.result {
        StretchResult::Reproduced => "reproduced",
        StretchResult::OtherRules => "made under other rules",
        StretchResult::Different => "different",
    };
    let first = stretch.first_reworded.map(|seq| format!(", the first at record {seq}")).unwrap_or_default();
    format!(
        "Records {first_seq} to {last_seq}, by Salve {release} under rules {rules}: {result} ({}; {} different, {reworded} reworded{first}).",
        count(stretch.decisions, "decision"),
        count(*different, "output")
    )
}

fn print_backtest(backtest: &Backtest, terminal: &mut Terminal) {
    let mut table = Table::new(&["CHANGE", "CLUSTER", "TARGET", "ACTION", "RECORDED", "BACKTEST", "REASON"]);
    for change in &backtest.changes {
        table.row([
            format!("{}{}", change.change, if change.speculative { " (speculative)" } else { "" }).into(),
            (&change.cluster).into(),
            (&change.target).into(),
            (&change.action).into(),
            or_dash(change.recorded_at.map(time)).into(),
            or_dash(change.backtest_at.map(time)).into(),
            (&change.reason).into(),
        ]);
    }
    terminal.table(&mut table);
    terminal.line(format_args!(
        "Over {}, these policies change {} and leave {} as recorded.",
        count(backtest.records, "record"),
        count(backtest.changes.len(), "step"),
        backtest.unchanged
    ));
    if backtest.by_other_rules > 0 {
        terminal.line(format_args!(
            "Not counted: {} that this release's rules change under the recorded policies too.",
            count(backtest.by_other_rules, "step")
        ));
    }
    if backtest.changes.iter().any(|change| change.speculative) {
        terminal
            .line("A speculative change follows an earlier one, to which the recorded world never reacted.");
    }
}
