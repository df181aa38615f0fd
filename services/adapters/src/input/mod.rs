//! Reads files as people save them.

pub(crate) mod document;
mod files;
mod lines;
mod parse;
mod shell;
#[cfg(test)]
mod tests;
mod text;
mod weight;
mod yaml;

pub use document::Document;
pub use files::{read, read_status};
pub use parse::{parse, parse_status};
pub use text::as_utf8;
