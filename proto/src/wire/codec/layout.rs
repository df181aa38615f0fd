//! The names and the order of the fields and variants that a release knows.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use super::error::Error;

/// Format 1 does not say how many fields a struct had, so that is kept here. The file never changes.
pub static FORMAT_1: LazyLock<Layout> = LazyLock::new(|| Layout::parse(include_str!("format-1.txt")));

/// A struct, an enum, or a variant with fields, by serde's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub name: &'static str,
    /// Empty, unless it is a variant with fields.
    pub variant: &'static str,
}

/// A field or a variant, written as `Node.boot`, `Event.Started` or `Event.Lost.cause`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    pub owner: Owner,
    pub member: &'static str,
    /// An enum's first variant is what absence reads as, so a reader needs no more than the field that holds it.
    pub is_first_variant: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout(BTreeMap<Owner, Vec<&'static str>>);

impl Owner {
    pub const fn named(name: &'static str) -> Self {
        Self { name, variant: "" }
    }
}

impl Term {
    /// A release that knows only format 1 would miss it.
    pub fn is_added(&self) -> bool {
        !self.is_first_variant && !FORMAT_1.members(self.owner).contains(&self.member)
    }
}

impl Layout {
    /// A line for each owner, such as `Node: conditions cordon boot`.
    pub fn parse(text: &'static str) -> Self {
        let lines =
            text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(':'));
        let entry = |(owner, members): (&'static str, &'static str)| {
            let (name, variant) = owner.split_once('.').unwrap_or((owner, ""));
            (Owner { name, variant }, members.split_whitespace().collect())
        };
        Self(lines.map(entry).collect())
    }

    pub fn members(&self, owner: Owner) -> &[&'static str] {
        self.0.get(&owner).map_or(&[], Vec::as_slice)
    }

    pub fn members_of(&self, name: &'static str) -> &[&'static str] {
        self.members(Owner::named(name))
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.0.iter().flat_map(|(&owner, members)| {
            members.iter().map(move |member| Term { owner, member, is_first_variant: false })
        })
    }

    /// Fails if the two have different types of one name.
    pub fn joined(mut self, other: Self) -> Result<Self, Error> {
        for (owner, members) in other.0 {
            self.add(owner, &members)?;
        }
        Ok(self)
    }

    pub(super) fn add(&mut self, owner: Owner, members: &[&'static str]) -> Result<(), Error> {
        if self.0.entry(owner).or_insert_with(|| members.to_vec()) == members {
            Ok(())
        } else {
            Err(Error::malformed(format!("two stored types are named {owner}; give one a #[serde(rename)]")))
        }
    }

    /// The owners whose members in `earlier` have since been moved, renamed or removed.
    pub fn breaks(&self, earlier: &Self) -> Vec<String> {
        let broken = earlier.0.iter().filter(|(owner, members)| !self.members(**owner).starts_with(members));
        broken.map(|(owner, members)| format!("{owner} must begin with {}", members.join(", "))).collect()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(owner, members)| writeln!(f, "{owner}: {}", members.join(" ")))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.variant.is_empty() {
            f.write_str(self.name)
        } else {
            write!(f, "{}.{}", self.name, self.variant)
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.owner, self.member)
    }
}
