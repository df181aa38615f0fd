//! Which databases there are, and which set a pod belongs to.

use salve_proto::Name;
use salve_proto::wire::mongodb::{self, Covers, Database, DatabaseId, Origin, Policy, Reading};
use salve_proto::wire::{Body, Command, Effect, Kind, Meta, Object, Playbook, Subject};
use serde::{Deserialize, Serialize};

use crate::model::POD;
use crate::state::world::{Seen, World};

pub(super) const SET_KIND: &str = "MongoDBReplicaSet";

/// One cluster's part of a replica set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct SetId {
    pub cluster: Name,
    pub database: DatabaseId,
    pub set: Name,
}

impl SetId {
    pub fn of(cluster: &Name, reading: &Reading) -> Self {
        Self { cluster: cluster.clone(), database: reading.database.clone(), set: reading.set.clone() }
    }

    pub fn commanded(command: &Command) -> Option<Self> {
        let Effect::Mongodb(effect) = &command.effect else { return None };
        Some(Self {
            cluster: command.cluster.clone(),
            database: effect.database.id.clone(),
            set: effect.set.clone(),
        })
    }

    pub fn first_in(cluster: &Name) -> Self {
        let database =
            DatabaseId { origin: Origin::Percona, namespace: Name::default(), name: Name::default() };
        Self { cluster: cluster.clone(), database, set: Name::default() }
    }

    fn joined_by(&self, separator: char) -> String {
        let (database, set) = (&self.database.name, &self.set);
        if set.is_empty() { database.to_string() } else { format!("{database}{separator}{set}") }
    }

    /// For messages, such as `shop/rs0`.
    pub fn title(&self) -> String {
        self.joined_by('/')
    }

    /// Named as its StatefulSet is.
    pub fn subject(&self) -> Subject {
        self.subject_of(SET_KIND, &self.joined_by('-'))
    }

    pub fn member_subject(&self, pod: &str) -> Subject {
        self.subject_of(POD, pod)
    }

    pub fn database_subject(&self) -> Subject {
        let kind = match self.database.origin {
            Origin::Percona => Kind::PerconaServerMongoDB,
            Origin::Policy => Kind::DatabasePolicy,
        };
        self.subject_of(kind.as_str(), &self.database.name)
    }

    fn subject_of(&self, kind: &str, name: &str) -> Subject {
        Subject::new(Playbook::Mongodb, &self.cluster, kind, &self.database.namespace, name)
    }
}

fn body(object: &Object) -> Option<&mongodb::Object> {
    if let Body::Mongodb(body) = &object.body { Some(body) } else { None }
}

pub(super) fn reading(object: &Object) -> Option<&Reading> {
    if let mongodb::Object::Reading(reading) = body(object)? { Some(reading) } else { None }
}

/// Each with the object that describes it. An operator's come first, and so keep pods that a selector matches too.
pub(super) fn databases<'a>(
    world: &'a World,
    cluster: &str,
    namespace: &Name,
) -> impl Iterator<Item = (&'a Seen, &'a Database)> + use<'a> {
    let namespace = namespace.clone();
    let operated = world.objects(cluster).within(Kind::PerconaServerMongoDB, &namespace);
    let described = operated
        .chain(world.policies_over(cluster, &[Kind::DatabasePolicy], &namespace))
        .filter_map(|object| match body(object)? {
            mongodb::Object::Database(database) => Some((object, database)),
            mongodb::Object::Policy(Policy { covers: Covers::Selected(database), .. }) => {
                Some((object, &**database))
            }
            _ => None,
        });
    described.filter(move |(_, database)| database.id.namespace == namespace)
}

/// The set of a pod or a claim.
pub(super) fn set_of(world: &World, cluster: &Name, meta: &Meta) -> Option<SetId> {
    databases(world, cluster, &meta.namespace).find_map(|(_, database)| {
        Some(SetId { set: database.set_of(meta)?, cluster: cluster.clone(), database: database.id.clone() })
    })
}

/// Of several that name the database, the one that allows least.
pub(super) fn policy_of<'a>(world: &'a World, id: &SetId) -> Option<(&'a Seen, &'a Policy)> {
    let naming = world
        .policies_over(&id.cluster, &[Kind::DatabasePolicy], &id.database.namespace)
        .into_iter()
        .filter_map(|object| {
            let mongodb::Object::Policy(policy) = body(object)? else { return None };
            let (namespace, database) = (&object.meta.namespace, &id.database);
            let names_it = match &policy.covers {
                Covers::Selected(selected) => selected.id == *database,
                Covers::Percona(name) => {
                    let in_namespace = namespace.is_empty() || *namespace == database.namespace;
                    in_namespace && database.origin == Origin::Percona && *name == database.name
                }
            };
            names_it.then_some((object, policy))
        });
    let objects = world.objects(&id.cluster);
    naming.min_by_key(|(object, policy)| (!objects.pauses(&object.meta), policy.mode.is_none(), policy.mode))
}

/// A backup or a restore of the database that is not over.
pub(super) fn operation_on<'a>(world: &'a World, id: &SetId) -> Option<&'a Seen> {
    let DatabaseId { origin, namespace, name } = &id.database;
    let kinds =
        [Kind::PerconaRestore, Kind::PerconaBackup].into_iter().filter(|_| *origin == Origin::Percona);
    let mut all = kinds.flat_map(|kind| world.objects(&id.cluster).within(kind, namespace));
    all.find(|object| matches!(body(object), Some(mongodb::Object::Operation { database, is_over: false }) if database == name))
}
