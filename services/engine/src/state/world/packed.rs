//! Pods and their controllers are most of a cluster, and few are ever looked at. So they are kept as bytes.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::mem::take;
use std::sync::Arc;

use salve_proto::wire::codec::{self, SNAPSHOT};
use salve_proto::wire::pods::{self, Container, Run};
use salve_proto::wire::{Body, Key, Kind, Labels, Meta, Object};
use salve_proto::{Name, Timestamp, Uid};
use serde::{Deserialize, Serialize};

use super::seen::Seen;
use super::sharing::Copies;

const WHOLE: &str = "an object is read back as it was written";

pub const fn is_packed(kind: Kind) -> bool {
    matches!(kind, Kind::Pod | Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet)
}

/// Ordered and found by its name.
#[derive(Clone)]
pub struct Packed(Arc<Parts>);

pub struct Parts {
    pub name: Name,
    pub shape: Arc<Shape>,
    /// An [`Own`].
    pub own: Box<[u8]>,
    pub seq: u64,
}

/// What the pods of one revision have in common.
#[derive(PartialEq, Eq, Hash)]
pub struct Shape {
    pub kind: Kind,
    pub namespace: Name,
    pub labels: Labels,
    /// A [`Body`], without what is in [`OwnOfPod`].
    pub body: Box<[u8]>,
}

impl Shape {
    pub fn body(&self) -> Result<Body, codec::Error> {
        SNAPSHOT.decode(&self.body)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Own {
    uid: Uid,
    created: Timestamp,
    pod: Option<OwnOfPod>,
    deleting: Option<Timestamp>,
    paused: bool,
}

#[derive(Serialize, Deserialize)]
struct OwnOfPod {
    node: Option<Name>,
    ip: Option<Name>,
    ready_since: Timestamp,
    containers: Vec<OwnOfContainer>,
    claims: Vec<Name>,
}

#[derive(Serialize, Deserialize)]
struct OwnOfContainer {
    running_since: Option<Timestamp>,
    restarts: u32,
    last_run: Option<Run>,
}

#[derive(Default)]
pub struct Packer {
    pub labels: Copies<Labels>,
    shapes: Copies<Arc<Shape>>,
}

impl Packer {
    pub fn pack(&mut self, seen: &Seen) -> Packed {
        let (meta, mut body) = (&seen.meta, seen.body.clone());
        let pod = pod_in(&mut body).map(|pod| OwnOfPod {
            node: pod.node.take(),
            ip: pod.ip.take(),
            ready_since: take(&mut pod.ready_since),
            containers: pod.containers.iter_mut().map(OwnOfContainer::take_from).collect(),
            claims: take(&mut pod.claims),
        });
        let Meta { kind, namespace, name, uid, labels, created, deleting, paused } = meta.clone();
        let shape = self.share(Shape { kind, namespace, labels, body: bytes(&body) });
        Parts { name, shape, own: bytes(&Own { uid, created, pod, deleting, paused }), seq: seen.seq }.into()
    }

    pub fn share(&mut self, shape: Shape) -> Arc<Shape> {
        self.shapes.get(&Sought(&shape)).unwrap_or_else(|| {
            self.shapes.share(Arc::new(Shape { labels: self.labels.share(shape.labels), ..shape }))
        })
    }
}

#[derive(Hash)]
struct Sought<'a>(&'a Shape);

impl hashbrown::Equivalent<Arc<Shape>> for Sought<'_> {
    fn equivalent(&self, held: &Arc<Shape>) -> bool {
        *self.0 == **held
    }
}

fn bytes(value: &impl Serialize) -> Box<[u8]> {
    let mut bytes = SNAPSHOT.begin();
    bytes.reserve(256);
    codec::append(value, &mut bytes).expect(WHOLE);
    // Shrinking in place would keep the larger block.
    bytes.as_slice().into()
}

fn pod_in(body: &mut Body) -> Option<&mut pods::Pod> {
    let Body::Pods(object) = body else { return None };
    if let pods::Object::Pod(pod) = &mut **object { Some(pod) } else { None }
}

impl OwnOfContainer {
    fn take_from(container: &mut Container) -> Self {
        let Container { running_since, restarts, last_run, .. } = container;
        Self { running_since: running_since.take(), restarts: take(restarts), last_run: last_run.take() }
    }
}

