//! The steps of the FoundationDB playbook. Each reads live state first, and confirms from status after.

mod delegate;
mod direct;
mod restart;
mod restore;
mod site;
mod volumes;

use salve_proto::wire::fdb::{Effect, Step};
use site::{Done, Site};

use crate::context::Context;

pub(crate) async fn apply(cx: &Context<'_>, effect: &Effect) -> Done {
    let site = Site { cx, effect };
    match &effect.step {
        Step::ProtectVolume { volume, uid } => volumes::protect(cx, volume, uid).await,
        Step::ReleaseVolume { volume, uid } => volumes::release(&site, volume, uid).await,
        Step::Mark { group } => delegate::mark(&site, group).await,
        Step::Block { group } => delegate::block(&site, group).await,
        Step::Unblock(exclusion) => delegate::unblock(&site, exclusion).await,
        Step::Delist => delegate::delist(&site).await,
        Step::Unmark { group } => delegate::unmark(&site, group).await,
        Step::StopRollout { newest_pod } => delegate::stop_rollout(&site, *newest_pod).await,
        Step::ResumeRollout => delegate::resume_rollout(&site).await,
        Step::Exclude(exclusion) => direct::exclude(&site, exclusion).await,
        Step::VerifyDrain(exclusion) => direct::verify_drain(&site, exclusion).await,
        Step::Remove { exclusion, pod, claims } => {
            direct::remove(&site, exclusion, pod.as_ref(), claims).await
        }
        Step::Include(exclusion) => direct::include(&site, exclusion).await,
        Step::ChangeCoordinators { addresses } => direct::change_coordinators(&site, addresses).await,
        Step::Bounce { processes, minimum_uptime } => {
            restart::bounce(&site, processes, *minimum_uptime).await
        }
        Step::Restart(restart) => restart::restart(&site, restart).await,
        Step::Restore(restore) => restore::restore(&site, restore).await,
    }
}
