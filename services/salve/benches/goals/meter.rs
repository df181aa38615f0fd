//! CPU time and memory from /proc, and work in a process of its own so that its memory can be told apart.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::fleet::Shape;
use crate::{journal, pods, scale};

pub const JOB_FLAG: &str = "--job";
/// Linux reports CPU time in these, whatever its own tick.
const TICKS_A_SECOND: f64 = 100.0;

pub fn cpu_seconds(process: u32) -> f64 {
    seconds_in_stat(process, 11)
}

/// Of those that this process has waited for.
pub fn cpu_seconds_of_children() -> f64 {
    seconds_in_stat(std::process::id(), 13)
}

fn seconds_in_stat(process: u32, field: usize) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).expect("the process runs");
    let (_, after_name) = stat.rsplit_once(") ").unwrap();
    let user_and_system = after_name.split(' ').skip(field).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}

/// `field` is VmRSS for now, or VmHWM for the peak.
pub fn mebibytes(process: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).expect("the process runs");
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub resident: f64,
    pub peak: f64,
}

/// Memory is read while the result is still held.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Cost) {
    let own = std::process::id();
    let (began, cpu) = (Instant::now(), cpu_seconds(own));
    let result = work();
    let (wall, cpu) = (began.elapsed().as_secs_f64(), cpu_seconds(own) - cpu);
    (result, Cost { wall, cpu, resident: mebibytes(own, "VmRSS"), peak: mebibytes(own, "VmHWM") })
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Lists a fleet into a new journal, then measures this many events.
    Record {
        shape: Shape,
        events: usize,
        snapshots: bool,
    },
    /// Lists a fleet with its pods, and changes pods until there are so many records or a snapshot is nearly due.
    RecordPods {
        shape: Shape,
        records: Option<u64>,
    },
    Restart,
    Decode,
    Replay,
    Export,
}

impl Job {
    pub fn on(self, data_dir: impl Into<PathBuf>) -> Cost {
        let job = serde_json::to_string(&(self, data_dir.into())).unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.args([JOB_FLAG, &job]).stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "{job} ended with {}", output.status);
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

pub fn do_job(job: &str) {
    let (job, data_dir): (Job, PathBuf) = serde_json::from_str(job).unwrap();
    let cost = match job {
        Job::Record { shape, events, snapshots } => scale::record(&data_dir, shape, events, snapshots),
        Job::RecordPods { shape, records } => pods::record(&data_dir, shape, records),
        Job::Restart => scale::restart(data_dir),
        Job::Decode => journal::decode(&data_dir),
        Job::Replay => journal::replay(&data_dir),
        Job::Export => journal::export(&data_dir),
    };
    println!("{}", serde_json::to_string(&cost).unwrap());
}
