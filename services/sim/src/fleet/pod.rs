//! One simulated pod, as its kubelet runs it.

use salve_proto::wire::pods::{self, Container, ContainerState, Phase, Run};
use salve_proto::wire::{Body, Meta, Object};
use salve_proto::{Name, Span, Timestamp, Uid};

use super::host::Host;
use super::store::Store;

const START: Span = Span::seconds(6);
const STOP: Span = Span::seconds(4);
/// A stopped pod shows as Succeeded for this last part of `STOP`.
const FINISHED: Span = Span::seconds(2);
/// A crashed container shows as terminated for this long, and only then as backing off.
const EXIT_SHOWN: Span = Span::seconds(4);
const GRACE: Span = Span::seconds(30);
const BACK_OFF_FIRST: Span = Span::seconds(10);
const BACK_OFF_MAX: Span = Span::minutes(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// It crashes until the pod is made again.
    Wedged,
    /// Every pod of this revision crashes.
    Crashes,
    MissingImage,
}

/// What its status shows.
#[derive(Clone, Copy, PartialEq)]
struct Signs {
    placed: bool,
    started: bool,
    ready: bool,
    crashes: u32,
    has_just_crashed: bool,
    reboots: u32,
    deleting: bool,
    finished: bool,
}

pub struct Pod {
    pub meta: Meta,
    pub ordinal: usize,
    pub revision: u32,
    pub bug: Option<Bug>,
    /// The name and UID of its host's Machine.
    pub host: Option<(Name, Uid)>,
    /// Its container is running.
    pub runs: bool,
    spec: pods::Pod,
    placed_at: Timestamp,
    crashes: u32,
    last_crash: Timestamp,
    /// The boot of its host in which its container last started, and when.
    boot: Option<(u32, Timestamp)>,
    /// The run that the last reboot of its host cut short.
    lost_run: Option<Run>,
    reboots: u32,
    stopping_since: Option<Timestamp>,
    shown: Option<Signs>,
}

impl Pod {
    pub fn new(meta: Meta, spec: pods::Pod, ordinal: usize, revision: u32, bug: Option<Bug>) -> Self {
        let (placed_at, last_crash) = (meta.created, meta.created);
        let (host, stopping_since, shown) = (None, None, None);
        Self {
            meta,
            ordinal,
            revision,
            bug,
            host,
            runs: false,
            spec,
            placed_at,
            crashes: 0,
            last_crash,
            boot: None,
            lost_run: None,
            reboots: 0,
            stopping_since,
            shown,
        }
    }

    pub fn place(&mut self, host: &Host, now: Timestamp) {
        (self.host, self.placed_at) = (Some((host.name.clone(), host.uid.clone())), now);
        // A pod has no Ready condition until a kubelet takes it.
        self.spec.ready_since = now;
    }

    pub fn is_on(&self, host: &Host) -> bool {
        self.host.as_ref().is_some_and(|(_, uid)| *uid == host.uid)
    }

    pub fn is_ready(&self) -> bool {
        self.shown.is_some_and(|signs| signs.ready)
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping_since.is_some()
    }

    pub fn evict(&mut self, now: Timestamp) {
        self.stopping_since.get_or_insert(now);
    }

