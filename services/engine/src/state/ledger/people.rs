//! Pauses, approvals and requests.

use std::collections::BTreeMap;

use salve_proto::wire::{Action, Ending, Reach, Subject};
use salve_proto::{Guard, Name, Timestamp, Uid};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct People {
    pub pauses: BTreeMap<Reach, Pause>,
    pub answers: BTreeMap<Subject, Answer>,
    pub requests: BTreeMap<Subject, RepairRequest>,
}

/// Who asked, why, and where the journal says so.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signature {
    pub actor: Name,
    pub reason: String,
    pub seq: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Pause {
    pub by: Signature,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
}

/// It covers one step on one life of the target.
#[derive(Serialize, Deserialize)]
#[serde(rename = "PersonAnswer")]
pub struct Answer {
    pub by: Signature,
    pub approved: bool,
    pub action: Name,
    pub uid: Uid,
    pub until: Timestamp,
}

/// A repair that a person asked for.
#[derive(Serialize, Deserialize)]
pub struct RepairRequest {
    pub by: Signature,
    /// `None` asks for the policy's own steps.
    pub action: Option<Name>,
    /// Emptied once a step has used them.
    pub overrides: Vec<Guard>,
    pub since: Timestamp,
    pub until: Timestamp,
    /// A step of it has run.
    pub started: bool,
    /// The campaign whose work it is.
    pub campaign: Option<Name>,
    /// How it ends and why, once that is settled.
    pub concluded: Option<(Ending, String)>,
}

impl RepairRequest {
    pub fn new(by: Signature, action: Option<Name>, since: Timestamp, until: Timestamp) -> Self {
        Self {
            by,
            action,
            overrides: Vec::new(),
            since,
            until,
            started: false,
            campaign: None,
            concluded: None,
        }
    }

    /// It may wait for as long again as it was given at first.
    pub fn start_again(&mut self, now: Timestamp) {
        (self.since, self.until) = (now, now + (self.until - self.since));
        (self.started, self.concluded) = (false, None);
    }

    /// A campaign's lasts for as long as its turn.
    pub fn expires(&self) -> Option<Timestamp> {
        self.campaign.is_none().then_some(self.until)
    }

    pub fn names(&self, action: Action) -> bool {
        self.action.as_deref() == Some(action.as_str())
    }
}

impl Pause {
    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl People {
    /// The pause that covers a step for this subject, in this cluster, under this policy.
    pub fn pause_on(
        &self,
        subject: &Subject,
        cluster: &Name,
        policy: Option<&Name>,
        now: Timestamp,
    ) -> Option<&Pause> {
        let covers = |reach: &Reach| match reach {
            Reach::Fleet => true,
            Reach::Cluster(name) => name == cluster || *name == subject.cluster,
            Reach::Policy { cluster, name } => {
                policy == Some(name) && cluster.as_ref().is_none_or(|cluster| *cluster == subject.cluster)
            }
            Reach::Target(target) => target == subject,
        };
        self.pauses
            .iter()
            .find(|(reach, pause)| pause.is_in_force(now) && covers(reach))
            .map(|(_, pause)| pause)
    }

    /// The approvals and the requests of people, as against denials and the turns of campaigns.
    pub(crate) fn keep_permissions_of(&mut self, earlier: Self) {
        self.answers.extend(earlier.answers.into_iter().filter(|(_, answer)| answer.approved));
        self.requests.extend(earlier.requests.into_iter().filter(|(_, request)| request.campaign.is_none()));
    }

    pub(crate) fn prune(&mut self, now: Timestamp) {
        self.pauses.retain(|_, pause| pause.is_in_force(now));
        self.answers.retain(|_, answer| now < answer.until);
        self.requests.retain(|_, request| request.started || now < request.until);
    }
}
