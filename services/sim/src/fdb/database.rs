//! Places replicas on disks, and moves them off processes that are excluded or gone.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::distributor::Distributor;
use super::server::{Server, Servers};
use super::status::Snapshot;

const STORAGE_RANGES: usize = 12;

/// The class whose restart ends a recovery that is stuck.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cure {
    Stateless,
    Storage,
    Nothing,
}

/// A range of keys, or the transaction log.
#[derive(Clone, Debug)]
pub(super) struct Range {
    pub class: &'static str,
    pub disks: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct Database {
    /// How far status is behind the processes.
    pub lag_ms: i64,
    /// How long one replica takes to copy. `None` stops all movement.
    pub move_ms: Option<i64>,
    /// The arguments that a process gets when it next starts.
    pub configured: Vec<String>,
    pub recovered_ms: i64,
    pub distributor: Distributor,
    /// The value of the operators' lock, as fdbcli prints it.
    pub lock: Option<String>,
    pub(super) description: String,
    pub(super) replicas: usize,
    pub(super) now_ms: i64,
    pub(super) servers: BTreeMap<String, Server>,
    pub(super) ranges: Vec<Range>,
    pub(super) exclusions: BTreeSet<String>,
    pub(super) coordinators: Vec<String>,
    pub(super) generation: u32,
    pub(super) stuck: Option<(Cure, i64)>,
    pub(super) history: VecDeque<Snapshot>,
    pub(super) commands: Vec<String>,
    /// They stay in their ranges until those are copied elsewhere.
    destroyed: BTreeSet<String>,
    moved_ms: i64,
}

impl Database {
    /// `replicas` is 1, 2 or 3, for single, double or triple redundancy.
    pub fn new(description: &str, replicas: usize, now_ms: i64) -> Self {
        Self {
            lag_ms: 0,
            move_ms: Some(0),
            configured: Vec::new(),
            recovered_ms: now_ms - 3_600_000,
            distributor: Distributor::default(),
            lock: None,
            description: description.to_owned(),
            replicas,
            now_ms,
            servers: BTreeMap::new(),
            ranges: Vec::new(),
            exclusions: BTreeSet::new(),
            coordinators: Vec::new(),
            generation: 0,
            stuck: None,
            history: VecDeque::new(),
            commands: Vec::new(),
            destroyed: BTreeSet::new(),
            moved_ms: now_ms,
        }
    }

    /// Chooses coordinators and writes the data, once there are processes in enough zones.
    pub fn create(&mut self) -> bool {
        let Some(coordinators) = self.pick_coordinators(&BTreeSet::new()).filter(|_| self.ranges.is_empty())
        else {
            return !self.ranges.is_empty();
        };
        self.create_with(coordinators);
        true
    }

    pub fn create_with(&mut self, coordinators: Vec<String>) {
        self.coordinators = coordinators;
        self.generation = 1;
        let classes = std::iter::repeat_n("storage", STORAGE_RANGES).chain(["log"]);
        self.ranges = classes.map(|class| Range { class, disks: BTreeSet::new() }).collect();
        for index in 0..self.ranges.len() {
            while self.add_replica(index) {}
        }
        self.history.clear();
        self.advance(self.now_ms);
    }

    pub fn advance(&mut self, now_ms: i64) {
        self.now_ms = now_ms;
        self.end_stuck_recovery();
        self.distributor.watch(&self.servers, now_ms);
        match self.move_ms.filter(|_| self.is_available() && !self.distributor.is_starting()) {
            Some(move_ms) => self.move_data(move_ms),
            None => self.moved_ms = now_ms,
        }
        self.record_status();
    }

    pub fn start(&mut self, server: Server) {
        if server.class == "stateless" {
            self.distributor.restart();
        }
        self.servers.insert(server.group.clone(), server);
    }

    pub fn stop(&mut self, group: &str) {
        self.servers.remove(group);
    }

