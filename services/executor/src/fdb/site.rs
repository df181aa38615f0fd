//! What every FoundationDB step reads and checks.

use salve_adapters::fdb::{Answer, CLUSTER, Client, RunError, Script};
use salve_adapters::json::Json;
use salve_proto::wire::fdb::{Effect, Exclusion, Status};
use serde_json::Value;

use crate::context::{Context, Stop};

pub(super) type Done = Result<String, Stop>;

/// The part of a database that one command is for.
pub(super) struct Site<'a> {
    pub cx: &'a Context<'a>,
    pub effect: &'a Effect,
}

pub(super) fn refuse<T>(reason: impl ToString) -> Result<T, Stop> {
    Err(Stop::Refused(reason.to_string()))
}

impl Site<'_> {
    /// The cluster object, if there is one. It refuses while that is paused.
    pub async fn owner(&self) -> Result<Option<Value>, Stop> {
        let Some(uid) = &self.effect.uid else { return Ok(None) };
        let cluster = self.cx.read(&CLUSTER, &self.effect.namespace, &self.effect.name, uid).await?;
        if cluster.flag("spec.skip") { refuse("spec.skip is set") } else { Ok(Some(cluster)) }
    }

    pub async fn cluster(&self) -> Result<Value, Stop> {
        self.owner().await?.map_or_else(|| refuse("this step needs a FoundationDBCluster"), Ok)
    }

    pub fn client(&self) -> Client<'_> {
        let Effect { namespace, connection, .. } = self.effect;
        let pods = connection.pods.iter().map(|pod| pod.as_str()).collect();
        Client { api: self.cx.api, namespace, fdbcli: &connection.fdbcli, pods }
    }

    pub async fn status(&self) -> Result<Status, Stop> {
        self.client().status().await.or_else(|cause| refuse(format!("cannot read status: {cause}")))
    }

    /// For a step that leaves no mark but in status. Without one, nothing shows whether an earlier delivery ran.
    pub async fn status_as_record(&self) -> Result<Status, Stop> {
        self.client().status().await.map_err(|cause| Stop::Unseen(format!("cannot read status: {cause}")))
    }

    /// The database must be up, unpaused, and have the coordinators that the step was decided for.
    pub async fn expect_same_database(&self, status: &Status) -> Result<(), Stop> {
        self.owner().await?;
        if !status.available {
            refuse("the database is unavailable")
        } else if status.identity != self.effect.connection.identity {
            refuse("the connection string has changed")
        } else {
            Ok(())
        }
    }

    /// A timeout and a broken connection are both `TimedOut`: either may have had the effect.
    pub async fn say(&self, script: Result<Script, String>) -> Result<Answer, Stop> {
        let script = script.or_else(refuse)?;
        self.cx.permit()?;
        match self.client().run(&script).await {
            Ok(reply) => Ok(reply.answer()),
            Err(RunError::NotStarted(cause)) => refuse(cause),
            Err(RunError::Lost(_)) => Ok(Answer::TimedOut),
        }
    }

    /// Runs a script, and lets status rather than fdbcli's exit code say whether it worked.
    pub async fn change(
        &self,
        script: Result<Script, String>,
        is_done: impl Fn(&Status) -> bool,
    ) -> Result<(), Stop> {
        let answer = self.say(script).await?;
        let status = self.client().status().await.ok().filter(|status| status.available);
        match (status, answer) {
            (Some(status), _) if is_done(&status) => Ok(()),
            (_, Answer::Rejected(error)) => Err(Stop::Failed(format!("fdbcli: {error}"))),
            (_, Answer::TimedOut) => {
                Err(Stop::Unknown("fdbcli timed out, and status does not show the change".into()))
            }
            (_, Answer::Accepted) => {
                Err(Stop::Unknown("fdbcli agreed, but status does not show the change".into()))
            }
        }
    }

    /// The last look before a group's data is given up.
    pub async fn expect_removable(&self, exclusion: &Exclusion) -> Result<(), Stop> {
        let status = self.status().await?;
        self.expect_same_database(&status).await?;
        drained(&status, exclusion).and_then(|()| coordinates_nothing(&status, exclusion)).or_else(refuse)
    }
}

fn coordinates_nothing(status: &Status, exclusion: &Exclusion) -> Result<(), String> {
    if let Some(unlisted) = status.unlisted_coordinators().next() {
        return Err(format!("coordinator {} is no listed process", unlisted.address));
    }
    match status.processes.iter().find(|it| exclusion.covers(it) && status.is_coordinator(it)) {
        Some(process) => Err(format!("{} is a coordinator", process.address)),
        None => Ok(()),
    }
}

pub(super) fn is_excluded(status: &Status, exclusion: &Exclusion) -> bool {
    !exclusion.entries.is_empty() && exclusion.entries.iter().all(|entry| status.exclusions.contains(entry))
}

/// Full fault tolerance is part of it, because a process that status leaves out may still hold data.
pub(super) fn drained(status: &Status, exclusion: &Exclusion) -> Result<(), String> {
    status.full_tolerance().map_err(|shortfall| shortfall.to_string())?;
    if !is_excluded(status, exclusion) {
        return Err(format!("{} is not excluded", exclusion.group));
    }
    status
        .shows_drained(status.processes.iter().filter(|it| exclusion.covers(it)))
        .map_err(|it| it.to_string())
}

#[cfg(test)]
mod tests {
    use salve_proto::wire::fdb::{Coordinator, Process, Redundancy};

    use super::*;

    #[test]
    fn absence_from_status_is_no_drain_without_the_exclusion_and_every_replica() {
        let exclusion = Exclusion { group: "a".into(), entries: vec!["locality_instance_id:a".into()] };
        let absent = Status {
            available: true,
            redundancy: Some(Redundancy::Double),
            replicas_remaining: vec![2],
            logs: vec![(2, 1)],
            generations: Some(1),
            unhealthy_servers: Some(0),
            coordinators: vec![Coordinator { address: "127.0.0.1:4501".into(), reachable: true }],
            exclusions: exclusion.entries.clone(),
            ..Status::default()
        };
        assert_eq!(drained(&absent, &exclusion), Ok(()));
        let busy = Process { group: Some("a".into()), excluded: true, has_roles: true, ..Process::default() };
        for status in [
            Status { exclusions: Vec::new(), ..absent.clone() },
            Status { replicas_remaining: vec![1], ..absent.clone() },
            Status { processes: vec![busy], ..absent },
        ] {
            assert!(drained(&status, &exclusion).is_err(), "{status:?}");
        }
    }

    #[test]
    fn a_coordinator_known_only_by_name_could_be_the_group() {
        let exclusion = Exclusion { group: "a".into(), entries: vec!["locality_instance_id:a".into()] };
        let coordinators = vec![Coordinator { address: "db-1.db:4501".into(), reachable: true }];
        let listed_as = |group: &str| Process {
            address: "127.0.0.1:4501".into(),
            dns_name: Some("db-1.db".into()),
            group: Some(group.into()),
            ..Process::default()
        };
        let may_go = [vec![], vec![listed_as("a")], vec![listed_as("b")]].map(|processes| {
            let status = Status { coordinators: coordinators.clone(), processes, ..Status::default() };
            coordinates_nothing(&status, &exclusion).is_ok()
        });
        assert_eq!(may_go, [false, false, true]);
    }
}
