//! What a campaign would do, if nothing changed and each round of Nodes took the same time.

use salve_proto::wire::campaign::Spec;
use salve_proto::{Guard, Name, Timestamp};

use super::campaigns::PlannedNode;
use crate::model::Readiness;
use crate::run::Engine;
use crate::run::campaigns::{Candidate, Choice, Chooser, in_order};
use crate::state::ledger::{Campaign, Ledger, Signature};

/// Nothing is decided meanwhile, so a round is not filled from further back than this.
const HOLDS_A_ROUND: usize = 32;

struct Preview<'a> {
    engine: &'a Engine,
    campaign: &'a Campaign,
    now: Timestamp,
    rounds: u32,
    nodes: Vec<PlannedNode>,
}

impl Engine {
    /// In the order of their turns, with those that are blocked at the end.
    pub fn preview_campaign(&self, spec: &Spec, now: Timestamp) -> Vec<PlannedNode> {
        let campaign =
            self.new_campaign(spec, Signature { actor: Name::default(), reason: String::new(), seq: 0 }, now);
        let mut preview = Preview { engine: self, campaign: &campaign, now, rounds: 0, nodes: Vec::new() };
        let mut ledger = self.copy_of_ledger();
        // A bucket is full again within seconds.
        ledger.tokens = Default::default();
        for zone in preview.chooser(&self.state.ledger).zones() {
            let members = campaign.members.iter().filter(|(_, member)| member.zone == *zone);
            let mut free = Vec::from_iter(members.filter(|candidate| preview.is_free(*candidate, &ledger)));
            while !free.is_empty() {
                free = in_order(free.into_iter(), preview.rounds == 0);
                preview.fill_round(&mut free, &mut ledger);
            }
        }
        preview.nodes.sort_by_key(|node| (node.round.is_none(), node.round));
        preview.nodes
    }
}

impl<'a> Preview<'a> {
    fn chooser<'l>(&self, ledger: &'l Ledger) -> Chooser<'l>
    where
        'a: 'l,
    {
        Chooser { engine: self.engine, ledger, campaign: self.campaign, now: self.now }
    }

    /// Lists the host as blocked if it could not go even alone.
    fn is_free(&mut self, candidate: Candidate<'a>, ledger: &Ledger) -> bool {
        let refusal = self.engine.why_left_out(candidate.0, &self.campaign.spec, self.now);
        let (refused, alone) = (refusal.is_some(), self.chooser(ledger).among(&[candidate], &[], 1));
        let (guard, blocked): (Option<Guard>, _) = match (refusal, alone) {
            (Some(why), _) => (None, Some(format!("It cannot be in the campaign: {why}."))),
            (None, Choice::Begin(..)) => return true,
            (None, Choice::PassOver { why, .. }) => (None, Some(why)),
            (None, Choice::Wait(holds)) => {
                holds.into_iter().next().map(|(_, hold)| (hold.guard, hold.message)).unzip()
            }
        };
        self.nodes.push(PlannedNode { guard, blocked, refused, ..self.row(candidate, None) });
        false
    }

    /// Takes at least one of `free`, since each of them could go alone.
    fn fill_round(&mut self, free: &mut Vec<Candidate<'a>>, ledger: &mut Ledger) {
        self.rounds += 1;
        let mut round: Vec<Candidate> = Vec::new();
        while round.is_empty() || self.rounds > 1 {
            let Choice::Begin((chosen, _), claims) = self.chooser(ledger).among(free, &round, HOLDS_A_ROUND)
            else {
                break;
            };
            let Some(place) = free.iter().position(|(subject, _)| *subject == chosen) else { break };
            let candidate = free.remove(place);
            ledger.repairs.suppose(candidate.0.clone(), claims, self.now);
            round.push(candidate);
        }
        if round.is_empty() {
            round.extend(free.pop());
        }
        for candidate in round {
            ledger.repairs.remove(candidate.0);
            self.nodes.push(self.row(candidate, Some(self.rounds)));
        }
    }

    fn row(&self, candidate: Candidate, round: Option<u32>) -> PlannedNode {
        let (subject, member) = candidate;
        let policy = match self
            .engine
            .playbooks
            .machines()
            .readiness(self.campaign.action(), &self.engine.view(subject, self.now))
        {
            Readiness::Ready(work) => work.policy.map(|name| name.to_string()),
            _ => None,
        };
        PlannedNode {
            cluster: subject.cluster.to_string(),
            node: member.node.key.name.to_string(),
            zone: member.zone.to_string(),
            round,
            primary: self.chooser(&self.engine.state.ledger).is_primary(candidate),
            policy,
            guard: None,
            blocked: None,
            refused: false,
        }
    }
}
