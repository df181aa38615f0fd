use salve_proto::Timestamp;
use salve_proto::wire::Input;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Journal(#[from] salve_journal::Error),
    #[error(transparent)]
    Bus(#[from] salve_bus::BusError),
    #[error("cannot read {what}: {cause}")]
    Unreadable { what: String, cause: String },
    #[error("cannot record {0}: it is too large for the journal")]
    TooLarge(String),
    #[error("the local journal and the JetStream journal have forked: {0}. Nothing is decided or sent")]
    Forked(String),
    #[error("another planner has taken the lead")]
    Fenced,
    /// Nothing was recorded, so the request may be sent again.
    #[error("this planner is not the leader")]
    NotLeader,
    /// Nothing was recorded.
    #[error("no planner can lead: {0}")]
    NoLeader(String),
    #[error("the engine broke down on an input, which is set aside")]
    Poisonous(Box<Input>),
    #[error("the host's clock has been set, and a watcher's agrees with it")]
    ClockSet { was: Timestamp },
    #[error(
        "this planner lost the lead while recording the request, which may or may not have been recorded; `/readyz` or its log says why"
    )]
    Unconfirmed,
    #[error("{0}")]
    Refused(String),
    #[error("the planner has stopped")]
    Stopped,
    #[error("the planner failed: {0}")]
    Crashed(String),
    #[error("{asked} is before the kept history, which begins at {kept}")]
    BeforeHistory { asked: Timestamp, kept: Timestamp },
    #[error("the export was altered: {0}")]
    Altered(String),
    /// A file, folder or value that the caller gave cannot be used.
    #[error("{0}")]
    Unusable(String),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: std::io::Error },
}

impl Error {
    /// False where the caller asked for something unusable, true where the journal or the planner is at fault.
    pub fn is_damage(&self) -> bool {
        use salve_journal::Error::{Locked, Missing, Trimmed};
        !matches!(
            self,
            Self::Journal(Missing(_) | Locked(_) | Trimmed { .. })
                | Self::Bus(_)
                | Self::BeforeHistory { .. }
                | Self::Refused(_)
                | Self::TooLarge(_)
                | Self::Unusable(_)
        )
    }

    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }

    pub(crate) fn unreadable(what: String, cause: impl ToString) -> Self {
        Self::Unreadable { what, cause: cause.to_string() }
    }

    pub(crate) fn damaged(cause: String) -> Self {
        salve_journal::Error::Damaged(cause).into()
    }
}
