//! Breaks text to fit a terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const USUAL_WIDTH: usize = 80;
const NARROWEST: usize = 20;
const CONTINUED: &str = " \\";

/// `COLUMNS`, or else that of the terminal. A pipe has none, so that each row stays one line for `grep`.
pub fn terminal_width() -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let width = asked
        .filter(|width| *width > 0)
        .or_else(|| terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0));
    width.filter(|width| *width > 0).map(|width| usize::from(width).max(NARROWEST))
}

/// Breaks between words. A command in backticks is kept on one line if it can be. Otherwise its lines end in a
/// backslash and none of its words is cut, so that it still runs when it is pasted.
pub fn lines(text: &str, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for piece in pieces(text) {
        let is_command = piece.contains('`');
        if piece.width() <= width {
            append(&mut lines, piece, width, "");
        } else if is_command {
            if lines.last().is_some_and(|last| !last.is_empty()) {
                lines.push(String::new());
            }
            for word in split_outside(piece, '\'') {
                append(&mut lines, word, width.saturating_sub(CONTINUED.len()), CONTINUED);
            }
        } else {
            for part in cut(piece, width) {
                append(&mut lines, &part, width, "");
            }
        }
    }
    lines
}

fn pieces(text: &str) -> Vec<&str> {
    match text.matches('`').count() % 2 {
        0 => split_outside(text, '`'),
        _ => text.split(' ').collect(),
    }
}

/// At the spaces that do not stand between a pair of `quote`.
fn split_outside(text: &str, quote: char) -> Vec<&str> {
    let mut is_quoted = false;
    let is_break = |letter| {
        is_quoted ^= letter == quote;
        letter == ' ' && !is_quoted
    };
    text.split(is_break).collect()
}

fn append(lines: &mut Vec<String>, word: &str, width: usize, ending: &str) {
    let Some(last) = lines.last_mut() else { return };
    if last.is_empty() {
        last.push_str(word);
    } else if last.width() + 1 + word.width() <= width {
        last.extend([" ", word]);
    } else {
        last.push_str(ending);
        lines.push(word.into());
    }
}

fn cut(word: &str, width: usize) -> Vec<String> {
    let (mut parts, mut used) = (Vec::<String>::new(), 0);
    for letter in word.chars() {
        let needed = letter.width().unwrap_or(0);
        match parts.last_mut().filter(|_| used + needed <= width) {
            Some(last) => last.push(letter),
            None => {
                parts.push(letter.into());
                used = 0;
            }
        }
        used += needed;
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_kept_whole_or_continued() {
        let text = "Mend it, then run `salve reset 'a b c' --reason ...`. Done.";
        assert_eq!(lines(text, 40), ["Mend it, then run", "`salve reset 'a b c' --reason ...`.", "Done."]);
        assert_eq!(
            lines(text, 20),
            ["Mend it, then run", "`salve reset \\", "'a b c' --reason \\", "...`. Done."]
        );
    }

    #[test]
    fn a_long_word_is_cut_by_the_room_that_it_takes() {
        assert_eq!(lines("a 日本語日本 ` b", 6), ["a", "日本語", "日本 `", "b"]);
    }
}
