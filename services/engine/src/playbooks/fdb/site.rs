//! What Salve remembers of the part of a database that is in one Kubernetes cluster.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::fdb::{self, Arguments, Exclusion, FaultDomain, Group, Status};
use salve_proto::wire::{Body, Kind, pods};
use salve_proto::{Name, Span, Timestamp, Uid};
use serde::{Deserialize, Serialize};

use super::member::{Claim, Member, Pod, Stage, Volume, locality};
use super::missing_data::MissingData;
use super::source::Source;
use crate::state::topology::{SeenPod, volume};
use crate::state::world::{Seen, Store};

/// Sites learn of a change of coordinators at different times, so each keeps its last few identities.
const IDENTITIES_KEPT: usize = 8;
/// An outage that returns sooner is the same one, and gets no second restart.
const OUTAGE_GAP: Span = Span::minutes(30);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Site {
    pub uid: Uid,
    pub members: BTreeMap<Name, Member>,
    pub identities: Vec<Name>,
    /// When a member was last seen to go down, or status last had a reason to hide that one had.
    pub last_loss: Option<Timestamp>,
    /// When, and in which fault domain, a group was last removed.
    pub last_removal: Option<(Timestamp, Name)>,
    pub coordinator_lost_since: Option<Timestamp>,
    pub outage: Option<Outage>,
    pub parameters: Option<BTreeMap<Name, Arguments>>,
    pub parameters_changed: Option<Timestamp>,
    /// The last status of an available database had a reason to count dead storage servers as alive.
    pub may_hide_losses: bool,
    pub distributor: Option<Name>,
    pub missing_data: Option<MissingData>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outage {
    pub since: Timestamp,
    pub ended: Option<Timestamp>,
    /// When Salve last restarted processes, and whether they were the storage ones.
    pub restart: Option<(Timestamp, bool)>,
    /// Since when every pod has run and a quorum has answered, so that it could have recovered by itself.
    pub unexplained_since: Option<Timestamp>,
}

/// One look at a site's objects.
pub(super) struct Observation<'a> {
    pub source: Source<'a>,
    pub objects: &'a Store,
    pub now: Timestamp,
    /// What it shows may have happened at any earlier time, so the objects' own times date it.
    pub listed: bool,
}

impl Site {
    pub fn refresh(&mut self, seen: &Observation) {
        self.note_database(seen);
        let is_new_distributor = self.note_distributor(seen);
        let mut groups = seen.groups(&self.members);
        for id in groups.keys() {
            self.members.entry(id.clone()).or_default();
        }
        let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
        for (index, process) in
            seen.source.status().iter().flat_map(|status| status.processes.iter().enumerate())
        {
            let by_ip = (process.group.is_none() || seen.source.direct().is_some()).then(|| process.ip());
            for name in process.group.as_deref().into_iter().chain(by_ip) {
                by_name.entry(name).or_default().push(index);
            }
        }
        self.members.retain(|id, member| {
            let (was_up, was_released) = (member.up, matches!(member.stage, Stage::Released(_)));
            seen.accept_new_volume(member);
            member.listed = groups.remove(id).map(|group| member.group = group).is_some();
            seen.join(member, &by_name);
            seen.advance(member);
            if was_up && !member.up && !member.is_drained() && !seen.listed {
                self.last_loss = Some(seen.now);
            }
            if was_released && member.stage == Stage::Removed {
                self.last_removal = Some((seen.now, member.domain().clone()));
            }
            if seen.is_over(member) {
                // A name that is used again after a removal stands for a new group.
                let listed = member.listed && (seen.source.cluster().is_some() || member.pod.is_some());
                let former_home = member.home.take().filter(|home| home.kept).map(|home| home.name);
                *member = Member { group: member.group.clone(), listed, former_home, ..Member::default() };
                seen.join(member, &by_name);
            }
            seen.is_worth_keeping(member)
        });
        self.missing_data = MissingData::follow(
            self.missing_data.take(),
            &seen.source,
            &self.members,
            is_new_distributor,
            seen.now,
        );
        self.note_outage_cause(seen);
    }

    /// Returns whether it is a new one. It then needs as long to notice an old loss as a fresh one.
    fn note_distributor(&mut self, seen: &Observation) -> bool {
        let Some(status) = seen.source.live_status() else { return false };
        let is_new =
            self.distributor.as_ref().zip(status.distributor.as_ref()).is_some_and(|(old, new)| old != new);
        self.distributor = status.distributor.clone().or(self.distributor.take());
        let may_hide = status.hides_failures().is_some()
            || status.may_ignore_failures()
            || status.replicas_remaining.is_empty();
        if is_new || (self.may_hide_losses && !may_hide) {
            self.last_loss = Some(seen.now);
        }
        self.may_hide_losses = may_hide;
        is_new
    }