    /// As fdbmonitor does when the process exits.
    pub fn restart(&mut self, group: &str) {
        if let Some(server) = self.servers.get_mut(group) {
            server.started_ms = self.now_ms;
            server.arguments.clone_from(&self.configured);
            if server.class == "stateless" {
                self.distributor.restart();
            }
        }
    }

    pub fn destroy_disk(&mut self, disk: &str) {
        self.servers.retain(|_, server| server.disk.as_deref() != Some(disk));
        self.destroyed.insert(disk.to_owned());
    }

    /// Status times out from now on, although every process runs.
    pub fn get_stuck(&mut self, cure: Cure) {
        self.stuck = Some((cure, self.now_ms));
    }

    pub fn recover(&mut self) {
        self.stuck = None;
    }

    /// Ranges of which no disk has a replica: they are gone for good.
    pub fn lost_ranges(&self) -> usize {
        self.ranges.iter().filter(|range| range.disks.is_subset(&self.destroyed)).count()
    }

    /// Ranges of which no running process has a replica.
    pub fn unreachable_ranges(&self) -> usize {
        self.ranges.iter().filter(|range| self.holders(range).next().is_none()).count()
    }

    pub fn ranges_on(&self, disk: &str) -> usize {
        self.ranges
            .iter()
            .filter(|range| range.disks.contains(disk) && !self.destroyed.contains(disk))
            .count()
    }

    pub fn has_quorum(&self) -> bool {
        2 * self.coordinators.iter().filter(|address| self.at(address).is_some()).count()
            > self.coordinators.len()
    }

    pub fn is_available(&self) -> bool {
        let has_log =
            self.ranges.iter().any(|range| range.class == "log" && self.holders(range).next().is_some());
        self.has_quorum() && has_log && self.stuck.is_none()
    }

    pub fn servers(&self) -> &BTreeMap<String, Server> {
        &self.servers
    }

    pub fn coordinators(&self) -> &[String] {
        &self.coordinators
    }

    pub fn exclusions(&self) -> &BTreeSet<String> {
        &self.exclusions
    }

    /// Every command but `status` that came through `fdbcli`.
    pub fn commands(&self) -> &[String] {
        &self.commands
    }

    pub fn connection_string(&self) -> Option<String> {
        let Self { description, generation, coordinators, .. } = self;
        (*generation > 0).then(|| format!("{description}:id{generation}@{}", coordinators.join(",")))
    }

    pub(super) fn at(&self, address: &str) -> Option<&Server> {
        self.servers.values().find(|server| server.address == address)
    }

    pub(super) fn is_excluded(&self, server: &Server) -> bool {
        self.exclusions.iter().any(|entry| names(entry, server))
    }

    pub(super) fn has_data(&self, server: &Server) -> bool {
        server.disk.as_deref().is_some_and(|disk| self.ranges_on(disk) > 0)
    }

    /// The storage servers that are still assigned a range, dead or alive.
    pub(super) fn assigned(&self) -> impl Iterator<Item = (&str, &Server)> {
        let storage = self.ranges.iter().filter(|range| range.class == "storage");
        let disks: BTreeSet<_> = storage.flat_map(|range| &range.disks).collect();
        disks.into_iter().filter_map(|disk| Some((disk.as_str(), self.distributor.server_on(disk)?)))
    }

    pub(super) fn holders<'a>(&'a self, range: &'a Range) -> impl Iterator<Item = &'a Server> {
        self.servers
            .values()
            .filter(|server| server.disk.as_ref().is_some_and(|disk| range.disks.contains(disk)))
    }

    pub(super) fn set_coordinators(&mut self, coordinators: Vec<String>) {
        self.coordinators = coordinators;
        self.generation += 1;
        self.distributor.restart();
    }

