//! Why a step is not taken now.

use salve_proto::wire::{Action, Numbers, Subject};
use salve_proto::{Guard, Name, Timestamp};

#[derive(Clone, Debug)]
pub struct Hold {
    pub guard: Guard,
    /// The step is looked at again when this is woken. A long hold escalates once for each cause.
    pub cause: Subject,
    pub message: String,
    pub numbers: Numbers,
    /// When it lifts, if that is known.
    pub until: Option<Timestamp>,
    pub actor: Option<Name>,
    /// The step that is held, when a playbook makes the hold itself.
    pub action: Option<Action>,
    /// All who wait for this cause wait their turn, so it is enough to wake the first.
    pub in_turn: bool,
}

impl Hold {
    pub fn new(guard: Guard, cause: Subject, message: impl Into<String>) -> Self {
        Self {
            guard,
            cause,
            message: message.into(),
            numbers: Numbers::new(),
            until: None,
            actor: None,
            action: None,
            in_turn: false,
        }
    }

    pub fn with(self, numbers: Numbers) -> Self {
        Self { numbers, ..self }
    }

    pub fn until(self, until: Timestamp) -> Self {
        Self { until: Some(until), ..self }
    }

    pub fn of(self, action: Action) -> Self {
        Self { action: Some(action), ..self }
    }
}
