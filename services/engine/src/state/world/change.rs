//! A change to one object, as indexes see it.

use salve_proto::Name;
use salve_proto::wire::Meta;

use super::seen::Seen;

/// One object appears, changes or goes. `old` and `new` may have different UIDs.
pub struct Change<'a> {
    pub cluster: &'a Name,
    pub old: Option<&'a Seen>,
    pub new: Option<&'a Seen>,
    /// The newest known; its kind, namespace and name are those of both.
    pub meta: &'a Meta,
    /// It was found by a list, so other changes may have been missed in between.
    pub listed: bool,
}

impl Change<'_> {
    /// The object was there before and is still, with the same UID.
    pub fn is_same_life(&self) -> bool {
        self.old.zip(self.new).is_some_and(|(old, new)| old.meta.uid == new.meta.uid)
    }
}

/// A member is taken out before a change and put back after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Out,
    In,
}

impl Move {
    /// The version of the changed object that moves this way.
    pub fn version<'a>(self, change: &Change<'a>) -> Option<&'a Seen> {
        if self == Self::Out { change.old } else { change.new }
    }
}
