//! PersistentVolumeClaims and PersistentVolumes.

use salve_proto::Name;
use salve_proto::wire::Body;
use salve_proto::wire::volumes::{Claim, ClaimRef, ORIGINAL_RECLAIM_ANNOTATION, Object, Reclaim, Volume};
use serde_json::Value;

use crate::json::Json;
use crate::strict::Invalid;

/// How the keys end by which local storage drivers name a machine, such as `topology.topolvm.io/node`.
const HOST_KEY_ENDINGS: [&str; 5] = ["hostname", "node", "nodename", "nodeid", "metadata.name"];

pub(crate) fn project_claim(object: &Value) -> Result<Body, Invalid> {
    body(Object::Claim(Claim { volume: object.opt_text("spec.volumeName").map(Name::from) }))
}

pub(crate) fn project_volume(object: &Value) -> Result<Body, Invalid> {
    body(Object::Volume(volume(object)))
}

fn body(object: Object) -> Result<Body, Invalid> {
    Ok(Body::Volumes(Box::new(object)))
}

pub fn volume(object: &Value) -> Volume {
    let claim = object.opt_text("spec.claimRef.name").map(|name| ClaimRef {
        namespace: object.text("spec.claimRef.namespace").into(),
        name: name.into(),
        uid: object.opt_text("spec.claimRef.uid").map(Into::into),
    });
    let hosts = hosts(object);
    Volume {
        claim,
        released: object.text("status.phase") == "Released",
        reclaim: reclaim(object.text("spec.persistentVolumeReclaimPolicy")).unwrap_or_default(),
        original_reclaim: object.annotation(ORIGINAL_RECLAIM_ANNOTATION).and_then(reclaim),
        local: !hosts.is_empty()
            || object.at("spec.local").is_object()
            || object.at("spec.hostPath").is_object(),
        hosts,
    }
}

fn reclaim(policy: &str) -> Option<Reclaim> {
    match policy {
        "Retain" => Some(Reclaim::Retain),
        "Delete" => Some(Reclaim::Delete),
        "Recycle" => Some(Reclaim::Recycle),
        _ => None,
    }
}

fn hosts(volume: &Value) -> Vec<Name> {
    let names_hosts = |requirement: &&Value| {
        let key = requirement.text("key").to_lowercase();
        requirement.text("operator") == "In" && HOST_KEY_ENDINGS.iter().any(|ending| key.ends_with(ending))
    };
    let terms = volume.items("spec.nodeAffinity.required.nodeSelectorTerms").iter();
    let requirements =
        terms.flat_map(|term| term.items("matchExpressions").iter().chain(term.items("matchFields")));
    let values = requirements.filter(names_hosts).flat_map(|requirement| requirement.items("values"));
    values.filter_map(Value::as_str).map(Name::from).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pinned_by(key: &str) -> Volume {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": ["a"]}]});
        volume(&json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}}))
    }

    #[test]
    fn a_volume_pinned_to_a_host_is_local_and_one_pinned_to_a_zone_is_not() {
        for key in ["kubernetes.io/hostname", "topology.topolvm.io/node", "openebs.io/nodename"] {
            assert_eq!((pinned_by(key).local, pinned_by(key).hosts), (true, vec!["a".into()]), "{key}");
        }
        assert!(!pinned_by("topology.kubernetes.io/zone").local);
        assert!(volume(&json!({"spec": {"hostPath": {"path": "/data"}}})).local);
    }
}
