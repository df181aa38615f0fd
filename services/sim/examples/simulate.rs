//! Runs the seeded simulator; see docs/simulation.md.

use std::process::ExitCode;

use clap::Parser;
use salve_proto::Guard;
use salve_sim::simulation::{Scenario, sweep};

#[derive(Parser)]
struct Flags {
    /// Runs this one seed, and prints its scenario and all that happens.
    #[arg(long, conflicts_with_all = ["seeds", "first"])]
    seed: Option<u64>,
    /// First drops the faults that the seed's failure does not need.
    #[arg(long, requires = "seed")]
    reduce: bool,
    /// How many seeds to run.
    #[arg(long, default_value_t = 1000)]
    seeds: u64,
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Turns one guard off.
    #[arg(long, value_name = "GUARD")]
    without: Option<Guard>,
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    let passed = match flags.seed {
        Some(seed) => trace(seed, &flags),
        None => run_many(&flags),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn trace(seed: u64, flags: &Flags) -> bool {
    let scenario = if flags.reduce { Scenario::of(seed).reduced(flags.without) } else { Scenario::of(seed) };
    for layout in &scenario.clusters {
        println!("{layout:?}");
    }
    println!("{} {:?} {:?}", scenario.mode, scenario.cluster_rate, scenario.noise);
    let violation = scenario.check(flags.without, true).violation;
    println!("{}", violation.as_ref().map_or("Every invariant held.".to_owned(), ToString::to_string));
    violation.is_none()
}

fn run_many(flags: &Flags) -> bool {
    let sweep = sweep(flags.first..flags.first.saturating_add(flags.seeds), flags.without);
    for (path, times) in &sweep.paths {
        println!("{times:>9}  {path}");
    }
    for failure in &sweep.failures {
        println!("{failure}");
    }
    println!("{} of {} seeds failed.", sweep.failures.len(), flags.seeds);
    sweep.failures.is_empty()
}
