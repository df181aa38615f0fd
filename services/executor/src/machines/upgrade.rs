//! An OpenShift upgrade reboots every Node in turn, and a remediator would fence one in the middle of that.

use salve_adapters::api::CLUSTER_VERSION;
use salve_adapters::json::Json;
use salve_proto::wire::machines::Still;

use super::host::Host;
use crate::context::Stop;

/// A step that a person has forced passes, because an upgrade may be waiting for that very Node.
pub(super) async fn expect_none(host: &Host<'_>) -> Result<(), Stop> {
    let (api, kind) = (host.cx.api, &CLUSTER_VERSION);
    if host.effect.still == Still::Anything
        || api.resolve(&kind.group, &[&kind.version], &kind.kind).await?.is_none()
    {
        return Ok(());
    }
    for version in api.list(kind, "", "").await? {
        if version.condition("status.conditions", "Progressing").is_some_and(|it| it.text("status") == "True")
        {
            let name = version.text("metadata.name");
            return Err(Stop::Refused(format!(
                "an OpenShift upgrade is under way: ClusterVersion {name} is Progressing"
            )));
        }
    }
    Ok(())
}
