//! How one target stands now, whether or not anything has been decided about it.

use salve_proto::wire::gate::{PROTECTING, protects};
use salve_proto::wire::{Action, Mode, Playbook, Ruling, Subject};
use salve_proto::{Guard, Target, Timestamp, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::offers::Offer;
use super::present::Reason;
use crate::contract::View;
use crate::guards::row_of;
use crate::model::{Next, POD, REPAIRING, Standing, TargetState, soonest};
use crate::run::{Decider, Engine, Turn};
use crate::state::ledger::Incident;
use crate::state::topology::SeenPod;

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
    /// What is wrong with it now, during an incident.
    #[serde(default)]
    pub fault: Option<String>,
    /// Null unless it is held or escalated, and still would be.
    #[serde(default)]
    pub reason: Option<Reason>,
    /// The requests that apply now.
    #[serde(default)]
    pub offers: Vec<Offer>,
}

impl Standing {
    /// What a broken view last showed is not the present.
    fn through(self, view: &View) -> Self {
        let cluster = &view.subject.cluster;
        let seen = view.world.view_of(cluster).filter(|_| view.subject.playbook != Playbook::Fleet);
        let doubt = seen.and_then(|seen| {
            let stale = view.stale_cluster(cluster).map(|hold| hold.message);
            stale.or_else(|| Some(seen.describe(seen.blind_spot(view.subject.playbook)?)))
        });
        let Some(doubt) = doubt else { return self };
        let unseen = Self::unseen(format!("{doubt} When it was last seen: {}", self.message));
        Self { policy: self.policy, evidence: self.evidence, ..unseen }
    }

    /// A pod that no policy restarts is still covered, if the gate asks before anyone else evicts it.
    fn behind_gate(self, view: &View) -> Self {
        let (Subject { cluster, kind, namespace, name, .. }, world) = (view.subject, view.world);
        let pod = SeenPod::get(world, cluster, namespace, name);
        let Some(pod) = pod.filter(|_| kind == POD && self.state == TargetState::Uncovered) else {
            return self;
        };
        let mut policies = world.policies_among(cluster, &PROTECTING).into_iter();
        let Some(policy) = policies.find(|it| protects(it, cluster, namespace, Some(pod.meta), view.now))
        else {
            return self;
        };
        let message = format!("The gate protects it, for {}. {}", policy.meta.key(), self.message);
        let protected = match pod.serves(cluster, world) {
            true => Self::healthy(message),
            false => Self::waiting(message, self.advice),
        };
        protected.citing(self.evidence).citing([policy.seq])
    }

    fn during(self, incident: &Incident, reason: Option<&Reason>, is_denied: bool) -> Self {
        let ruling = &incident.current.ruling;
        let (message, advice) = match incident.healthy_since {
            Some(since) => (
                format!("It has looked healthy since {since}, and its incident closes if that lasts."),
                "Nothing.".to_owned(),
            ),
            None => {
                let opened = format!("Its incident has been open since {}.", incident.opened);
                match reason.and_then(|reason| Some((reason.guard?, &reason.message))) {
                    Some((guard, why)) if *why == ruling.message => {
                        (opened, advice_on_hold(ruling, guard, is_denied))
                    }
                    Some((guard, why)) => (
                        format!("{opened} What holds it now: {why}"),
                        advice_on_hold(ruling, guard, is_denied),
                    ),
                    None if ruling.verdict == Verdict::Hold
                        && REPAIRING.contains(&ruling.subject.playbook) =>
                    {
                        (format!("{opened} No step is held now. {}", self.message), self.advice.clone())
                    }
                    None => (opened, advice_on(ruling)),
                }
            }
        };
        let policy = ruling.policy.as_ref().map(ToString::to_string);
        Self { state: TargetState::Incident, message, advice, policy, ..self }
    }
}

impl Engine {
    /// It reads no schedule, so a standby and a journal on disk answer as the leader does.
    pub fn outlook(&self, subject: &Subject, now: Timestamp) -> (Target, Outlook) {
        let (view, decider) = (self.view(subject, now), Decider::new(self, subject, 0, now));
        let assessment = &decider.assessment;
        let standing = self.playbooks.get(subject.playbook).standing(subject, &view);
        let standing = standing.unwrap_or_else(|| match assessment.next {
            Next::Gone => Standing::gone("Salve no longer sees it."),
            Next::Healthy => Standing::healthy("Salve finds nothing wrong with it."),
            _ => Standing::waiting("It is not healthy, and there is no step to take yet.", "Nothing yet."),
        });
        let incident = self.state.ledger.incidents.get(subject);
        let reason = incident.and_then(|incident| self.present_reason(&incident.current.ruling, now));
        let Standing { state, message, advice, policy, due, mut evidence } = match incident {
            Some(incident) => standing.during(incident, reason.as_ref(), self.is_denied(subject, now)),
            None => standing.behind_gate(&view).through(&view),
        };
        evidence.sort_unstable();
        evidence.dedup();
        let rests_until = match decider.turn() {
            Turn::Rest { until, hold } => soonest(now, [until, hold.and_then(|hold| hold.until)]),
            Turn::Record(_) => None,
        };
        let next_check = soonest(
            now,
            [rests_until, assessment.recheck, view.request().and_then(|request| request.expires())],
        );
        let mode = self.state.world.mode_for(&subject.cluster, subject.playbook, assessment.mode);
        let fault = incident.and(assessment.finding.as_ref()).map(|finding| finding.message.clone());
        let outlook = Outlook {
            time: now,
            state,
            message,
            policy,
            mode,
            due,
            next_check,
            advice,
            evidence,
            fault: fault.filter(|fault| !fault.is_empty()),
            offers: self.offers(subject, reason.as_ref(), now),
            reason,
        };
        (subject.target(&assessment.uid), outlook)
    }
}

/// For the guard that holds it now, which may not be the recorded one.
fn advice_on_hold(recorded: &Ruling, guard: Guard, is_denied: bool) -> String {
    if guard == Guard::Paused && is_denied {
        return format!("Nothing. To undo the denial: `salve approve {} --reason ...`", recorded.id);
    }
    advice_on(&Ruling { guard: Some(guard), ..recorded.clone() })
}

/// Commands name an id, since a name from a cluster is not safe to paste into a shell.
fn advice_on(ruling: &Ruling) -> String {
    let action = ruling.action.as_deref().and_then(Action::named);
    match (ruling.verdict, action, ruling.guard.and_then(row_of)) {
        (Verdict::Act | Verdict::Hold, ..) if ruling.subject.playbook == Playbook::Campaigns => {
            format!("`salve maintain status {}` says what it waits for.", ruling.subject.name)
        }
        (Verdict::Act, ..) if ruling.subject.playbook == Playbook::Gate => {
            format!("Nothing. To end the reservation early: `salve release {} --reason ...`", ruling.incident)
        }
        (Verdict::Act, ..) if ruling.dry_run => {
            "Nothing was sent: this target is only observed. Enforce mode would take the step.".to_owned()
        }
        (Verdict::Act, Some(action), _) => format!("Nothing. Salve waits until {}.", action.proof()),
        (.., Some(row)) => row
            .advice
            .replace("{decision}", &ruling.id.to_string())
            .replace("{incident}", &ruling.incident.to_string()),
        _ => "Salve needs a person here: follow the decision's message.".to_owned(),
    }
}