    fn note_outage_cause(&mut self, seen: &Observation) {
        let Some((outage, status)) = self.outage.as_mut().zip(seen.source.status()) else { return };
        let has_quorum =
            status.quorum_reachable || (status.has_timed_out() && outage.unexplained_since.is_some());
        let all_run = self.members.values().all(|member| member.up || !member.matters());
        let since = if seen.listed { seen.now - seen.source.outage_grace() } else { seen.now };
        outage.unexplained_since = (has_quorum && all_run).then(|| outage.unexplained_since.unwrap_or(since));
    }

    fn note_database(&mut self, seen: &Observation) {
        let (source, now) = (&seen.source, seen.now);
        let declared = source.cluster().into_iter().flat_map(|cluster| &cluster.identities);
        for identity in declared.chain(source.status().and_then(|status| status.identity.as_ref())) {
            self.identities.retain(|known| known != identity);
            self.identities.push(identity.clone());
        }
        self.identities.drain(..self.identities.len().saturating_sub(IDENTITIES_KEPT));

        if self.parameters.as_ref() != Some(source.parameters()) {
            self.parameters_changed = self.parameters.replace(source.parameters().clone()).map(|_| now);
        }

        let Some(status) = source.status() else { return };
        let is_short = status.reachable_coordinators() < status.coordinators.len();
        let since = if seen.listed { now - source.policy.status_lag } else { now };
        self.coordinator_lost_since = is_short.then(|| self.coordinator_lost_since.unwrap_or(since));
        match (&mut self.outage, status.available) {
            (Some(outage), true) => outage.ended = outage.ended.or(Some(now)),
            (Some(Outage { ended: None, .. }), false) | (None, true) => {}
            (earlier, false) => {
                let relapse =
                    earlier.take().filter(|it| it.ended.is_some_and(|ended| now < ended + OUTAGE_GAP));
                let since = if seen.listed { now - source.outage_grace() } else { now };
                let restart = relapse.and_then(|it| it.restart);
                *earlier = Some(Outage { since, ended: None, restart, unexplained_since: None });
            }
        }
    }
}

