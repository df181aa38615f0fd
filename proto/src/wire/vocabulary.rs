//! What an agent knows, so that a newer planner neither sends it more nor misreads its silence.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::codec::{self, FORMAT_1, Layout, Term};
use super::{Action, EventBatch, Kind, Order};
use crate::Name;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vocabulary {
    pub release: Name,
    /// The variants of [`Kind`].
    pub kinds: BTreeSet<Name>,
    /// The fields and variants that have been added since format 1, such as `Event.Knows`.
    pub terms: BTreeSet<Name>,
    pub actions: BTreeSet<Name>,
}

/// An executor's word, when it connects and now and then afterwards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    pub knows: Vocabulary,
    /// It may have missed orders.
    pub has_connected: bool,
}

/// The first release knew this many of the table's rows.
const FIRST_ACTIONS: usize = 24;

static BUS_LAYOUT: LazyLock<Layout> =
    LazyLock::new(|| codec::layout_of::<(EventBatch, Order)>().expect("a test explores the same types"));

static OWN: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary {
    release: Name::new_static(env!("CARGO_PKG_VERSION")),
    kinds: BUS_LAYOUT.members_of("Kind").iter().copied().map(Name::new_static).collect(),
    terms: BUS_LAYOUT.terms().filter(Term::is_added).map(|term| term.to_string().into()).collect(),
    actions: Action::names().map(Name::new_static).collect(),
});

static FIRST: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary {
    release: Name::new_static("0.1.0"),
    kinds: FORMAT_1.members_of("Kind").iter().copied().map(Name::new_static).collect(),
    terms: BTreeSet::new(),
    actions: Action::names().take(FIRST_ACTIONS).map(Name::new_static).collect(),
});

impl Vocabulary {
    pub fn own() -> &'static Self {
        &OWN
    }

    /// That of an agent that does not say.
    pub fn of_first_release() -> &'static Self {
        &FIRST
    }

    /// The kinds of this release that it does not know.
    pub fn unknown_kinds(&self) -> impl Iterator<Item = Kind> {
        let names = BUS_LAYOUT.members_of("Kind").iter().zip(0..);
        names.filter(|(name, _)| !self.kinds.contains(**name)).filter_map(|(_, index)| Kind::at(index))
    }

    pub fn knows_action(&self, action: Action) -> bool {
        self.actions.contains(action.as_str())
    }

    /// A field or variant in `message` that this agent could not read.
    pub fn unknown_in(&self, message: &impl Serialize) -> Option<String> {
        match codec::terms_in(message) {
            Ok(terms) => {
                let mut added = terms.into_iter().filter(Term::is_added).map(|term| term.to_string());
                added.find(|term| !self.terms.contains(term.as_str()))
            }
            Err(error) => Some(error.to_string()),
        }
    }
}
