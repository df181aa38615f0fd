//! How one target stands now, whether or not anything has been decided about it.

use salve_proto::wire::{Meta, Mode, Playbook, Ruling, Subject};
use salve_proto::{Guard, Target, Timestamp, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Engine;
use crate::decide::case::{Case, Turn};
use crate::guards::stale_cluster;
use crate::ledger::Incident;
use crate::playbook::Next;
use crate::schedule::soonest;
use crate::view::View;

/// How a target stands, and what comes next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outlook {
    /// The planner's time, or that of the journal's last record.
    pub time: Timestamp,
    pub state: TargetState,
    pub message: String,
    pub policy: Option<String>,
    /// The most that Salve may do to this target.
    pub mode: Mode,
    /// When the timeout of its fault passes.
    pub due: Option<Timestamp>,
    /// Salve looks again by then, and whenever something that the answer rests on changes.
    pub next_check: Option<Timestamp>,
    /// What a person should do.
    pub advice: String,
    /// The journal positions of the records that show it.
    pub evidence: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TargetState {
    Healthy,
    /// It has a fault whose timeout has not passed.
    Pending,
    /// No policy selects it, or its policy has no rule for its fault.
    Uncovered,
    /// It is not healthy, and the next move is something else's.
    Waiting,
    /// Its cluster or its database cannot be seen well enough to tell.
    Unseen,
    /// It has an open incident.
    Incident,
    Gone,
}

/// A playbook's part of an [`Outlook`].
pub(crate) struct Checkup {
    state: TargetState,
    message: String,
    advice: String,
    policy: Option<String>,
    due: Option<Timestamp>,
    evidence: Vec<u64>,
}

impl Checkup {
    fn new(state: TargetState, message: impl Into<String>, advice: impl Into<String>) -> Self {
        let (message, advice) = (message.into(), advice.into());
        Self { state, message, advice, policy: None, due: None, evidence: Vec::new() }
    }

    pub fn healthy(message: impl Into<String>) -> Self {
        Self::new(TargetState::Healthy, message, "Nothing.")
    }

    pub fn pending(message: impl Into<String>, due: Timestamp) -> Self {
        let advice = "Nothing yet: it may recover before its timeout. `salve request` asks for a repair now.";
        Self { due: Some(due), ..Self::new(TargetState::Pending, message, advice) }
    }

    pub fn waiting(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::new(TargetState::Waiting, message, advice)
    }

    pub fn uncovered(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::new(TargetState::Uncovered, message, advice)
    }

    pub fn unseen(message: impl Into<String>) -> Self {
        Self::new(TargetState::Unseen, message, FIND_THE_SILENCE)
    }

    pub fn gone(message: impl Into<String>) -> Self {
        Self::new(TargetState::Gone, message, "Nothing.")
    }

    /// For a pool, a workload or a database, whose `members` are judged one by one.
    pub fn of_group(name: impl std::fmt::Display, members: &str, unhealthy: u32, total: u32) -> Self {
        let message = format!("{unhealthy} of {total} {members} of {name} are unhealthy.");
        match unhealthy {
            0 => Self::healthy(message),
            _ => Self::waiting(message, "Each is judged by itself: give its name to `salve explain`."),
        }
    }

    pub fn citing(mut self, evidence: impl IntoIterator<Item = u64>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    /// Names its policy. Without one nothing is repaired, whatever else holds, and `lack` says so.
    pub fn under(self, policy: Option<&Meta>, lack: &str) -> Self {
        let message = format!("{lack} {}", self.message);
        match policy {
            Some(policy) => Self { policy: Some(policy.qualified_name()), ..self },
            None if matches!(self.state, TargetState::Unseen | TargetState::Gone) => self,
            None => {
                let advice =
                    "Give it a policy if Salve should repair it; `salve doctor` lists what is covered.";
                Self::uncovered(message, advice).citing(self.evidence)
            }
        }
    }

    /// What a broken view last showed is not the present.
    fn through(self, view: &View) -> Self {
        let cluster = &view.subject.cluster;
        let sight = view.world.sight(cluster).filter(|_| view.subject.playbook != Playbook::Fleet);
        let doubt = sight.and_then(|sight| {
            let stale = stale_cluster(view, cluster).map(|hold| hold.message);
            stale.or_else(|| Some(sight.describe(sight.blind_spot()?)))
        });
        let Some(doubt) = doubt else { return self };
        let unseen = Self::unseen(format!("{doubt} When it was last seen: {}", self.message));
        Self { policy: self.policy, evidence: self.evidence, ..unseen }
    }

    fn during(self, incident: &Incident, newer_reason: Option<String>) -> Self {
        let ruling = &incident.current.ruling;
        let (message, advice) = match incident.healthy_since {
            Some(since) => (
                format!("It has looked healthy since {since}, and its incident closes if that lasts."),
                "Nothing.".to_owned(),
            ),
            None => {
                let reason = newer_reason.map(|it| format!(" What holds it now: {it}")).unwrap_or_default();
                (format!("Its incident has been open since {}.{reason}", incident.opened), advice_on(ruling))
            }
        };
        let policy = ruling.policy.as_ref().map(ToString::to_string);
        Self { state: TargetState::Incident, message, advice, policy, ..self }
    }
}

const FIND_THE_SILENCE: &str =
    "Find out why the watcher or the database is not heard; `salve doctor` may say.";

impl Engine {
    /// It reads no schedule, so a standby and a journal on disk answer as the leader does.
    pub fn outlook(&self, subject: &Subject, now: Timestamp) -> (Target, Outlook) {
        let (view, case) = (View::new(self, subject, now), Case::new(self, subject, 0, now));
        let assessment = &case.assessment;
        let checkup = self.playbooks.get(subject.playbook).checkup(subject, &view);
        let checkup = checkup.unwrap_or_else(|| match assessment.next {
            Next::Gone => Checkup::gone("Salve no longer sees it."),
            Next::Healthy => Checkup::healthy("Salve finds nothing wrong with it."),
            _ => Checkup::waiting("It is not healthy, and there is no step to take yet.", "Nothing yet."),
        });
        let Checkup { state, message, advice, policy, due, mut evidence } =
            match self.ledger.incidents.get(subject) {
                Some(incident) => checkup.during(incident, case.newer_reason()),
                None => checkup.through(&view),
            };
        evidence.sort_unstable();
        evidence.dedup();
        let rests_until = match case.turn() {
            Turn::Rest { until, hold } => soonest(now, [until, hold.and_then(|hold| hold.until)]),
            Turn::Record(_) => None,
        };
        let next_check =
            soonest(now, [rests_until, assessment.recheck, view.request().map(|wish| wish.until)]);
        let mode = self.world.mode_for(&subject.cluster, subject.playbook, assessment.mode);
        let outlook = Outlook { time: now, state, message, policy, mode, due, next_check, advice, evidence };
        (subject.target(&assessment.uid), outlook)
    }
}

/// Commands name an id, since a name from a cluster is not safe to paste into a shell.
fn advice_on(ruling: &Ruling) -> String {
    let advice = match (ruling.verdict, ruling.guard) {
        (Verdict::Act, _) if ruling.dry_run => {
            "Nothing was sent: this target is only observed. Enforce mode would take the step."
        }
        (Verdict::Act, _) => "Nothing. Salve watches whether the step helps.",
        (_, Some(Guard::Paused)) => {
            "Lift the pause, annotation or freeze that the decision names; `salve status` lists pauses."
        }
        (_, Some(Guard::StaleView)) => FIND_THE_SILENCE,
        (_, Some(Guard::ShortCircuit)) => {
            "Look for the shared cause. Repairs go on once enough targets are healthy."
        }
        (_, Some(Guard::CoolDown | Guard::Rate)) => "Nothing. The hold ends by itself.",
        (_, Some(Guard::Database)) => {
            "Restore the database's other members. The step is taken once it can stand it."
        }
        (_, Some(Guard::Budget)) => "Restore what is unavailable under that budget, or raise its limit.",
        (_, Some(Guard::InFlight)) => {
            "Wait for the repairs under way. `salve release` frees the slot of one that is stuck."
        }
        (_, Some(Guard::Futile)) => &format!(
            "Find out why repairs did not help. To try again now: salve reset {} --reason ...",
            ruling.incident
        ),
        (_, Some(Guard::Approval)) => &format!("salve approve {} --reason ... (or deny)", ruling.id),
        _ => "Salve needs a person here: follow the decision's message.",
    };
    advice.to_owned()
}
