//! The real executor's admission, in front of simulated effects.

use std::collections::BTreeSet;

use salve_executor::{Admission, Admit, Options, passes_pause};
use salve_proto::wire::{Command, CommandResult, Effect, Kind, Order};
use salve_proto::{OutcomeKind, Span, Timestamp};
use uuid::Uuid;

use super::effects::{Attempt, Impact, Stop};
use crate::fleet::Cluster;

/// How long a drain goes on before it reports that pods are left.
const ROUNDS_FOR: Span = Span::seconds(60);

struct Running {
    command: Command,
    barred: Option<String>,
    began: Timestamp,
    has_acted: bool,
}

pub struct Executor {
    admission: Admission,
    running: Vec<Running>,
    /// The command ids that are recorded in the cluster, and so outlive the process.
    claimed: BTreeSet<Uuid>,
    answers: Vec<CommandResult>,
}

fn is_overdue(command: &Command, now: Timestamp) -> bool {
    matches!(&command.effect, Effect::Machines(effect) if effect.until.is_some_and(|until| until <= now))
}

impl Default for Executor {
    fn default() -> Self {
        let admission = Admission::new(&Options::default());
        Self { admission, running: Vec::new(), claimed: BTreeSet::new(), answers: Vec::new() }
    }
}

impl Executor {
    pub fn restart(&mut self) {
        *self = Self { claimed: std::mem::take(&mut self.claimed), ..Self::default() };
    }

    /// `clock` is what its own clock shows at `now`.
    pub fn receive(&mut self, order: Order, now: Timestamp, clock: Timestamp) {
        match order {
            Order::Command { command, epoch } => {
                let barred = match self.admission.admit(&command, epoch, clock) {
                    Admit::Running => return,
                    Admit::Answered(result) => return self.answers.push(result),
                    Admit::Barred(reason) => Some(reason),
                    Admit::Allowed => None,
                };
                self.running.push(Running { command: *command, barred, began: now, has_acted: false });
            }
            Order::Cancel(id) => {
                self.admission.cancel(id);
                let cancelled = self.running.iter_mut().filter(|running| running.command.id == id);
                for running in cancelled {
                    running.barred = Some("it was cancelled".into());
                }
            }
            Order::Report(_) | Order::Notice(_) => {}
        }
    }

    /// Takes each command one round further. Returns what that changed, and the results.
    pub fn work(&mut self, cluster: &mut Cluster, now: Timestamp) -> (Vec<Impact>, Vec<CommandResult>) {
        let mut impacts = Vec::new();
        for mut running in std::mem::take(&mut self.running) {
            let is_braked =
                cluster.store.objects().values().any(|it| it.meta.kind == Kind::Brake && it.meta.paused);
            if is_braked && !passes_pause(&running.command) {
                running.barred = Some("the cluster is paused".into());
            }
            let Running { command, barred, .. } = &running;
            let before = impacts.len();
            let ended =
                Attempt { cluster, command, barred, claimed: &mut self.claimed, impacts: &mut impacts, now }
                    .run();
            running.has_acted |= impacts.len() > before;
            let (outcome, message) = match ended {
                Ok(done) => (OutcomeKind::Done, done.to_owned()),
                Err(Stop::Busy) if now - running.began < ROUNDS_FOR && !is_overdue(&running.command, now) => {
                    self.running.push(running);
                    continue;
                }
                Err(Stop::Busy) => (OutcomeKind::Unfinished, "it is still under way".to_owned()),
                Err(Stop::Refused(why)) if running.has_acted => (OutcomeKind::Unfinished, why),
                Err(Stop::Refused(why)) => (OutcomeKind::Refused, why),
                Err(Stop::Unknown) => (OutcomeKind::Unknown, "it was begun, and has not shown".to_owned()),
            };
            let result = running.command.result(outcome, message);
            self.admission.finish(&result);
            self.answers.push(result);
        }
        (impacts, std::mem::take(&mut self.answers))
    }
}
