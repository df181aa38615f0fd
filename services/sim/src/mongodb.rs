//! A model of one MongoDB replica set. It counts votes and copies by itself, with none of the engine's sums.

use salve_proto::wire::mongodb::{
    Access, Answer, Covers, Database, DatabaseId, DeclaredSet, Lag, Member, Object as Mongodb, Origin,
    Policy, Probe, Reading, State, Status,
};
use salve_proto::wire::{Body, Kind, Meta, Object, Selector};
use salve_proto::{Name, Span, Timestamp, Uid};

const SET: &str = "rs0";
const DATABASE_LABEL: &str = "app.kubernetes.io/instance";
const SET_LABEL: &str = "app.kubernetes.io/replset";

const PEER_LOSS_NOTICED: Span = Span::seconds(2);
const ELECTION: Span = Span::seconds(10);
const RECOVERY: Span = Span::seconds(15);
const INITIAL_SYNC: Span = Span::seconds(90);

#[derive(Clone, Debug)]
pub struct ReplicaSet {
    id: DatabaseId,
    servers: Vec<Server>,
    primary: Option<usize>,
    leaderless_since: Timestamp,
    now: Timestamp,
}

#[derive(Clone, Debug)]
struct Server {
    arbiter: bool,
    has_copy: bool,
    running: bool,
    changed: Timestamp,
    /// Its peers go on reporting this for a moment after it stops.
    state: State,
}

impl ReplicaSet {
    /// A healthy set whose first member is primary. With `arbiter`, the last member holds no data.
    pub fn new(namespace: &str, name: &str, members: usize, arbiter: bool, now: Timestamp) -> Self {
        let server = |index| {
            let arbiter = arbiter && index + 1 == members;
            let state = if arbiter { State::Arbiter } else { State::Secondary };
            Server { arbiter, has_copy: !arbiter, running: true, changed: now, state }
        };
        Self {
            id: DatabaseId { origin: Origin::Percona, namespace: namespace.into(), name: name.into() },
            servers: (0..members).map(server).collect(),
            primary: Some(0),
            leaderless_since: now,
            now,
        }
    }

    pub fn pod_name(&self, member: usize) -> Name {
        format!("{}-{SET}-{member}", self.id.name).into()
    }

    /// What its pods and claims must carry.
    pub fn labels(&self) -> [(&str, &str); 2] {
        [(DATABASE_LABEL, &self.id.name), (SET_LABEL, SET)]
    }

    pub fn set_running(&mut self, member: usize, running: bool) {
        let server = &mut self.servers[member];
        if server.running != running {
            (server.running, server.changed) = (running, self.now);
            if running {
                server.state = if server.has_copy { State::Recovering } else { State::Starting };
            }
            self.advance(self.now);
        }
    }

    /// Its disk is gone.
    pub fn destroy_copy(&mut self, member: usize) {
        self.set_running(member, false);
        self.servers[member].has_copy = false;
    }

    /// Fails as the real command does: on a secondary, or without a successor.
    pub fn step_down(&mut self, member: usize) -> bool {
        let successor = (0..self.servers.len()).find(|other| *other != member && self.is_current(*other));
        let handed_over = self.primary == Some(member) && successor.is_some();
        if handed_over {
            self.primary = successor;
        }
        handed_over
    }

    pub fn advance(&mut self, now: Timestamp) {
        self.now = now;
        let has_source = (0..self.servers.len()).any(|member| self.is_current(member));
        for server in &mut self.servers {
            let elapsed = now - server.changed;
            server.state = match server.state {
                _ if !server.running && elapsed >= PEER_LOSS_NOTICED => State::Down,
                state if !server.running => state,
                State::Starting if server.arbiter => State::Arbiter,
                State::Starting if has_source => State::Syncing,
                State::Syncing if has_source && elapsed >= INITIAL_SYNC => State::Secondary,
                State::Recovering if elapsed >= RECOVERY => State::Secondary,
                state => state,
            };
            server.has_copy |= server.running && server.state == State::Secondary;
        }
        if self.primary.is_some_and(|primary| !self.is_current(primary) || !self.has_quorum()) {
            (self.primary, self.leaderless_since) = (None, now);
        }
        if self.primary.is_none() && self.has_quorum() && now - self.leaderless_since >= ELECTION {
            self.primary = (0..self.servers.len()).find(|member| self.is_current(*member));
        }
    }

    pub fn primary(&self) -> Option<usize> {
        self.primary
    }

    #[cfg(test)]
    fn is_catching_up(&self, member: usize) -> bool {
        let server = &self.servers[member];
        server.running && matches!(server.state, State::Syncing | State::Recovering)
    }

    pub fn has_quorum(&self) -> bool {
        2 * self.servers.iter().filter(|server| server.running).count() > self.servers.len()
    }