impl Observation<'_> {
    fn get(&self, kind: Kind, name: &str) -> Option<&Seen> {
        self.objects.get(kind, &self.source.object.meta.namespace, name)
    }

    /// The cluster object's list. Without one the pods say which groups there are, or else status does.
    fn groups(&self, known: &BTreeMap<Name, Member>) -> BTreeMap<Name, Group> {
        let mut groups = self.source.cluster().map(|cluster| cluster.groups.clone()).unwrap_or_default();
        for group in groups.iter_mut().filter(|group| group.claim.is_some()) {
            group.claim = Some(self.claim_of(group, known.get(&group.id)));
        }
        if groups.is_empty() {
            // A StatefulSet's pod that is gone has left its data behind.
            let with_data = known.values().filter(|it| self.source.direct().is_some() && it.home.is_some());
            groups.extend(with_data.map(|member| member.group.clone()));
            let (namespace, selector) = (&self.source.object.meta.namespace, self.source.selector());
            let pods = self
                .objects
                .pods_where(namespace, |pod| pod.namespace == *namespace && selector.matches(pod));
            groups.extend(pods.filter_map(|pod| self.group_of(pod, known)));
        }
        if groups.is_empty() && self.source.cluster().is_some_and(|cluster| !cluster.partial) {
            let processes = self.source.status().into_iter().flat_map(|status| &status.processes);
            groups.extend(processes.filter_map(|it| {
                Some(Group { id: it.group.clone()?, class: it.class.clone(), ..Group::default() })
            }));
        }
        groups.into_iter().map(|group| (group.id.clone(), group)).collect()
    }

    /// Operators before 2.0 end the name as `volumeClaimTemplate` says, and later ones with `-data` regardless.
    fn claim_of(&self, group: &Group, known: Option<&Member>) -> Name {
        let pod = self.get(Kind::Pod, &group.pod).and_then(SeenPod::new);
        let unmounted = || {
            let prefix = format!("{}-", group.pod);
            let claims = self.objects.within(Kind::PersistentVolumeClaim, &self.source.object.meta.namespace);
            data_claim(
                &group.pod,
                claims.map(|claim| &claim.meta.name).filter(|name| name.starts_with(&prefix)),
            )
        };
        pod.and_then(|pod| data_claim(&group.pod, pod.spec.claims.iter()))
            .or_else(|| known.filter(|member| member.home.is_some())?.group.claim.clone())
            .or_else(unmounted)
            .unwrap_or_else(|| format!("{}-data", group.pod).into())
    }

    fn group_of(&self, object: &Seen, known: &BTreeMap<Name, Member>) -> Option<Group> {
        let (meta, pod) = (&object.meta, SeenPod::new(object)?.spec);
        let labels = self.source.cluster().map(|it| (it.group_label.as_str(), it.class_label.as_str()));
        let (group_label, class_label) = labels.unwrap_or((fdb::GROUP_LABEL, fdb::CLASS_LABEL));
        let id = meta.label(group_label).unwrap_or(&meta.name);
        let class = meta.label(class_label).or(known.get(id).map(|member| member.group.class.as_str()));
        let workload = pod.owner.as_ref().and_then(|owner| self.get(Kind::StatefulSet, &owner.name));
        let is_outdated = |workload: &Seen| match &workload.body {
            Body::Pods(body) => {
                matches!(&**body, pods::Object::Workload(it) if it.rolling_to.is_some() && it.rolling_to != pod.revision)
            }
            _ => false,
        };
        Some(Group {
            id: id.into(),
            class: class.unwrap_or("unset").into(),
            pod: meta.name.clone(),
            claim: data_claim(&meta.name, pod.claims.iter()),
            outdated_pod: workload.is_some_and(is_outdated),
            ..Group::default()
        })
    }

    /// A healthy group that runs on another volume, in a database that is whole, has left its first one.
    fn accept_new_volume(&self, member: &mut Member) {
        let is_whole = self.source.live_status().is_some_and(|status| status.fully_replicated().is_ok());
        if let Some(bound) = member.bound().cloned()
            && (is_whole && member.up && member.listed && !member.is_marked() && !self.listed)
            && let Some(former) = member.home.take_if(|home| home.uid != bound.uid)
        {
            member.former_home = former.kept.then(|| former.name.clone());
            member.left_volume = Some(former);
        }
    }

    fn join(&self, member: &mut Member, by_name: &BTreeMap<&str, Vec<usize>>) {
        self.join_objects(member);
        self.join_processes(member, by_name);
        self.judge(member);
    }

    fn join_objects(&self, member: &mut Member) {
        let container = &self.source.policy.fdbcli.container;
        member.pod =
            self.get(Kind::Pod, &member.group.pod).and_then(|pod| Pod::read(pod, self.objects, container));
        let claim = member.group.claim.as_ref().and_then(|name| self.get(Kind::PersistentVolumeClaim, name));
        member.claim = claim.and_then(|claim| Claim::read(claim, self.objects));
        let again =
            |home: Volume| Volume::named(&home.name, self.objects).filter(|found| found.uid == home.uid);
        member.home = member.home.take().and_then(again);
        member.left_volume = member.left_volume.take().and_then(again);
        if member.home.is_none() && member.stage != Stage::Removed {
            member.home = self.left_behind(member).or_else(|| member.bound().cloned());
        }
        let home = member.home.as_ref().map(|home| &home.name);
        let is_kept = |name: &Name| Volume::named(name, self.objects).is_some_and(|volume| volume.kept);
        member.former_home.take_if(|name| home == Some(name) || !is_kept(name));
    }

    /// The volume of a marked group that lost its claim before Salve first saw it.
    fn left_behind(&self, member: &Member) -> Option<Volume> {
        let name = member.group.claim.as_ref().filter(|_| member.group.marked)?;
        let is_own = |object: &&Seen| {
            let claim = volume(object).and_then(|volume| volume.claim.as_ref());
            claim.is_some_and(|it| it.name == *name && it.namespace == self.source.object.meta.namespace)
        };
        let oldest =
            self.objects.all(Kind::PersistentVolume).filter(is_own).min_by_key(|it| it.meta.created)?;
        Volume::named(&oldest.meta.name, self.objects)
    }

    fn join_processes(&self, member: &mut Member, by_name: &BTreeMap<&str, Vec<usize>>) {
        let names = [member.seen_as.as_ref().map(|it| &it.group), Some(member.id())];
        let ip = member.pod.as_ref().filter(|pod| pod.running).and_then(|pod| pod.ip.as_ref());
        let found = names.into_iter().chain([ip]).flatten().find_map(|name| by_name.get(name.as_str()));
        member.processes = found.cloned().unwrap_or_default();
        let status = self.source.status();
        let Some((status, first)) =
            status.and_then(|it| Some((it, it.processes.get(*member.processes.first()?)?)))
        else {
            let known = member.zone.take().filter(|_| member.seen_as.is_some());
            member.zone =
                known.or_else(|| member.group.zone.clone()).or_else(|| self.zone_by_placement(member));
            return;
        };
        member.zone = first.zone.clone().or_else(|| self.zone_by_placement(member));
        if self.source.direct().is_some() {
            member.group.class = first.class.clone();
        }
        // The entries that a group was excluded by must last until it is included.
        if member.stage == Stage::Unproved || member.seen_as.is_none() {
            let entries = match first.group.as_ref().filter(|_| first.excludes_by_locality) {
                Some(group) => vec![locality(group)],
                None => member.processes(status).map(|process| process.endpoint().into()).collect(),
            };
            member.seen_as = Some(Exclusion {
                group: first.group.clone().unwrap_or_else(|| member.id().clone()),
                entries,
            });
        }
    }

    fn zone_by_placement(&self, member: &Member) -> Option<Name> {
        match self.source.cluster().map(|cluster| (&cluster.fault_domain, cluster.bootstrapped)) {
            Some((FaultDomain::Fixed(zone), _)) => Some(zone.clone()),
            Some((FaultDomain::Pod, _)) => member.pod.as_ref().map(|_| member.group.pod.clone()),
            Some((FaultDomain::NodeLabel { key, reported }, bootstrapped)) if *reported || !bootstrapped => {
                self.objects.get(Kind::Node, "", member.node()?)?.meta.label(key).map(Name::from)
            }
            _ => member.node().cloned(),
        }
    }

    fn judge(&self, member: &mut Member) {
        let status = self.source.live_status();
        let has_process = status.is_none_or(|status| member.has_current_process(status));
        member.up = has_process && member.pod.as_ref().is_some_and(|pod| pod.running);
        let since =
            member.group.failing_since.filter(|_| self.listed).map_or(self.now, |since| since.min(self.now));
        member.down_since = (!member.up).then(|| member.down_since.unwrap_or(since));
        let is_failing =
            |status: &Status| member.processes.is_empty() || member.processes(status).any(|it| it.io_error);
        // An outage says nothing of any one process, so the clock starts again after it.
        member.failing_since = match self.source.status() {
            Some(status) => {
                (status.available && is_failing(status)).then(|| member.failing_since.unwrap_or(since))
            }
            None => member.failing_since,
        };
        if let Some(status) = status {
            let is_excluded = member.processes(status).any(|process| process.excluded);
            member.excluded_since = is_excluded.then(|| member.excluded_since.unwrap_or(self.now));
            if member.includes > 0 && member.exclusion_in(status).is_none() {
                member.includes = 0;
            }
        }
        if member.up {
            member.restores = None;
        }
        let is_back = |status| {
            member.bounce.as_ref().is_some_and(|it| member.has_restarted_since(it.started_before, status))
        };
        if status.is_some_and(is_back) && member.drift(&self.source).is_empty() {
            member.bounce = None;
        }
    }

    /// Follows a removal to its end, and withdraws a proof that no longer holds.
    fn advance(&self, member: &mut Member) {
        let status = self.source.live_status();
        let is_at_work =
            status.is_some_and(|status| member.processes(status).any(|it| !it.excluded || it.has_roles));
        let is_included = status.is_some_and(|status| member.exclusion_in(status).is_none());
        let is_unmarked = self.source.cluster().is_some() && member.listed && !member.group.marked;
        let unproved = if self.source.direct().is_some() { Stage::Excluded } else { Stage::Unproved };
        let parts: BTreeSet<_> = member.parts().collect();
        member.stage = match &member.stage {
            Stage::Proved if !member.listed && parts.is_empty() => Stage::Removed,
            Stage::Released(uids) if !uids.iter().any(|uid| parts.contains(uid)) => Stage::Removed,
            Stage::Proved if is_at_work || is_included || is_unmarked => unproved,
            Stage::Released(_) if is_unmarked || (is_at_work && member.up) => unproved,
            _ => return,
        };
    }

    fn is_over(&self, member: &Member) -> bool {
        let is_included = || match self.source.direct() {
            Some(_) => self.source.live_status().is_some_and(|status| member.exclusion_in(status).is_none()),
            None => !member.listed,
        };
        let is_revived = self.source.cluster().is_some() && member.listed && !member.group.marked;
        let is_tidy = || !member.home.as_ref().is_some_and(|home| home.kept) && is_included();
        member.stage == Stage::Removed && (is_revived || is_tidy())
    }

    fn is_worth_keeping(&self, member: &Member) -> bool {
        let awaits_include = self.source.direct().is_some() && member.stage != Stage::Unproved;
        member.listed || awaits_include || member.home.as_ref().is_some_and(|home| home.kept)
    }
}

/// A pod's own claims are named after it. Any other may be shared, and is never deleted.
fn data_claim<'a>(pod: &str, claims: impl Iterator<Item = &'a Name>) -> Option<Name> {
    let rests = claims.filter_map(|claim| Some((claim, claim.split_once(pod)?)));
    let rank = |(before, after): (&str, &str)| {
        (after != "-data", !before.contains("data") && !after.contains("data"))
    };
    rests.min_by_key(|(_, rest)| rank(*rest)).map(|(claim, _)| claim.clone())
}
