//! Text for terminals.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use salve_proto::Timestamp;

/// Spells out what a terminal would obey instead of showing: control characters, and the marks that reorder
/// or break a line. The escapes are JSON's, so a line of JSON keeps its meaning.
pub fn neutral(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_obeyed) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character {
            '\n' => shown.push_str("\\n"),
            _ if is_obeyed(character) => {
                let _ = write!(shown, "\\u{:04x}", u32::from(character));
            }
            _ => shown.push(character),
        }
    }
    shown.into()
}

fn is_obeyed(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// To the second, and still accepted by `--at`.
pub fn time(time: Timestamp) -> String {
    Timestamp::from_seconds(time.millis().div_euclid(1000)).to_string()
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}[2J\u{9b}0m\r\nb\u{202e}c\u{7f}é";

    #[test]
    fn escapes_and_reordering_marks_are_spelt_out() {
        assert_eq!(neutral(HOSTILE), r"a\u001b[2J\u009b0m\u000d\nb\u202ec\u007fé");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let json = serde_json::to_string(HOSTILE).unwrap();
        assert_eq!(serde_json::from_str::<String>(&neutral(&json)).unwrap(), HOSTILE);
    }
}
