//! One command: `verb word... option=value... {inline body}`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use salve_proto::Span;
use salve_proto::kinds::GoDuration;

/// A verb takes the parts that it reads, so that whatever is left over can be refused.
pub struct Command {
    pub verb: String,
    words: Vec<String>,
    options: BTreeMap<String, String>,
    body: String,
}

impl Command {
    pub fn parse(line: &str, mut body: String) -> Result<Self> {
        let inline = [" {", " ["].iter().filter_map(|start| line.find(start)).min();
        // A bracket within quotes belongs to its word.
        let inline = inline.filter(|start| shlex::split(&line[..*start]).is_some());
        let (line, inline) = line.split_at(inline.unwrap_or(line.len()));
        body.insert_str(0, inline.trim_start());
        let mut parts = shlex::split(line).context("a quote is not closed")?.into_iter();
        let verb = parts.next().context("the command is empty")?;
        let (mut words, mut options) = (Vec::new(), BTreeMap::new());
        for part in parts {
            match part.split_once('=').filter(|(key, _)| !key.contains(' ')) {
                Some((key, value)) => options.extend([(key.to_owned(), value.to_owned())]),
                None => words.extend(expand_range(&part)?),
            }
        }
        Ok(Self { verb, words, options, body })
    }

    pub fn optional_word(&mut self) -> Option<String> {
        (!self.words.is_empty()).then(|| self.words.remove(0))
    }

    pub fn word(&mut self, what: &str) -> Result<String> {
        self.optional_word().with_context(|| format!("{} needs {what}", self.verb))
    }

    pub fn optional_words(&mut self) -> Vec<String> {
        std::mem::take(&mut self.words)
    }

    pub fn words(&mut self, what: &str) -> Result<Vec<String>> {
        ensure!(!self.words.is_empty(), "{} needs {what}", self.verb);
        Ok(self.optional_words())
    }

    pub fn option(&mut self, key: &str) -> Option<String> {
        self.options.remove(key)
    }

    pub fn options(&mut self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.options)
    }

    /// The option `for`.
    pub fn duration(&mut self) -> Result<Option<Span>> {
        self.option("for").as_deref().map(span).transpose()
    }

    pub fn body(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.body)).filter(|body| !body.is_empty())
    }

    pub fn refuse_leftovers(self) -> Result<()> {
        if let Some(part) = self.words.iter().chain(self.options.keys()).next() {
            bail!("{} does not take {part}", self.verb);
        }
        ensure!(self.body.is_empty(), "{} takes no body", self.verb);
        Ok(())
    }
}

pub fn span(text: &str) -> Result<Span> {
    Ok(text.parse::<GoDuration>().map_err(|cause| anyhow!("{text}: {cause}"))?.span())
}

/// `m-{0..2}` is `m-0 m-1 m-2`.
fn expand_range(word: &str) -> Result<Vec<String>> {
    let parts = word.strip_suffix('}').and_then(|word| word.split_once('{'));
    let Some((stem, (first, last))) = parts.and_then(|(stem, range)| Some((stem, range.split_once("..")?)))
    else {
        return Ok(vec![word.to_owned()]);
    };
    let (first, last): (u32, u32) = (first.parse()?, last.parse()?);
    ensure!(first <= last, "{word} is an empty range");
    Ok((first..=last).map(|index| format!("{stem}{index}")).collect())
}
