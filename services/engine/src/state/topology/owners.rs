//! Which pods a database's playbook speaks for, so that no playbook has to know another.

use salve_proto::Name;
use salve_proto::wire::{Meta, Place, Subject};

use crate::state::world::World;

pub trait PodOwners {
    /// The database whose playbook alone restarts this pod, and under which its rollouts are reported.
    fn database_of(&self, cluster: &Name, pod: &Meta, world: &World) -> Option<Subject>;

    /// The member of a database that runs in this pod, and is repaired in another way than by restarting the pod.
    /// Its playbook reports the pod's rollouts.
    fn member_in(&self, pod: &Place) -> Option<Subject>;
}
