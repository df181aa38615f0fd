//! Finds the line of a field. The text is parsed for lines only once a problem needs one.

use std::fmt;
use std::sync::OnceLock;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::yaml::yaml_options;

/// In a longer text a problem has no line, since finding one takes as much memory as the objects do.
pub(super) const OUTLINED_BYTES_MAX: usize = 8 << 20;

#[derive(Debug)]
pub(super) struct Source {
    pub name: String,
    text: String,
    lines_above: u64,
    outline: OnceLock<Outline>,
}

impl Source {
    pub fn new(name: &str, text: &str, lines_above: u64) -> Self {
        let text = if text.len() <= OUTLINED_BYTES_MAX { text } else { "" };
        Self { name: name.to_owned(), text: text.to_owned(), lines_above, outline: OnceLock::new() }
    }

    /// The line of the longest part of `path` that exists. The path starts with a document's index.
    pub fn line(&self, path: &str) -> Option<u64> {
        let mut outline = self.outline.get_or_init(|| {
            let documents =
                serde_saphyr::from_str_multiple_with_options(&self.text, yaml_options(&self.text));
            Outline::of_items(documents.unwrap_or_default())
        });
        let (mut rest, mut line) = (path, None);
        while let Some((child, tail)) = outline.step(rest) {
            (outline, rest, line) = (&child.outline, tail, Some(child.line));
        }
        line.map(|line| line + self.lines_above)
    }
}

#[derive(Debug, Default)]
struct Outline(Vec<Child>);

#[derive(Debug)]
struct Child {
    /// `.key` or `[index]`.
    step: String,
    line: u64,
    outline: Outline,
}

impl Outline {
    fn of_items(items: Vec<Spanned<Outline>>) -> Self {
        let child = |(index, item): (usize, Spanned<Outline>)| Child {
            step: format!("[{index}]"),
            line: item.defined.line(),
            outline: item.value,
        };
        Self(items.into_iter().enumerate().map(child).collect())
    }

    /// Label keys hold dots, so the longest key that fits is the one meant.
    fn step<'p>(&self, path: &'p str) -> Option<(&Child, &'p str)> {
        let index = path.strip_prefix('[').and_then(|rest| rest.split_once(']')?.0.parse::<usize>().ok());
        let candidates = index.map_or(Some(&self.0[..]), |index| self.0.get(index..=index))?;
        candidates
            .iter()
            .filter_map(|child| Some((child, path.strip_prefix(&child.step)?)))
            .filter(|(_, tail)| tail.is_empty() || tail.starts_with(['.', '[']))
            .min_by_key(|(_, tail)| tail.len())
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OutlineVisitor)
    }
}

struct OutlineVisitor;

macro_rules! leaves {
    ($($method:ident($($scalar:ty)?)),*) => {
        $(fn $method<E: Error>(self $(, _: $scalar)?) -> Result<Outline, E> { Ok(Outline::default()) })*
    };
}

impl<'de> Visitor<'de> for OutlineVisitor {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any YAML value")
    }

    leaves!(visit_unit(), visit_none(), visit_bool(bool), visit_str(&str), visit_bytes(&[u8]));
    leaves!(visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Outline, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            items.push(item);
        }
        Ok(Outline::of_items(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Outline, A::Error> {
        let mut children = Vec::new();
        while let Some((key, outline)) = map.next_entry::<Spanned<String>, Outline>()? {
            children.push(Child { step: format!(".{}", key.value), line: key.defined.line(), outline });
        }
        Ok(Outline(children))
    }
}
