//! Decisions, one a line.

use salve_proto::{Decision, Verdict};

use super::text::{or_dash, time};
use super::{Cell, Format, Table, Terminal, Tone};

/// Rows are measured together in runs of this many, so a long history needs little memory.
const ROWS_PER_RUN: usize = 1000;

const HEADER: &[&str] = &["TIME", "CLUSTER", "TARGET", "FINDING", "VERDICT", "ACTION", "GUARD", "MESSAGE"];

pub struct DecisionPrinter<'a> {
    terminal: &'a mut Terminal,
    format: Format,
    table: Table,
}

impl<'a> DecisionPrinter<'a> {
    pub fn new(terminal: &'a mut Terminal, format: Format) -> Self {
        Self { terminal, format, table: Table::new(HEADER) }
    }

    /// With columns wide enough for most of what has yet to come.
    pub fn live(terminal: &'a mut Terminal, format: Format) -> Self {
        Self { terminal, format, table: Table::new(HEADER).at_least(&[0, 0, 34, 15, 8, 15, 13, 0]) }
    }

    pub fn add(&mut self, decision: &Decision) {
        if self.format == Format::Json {
            return self.terminal.json(decision);
        }
        self.table.row([
            time(decision.time).into(),
            (&decision.cluster).into(),
            (&decision.target).into(),
            (&decision.finding).into(),
            verdict(decision),
            or_dash(decision.action.as_ref()).into(),
            or_dash(decision.guard).into(),
            (&decision.message).into(),
        ]);
        if self.table.waiting_rows() >= ROWS_PER_RUN {
            self.show();
        }
    }

    pub fn show(&mut self) {
        self.terminal.table(&mut self.table);
        self.terminal.show();
    }

    pub fn is_closed(&self) -> bool {
        self.terminal.is_closed()
    }
}

/// What was read before an error is still shown.
impl Drop for DecisionPrinter<'_> {
    fn drop(&mut self) {
        self.show();
    }
}

pub fn verdict(decision: &Decision) -> Cell {
    match decision.verdict {
        Verdict::Act if decision.dry_run => Tone::Active.on("act (dry run)"),
        Verdict::Act => Tone::Active.on(Verdict::Act),
        Verdict::Hold => Tone::Waiting.on(Verdict::Hold),
        Verdict::Resolve => Tone::Good.on(Verdict::Resolve),
        other => Tone::Bad.on(other),
    }
}
