//! The web page, built into the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 10] = [
    ("/", "text/html; charset=utf-8", include_str!("../assets/index.html")),
    ("/console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
    ("/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
    ("/api.js", SCRIPT, include_str!("../assets/api.js")),
    ("/ask.js", SCRIPT, include_str!("../assets/ask.js")),
    ("/detail.js", SCRIPT, include_str!("../assets/detail.js")),
    ("/dom.js", SCRIPT, include_str!("../assets/dom.js")),
    ("/fleet.js", SCRIPT, include_str!("../assets/fleet.js")),
    ("/incidents.js", SCRIPT, include_str!("../assets/incidents.js")),
    ("/main.js", SCRIPT, include_str!("../assets/main.js")),
];

pub(crate) fn routes() -> Router {
    FILES.into_iter().fold(Router::new(), |routes, (path, content_type, content)| {
        routes.route(path, get(async move || ([(header::CONTENT_TYPE, content_type)], content)))
    })
}
