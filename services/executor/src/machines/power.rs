//! Powers a host off or on through Redfish, and waits until its controller says that it is so.

use salve_adapters::hooks::{CallError, Controller};
use salve_proto::wire::hooks::Redfish;

use super::call::secret;
use super::host::Host;
use super::rounds::Rounds;
use crate::context::Stop;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Power {
    Off,
    On,
}

pub(super) async fn switch(
    mut host: Host<'_>,
    redfish: &Redfish,
    power: Power,
    rounds: &Rounds,
) -> Result<(), Stop> {
    let node = host.node()?.name().to_owned();
    let secret = secret(&host, &redfish.secret).await?;
    let controller = Controller::of(&node, &secret, redfish.skips_verification).map_err(Stop::Failed)?;
    let (wanted, reset_type) = if power == Power::Off { ("Off", "ForceOff") } else { ("On", "On") };
    let mut was_asked = false;
    loop {
        if !was_asked && power == Power::Off {
            host.expect_fault_unless_down()?;
        }
        // Trying is part of the step, so that a controller which never answers lets it time out.
        host.cx.permit()?;
        let reported = match controller.system().await {
            Ok(system) if system.power_state == wanted => return Ok(()),
            Ok(system) if was_asked => Ok(system.power_state),
            Ok(system) => {
                // A controller is slow enough for the node to have recovered meanwhile.
                host = Host::read(host.cx, host.effect).await?;
                host.node()?;
                if power == Power::Off {
                    host.expect_fault()?
                } else {
                    host.expect_unpaused()?
                }
                host.cx.check()?;
                let reply = controller.reset(&system, reset_type).await;
                was_asked = reply.is_ok();
                reply.map(|()| system.power_state)
            }
            Err(error) => Err(error),
        };
        let cause = match reported {
            Ok(state) => {
                format!("the controller of {node} took {reset_type}, and still reports PowerState {state}")
            }
            Err(error) if !was_asked && is_lasting(&error) => {
                return Err(Stop::Failed(format!("the controller of {node} {error}")));
            }
            Err(error) => format!("the controller of {node} {error}"),
        };
        host = rounds.next(&host, cause).await?;
    }
}

/// Some controllers answer 400 while the system is changing its state.
fn is_lasting(error: &CallError) -> bool {
    error.is_lasting() && !matches!(error, CallError::Status(status) if *status == 400)
}
