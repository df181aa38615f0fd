//! A step that a playbook proposes, with what the guards need to know of it.

use salve_proto::Name;
use salve_proto::wire::{Action, Class, Effect, Feed, Futility, Place, Slot, Subject};

/// A subject's steps make one repair, which takes its token and slots with the first disruptive one.
#[derive(Clone, Debug)]
pub struct Step {
    pub effect: Effect,
    /// Where the command runs, if not in the subject's cluster.
    pub cluster: Option<Name>,
    /// A sentence on what the step does, such as "Deleting the Machine."
    pub message: String,
    /// A sentence, if the target's policy or owner says to leave it alone.
    pub paused: Option<String>,
    /// Other clusters whose views it depends on.
    pub clusters: Vec<Name>,
    /// Feeds of the subject's cluster that must have been listed.
    pub feeds: Vec<Feed>,
    /// Each one's short circuit must be open.
    pub pools: Vec<Subject>,
    /// The nodes, machines and pods that it makes unavailable. Two repairs never share one.
    pub places: Vec<Place>,

    pub slots: Vec<Slot>,
    pub futility: Vec<Futility>,
    /// Even in enforce mode.
    pub needs_approval: bool,
}

impl Step {
    pub fn new(effect: Effect, message: impl Into<String>) -> Self {
        Self {
            effect,
            cluster: None,
            message: message.into(),
            paused: None,
            clusters: Vec::new(),
            feeds: Vec::new(),
            pools: Vec::new(),
            places: Vec::new(),

            slots: Vec::new(),
            futility: Vec::new(),
            needs_approval: false,
        }
    }

    pub fn action(&self) -> Action {
        self.effect.action()
    }

    pub fn class(&self) -> Class {
        self.action().class()
    }

    pub fn is_disruptive(&self) -> bool {
        self.class() == Class::Disruptive
    }

    /// It may destroy what is stored on its places.
    pub fn destroys(&self) -> bool {
        self.effect.destroys()
    }
}
