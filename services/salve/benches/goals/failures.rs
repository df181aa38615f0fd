//! Each playbook's mass failure, at one size and at ten times that.

use std::time::Instant;

use salve_planner::{Batch, Core, MemoryLog};
use salve_proto::wire::{Input, Record};
use salve_proto::{Span, Timestamp};
use salve_transcripts::Transcript;
use uuid::Uuid;

use crate::report::{Goal, judged};

const SIZE: usize = 100;
const BETWEEN_EVENTS: Span = Span::from_millis(20);

/// Transcripts. `ALL` stands for a range of the size, and `SOME` for its first three tenths. A line with `EACH` is there
/// once for each number.
const SCRIPTS: &str = include_str!("failures.txt");

pub fn run() {
    let only = std::env::var("SALVE_BENCH_FAILURE").unwrap_or_default();
    for script in SCRIPTS.split("\n\n").filter(|script| script.contains(&only)) {
        let title = script.lines().next().unwrap_or_default().trim_start_matches("# ");
        let [small, large] = [SIZE, 10 * SIZE].map(|size| work(inputs(script, size)));
        println!("  {title}: {:.0} and {:.0} ms", small.total, large.total);
        judged("  their ratio", large.total / small.total, "times", Goal::AtMost(20.0));
        judged("  the longest step", large.longest, "ms", Goal::AtMost(1000.0));
    }
}

fn inputs(script: &str, size: usize) -> Vec<(Timestamp, Input)> {
    let range = |count: usize| format!("{{0..{}}}", count - 1);
    let mut text = String::new();
    for line in script.replace("ALL", &range(size)).replace("SOME", &range(size * 3 / 10)).lines() {
        let copies = if line.contains("EACH") { size } else { 1 };
        text.extend((0..copies).map(|number| line.replace("EACH", &number.to_string()) + "\n"));
    }
    let run = Transcript { name: String::new(), path: "failures.txt".into(), text }.run().unwrap();
    let batches = run.journal.entries().iter().map(|entry| Batch::decode(entry).unwrap());
    let records = batches.flat_map(|batch| batch.records.into_iter().map(move |record| (batch.at, record)));
    let inputs = records.filter_map(|(at, record)| match record {
        Record::Input(Input::Epoch(_) | Input::Checkpoint | Input::DisruptionDropped(_))
        | Record::Output(_) => None,
        Record::Input(input) => Some((at, input)),
    });
    inputs.collect()
}

/// In milliseconds.
#[derive(Default)]
struct Work {
    total: f64,
    longest: f64,
}

/// A transcript makes many changes at once. Here each has a step of its own, as when they trickle in.
fn work(inputs: Vec<(Timestamp, Input)>) -> Work {
    let (mut core, mut log) = (Core::new(Uuid::nil()), MemoryLog::new(Uuid::nil()));
    let (mut work, mut now, mut decisions) = (Work::default(), inputs[0].0, 0);
    let mut step = |core: &mut Core, now| {
        let began = Instant::now();
        decisions += core.step(now, &mut log).unwrap().decisions().count();
        let took = began.elapsed().as_secs_f64() * 1e3;
        work = Work { total: work.total + took, longest: work.longest.max(took) };
    };
    core.lead(Vec::new(), now);
    for (at, input) in inputs {
        let next = at.max(now + BETWEEN_EVENTS);
        while let Some(due) = core.next_wake().filter(|due| (now..next).contains(due) && *due > now) {
            now = due;
            step(&mut core, now);
        }
        now = next;
        match input {
            Input::Disruption(disruption) => core.ask(Uuid::nil(), *disruption, false),
            input => core.submit(input),
        }
        step(&mut core, now);
    }
    assert!(decisions > 0, "nothing was decided");
    work
}
