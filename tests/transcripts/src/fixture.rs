//! Manifests and status documents, from a command's body or from `fixtures`, with their `${variables}` filled in.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, bail};
use salve_adapters::input;
use salve_proto::Timestamp;
use serde_json::Value;

use crate::command::{Command, span};

#[derive(Clone)]
pub struct Variables {
    now: Timestamp,
    values: BTreeMap<String, String>,
}

impl Variables {
    pub fn at(now: Timestamp) -> Self {
        Self { now, values: BTreeMap::new() }
    }

    /// The name `web-2` is in the group `web`, at the index 2. Options may use all three.
    fn named(mut self, name: &str) -> Self {
        let numbered = name.rsplit_once('-').filter(|(_, index)| index.parse::<u32>().is_ok());
        let (group, index) = numbered.unwrap_or((name, "0"));
        let values = [("name", name), ("group", group), ("index", index)];
        self.values.extend(values.map(|(key, value)| (key.to_owned(), value.to_owned())));
        self
    }

    fn with_options(mut self, options: &BTreeMap<String, String>, text: &str) -> Result<Self> {
        for (key, value) in options {
            if !text.contains(&format!("${{{key}}}")) && !text.contains(&format!("${{{key}:-")) {
                bail!("nothing uses the variable {key}");
            }
            self.values.insert(key.clone(), self.fill(value)?);
        }
        Ok(self)
    }

    fn fill(&self, text: &str) -> Result<String> {
        let mut text = text.to_owned();
        // From the end, so that a default may itself hold a variable.
        while let Some(start) = text.rfind("${") {
            let end = start + text[start..].find('}').context("a ${ is not closed")?;
            let value = self.value(&text[start + 2..end])?;
            text.replace_range(start..=end, &value);
        }
        Ok(text)
    }

    fn value(&self, variable: &str) -> Result<String> {
        if let Some(age) = variable.strip_prefix("now-") {
            return Ok((self.now - span(age)?).to_string());
        }
        if let Some(wait) = variable.strip_prefix("now+") {
            return Ok((self.now + span(wait)?).to_string());
        }
        let (key, default) = variable.split_once(":-").map_or((variable, None), |(key, it)| (key, Some(it)));
        match self.values.get(key).map(String::as_str).or(default) {
            Some(value) => Ok(value.to_owned()),
            None if key == "now" => Ok(self.now.to_string()),
            None => bail!("the variable {key} has no value"),
        }
    }

    pub fn yaml(&self, text: &str) -> Result<Value> {
        Ok(serde_saphyr::from_str(&self.fill(text)?)?)
    }

    fn manifests(&self, source: &str, text: &str) -> Result<Vec<Value>> {
        let documents = input::parse(source, self.fill(text)?.as_bytes())?;
        Ok(documents.into_iter().map(|document| document.value).collect())
    }
}

pub fn read(file: &str) -> Result<String> {
    let mut path = crate::folder("fixtures").join(file);
    if path.extension().is_none() {
        path.set_extension("yaml");
    }
    fs::read_to_string(&path).with_context(|| path.display().to_string())
}

/// The objects in the body, or else those of a fixture, once for each name. The body then patches its first.
pub fn manifests(command: &mut Command, now: Timestamp) -> Result<Vec<Value>> {
    let Some(file) = command.optional_word() else {
        return Variables::at(now)
            .manifests("the body", &command.body().context("give a fixture or a body")?);
    };
    let (text, options, body) = (read(&file)?, command.options(), command.body());
    let mut copies: Vec<_> = command.optional_words().iter().map(|it| Variables::at(now).named(it)).collect();
    if copies.is_empty() {
        copies.push(Variables::at(now));
    }
    let mut objects = Vec::new();
    for variables in copies {
        let variables = variables.with_options(&options, &text)?;
        let mut copy = variables.manifests(&file, &text)?;
        if let Some(body) = &body {
            patch(copy.first_mut().context("the fixture is empty")?, &variables.yaml(body)?)?;
        }
        objects.extend(copy);
    }
    Ok(objects)
}

/// A database's reply: a fixture or else the previous reply, patched by the body.
pub fn status(command: &mut Command, previous: Option<&Value>, now: Timestamp) -> Result<Value> {
    let mut reply = match command.optional_word() {
        Some(file) => {
            let text = read(&file)?;
            let variables = Variables::at(now).with_options(&command.options(), &text)?;
            if file.ends_with(".json") {
                input::parse_status(&file, variables.fill(&text)?.as_bytes())?
            } else {
                variables.yaml(&text)?
            }
        }
        None => previous.cloned().unwrap_or_default(),
    };
    if let Some(body) = command.body() {
        patch(&mut reply, &Variables::at(now).yaml(&body)?)?;
    }
    Ok(reply)
}

/// A list is a JSON Patch, which can reach into arrays. Anything else is a merge patch.
pub fn patch(target: &mut Value, patch: &Value) -> Result<()> {
    if patch.is_array() {
        json_patch::patch(target, &serde_json::from_value::<json_patch::Patch>(patch.clone())?)?;
    } else {
        json_patch::merge(target, patch);
    }
    Ok(())
}
