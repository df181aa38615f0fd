//! Takes in the questions of clusters' gates and of the API, and sends each answer back to where it came from.

use std::collections::BTreeMap;

use salve_proto::Name;
use salve_proto::wire::gate::{Disruption, Question, Reply};
use uuid::Uuid;

use super::handle::{Granting, Receipt};
use crate::core::{Committed, Core};

#[derive(Default)]
pub(super) struct Askers {
    waiting: BTreeMap<Uuid, Asker>,
    replies: Vec<(Name, Reply)>,
}

enum Asker {
    /// With the id that the gate gave its question.
    Gate(Name, Uuid),
    Api(Granting),
}

impl Askers {
    pub fn hear_gate(&mut self, cluster: Name, Question { id, eviction }: Question, core: &mut Core) {
        let Some(eviction) = eviction else {
            let (observes, policies) =
                (core.engine().gate_observes(&cluster), core.engine().protecting_files());
            return self.replies.push((cluster, Reply { id, observes, permission: None, policies }));
        };
        // An id of the planner's own, so that no cluster can claim another's answer.
        let ticket = Uuid::new_v4();
        core.ask(ticket, eviction.disruption(&cluster), eviction.is_dry_run);
        self.waiting.insert(ticket, Asker::Gate(cluster, id));
    }

    pub fn hear_api(&mut self, disruption: Disruption, reply: Granting, core: &mut Core) {
        let ticket = Uuid::new_v4();
        core.ask(ticket, disruption, false);
        self.waiting.insert(ticket, Asker::Api(reply));
    }

    /// Answers the API, and returns what is to be sent to clusters.
    pub fn answer(&mut self, committed: &Committed, core: &Core) -> Vec<(Name, Reply)> {
        for (ticket, permission) in committed.permissions.iter().cloned() {
            match self.waiting.remove(&ticket) {
                Some(Asker::Gate(cluster, id)) => {
                    let observes = core.engine().gate_observes(&cluster);
                    self.replies.push((
                        cluster,
                        Reply { id, observes, permission: Some(permission), policies: Vec::new() },
                    ));
                }
                Some(Asker::Api(reply)) => {
                    let own = committed.decisions().filter(|it| it.action.as_deref() == Some("reserve"));
                    let decisions: Vec<_> = own.cloned().collect();
                    let seq = decisions.last().map_or(core.position().seq, |decision| decision.seq);
                    let _ = reply.send(Ok((permission, Receipt { seq, decisions })));
                }
                None => {}
            }
        }
        std::mem::take(&mut self.replies)
    }
}
