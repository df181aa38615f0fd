//! Why a member gave no usable reply.
//!
//! These words go into the journal, so they never quote the driver or the server: such text changes with
//! every attempt, and may name a user.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("its pod has no address")]
    NoAddress,
    #[error("the connection was refused")]
    Refused,
    #[error("it timed out")]
    Timeout,
    #[error("the connection failed")]
    Disconnected,
    #[error("the TLS handshake failed")]
    Tls,
    #[error("authentication failed (wrong user or password)")]
    LoginRefused,
    #[error("the user is not authorized")]
    NotAuthorized,
    #[error("{0}")]
    Secret(String),
    #[error("it has not joined a replica set")]
    NotInitiated,
    #[error("it was removed from its replica set")]
    Removed,
    #[error("it is not a replica set member")]
    NotAReplicaSet,
    #[error("it is an arbiter, which has no users")]
    Arbiter,
    #[error("it is older than MongoDB 4.4")]
    TooOld,
    #[error("no electable secondary caught up")]
    NoSuccessor,
    #[error("it is not the primary")]
    NotPrimary,
    #[error("it does not know the command")]
    UnknownCommand,
    #[error("its reply has an unknown shape, at `{0}`")]
    UnknownShape(&'static str),
    #[error("it answered with error {0}")]
    Server(i64),
}

impl Failure {
    pub(super) fn from_code(code: i64) -> Self {
        match code {
            13 => Self::NotAuthorized,
            18 => Self::LoginRefused,
            59 => Self::UnknownCommand,
            76 => Self::NotAReplicaSet,
            93 => Self::Removed,
            94 => Self::NotInitiated,
            262 => Self::NoSuccessor,
            10107 => Self::NotPrimary,
            other => Self::Server(other),
        }
    }

    /// Whether a command that ended this way may still have run.
    pub fn leaves_doubt(&self) -> bool {
        matches!(self, Self::Timeout | Self::Disconnected | Self::Server(_) | Self::UnknownShape(_))
    }
}
