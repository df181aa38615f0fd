//! Names in the commands that messages suggest. People paste those, and a name is outside data.

use std::borrow::Cow;
use std::fmt::Write;

use super::{FLEET, Subject, qualified};

/// One word of a shell's command line. It holds no backtick, since that ends a command in a message, and nothing
/// that a terminal would not show as it is.
pub fn word(text: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte);
    let is_quotable = |byte: u8| matches!(byte, b' '..=b'~') && !b"'\\`".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_plain) {
        return text.into();
    }
    if text.bytes().all(is_quotable) {
        return format!("'{text}'").into();
    }
    let mut quoted = String::from("$'");
    for byte in text.bytes() {
        if is_plain(byte) {
            quoted.push(byte.into());
        } else {
            let _ = write!(quoted, "\\{byte:03o}");
        }
    }
    (quoted + "'").into()
}

/// A command's last argument, which must not be taken for a flag.
pub fn operand(text: &str) -> String {
    format!("{}{}", if text.starts_with('-') { "-- " } else { "" }, word(text))
}

impl Subject {
    /// The arguments by which a command means this subject and no other, whatever shares its name.
    pub fn arguments(&self) -> String {
        let kind = self.kind.split('.').next().unwrap_or_default();
        let target = word(&format!("{kind}/{}", qualified(&self.namespace, &self.name))).into_owned();
        if self.cluster == FLEET {
            return target;
        }
        let joint = if self.cluster.starts_with('-') { '=' } else { ' ' };
        format!("{target} --cluster{joint}{}", word(&self.cluster))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_quoted_only_as_far_as_it_must_be() {
        let words = ["db/rs0-1", "", "a b;$(c)", "a`b'\né"].map(word);
        assert_eq!(words, ["db/rs0-1", "''", "'a b;$(c)'", r"$'a\140b\047\012\303\251'"]);
        assert_eq!(["eu-1", "-eu"].map(operand), ["eu-1", "-- -eu"]);
    }
}