    pub fn confirms_majority_writes(&self) -> bool {
        (0..self.servers.len()).filter(|member| self.is_current(*member)).count() >= self.copies_needed()
    }

    pub fn has_copy(&self, member: usize) -> bool {
        self.servers[member].has_copy
    }

    pub fn has_lost_data(&self) -> bool {
        self.servers.iter().all(|server| !server.has_copy)
    }

    fn is_current(&self, member: usize) -> bool {
        self.servers[member].running && self.servers[member].state == State::Secondary
    }

    fn copies_needed(&self) -> usize {
        (self.servers.len() / 2 + 1).min(self.servers.iter().filter(|server| !server.arbiter).count())
    }

    /// Its PerconaServerMongoDB.
    pub fn object(&self) -> Object {
        let database = Database {
            id: self.id.clone(),
            selector: Selector::equals([(DATABASE_LABEL, self.id.name.as_str())]),
            set_label: Some(SET_LABEL.into()),
            sets: vec![DeclaredSet {
                name: SET.into(),
                pods: self.servers.len() as u32,
                config_server: false,
                initialized: false,
            }],
            access: Access::default(),
            unmanaged: false,
            paused: None,
            stopped: false,
        };
        self.wrap(Kind::PerconaServerMongoDB, Mongodb::Database(database))
    }

    /// The DatabasePolicy that lets Salve repair it.
    pub fn policy(&self) -> Object {
        self.wrap(
            Kind::DatabasePolicy,
            Mongodb::Policy(Policy { mode: None, covers: Covers::Percona(self.id.name.clone()) }),
        )
    }

    fn wrap(&self, kind: Kind, body: Mongodb) -> Object {
        Object {
            meta: Meta::new(kind, &self.id.namespace, &self.id.name),
            body: Body::Mongodb(Box::new(body)),
        }
    }

    /// What a watcher would read now. `pod_uid` gives the UID of a member's pod, if it has one.
    pub fn reading(&self, pod_uid: impl Fn(usize) -> Option<Uid>) -> Object {
        let probe = |(member, server): (usize, &Server)| {
            let answer = if server.running { Answer::Member } else { Answer::Silent };
            Some(Probe { pod: self.pod_name(member), uid: pod_uid(member)?, answer })
        };
        let answers = self.servers.iter().any(|server| server.running && server.has_copy);
        Object::from(Reading {
            database: self.id.clone(),
            set: SET.into(),
            probes: self.servers.iter().enumerate().filter_map(probe).collect(),
            status: answers
                .then(|| self.status(&pod_uid))
                .ok_or_else(|| "no member gives its status".to_owned()),
        })
    }

    fn status(&self, pod_uid: &impl Fn(usize) -> Option<Uid>) -> Status {
        let member = |(member, server): (usize, &Server)| Member {
            host: format!("{}.{}:27017", self.pod_name(member), self.id.namespace).into(),
            pod: pod_uid(member).map(|_| self.pod_name(member)),
            state: if self.primary == Some(member) { State::Primary } else { server.state },
            lag: Lag::Current,
            votes: true,
            electable: !server.arbiter,
            auth_failed: false,
        };
        Status {
            id: None,
            votes_needed: (self.servers.len() / 2 + 1) as u32,
            writers_needed: self.copies_needed() as u32,
            uncounted_votes: 0,
            members: self.servers.iter().enumerate().map(member).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(seconds: i64) -> Timestamp {
        Timestamp::from_seconds(seconds)
    }

    #[test]
    fn a_killed_primary_is_followed_by_an_election() {
        let mut set = ReplicaSet::new("db", "shop", 3, false, after(0));
        set.set_running(0, false);
        assert_eq!(set.primary(), None);
        set.advance(after(10));
        assert_eq!(set.primary(), Some(1));
        set.set_running(2, false);
        assert!(!set.has_quorum() && set.primary().is_none());
    }

    #[test]
    fn an_arbiter_keeps_the_primary_but_confirms_no_write() {
        let mut set = ReplicaSet::new("db", "shop", 3, true, after(0));
        set.set_running(1, false);
        assert!(set.primary().is_some() && !set.confirms_majority_writes() && !set.step_down(0));
    }

    #[test]
    fn a_destroyed_copy_comes_back_only_from_another() {
        let mut set = ReplicaSet::new("db", "shop", 3, true, after(0));
        set.destroy_copy(1);
        set.set_running(1, true);
        assert!(set.is_catching_up(1));
        let mut synced = set.clone();
        synced.advance(after(90));
        for set in [&mut set, &mut synced] {
            set.destroy_copy(0);
        }
        assert_eq!((set.has_lost_data(), synced.has_lost_data()), (true, false));
    }
}
