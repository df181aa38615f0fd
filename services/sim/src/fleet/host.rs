//! One simulated machine, with its Machine and its Node.

use salve_proto::wire::machines::{Condition, Cordon, Machine, Node, Owner, Status};
use salve_proto::wire::{Body, Key, Kind, Labels, Meta, Object};
use salve_proto::{Name, Span, Timestamp, Uid};

use super::platform::Platform;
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
    /// The same, until the detector hangs too and its condition turns Unknown.
    FadingDeadlock(Span),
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

/// Another controller has been asked to repair the Machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    Owner { since: Timestamp, refused: bool },
    BareMetal { since: Timestamp, cycled: Option<Timestamp> },
}

/// What its Node shows.
#[derive(Clone, Copy, PartialEq)]
struct Signs {
    ready: (Status, Timestamp),
    deadlock: (Status, Timestamp),
    cordon: Cordon,
    boot: u32,
    is_fenced: bool,
    has_reboot_mark: bool,
    /// Only a Node without a Machine shows it.
    deleting: Option<Timestamp>,
}

pub struct Host {
    pub platform: Platform,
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
    /// Its Node has Salve's out-of-service taint.
    pub is_fenced: bool,
    /// Since when a reboot has been asked for. The rebooter takes it.
    pub reboot_annotation: Option<Timestamp>,
    /// Salve's record of that annotation's key, which only Salve removes.
    pub reboot_mark: Option<Name>,
    pub handover: Option<Handover>,
    /// When its power was cut on purpose.
    switched_off: Option<Timestamp>,
    /// Its Node has been deleted, and its kubelet has not started since.
    is_unregistered: bool,
    registered: Timestamp,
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
    pub fn new(
        platform: Platform,
        name: Name,
        pool: &Name,
        seat: usize,
        created: Timestamp,
        store: &mut Store,
    ) -> Self {
        let role = (pool == CONTROL_PLANE).then_some(("node-role.kubernetes.io/control-plane", ""));
        let labels = [
            (POOL_LABEL, pool.as_str()),
            ("kubernetes.io/hostname", name.as_str()),
            ("topology.kubernetes.io/zone", zone_of(seat)),
        ];
        let host = Self {
            labels: Labels::new(&name, labels.into_iter().chain(role).chain(platform.label())),
            platform,
            name,
            pool: pool.clone(),
            seat,
            uid: store.new_uid(),
            node_uid: store.new_uid(),
            cordon: Cordon::None,
            deleting: None,
            stillborn: false,
            is_original: false,
            is_fenced: false,
            reboot_annotation: None,
            reboot_mark: None,
            handover: None,
            switched_off: None,
            is_unregistered: false,
            registered: created,
            created,
            joined: false,
            boot: 1,
            rebooting_since: None,
            outage: None,
            shown: None,
        };
        host.show_machine(store);
        host
    }

    /// The UID of the object that Salve repairs it as.
    pub fn target_uid(&self) -> &Uid {
        if self.platform == Platform::Nodes { &self.node_uid } else { &self.uid }
    }

    /// Some object stands for it.
    pub fn is_seen(&self) -> bool {
        self.platform != Platform::Nodes || self.has_node()
    }

    fn malfunction(&self) -> Option<Malfunction> {
        self.outage.map(|outage| outage.malfunction)
    }

    pub fn runs_containers(&self) -> bool {
        let is_off = matches!(self.malfunction(), Some(Malfunction::PoweredOff | Malfunction::NodeDeleted));
        self.joined
            && !is_off
            && !self.is_switched_off()
            && self.rebooting_since.is_none()
            && self.deleting.is_none()
    }

    pub fn has_kubelet(&self) -> bool {
        self.runs_containers()
            && matches!(
                self.malfunction(),
                None | Some(Malfunction::Deadlock | Malfunction::FadingDeadlock(_))
            )
    }

    pub fn is_healthy(&self) -> bool {
        self.runs_containers() && self.outage.is_none()
    }

    pub fn has_joined(&self) -> bool {
        self.joined
    }

