//! The manual's page for whoever is on call, built into the binary so that an alert can link to it.

use std::sync::LazyLock;

use axum::Router;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub const ROUTE: &str = "on-call";
pub const SOURCE: &str = "docs/on-call.md";
const TEXT: &str = include_str!("../../../docs/on-call.md");

static PAGE: LazyLock<String> = LazyLock::new(render);

pub fn routes() -> Router {
    let style = ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], include_str!("../assets/on-call.css"));
    Router::new()
        .route(&format!("/{ROUTE}"), get(async || Html(PAGE.as_str())))
        .route("/on-call.css", get(async move || style))
}

/// The anchor of the section whose table has a row for this finding or alert.
pub fn section_on(term: &str) -> String {
    let (quoted, mut section) = (format!("`{term}`"), "");
    for line in TEXT.lines() {
        if line.starts_with("##") {
            section = line;
        } else if line.split('|').nth(1).is_some_and(|first_cell| first_cell.contains(&quoted)) {
            return anchor(section);
        }
    }
    anchor("Findings")
}

/// As GitHub makes them, so that a link fits either copy.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
}

fn render() -> String {
    let mut other_page = None;
    let events = Parser::new_ext(TEXT, Options::ENABLE_TABLES).into_offset_iter().map(|(event, source)| {
        match event {
            Event::Start(Tag::Heading { level, classes, attrs, .. }) => {
                Event::Start(Tag::Heading { level, classes, attrs, id: Some(anchor(&TEXT[source]).into()) })
            }
            // The rest of the manual is not served, so a link to it becomes the name of its file.
            Event::Start(Tag::Link { dest_url, .. }) if !dest_url.starts_with(['#']) => {
                other_page = Some(dest_url);
                Event::Text("".into())
            }
            Event::End(TagEnd::Link) => match other_page.take() {
                Some(page) if page.contains("://") => Event::Text(format!(" ({page})").into()),
                Some(page) => Event::Text(format!(" (docs/{page})").into()),
                None => event,
            },
            _ => event,
        }
    });
    let mut page = String::from(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
         <title>Salve: on call</title><link rel=icon href=icon.svg><link rel=stylesheet href=on-call.css>",
    );
    pulldown_cmark::html::push_html(&mut page, events);
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_leads_to_the_section_that_names_the_finding() {
        for (term, section) in
            [("node-condition", "machines"), ("SalveApprovalPending", "alerts"), ("?", "findings")]
        {
            assert_eq!(section_on(term), section);
            assert!(PAGE.contains(&format!(" id=\"{section}\"")), "{section}");
        }
        assert!(PAGE.split("<a href=\"").skip(1).all(|link| link.starts_with('#')));
    }
}
