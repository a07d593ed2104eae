//! The style sheet, the script and the icon.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use crate::web::Site;

const ASSETS: [(&str, &str, &str); 3] = [
    (
        "/assets/loops.css",
        "text/css; charset=utf-8",
        include_str!("../../../templates/web/assets/loops.css"),
    ),
    (
        "/assets/loops.js",
        "text/javascript; charset=utf-8",
        include_str!("../../../templates/web/assets/loops.js"),
    ),
    (
        "/assets/icon.svg",
        "image/svg+xml",
        include_str!("../../../templates/web/assets/icon.svg"),
    ),
];

/// Part of each asset's address, so that browsers may keep them for good.
pub static VERSION: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    hasher.finish()
});

pub fn routes() -> Router<Site> {
    ASSETS
        .into_iter()
        .fold(Router::new(), |router, (path, kind, text)| {
            let headers = [
                (header::CONTENT_TYPE, kind),
                (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
            ];
            router.route(path, get((headers, text)))
        })
}
