//! What a webhook or a Job is told about its step.

use salve_adapters::hooks::Secret;
use salve_proto::wire::qualified;
use uuid::Uuid;

use super::host::Host;
use crate::context::Stop;

pub(super) struct Call<'h> {
    /// The same for every command of one step of one repair.
    pub step: Uuid,
    pub node: &'h str,
    /// `namespace/name`.
    pub machine: Option<String>,
}

impl<'h> Call<'h> {
    /// Its names come from the command, never from labels or annotations, which a Node can change.
    pub fn about(host: &Host<'h>) -> Result<Self, Stop> {
        let (command, effect) = (host.cx.command, host.effect);
        let Some(node) = &effect.node else {
            return Err(Stop::Refused("this step needs a Node, and the target has none".to_owned()));
        };
        let step = effect.until.map_or(command.id, |until| {
            let action = effect.change.action();
            let identity = format!("{}/{}/{action}/{}", node.namespace, node.name, until.millis());
            Uuid::new_v5(&Uuid::NAMESPACE_OID, identity.as_bytes())
        });
        let machine = effect.machine.as_ref().map(|machine| qualified(&machine.namespace, &machine.name));
        Ok(Self { step, node: &node.name, machine })
    }
}

pub(super) async fn secret(host: &Host<'_>, name: &str) -> Result<Secret, Stop> {
    Secret::read(host.cx.api, &host.cx.cluster.own_namespace, name).await.map_err(Stop::Failed)
}