    /// False once it is gone. Without a kubelet nothing starts or stops, so an evicted pod lingers.
    pub fn advance(&mut self, hosts: &[Host], now: Timestamp, store: &mut Store) -> bool {
        let host = hosts.iter().find(|host| self.is_on(host));
        let has_kubelet = host.is_some_and(Host::has_kubelet);
        let has_stopped =
            self.stopping_since.is_some_and(|since| host.is_none() || has_kubelet && now - since >= STOP);
        // The out-of-service taint has Kubernetes delete it by force.
        if has_stopped || host.is_some_and(|host| host.is_fenced) || self.host.is_some() && host.is_none() {
            store.remove(self.meta.key());
            return false;
        }
        let was_started = self.shown.is_some_and(|signs| signs.started);
        let started = was_started || has_kubelet && now - self.placed_at >= START;
        self.runs = match has_kubelet {
            true => started && self.bug.is_none() && !self.is_stopping(),
            false => self.runs && host.is_some_and(Host::runs_containers),
        };
        if let Some(host) = host.filter(|_| has_kubelet && self.runs) {
            self.note_boot(host.boot(), now);
        }
        let back_off = (BACK_OFF_FIRST * (1 << self.crashes.min(5))).min(BACK_OFF_MAX);
        let may_crash = started && has_kubelet && matches!(self.bug, Some(Bug::Wedged | Bug::Crashes));
        if may_crash && (self.crashes == 0 || now - self.last_crash >= back_off) {
            (self.crashes, self.last_crash) = (self.crashes + 1, now);
        }
        let ready =
            if has_kubelet { self.runs } else { self.is_ready() && host.is_some_and(Host::shows_ready) };
        let signs = Signs {
            placed: host.is_some(),
            started,
            ready,
            crashes: self.crashes,
            has_just_crashed: match has_kubelet {
                true => self.crashes > 0 && now - self.last_crash < EXIT_SHOWN,
                false => self.shown.is_some_and(|signs| signs.has_just_crashed),
            },
            reboots: self.reboots,
            deleting: self.is_stopping(),
            finished: self.shown.is_some_and(|signs| signs.finished)
                || has_kubelet && self.stopping_since.is_some_and(|since| now - since + FINISHED >= STOP),
        };
        if self.shown != Some(signs) {
            self.show(signs, now, store);
        }
        true
    }

    /// A reboot counts as a restart of the container, which ends with the code 255.
    fn note_boot(&mut self, boot: u32, now: Timestamp) {
        let (last_boot, started) = *self.boot.get_or_insert((boot, self.placed_at + START));
        if last_boot != boot {
            self.lost_run = Some(Run { started, finished: now, exit_code: 255 });
            (self.boot, self.reboots) = (Some((boot, now)), self.reboots + 1);
        }
    }

    fn show(&mut self, signs: Signs, now: Timestamp, store: &mut Store) {
        if signs.ready != self.is_ready() {
            self.spec.ready_since = now;
        }
        self.shown = Some(signs);
        let state = match self.bug {
            _ if !signs.started => ContainerState::Starting,
            Some(Bug::MissingImage) => ContainerState::ImageUnavailable,
            _ if signs.finished || signs.has_just_crashed => ContainerState::Exited,
            Some(_) if signs.crashes > 0 => ContainerState::BackingOff,
            _ => ContainerState::Running,
        };
        let crash =
            Run { started: self.last_crash - Span::seconds(1), finished: self.last_crash, exit_code: 1 };
        let running_since = self.boot.map_or(self.placed_at + START, |(_, since)| since);
        let container = Container {
            name: "main".into(),
            image: format!("example/app:{}", self.revision).into(),
            init: false,
            state,
            running_since: (state == ContainerState::Running).then_some(running_since),
            restarts: signs.crashes + signs.reboots,
            last_run: (signs.crashes > 0).then_some(crash).or(self.lost_run),
            ..Container::default()
        };
        let phase = match state {
            _ if signs.finished => Phase::Succeeded,
            ContainerState::Starting | ContainerState::ImageUnavailable => Phase::Pending,
            _ => Phase::Running,
        };
        let pod = pods::Pod {
            node: self.host.as_ref().map(|(name, _)| name.clone()),
            phase,
            ready: signs.ready,
            containers: Vec::from_iter(signs.placed.then_some(container)),
            ..self.spec.clone()
        };
        let meta = Meta { deleting: self.stopping_since.map(|since| since + GRACE), ..self.meta.clone() };
        store.put(Object { meta, body: Body::Pods(Box::new(pods::Object::Pod(pod))) });
    }
}