impl Packed {
    pub fn key(&self) -> Key {
        Key { kind: self.shape.kind, namespace: self.shape.namespace.clone(), name: self.name.clone() }
    }

    /// As much as a selector reads.
    pub fn outline(&self) -> Meta {
        let Shape { kind, namespace, labels, .. } = &*self.shape;
        let (name, namespace, labels) = (self.name.clone(), namespace.clone(), labels.clone());
        let (uid, created) = Default::default();
        Meta { kind: *kind, namespace, name, uid, labels, created, deleting: None, paused: false }
    }

    pub fn unpack(&self) -> Seen {
        self.shape.body().and_then(|body| self.unpack_onto(body)).expect(WHOLE)
    }

    /// `body` is its shape's.
    pub fn unpack_onto(&self, mut body: Body) -> Result<Seen, codec::Error> {
        let Own { uid, created, pod, deleting, paused } = SNAPSHOT.decode(&self.own)?;
        if let Some((pod, own)) = pod_in(&mut body).zip(pod) {
            (pod.node, pod.ip, pod.ready_since, pod.claims) = (own.node, own.ip, own.ready_since, own.claims);
            for (container, own) in pod.containers.iter_mut().zip(own.containers) {
                (container.running_since, container.restarts, container.last_run) =
                    (own.running_since, own.restarts, own.last_run);
            }
        }
        let meta = Meta { uid, created, deleting, paused, ..self.outline() };
        Ok(Seen { object: Arc::new(Object { meta, body }), seq: self.seq })
    }

    pub fn bytes(&self) -> usize {
        let Shape { namespace, labels, body, .. } = &*self.shape;
        self.name.len() + self.own.len() + namespace.len() + labels.bytes() + body.len()
    }

    /// Whenever each was seen.
    pub fn is_same_object(&self, other: &Self) -> bool {
        self.name == other.name && self.own == other.own && self.shape == other.shape
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl From<Parts> for Packed {
    fn from(parts: Parts) -> Self {
        Self(Arc::new(parts))
    }
}

impl std::ops::Deref for Packed {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Borrow<str> for Packed {
    fn borrow(&self) -> &str {
        &self.name
    }
}

impl Ord for Packed {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name.cmp(&other.name)
    }
}

impl PartialOrd for Packed {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Packed {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Packed {}

/// An object as rules read it, and as it is stored if that is otherwise.
pub struct Kept {
    pub seen: Seen,
    pub packed: Option<Packed>,
}

impl From<Seen> for Kept {
    fn from(seen: Seen) -> Self {
        Self { seen, packed: None }
    }
}

impl From<Packed> for Kept {
    fn from(packed: Packed) -> Self {
        Self { seen: packed.unpack(), packed: Some(packed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(name: &str, at: i64) -> Seen {
        let time = Timestamp::from_seconds(at);
        let container = |name: &str, restarts| Container {
            name: name.into(),
            image: "web:2".into(),
            running_since: Some(time),
            restarts,
            last_run: Some(Run { started: time, finished: time, exit_code: restarts as i32 }),
            ..Container::default()
        };
        let pod = pods::Pod {
            node: Some(format!("node-{at}").into()),
            ip: Some(format!("10.0.0.{at}").into()),
            claims: vec![format!("data-{name}").into()],
            ready_since: time,
            containers: vec![container("main", at as u32), container("proxy", 7)],
            ..pods::Pod::default()
        };
        let meta = Meta {
            uid: name.into(),
            labels: Labels::new(name, [("app", "web"), ("pod-name", name)]),
            created: time,
            deleting: Some(time),
            paused: true,
            ..Meta::new(Kind::Pod, "shop", name)
        };
        Seen {
            object: Object { meta, body: Body::Pods(pods::Object::Pod(pod).into()) }.into(),
            seq: at as u64,
        }
    }

    #[test]
    fn siblings_share_a_shape_and_each_comes_back_whole() {
        let (mut packer, pods) = (Packer::default(), [pod("web-0", 1), pod("web-1", 2)]);
        let packed = pods.each_ref().map(|pod| packer.pack(pod));
        assert!(Arc::ptr_eq(&packed[0].shape, &packed[1].shape));
        for (packed, pod) in packed.iter().zip(&pods) {
            assert_eq!((packed.unpack().object, packed.seq), (pod.object.clone(), pod.seq));
        }
    }
}
