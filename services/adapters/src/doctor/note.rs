//! One line of the report.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Note {
    pub level: Level,
    pub check: &'static str,
    pub subject: String,
    pub message: String,
    /// Policies, in YAML, that would fill the gap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub starter: Option<String>,
}

impl Note {
    pub fn error(check: &'static str, subject: impl Display, message: impl Display) -> Self {
        Self {
            level: Level::Error,
            check,
            subject: subject.to_string(),
            message: message.to_string(),
            starter: None,
        }
    }

    pub fn warning(check: &'static str, subject: impl Display, message: impl Display) -> Self {
        Self { level: Level::Warning, ..Self::error(check, subject, message) }
    }

    pub fn ok(check: &'static str, subject: impl Display, message: impl Display) -> Self {
        Self { level: Level::Ok, ..Self::error(check, subject, message) }
    }
}
