//! The hosts that a campaign selects, and whether a person's word on one makes sense.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::campaign::{ACTIONS, Change, Spec};
use salve_proto::wire::{Action, Kind, Mode, Place, Playbook, Subject};
use salve_proto::{Name, Span, Timestamp};

use crate::model::{Readiness, Stake, Step};
use crate::run::engine::Engine;
use crate::run::gate::{node_places, stop_node};
use crate::state::ledger::{Campaign, Member, Signature};
use crate::state::topology::zone_of;

const MEMBERS_MAX: usize = 20_000;
const NAME_BYTES_MAX: usize = 63;

impl Engine {
    pub(crate) fn new_campaign(&self, spec: &Spec, by: Signature, now: Timestamp) -> Campaign {
        let (ended, paused, cancelled, excused, longest) = (None, None, None, 0, Span::ZERO);
        Campaign {
            by,
            spec: spec.clone(),
            members: self.select(spec, now),
            started: now,
            ended,
            paused,
            cancelled,
            excused,
            longest,
        }
    }

    fn select(&self, spec: &Spec, now: Timestamp) -> BTreeMap<Subject, Member> {
        let (world, action) = (&self.state.world, Action::named(&spec.action).unwrap_or(Action::Drain));
        let mut found = Vec::new();
        for (name, cluster) in
            world.clusters.iter().filter(|(name, _)| crate::model::lists(&spec.clusters, name))
        {
            for node in cluster.objects.all(Kind::Node) {
                if node.meta.deleting.is_none() && spec.selector.matches(&node.meta) {
                    let (subject, uid) = self.playbooks.machines().subject_of(name, cluster, node);
                    let readiness = self.playbooks.machines().readiness(action, &self.view(&subject, now));
                    found.push((matches!(readiness, Readiness::Impossible(_)), subject, uid, &node.meta));
                }
            }
        }
        // A workload cluster's Node may be seen from two clusters, of which only one can do the work.
        found.sort_by_key(|(is_impossible, ..)| *is_impossible);
        let mut taken = BTreeSet::new();
        found.retain(|(.., node)| node.uid.is_empty() || taken.insert(&node.uid));
        let members = found.into_iter().map(|(_, subject, uid, node)| {
            let zone = zone_of(&subject.cluster, node).map(|zone| zone.name).unwrap_or_default();
            let place = Place::of(&subject.cluster, node);
            let is_stateful = self.stake_of(&subject, &place, now) != Stake::None;
            (subject, Member::new(place, uid, zone, is_stateful))
        });
        members.collect()
    }

    pub(crate) fn stake_of(&self, subject: &Subject, node: &Place, now: Timestamp) -> Stake {
        let (world, view) = (&self.state.world, self.view(subject, now));
        let as_gate = Subject::new(
            Playbook::Gate,
            &node.cluster,
            Kind::Node.as_str(),
            &node.key.namespace,
            &node.key.name,
        );
        let step: Step = stop_node(node_places(world, &as_gate));
        self.playbooks.all().map(|rules| rules.stake(&step, &view)).max().unwrap_or_default()
    }

    pub(crate) fn admit_change(&self, name: &Name, change: &Change, now: Timestamp) -> Result<(), String> {
        let open = self.state.ledger.campaigns.get(name).filter(|campaign| campaign.ended.is_none());
        let state = match (change, open) {
            (Change::Start(spec), None) => return self.admit_start(name, spec, now),
            (_, None) => return Err(format!("no campaign named {name} is under way")),
            (_, Some(campaign)) if campaign.cancelled.is_some() => "is being cancelled",
            (Change::Start(_), Some(_)) => "is under way already",
            (Change::Pause, Some(campaign)) if campaign.is_stopped() => {
                "has stopped at its limit of failures"
            }
            (Change::Pause, Some(campaign)) if campaign.paused.is_some() => "is paused already",
            (Change::Resume, Some(campaign)) if campaign.paused.is_none() && !campaign.is_stopped() => {
                "is neither paused nor stopped"
            }
            _ => return Ok(()),
        };
        Err(format!("campaign {name} {state}"))
    }

    /// What is wrong with the request itself, whatever the fleet holds.
    pub fn check_campaign(&self, name: &str, spec: &Spec) -> Result<(), String> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric();
        if name.len() > NAME_BYTES_MAX
            || !name.starts_with(is_plain)
            || !name.chars().all(|it| is_plain(it) || "-_.".contains(it))
        {
            return Err(format!(
                "{name:?} cannot name a campaign; use 1 to {NAME_BYTES_MAX} letters, digits, -, _ and ."
            ));
        }
        if ACTIONS.iter().all(|action| action.as_str() != spec.action) {
            return Err(format!("a campaign can reboot, replace, drain or run, and not {:?}", spec.action));
        }
        if spec.max_failures == 0 {
            return Err("a campaign stops at 1 failure or more, not at 0".to_owned());
        }
        spec.clusters.iter().try_for_each(|cluster| self.known_cluster(cluster))?;
        let clusters =
            self.state.world.clusters.iter().filter(|(name, _)| crate::model::lists(&spec.clusters, name));
        let nodes = clusters.flat_map(|(_, cluster)| cluster.objects.all(Kind::Node));
        match nodes.filter(|node| spec.selector.matches(&node.meta)).count() {
            0 => Err(format!("no Node has the labels {}", spec.selector)),
            1..=MEMBERS_MAX => Ok(()),
            found => Err(format!("that selects {found} Nodes, and a campaign takes at most {MEMBERS_MAX}")),
        }
    }

    fn admit_start(&self, name: &Name, spec: &Spec, now: Timestamp) -> Result<(), String> {
        self.check_campaign(name, spec)?;
        let members = self.select(spec, now);
        let mut refused =
            members.keys().filter_map(|subject| Some((subject, self.why_left_out(subject, spec, now)?)));
        let Some((subject, why)) = refused.next() else { return Ok(()) };
        Err(format!(
            "{} of the {} Nodes cannot be in it, such as {subject} in {}: {why}. `--dry-run` lists them all",
            refused.count() + 1,
            members.len(),
            subject.cluster
        ))
    }

    /// A clause on why no campaign that has this host can start.
    pub(crate) fn why_left_out(&self, subject: &Subject, spec: &Spec, now: Timestamp) -> Option<String> {
        let mut open = self.state.ledger.campaigns.open();
        if let Some((other, _)) =
            open.find(|(_, other)| other.members.get(subject).is_some_and(Member::is_unfinished))
        {
            return Some(format!("campaign {other} has yet to finish it"));
        }
        let asked =
            match self.playbooks.machines().readiness(Action::named(&spec.action)?, &self.view(subject, now))
            {
                Readiness::Impossible(why) => return Some(why),
                Readiness::Ready(work) => work.mode,
                _ => None,
            };
        let mode = self.state.world.mode_for(&subject.cluster, Playbook::Machines, asked);
        (mode == Mode::Observe).then(|| "it is in observe mode, where Salve changes nothing".to_owned())
    }
}
