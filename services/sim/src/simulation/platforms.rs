//! What the seeds with other controllers draw besides: a platform, its ladder, and its own faults.

use fastrand::Rng;
use salve_proto::Span;
use salve_proto::wire::machines::OwnerKind;

use crate::fleet::host::{EndedBy, Malfunction};
use crate::fleet::operators::Trouble;
use crate::fleet::platform::Platform;
use crate::fleet::policies::Ladder;
use crate::fleet::remediation::Remediator;
use crate::fleet::{Fault, Layout};

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize]
}

/// Puts the layout on another platform or ladder, and returns faults that matter there.
pub fn vary(layout: &mut Layout, rng: &mut Rng) -> Vec<Fault> {
    use Remediator::*;
    use Trouble::*;
    let last = pick(rng, &[Reboots, Reregisters, Reregisters, Fences, Replaces]);
    let first = pick(rng, &[Fails, Reboots]);
    let external = Ladder::External(Some(first).filter(|first| *first != last && rng.bool()), last);
    let fence = Ladder::Fence { stays_off: rng.bool(), then_deletes: rng.u32(..3) == 0 };
    let owner = pick(rng, &[OwnerKind::MachineSet, OwnerKind::MachineSet, OwnerKind::MachinePool]);
    let any = pick(rng, &[Platform::OpenShift, Platform::ClusterApi(owner), Platform::Nodes]);
    let (platform, health_check, ladder, troubles): (_, _, _, &[Trouble]) = match rng.u32(..16) {
        0..=4 => (Platform::Nodes, true, external, &[OperatorsAbsent, DeletionsStuck]),
        5..=7 => (Platform::Nodes, false, fence, &[ControllersUnreachable, SlowResults]),
        8 => (Platform::Nodes, false, Ladder::Run, &[SlowResults]),
        9 => (Platform::Nodes, false, Ladder::DeleteNode, &[DrainsRefused, DeletionsStuck]),
        10 | 11 => (Platform::ClusterApi(owner), true, Ladder::Replace, &[OwnerRefuses, DeletionsStuck]),
        12 => (Platform::OpenShift, true, Ladder::BareMetal, &[OperatorsAbsent]),
        _ => (any, false, Ladder::Full, &[OperatorsAbsent, DrainsRefused, SlowResults, FailsUnderLoad]),
    };
    (layout.platform, layout.health_check, layout.terms.ladder) = (platform, health_check, ladder);
    (layout.control_plane, layout.foundationdb) = (false, None);

    let mut faults = Vec::new();
    for &trouble in troubles {
        match rng.u32(..6) {
            0 | 1 => layout.troubles.push(trouble),
            2 => faults.extend([Fault::Begin(trouble), Fault::End(trouble)]),
            _ => {}
        }
    }
    let seat = rng.u32(..layout.workers as u32) as usize;
    let malfunction = Malfunction::FadingDeadlock(Span::seconds(rng.u64(70..200)));
    let ended_by = pick(rng, &[EndedBy::Reboot, EndedBy::Replacement]);
    match rng.u32(..8) {
        0..=2 => faults.push(Fault::Worker { seat, malfunction, ended_by }),
        3 => faults.push(Fault::Delete { seat }),
        _ => {}
    }
    faults
}
