//! How a command ends, and the exit code that says so.

use std::io;
use std::process::ExitCode;

use salve_adapters::Problem;
use salve_adapters::api::ApiError;
use salve_bus::BusError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// Something is wrong with what was examined, or a request was refused.
    Failed = 1,
    /// The input or the flags cannot be used.
    Unusable = 2,
    /// A replay differs where the journal was recorded under other rules.
    OtherRules = 3,
}

impl Exit {
    pub fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Success }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn failed(message: impl ToString) -> Self {
        Self { exit: Exit::Failed, message: message.to_string() }
    }

    pub fn unusable(message: impl ToString) -> Self {
        Self { exit: Exit::Unusable, message: message.to_string() }
    }

    /// Puts the file or flag that it concerns before the message.
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

/// An error with each of its causes, since HTTP clients keep the useful one at the bottom.
pub fn with_causes(error: impl std::error::Error + Send + Sync + 'static) -> String {
    format!("{:#}", anyhow::Error::new(error))
}

impl From<salve_planner::Error> for Failure {
    fn from(error: salve_planner::Error) -> Self {
        if error.is_damage() { Self::failed(error) } else { Self::unusable(error) }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::unusable(problem)
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::unusable(error)
    }
}

impl From<BusError> for Failure {
    fn from(error: BusError) -> Self {
        Self::unusable(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::failed(error)
    }
}
