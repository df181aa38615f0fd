//! `salve decisions`.

use std::thread;
use std::time::Duration;

use clap::Args;
use reqwest::blocking::Response;
use salve_console::{DecisionQuery, Session};
use salve_proto::{CloudEvent, Decision, Guard, Known, Timestamp, Verdict};

use crate::client::Client;
use crate::failure::{Exit, Failure, Result};
use crate::flags::{OutputFlag, values};
use crate::output::decisions::DecisionPrinter;
use crate::output::{Format, Terminal, remark};
use crate::source::{Source, SourceFlags};

const RECONNECT_AFTER: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Decisions {
    #[command(flatten)]
    source: SourceFlags,
    /// Only in this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Only with this verdict
    #[arg(long, value_parser = values::one_of(Verdict::ALL))]
    verdict: Option<Verdict>,
    /// Only those that this guard holds
    #[arg(long, value_parser = values::one_of(Guard::ALL))]
    guard: Option<Guard>,
    /// Only about this incident, or this target as decisions name it
    #[arg(long)]
    target: Option<String>,
    /// Only from this time on: RFC 3339, or how long ago
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    since: Option<Timestamp>,
    /// Only after this journal position
    #[arg(long, value_name = "SEQ")]
    after: Option<u64>,
    /// Only the latest N
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    /// Keep printing new decisions, across restarts of the planner; needs --server
    #[arg(long, conflicts_with = "data_dir")]
    follow: bool,
    #[command(flatten)]
    output: OutputFlag,
}

impl Decisions {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let Self { cluster, verdict, guard, target, since, after, last, .. } = self;
        let query = DecisionQuery {
            cluster,
            verdict,
            guard: guard.map(Known),
            target,
            since,
            after,
            last,
            ..Default::default()
        };
        if self.follow {
            let mut printer = DecisionPrinter::live(terminal, self.output.format);
            return follow(&self.source.server.client()?, &query, &mut printer);
        }
        let mut printer = DecisionPrinter::new(terminal, self.output.format);
        let last = match self.source.open()? {
            Source::Journal(history) => print(query.run(&history).map(|found| Ok(found?)), &mut printer)?,
            Source::Server(client) => print_from(&client, &query, &mut printer)?,
        };
        if last.is_none() && self.output.format == Format::Table {
            remark("No decisions.");
        }
        Ok(Exit::Success)
    }
}

/// Returns the position of the last one.
fn print(
    decisions: impl Iterator<Item = Result<Decision>>,
    printer: &mut DecisionPrinter,
) -> Result<Option<u64>> {
    let mut last = None;
    for decision in decisions {
        let decision = decision?;
        printer.add(&decision);
        last = Some(decision.seq);
        if printer.is_closed() {
            break;
        }
    }
    Ok(last)
}

fn print_from(client: &Client, query: &DecisionQuery, printer: &mut DecisionPrinter) -> Result<Option<u64>> {
    let lines = client.lines(client.open("decisions", query)?);
    print(lines.map(|line| serde_json::from_str(&line?).map_err(|error| client.unreadable(error))), printer)
}

fn follow(client: &Client, query: &DecisionQuery, printer: &mut DecisionPrinter) -> Result<Exit> {
    // Read first, so that nothing falls between the list and the feed.
    let start: Session = client.get("session", &())?;
    let listed = print_from(client, query, printer)?;
    let mut cursor = start.seq.max(listed.unwrap_or(0));
    let mut connected = true;
    printer.show();
    while !printer.is_closed() {
        match resume(client, &start, cursor)? {
            Ok(feed) => {
                connected = true;
                for line in client.lines(feed).map_while(Result::ok) {
                    let event = line.strip_prefix("data:").map(serde_json::from_str::<CloudEvent<Decision>>);
                    if let Some(Ok(CloudEvent { data: decision, .. })) = event {
                        cursor = decision.seq;
                        if query.matches(&decision) {
                            printer.add(&decision);
                            printer.show();
                        }
                    }
                    if printer.is_closed() {
                        return Ok(Exit::Success);
                    }
                }
            }
            Err(failure) if std::mem::take(&mut connected) => {
                remark(format_args!("{}; trying again", failure.message))
            }
            Err(_) => {}
        }
        thread::sleep(RECONNECT_AFTER);
    }
    Ok(Exit::Success)
}

/// The outer error is one that asking again would not mend.
fn resume(client: &Client, start: &Session, cursor: u64) -> Result<Result<Response>> {
    let feed = client.feed(cursor);
    match client.get::<Session>("session", &()) {
        // A planner that is rebuilding an empty disk does not know its journal yet.
        Ok(now) if start.seq > 0 && now.seq > 0 && now.journal != start.journal => {
            let (old, new) = (start.journal, now.journal);
            Err(Failure::failed(format!("the planner now has journal {new}, not {old}; follow it anew")))
        }
        session => Ok(feed?.and_then(|feed| session.map(|_| feed))),
    }
}
