//! Holds the steps that would take a pod which a bad rollout would not bring back.

use salve_proto::Name;

use super::memory::Pods;
use crate::contract::{Veto, View, bad_rollout};
use crate::model::{Hold, Step};
use crate::state::topology::{SeenPod, hosts_of, workload_of};

impl Veto for Pods {
    fn veto(&self, step: &Step, view: &View) -> Option<Hold> {
        let hold = |cluster: &Name, pod: SeenPod| {
            let workload = workload_of(cluster, pod).filter(|_| view.database_of(cluster, pod).is_none())?;
            let rollout = bad_rollout(&workload, view).filter(|rollout| rollout.would_lose(pod, view))?;
            Some(rollout.hold(workload, pod))
        };
        let restarted =
            step.places.iter().find_map(|place| hold(&place.cluster, SeenPod::at(view.world, place)?));
        restarted.or_else(|| {
            hosts_of(step, view.world).iter().find_map(|host| {
                let mut remaining = view
                    .topology
                    .hosts
                    .pods_on(host, view.world)
                    .filter(|pod| pod.spec.ready && pod.meta.deleting.is_none());
                remaining.find_map(|pod| hold(&host.cluster, pod))
            })
        })
    }
}
