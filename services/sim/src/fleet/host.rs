//! One simulated machine, with its Machine and its Node.

use salve_proto::wire::machines::{Condition, Cordon, Machine, Node, Owner, OwnerKind, Status};
use salve_proto::wire::{Body, Key, Kind, Labels, Meta, Object};
use salve_proto::{Name, Span, Timestamp, Uid};

use super::store::Store;

pub const MACHINES: &str = "machines";
pub const POOL_LABEL: &str = "pool";
pub const DEADLOCK: &str = "KernelDeadlock";
pub const CONTROL_PLANE: &str = "control-plane";
const ZONES: [&str; 3] = ["a", "b", "c"];

const PROVISIONING: Span = Span::seconds(50);
const REBOOT: Span = Span::seconds(40);
/// How long the node controller takes to miss a kubelet.
const SILENCE_NOTICED: Span = Span::seconds(10);
const FLAP: Span = Span::seconds(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malfunction {
    PoweredOff,
    /// The Node is not Ready, but its containers run on.
    KubeletDown,
    /// The Node is Ready, and has a node-problem-detector condition.
    Deadlock,
    /// Ready goes between False and Unknown.
    Flapping,
    /// It is off, and its Node has been deleted.
    NodeDeleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndedBy {
    Time(Span),
    Reboot,
    Replacement,
}

#[derive(Clone, Copy, Debug)]
struct Outage {
    malfunction: Malfunction,
    ended_by: EndedBy,
    since: Timestamp,
}

/// What its Node shows.
#[derive(Clone, Copy, PartialEq)]
struct Signs {
    ready: (Status, Timestamp),
    deadlock: (Status, Timestamp),
    cordon: Cordon,
    boot: u32,
}

pub struct Host {
    pub name: Name,
    pub pool: Name,
    /// Its place in the pool, which its replacement takes over.
    pub seat: usize,
    pub uid: Uid,
    pub node_uid: Uid,
    pub cordon: Cordon,
    pub deleting: Option<Timestamp>,
    /// It was made from a bad image, and never joins.
    pub stillborn: bool,
    /// It was there before the first fault.
    pub is_original: bool,
    created: Timestamp,
    joined: bool,
    boot: u32,
    rebooting_since: Option<Timestamp>,
    outage: Option<Outage>,
    labels: Labels,
    shown: Option<Signs>,
}

pub fn zone_of(seat: usize) -> &'static str {
    ZONES[seat % ZONES.len()]
}

impl Host {
    pub fn new(name: Name, pool: &Name, seat: usize, created: Timestamp, store: &mut Store) -> Self {
        let role = (pool == CONTROL_PLANE).then_some(("node-role.kubernetes.io/control-plane", ""));
        let labels = [
            (POOL_LABEL, pool.as_str()),
            ("kubernetes.io/hostname", name.as_str()),
            ("topology.kubernetes.io/zone", zone_of(seat)),
        ];
        let host = Self {
            labels: Labels::new(&name, labels.into_iter().chain(role)),
            name,
            pool: pool.clone(),
            seat,
            uid: store.new_uid(),
            node_uid: store.new_uid(),
            cordon: Cordon::None,
            deleting: None,
            stillborn: false,
            is_original: false,
            created,
            joined: false,
            boot: 1,
            rebooting_since: None,
            outage: None,
            shown: None,
        };
        store.put(host.machine());
        host
    }

    fn malfunction(&self) -> Option<Malfunction> {
        self.outage.map(|outage| outage.malfunction)
    }

    pub fn runs_containers(&self) -> bool {
        let is_off = matches!(self.malfunction(), Some(Malfunction::PoweredOff | Malfunction::NodeDeleted));
        self.joined && !is_off && self.rebooting_since.is_none() && self.deleting.is_none()
    }

    pub fn has_kubelet(&self) -> bool {
        self.runs_containers() && matches!(self.malfunction(), None | Some(Malfunction::Deadlock))
    }

    pub fn is_healthy(&self) -> bool {
        self.runs_containers() && self.outage.is_none()
    }

    pub fn has_joined(&self) -> bool {
        self.joined
    }

    pub fn has_node(&self) -> bool {
        self.shown.is_some()
    }

    pub fn shows_ready(&self) -> bool {
        self.shown.is_some_and(|signs| signs.ready.0 == Status::True)
    }

    pub fn shows_health(&self) -> bool {
        self.shows_ready() && self.shown.is_some_and(|signs| signs.deadlock.0 == Status::False)
    }

    pub fn is_starting(&self) -> bool {
        !self.joined && !self.stillborn
    }

    pub fn takes_pods(&self) -> bool {
        self.has_kubelet() && self.cordon == Cordon::None
    }

    pub fn break_down(&mut self, malfunction: Malfunction, ended_by: EndedBy, now: Timestamp) {
        if self.is_healthy() {
            self.outage = Some(Outage { malfunction, ended_by, since: now });
        }
    }

    pub fn mend(&mut self) {
        (self.outage, self.stillborn) = (None, false);
    }

    pub fn reboot(&mut self, now: Timestamp) {
        self.rebooting_since = Some(now);
    }

    pub fn is_rebooting(&self) -> bool {
        self.rebooting_since.is_some()
    }

    pub fn delete(&mut self, now: Timestamp, store: &mut Store) {
        self.deleting = Some(now);
        store.put(self.machine());
    }

    pub fn remove_objects(&self, store: &mut Store) {
        store.remove(self.node_key());
        store.remove(Key::new(Kind::OpenShiftMachine, MACHINES, &self.name));
    }

    fn node_key(&self) -> Key {
        Key::new(Kind::Node, "", &self.name)
    }

    /// Returns whether it has started again by itself.
    pub fn advance(&mut self, now: Timestamp, store: &mut Store) -> bool {
        if self.is_starting() && self.deleting.is_none() && now - self.created >= PROVISIONING {
            self.joined = true;
            self.show(now, store);
            store.put(self.machine());
        }
        if self.rebooting_since.take_if(|since| now - *since >= REBOOT).is_some() {
            self.outage.take_if(|outage| outage.ended_by != EndedBy::Replacement);
            self.boot += u32::from(self.runs_containers());
        }
        let was_off = !self.runs_containers();
        self.outage
            .take_if(|outage| matches!(outage.ended_by, EndedBy::Time(span) if now - outage.since >= span));
        self.show(now, store);
        was_off && self.runs_containers()
    }

    /// Brings its Node up to date.
    pub fn show(&mut self, now: Timestamp, store: &mut Store) {
        if !self.joined || self.malfunction() == Some(Malfunction::NodeDeleted) {
            if self.shown.take().is_some() {
                store.remove(self.node_key());
                (self.node_uid, self.cordon) = (store.new_uid(), Cordon::None);
            }
            return;
        }
        let dated = |status, before: Option<(Status, Timestamp)>| {
            before.filter(|(earlier, _)| *earlier == status).unwrap_or((status, now))
        };
        let deadlock =
            if self.malfunction() == Some(Malfunction::Deadlock) { Status::True } else { Status::False };
        let signs = Signs {
            ready: dated(self.readiness(now), self.shown.map(|signs| signs.ready)),
            deadlock: dated(deadlock, self.shown.map(|signs| signs.deadlock)),
            cordon: self.cordon,
            boot: self.boot,
        };
        if self.shown.replace(signs) != Some(signs) {
            store.put(self.node(signs));
        }
    }

    fn readiness(&self, now: Timestamp) -> Status {
        let powered_off =
            self.outage.filter(|it| it.malfunction == Malfunction::PoweredOff).map(|it| it.since);
        let silent_since = [powered_off, self.rebooting_since, self.deleting].into_iter().flatten().min();
        match (silent_since, self.outage) {
            (Some(since), _) if now - since >= SILENCE_NOTICED => Status::Unknown,
            (Some(_), _) => self.shown.map_or(Status::Unknown, |signs| signs.ready.0),
            (None, Some(Outage { malfunction: Malfunction::KubeletDown, .. })) => Status::False,
            (None, Some(Outage { malfunction: Malfunction::Flapping, since, .. })) => {
                [Status::False, Status::Unknown][((now - since).millis() / FLAP.millis() % 2) as usize]
            }
            (None, _) => Status::True,
        }
    }

    fn meta(&self, kind: Kind, namespace: &str, uid: &Uid) -> Meta {
        let (uid, labels) = (uid.clone(), self.labels.clone());
        Meta { uid, labels, created: self.created, ..Meta::new(kind, namespace, &self.name) }
    }

    fn machine(&self) -> Object {
        let machine = Machine {
            node: self.joined.then(|| self.name.clone()),
            owner: Some(Owner { kind: OwnerKind::MachineSet, name: self.pool.clone() }),
            starting_since: Some(self.created),
            ..Machine::default()
        };
        let meta = Meta { deleting: self.deleting, ..self.meta(Kind::OpenShiftMachine, MACHINES, &self.uid) };
        Object { meta, body: Body::Machine(machine) }
    }

    fn node(&self, Signs { ready, deadlock, cordon, boot }: Signs) -> Object {
        let condition = |kind: &str, (status, since)| Condition { kind: kind.into(), status, since };
        let conditions = [condition("Ready", ready), condition(DEADLOCK, deadlock)].into();
        Object {
            meta: self.meta(Kind::Node, "", &self.node_uid),
            body: Body::Node(Node { conditions, cordon, boot, ..Node::default() }),
        }
    }
}
