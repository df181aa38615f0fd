//! The seeded simulator. docs/simulation.md says what is real in it, and what is checked.

mod campaigns;
mod clocks;
mod foundationdb;
mod hub;
mod outsiders;
mod people;
mod platforms;
mod run;
mod scenario;
mod site;
#[cfg(test)]
mod tests;
mod weather;

use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use salve_proto::Guard;

pub use self::campaigns::{CAMPAIGNS, Pace, pace};
use self::run::Run;
use self::scenario::Noise;
pub(crate) use self::scenario::SKEW_MAX;
pub use self::scenario::{OTHER_CONTROLLERS, Scenario};
use crate::checker::Invariant;
pub use crate::checker::{Paths, Violation};

#[derive(Default)]
pub struct Checked {
    pub violation: Option<Violation>,
    pub paths: Paths,
}

pub struct Failure {
    pub seed: u64,
    pub sabotaged: Option<Guard>,
    pub violation: Violation,
}

#[derive(Default)]
pub struct Sweep {
    pub failures: Vec<Failure>,
    pub paths: Paths,
}

impl Scenario {
    /// With `traced`, it prints the faults, records and effects as they happen.
    pub fn check(&self, sabotaged: Option<Guard>, traced: bool) -> Checked {
        let play = || {
            let mut run = Run::play(self, sabotaged, traced);
            if self.has_one_outcome && sabotaged.is_none() && run.checker.violation.is_none() {
                let calm = self.undisturbed();
                for (site, twin) in run.sites.iter().zip(&Run::play(&calm, None, false).sites) {
                    run.checker.same_outcome(&site.cluster, &twin.cluster);
                }
            }
            Checked { violation: run.checker.violation, paths: run.checker.paths }
        };
        catch_unwind(AssertUnwindSafe(play)).unwrap_or_else(|_| {
            let violation =
                Violation { invariant: Invariant::NoPanic, message: "its message is printed above".into() };
            Checked { violation: Some(violation), ..Checked::default() }
        })
    }

    /// Drops each fault and each kind of noise without which the same invariant still fails.
    pub fn reduced(mut self, sabotaged: Option<Guard>) -> Self {
        let broken =
            |scenario: &Self| scenario.check(sabotaged, false).violation.map(|violation| violation.invariant);
        let Some(invariant) = broken(&self) else { return self };
        loop {
            let Some(simpler) =
                self.simplifications().into_iter().find(|simpler| broken(simpler) == Some(invariant))
            else {
                return self;
            };
            self = simpler;
        }
    }

    fn simplifications(&self) -> Vec<Self> {
        let noise = self.noise;
        let quieter = [
            Noise::default(),
            Noise { late: 0, ..noise },
            Noise { duplicated: 0, ..noise },
            Noise { lost: 0, ..noise },
            Noise { crashes: 0, ..noise },
            Noise { skewed: false, ..noise },
        ];
        let quieter = quieter
            .into_iter()
            .filter(|quieter| *quieter != noise)
            .map(|noise| Self { noise, ..self.clone() });
        let shorter = (0..self.script.len()).rev().map(|index| {
            let mut shorter = self.clone();
            shorter.script.remove(index);
            shorter
        });
        quieter.chain(shorter).collect()
    }
}

/// Uses every core. The result does not depend on how many there are.
pub fn sweep(seeds: Range<u64>, sabotaged: Option<Guard>) -> Sweep {
    let (threads, whole) =
        (thread::available_parallelism().map_or(1, usize::from), Mutex::new(Sweep::default()));
    let run = |seed| {
        let Checked { violation, paths } = Scenario::of(seed).check(sabotaged, false);
        let mut sweep = whole.lock().expect("a seed's panic is caught before the lock is taken");
        sweep.failures.extend(violation.map(|violation| Failure { seed, sabotaged, violation }));
        for (path, times) in paths {
            *sweep.paths.entry(path).or_default() += times;
        }
    };
    thread::scope(|scope| {
        for share in (0..threads).map(|part| seeds.clone().skip(part).step_by(threads)) {
            scope.spawn(|| {
                for seed in share {
                    run(seed);
                }
            });
        }
    });
    let mut sweep = whole.into_inner().expect("every thread has ended well");
    sweep.failures.sort_by_key(|failure| failure.seed);
    sweep
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, sabotaged, violation } = self;
        let sabotage = sabotaged.map(|guard| format!(" --without {guard}")).unwrap_or_default();
        write!(
            f,
            "seed {seed}: {violation}\n  cargo run -p salve-sim --example simulate -- --seed {seed}{sabotage}"
        )
    }
}
