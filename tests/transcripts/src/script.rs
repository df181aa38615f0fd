//! The lines of a transcript: comments, commands with their bodies, and what they print.

use anyhow::{Context, Result, bail};

use crate::command::Command;

/// Gives `execute` each command together with those that `&` joins to it. Returns the text with what they printed.
pub fn run(text: &str, mut execute: impl FnMut(Vec<Command>) -> Result<Vec<String>>) -> Result<String> {
    let mut lines = text.lines().zip(1..).peekable();
    let mut written = Vec::new();
    while let Some((line, number)) = lines.next() {
        if line.is_empty() || line.starts_with('#') {
            written.push(line.to_owned());
            continue;
        }
        let Some(first) = line.strip_prefix("> ") else {
            bail!("line {number}: this is neither a comment nor a command, and it stands under no command");
        };
        written.push(line.to_owned());
        let mut sources = vec![(first, String::new())];
        while let Some((line, _)) =
            lines.next_if(|(line, _)| line.starts_with("  ") || line.starts_with("& "))
        {
            written.push(line.to_owned());
            if line.starts_with('&') {
                sources.push((&line[2..], String::new()));
            } else if let Some((_, body)) = sources.last_mut() {
                *body += &format!("{}\n", &line[2..]);
            }
        }
        let commands: Result<_> =
            sources.into_iter().map(|(line, body)| Command::parse(line, body)).collect();
        let printed = commands
            .and_then(&mut execute)
            .with_context(|| format!("after these lines:\n{}\nline {number}", written.join("\n")))?;
        written.extend(printed);
        while lines.next_if(|(line, _)| is_printed(line)).is_some() {}
    }
    Ok(written.join("\n") + "\n")
}

fn is_printed(line: &str) -> bool {
    !line.is_empty() && !line.starts_with(['#', '>', '&', ' '])
}