    /// One in each zone, as the operator chooses them.
    pub(super) fn pick_coordinators(&self, avoid: &BTreeSet<String>) -> Option<Vec<String>> {
        let mut zones = BTreeSet::new();
        let wanted = 2 * self.replicas - 1;
        let fit = |server: &&Server| {
            server.disk.is_some() && !self.is_excluded(server) && !avoid.contains(&server.group)
        };
        let chosen = self.servers.values().filter(fit).filter(|server| zones.insert(&server.zone));
        let chosen: Vec<_> = chosen.map(|server| server.address.clone()).take(wanted).collect();
        (chosen.len() == wanted).then_some(chosen)
    }

    fn end_stuck_recovery(&mut self) {
        let (class, since_ms) = match self.stuck {
            Some((Cure::Stateless, since_ms)) => ("stateless", since_ms),
            Some((Cure::Storage, since_ms)) => ("storage", since_ms),
            _ => return,
        };
        if self
            .servers
            .values()
            .filter(|server| server.class == class)
            .all(|server| server.started_ms >= since_ms)
        {
            self.stuck = None;
        }
    }

    fn move_data(&mut self, move_ms: i64) {
        for index in 0..self.ranges.len() {
            // A copy needs a source, and FoundationDB waits before it gives up on a lost process.
            let has_source = self.holders(&self.ranges[index]).next().is_some();
            if !has_source || self.was_whole_until_lately(index) {
                continue;
            }
            while self.moved_ms + move_ms <= self.now_ms && self.add_replica(index) {
                self.moved_ms += move_ms;
            }
            let keepers = self.keepers(index);
            if keepers.len() >= self.replicas {
                self.ranges[index].disks = keepers.iter().filter_map(|server| server.disk.clone()).collect();
            }
        }
        self.moved_ms = self.moved_ms.max(self.now_ms - move_ms);
    }

    fn was_whole_until_lately(&self, index: usize) -> bool {
        let listed = |disk: &String| self.reported().is_some_and(|snapshot| snapshot.lists_disk(disk));
        let running = |disk: &String| self.servers.values().any(|server| server.disk.as_ref() == Some(disk));
        let range = &self.ranges[index];
        let is_believed = |disk: &String| range.class == "storage" && self.distributor.believes_in(disk);
        range.disks.iter().any(|disk| !running(disk) && (listed(disk) || is_believed(disk)))
    }

    /// A volume that moves into the zone of another replica makes a team that FoundationDB replaces.
    fn keepers(&self, index: usize) -> Vec<&Server> {
        let mut zones = BTreeSet::new();
        self.holders(&self.ranges[index])
            .filter(|it| !self.is_excluded(it) && zones.insert(&it.zone))
            .collect()
    }

    fn add_replica(&mut self, index: usize) -> bool {
        let (range, keepers) = (&self.ranges[index], self.keepers(index));
        let free = |server: &&Server| {
            server.class == range.class
                && !self.is_excluded(server)
                && keepers.iter().all(|it| it.zone != server.zone)
        };
        let disks: Vec<_> =
            self.servers.values().filter(free).filter_map(|server| server.disk.clone()).collect();
        if keepers.len() >= self.replicas || disks.is_empty() {
            return false;
        }
        // Neighbouring disks share ranges, so that some range is on any run of `replicas` of them.
        self.ranges[index].disks.insert(disks[index % disks.len()].clone())
    }
}

/// Whether an argument of `exclude` means this process.
pub(super) fn names(entry: &str, server: &Server) -> bool {
    match entry.strip_prefix("locality_instance_id:") {
        Some(group) => group == server.group,
        None => server.address == entry || server.address.rsplit_once(':').is_some_and(|(ip, _)| ip == entry),
    }
}

impl Servers for Database {
    fn start(&mut self, server: Server) {
        Self::start(self, server);
    }

    fn stop(&mut self, group: &str) {
        Self::stop(self, group);
    }

    fn destroy_disk(&mut self, disk: &str) {
        Self::destroy_disk(self, disk);
    }

    fn configured(&self) -> Vec<String> {
        self.configured.clone()
    }
}
