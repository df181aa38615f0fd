//! The web page, built into the binary.

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::Html;
use axum::routing::get;

macro_rules! scripts {
    ($($name:literal),+ $(,)?) => {
        &[$((concat!("/", $name), "text/javascript; charset=utf-8", include_str!(concat!("../assets/", $name)))),+]
    };
}

/// Path, type and content.
type File = (&'static str, &'static str, &'static str);

const FILES: &[File] = &[
    ("/", "text/html; charset=utf-8", include_str!("../assets/index.html")),
    ("/console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
    ("/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

const SCRIPTS: &[File] = scripts![
    "address.js",
    "api.js",
    "ask.js",
    "brakes.js",
    "campaigns.js",
    "clusters.js",
    "databases.js",
    "dom.js",
    "frame.js",
    "incidents.js",
    "list.js",
    "main.js",
    "plot.js",
    "words.js",
    "views/campaigns.js",
    "views/find.js",
    "views/fleet.js",
    "views/journal.js",
    "views/target.js",
];

pub(crate) fn routes() -> Router {
    let files = FILES.iter().chain(SCRIPTS).fold(Router::new(), |routes, &(path, content_type, content)| {
        routes.route(path, get(async move || ([(header::CONTENT_TYPE, content_type)], content)))
    });
    files.fallback(async || (StatusCode::NOT_FOUND, Html(include_str!("../assets/not-found.html"))))
}
