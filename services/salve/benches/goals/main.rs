//! Measures each performance goal; docs/benchmarks.md has the method. Arguments name the parts to run.

mod api_server;
mod campaign;
mod failures;
mod fleet;
mod gate;
mod ingest;
mod journal;
mod meter;
mod pods;
mod report;
mod rollout;
mod scale;
mod wait;
mod workloads;

use std::process::ExitCode;

/// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Those with an API server come last, since the lab keeps it, and its objects, until this process ends.
const PARTS: [(&str, fn()); 12] = [
    ("campaign", campaign::run),
    ("rollout", rollout::run),
    ("ingest", ingest::run),
    ("scale", scale::run),
    ("journal", journal::run),
    ("hub", pods::hub),
    ("status", pods::status),
    ("wait", wait::run),
    ("failures", failures::run),
    ("api-server", api_server::run),
    ("gate", gate::run),
    ("cluster", pods::cluster),
];

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, job] = arguments.as_slice()
        && flag == meter::JOB_FLAG
    {
        meter::do_job(job);
        return ExitCode::SUCCESS;
    }
    if let Some(unknown) = arguments.iter().find(|argument| PARTS.iter().all(|(name, _)| name != argument)) {
        eprintln!("{unknown} is not one of {}", PARTS.map(|(name, _)| name).join(", "));
        return ExitCode::from(2);
    }
    for (name, run) in
        PARTS.into_iter().filter(|(name, _)| arguments.is_empty() || arguments.iter().any(|it| it == name))
    {
        println!("\n{name}");
        run();
    }
    ExitCode::SUCCESS
}