    pub fn boot(&self) -> u32 {
        self.boot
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

    pub fn shows_health_since(&self) -> Option<Timestamp> {
        self.shown.filter(|_| self.shows_health()).map(|signs| signs.ready.1.max(signs.deadlock.1))
    }

    /// Its Node is Ready, and does not say whether it has a deadlock.
    pub fn hides_its_fault(&self) -> bool {
        self.shows_ready() && self.shown.is_some_and(|signs| signs.deadlock.0 == Status::Unknown)
    }

    pub fn is_starting(&self) -> bool {
        !self.joined && !self.stillborn
    }

    pub fn takes_pods(&self) -> bool {
        self.has_kubelet() && self.cordon == Cordon::None && !self.is_fenced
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
        (self.rebooting_since, self.switched_off) = (Some(now), None);
    }

    pub fn switch_off(&mut self, now: Timestamp) {
        self.switched_off.get_or_insert(self.rebooting_since.take().unwrap_or(now));
    }

    pub fn switch_on(&mut self, now: Timestamp) {
        if self.is_switched_off() {
            self.reboot(now);
        }
    }

    pub fn is_switched_off(&self) -> bool {
        self.switched_off.is_some()
    }

    pub fn unregister(&mut self) {
        self.is_unregistered = true;
    }

    pub fn hand_over(&mut self, handover: Option<Handover>, store: &mut Store) {
        self.handover = handover;
        self.show_machine(store);
    }

    pub fn is_rebooting(&self) -> bool {
        self.rebooting_since.is_some()
    }

    pub fn delete(&mut self, now: Timestamp, store: &mut Store) {
        self.deleting = Some(now);
        self.show_machine(store);
    }

    pub fn remove_objects(&self, store: &mut Store) {
        store.remove(self.node_key());
        if let Some(kind) = self.platform.machine_kind() {
            store.remove(Key::new(kind, MACHINES, &self.name));
        }
    }

    fn node_key(&self) -> Key {
        Key::new(Kind::Node, "", &self.name)
    }

    /// Returns whether it has started again by itself.
    pub fn advance(&mut self, now: Timestamp, store: &mut Store) -> bool {
        if self.is_starting() && self.deleting.is_none() && now - self.created >= PROVISIONING {
            self.joined = true;
            self.show(now, store);
            self.show_machine(store);
        }
        if self.rebooting_since.take_if(|since| now - *since >= REBOOT).is_some() {
            self.outage.take_if(|outage| outage.ended_by != EndedBy::Replacement);
            self.boot += u32::from(self.runs_containers());
        }
        let was_off = !self.runs_containers();
        self.outage
            .take_if(|outage| matches!(outage.ended_by, EndedBy::Time(span) if now - outage.since >= span));
        self.is_unregistered &= !self.has_kubelet();
        self.show(now, store);
        was_off && self.runs_containers()
    }

    /// Brings its Node up to date.
    pub fn show(&mut self, now: Timestamp, store: &mut Store) {
        if !self.joined || self.is_unregistered || self.malfunction() == Some(Malfunction::NodeDeleted) {
            if self.shown.take().is_some() {
                store.remove(self.node_key());
                (self.node_uid, self.cordon) = (store.new_uid(), Cordon::None);
                (self.is_fenced, self.reboot_annotation, self.reboot_mark) = (false, None, None);
            }
            return;
        }
        let dated = |status, before: Option<(Status, Timestamp)>| {
            before.filter(|(earlier, _)| *earlier == status).unwrap_or((status, now))
        };
        if self.shown.is_none() {
            self.registered = now;
        }
        let signs = Signs {
            ready: dated(self.readiness(now), self.shown.map(|signs| signs.ready)),
            deadlock: dated(self.deadlock(now), self.shown.map(|signs| signs.deadlock)),
            cordon: self.cordon,
            boot: self.boot,
            is_fenced: self.is_fenced,
            has_reboot_mark: self.reboot_mark.is_some(),
            deleting: self.deleting.filter(|_| self.platform == Platform::Nodes),
        };
        if self.shown.replace(signs) != Some(signs) {
            store.put(self.node(signs));
        }
    }

    fn deadlock(&self, now: Timestamp) -> Status {
        match (self.outage.map(|outage| (outage.malfunction, now - outage.since)), self.shown) {
            (_, Some(signs)) if self.is_switched_off() => signs.deadlock.0,
            (Some((Malfunction::FadingDeadlock(after), lasted)), _) if lasted >= after => Status::Unknown,
            (Some((Malfunction::Deadlock | Malfunction::FadingDeadlock(_), _)), _) => Status::True,
            _ => Status::False,
        }
    }

    fn readiness(&self, now: Timestamp) -> Status {
        let powered_off =
            self.outage.filter(|it| it.malfunction == Malfunction::PoweredOff).map(|it| it.since);
        let silent_since =
            [powered_off, self.switched_off, self.rebooting_since, self.deleting].into_iter().flatten().min();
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

    fn show_machine(&self, store: &mut Store) {
        let Some(kind) = self.platform.machine_kind() else { return };
        let is_refused = matches!(self.handover, Some(Handover::Owner { refused: true, .. }));
        let machine = Machine {
            node: self.joined.then(|| self.name.clone()),
            owner: Some(Owner { kind: self.platform.owner(), name: self.pool.clone() }),
            starting_since: Some(self.created),
            handed_over: self.handover.is_some(),
            owner_refusal: is_refused.then(|| "its retries are used up".into()),
            ..Machine::default()
        };
        let meta = Meta { deleting: self.deleting, ..self.meta(kind, MACHINES, &self.uid) };
        store.put(Object { meta, body: Body::Machine(machine) });
    }

    fn node(&self, Signs { ready, deadlock, cordon, boot, is_fenced, deleting, .. }: Signs) -> Object {
        let condition =
            |kind: &str, (status, since)| Condition { kind: kind.into(), status, since, detail: None };
        let conditions = [condition("Ready", ready), condition(DEADLOCK, deadlock)].into();
        Object {
            meta: Meta { created: self.registered, deleting, ..self.meta(Kind::Node, "", &self.node_uid) },
            body: Body::Node(Node {
                conditions,
                cordon,
                boot,
                fenced: is_fenced,
                reboot_request: self.reboot_mark.clone(),
                ..Node::default()
            }),
        }
    }
}
