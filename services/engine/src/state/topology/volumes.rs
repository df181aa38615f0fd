//! Reads stored claims and volumes.

use salve_proto::wire::volumes::{self, Volume};
use salve_proto::wire::{Body, Kind, Object};

use crate::state::world::World;

pub fn volume(object: &Object) -> Option<&Volume> {
    let Body::Volumes(body) = &object.body else { return None };
    if let volumes::Object::Volume(volume) = body.as_ref() { Some(volume) } else { None }
}

/// The volume that a claim is bound to.
pub fn claim_volume<'a>(world: &'a World, cluster: &str, namespace: &str, claim: &str) -> Option<&'a Volume> {
    let objects = world.objects(cluster);
    let Body::Volumes(body) = &objects.get(Kind::PersistentVolumeClaim, namespace, claim)?.body else {
        return None;
    };
    let volumes::Object::Claim(claim) = body.as_ref() else { return None };
    volume(objects.get(Kind::PersistentVolume, "", claim.volume.as_ref()?)?)
}
