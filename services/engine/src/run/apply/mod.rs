//! Folds records into the state. Recovery runs only this half, so it holds whichever rules wrote the journal.

mod campaigns;
mod clock;
mod events;
mod gate;
mod notes;
mod objects;
mod requests;
mod results;
mod rulings;

use salve_proto::Timestamp;
use salve_proto::wire::{Config, Input, Output, Record};

use crate::model::{cluster_subject, policy_files_subject};
use crate::run::engine::Engine;
use crate::run::registry::ALL_PLAYBOOKS;
use crate::state::world::Seen;

impl Engine {
    pub fn apply(&mut self, seq: u64, now: Timestamp, record: &Record) {
        if let Record::Input(Input::ClockSet { was }) = record {
            self.set_clock(*was, now);
        }
        self.state.ledger.expire(now, &mut self.schedule);
        match record {
            Record::Input(input) => self.apply_input(seq, now, input),
            Record::Output(Output::Ruling(ruling)) => self.apply_ruling(seq, now, ruling),
            Record::Output(Output::Note(note)) => self.apply_note(now, note),
        }
    }

    fn apply_input(&mut self, seq: u64, now: Timestamp, input: &Input) {
        match input {
            Input::Epoch(epoch) => {
                self.epoch = *epoch;
                self.outbox.clear();
                let fresh = self.state.world.clusters.values_mut().filter(|cluster| cluster.view.is_fresh());
                for cluster in fresh {
                    (cluster.view.stale_since, cluster.view.taken_over) = (Some(now), true);
                }
                self.checkpoint(now);
            }
            Input::Checkpoint => self.checkpoint(now),
            // The planner joins the pieces of a rules checkpoint, and calls `adopt_memory`.
            Input::Tick | Input::Rules(_) | Input::ClockSet { .. } => {}
            Input::Branch(branch) => self.state.ledger.branch = Some(*branch),
            Input::Distrusted { cluster, cause } => self.note_stale_cause(now, cluster, cause),
            Input::Configure(config) => self.configure(seq, now, config),
            Input::Event { cluster, event } => self.apply_event(seq, now, cluster, event),
            Input::View { cluster, fresh } => self.apply_view(now, cluster, *fresh),
            Input::Executor { cluster, knows } => {
                if let Some(known) = self.state.world.clusters.get_mut(cluster) {
                    known.view.executor = Some(knows.clone().into());
                    self.wake_cluster(cluster);
                }
            }
            Input::ExecutorSilence { cluster, is_silent } => {
                if let Some(known) = self.state.world.clusters.get_mut(cluster) {
                    known.view.executor_silent_since = is_silent.then_some(now);
                    self.schedule.subject(cluster_subject(cluster));
                }
            }
            Input::Disruption(disruption) => self.apply_disruption(seq, now, disruption),
            Input::DisruptionDropped(subject) => {
                self.state.ledger.gate.refused.remove(subject);
                self.schedule.subject(subject.clone());
            }
            Input::Result(result) => self.apply_result(now, result),
            Input::Request(request) => self.apply_request(seq, now, request),
        }
    }

    pub(super) fn checkpoint(&mut self, now: Timestamp) {
        // Until a watcher vouches for the time, nothing is forgotten for being old.
        let is_vouched = self.views().any(|(_, is_fresh)| is_fresh);
        self.state.ledger.prune(if is_vouched { now } else { Timestamp::default() });
        self.state.world.clusters.values_mut().for_each(|cluster| cluster.objects.tidy());
        self.restart_schedule();
    }

    fn configure(&mut self, seq: u64, now: Timestamp, config: &Config) {
        if self.state.ledger.files.fault != config.fault {
            self.state.ledger.files.fault.clone_from(&config.fault);
            self.schedule.subject(policy_files_subject());
        }
        let changed = self.state.world.kinds_changed_by(config);
        if changed.is_empty() && self.state.world.mode == config.mode {
            return;
        }
        if config.mode < self.state.world.mode {
            self.call_off(|_, _, _| true);
        }
        self.state.world.mode = config.mode;
        if !changed.is_empty() {
            self.state.ledger.files.changed = now;
            self.state
                .world
                .set_files(config.policies.iter().map(|policy| Seen { object: policy.clone().into(), seq }));
            for &playbook in ALL_PLAYBOOKS {
                self.playbooks.get_mut(playbook).files_changed(&changed, &self.state.world);
            }
        }
        self.state.ledger.discard_dry_runs();
        self.restart_schedule();
    }
}
