//! What surrounds every page.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use super::assets::VERSION;
use crate::web::problem::{Outcome, Problem};

/// The navigation: each section's address and name.
const SECTIONS: [(&str, &str); 5] = [
    ("/", "Overview"),
    ("/runs", "Runs"),
    ("/attention", "Attention"),
    ("/upcoming", "Upcoming"),
    ("/computers", "Computers"),
];

#[derive(Default, Template)]
#[template(path = "web/frame.html")]
pub struct Frame<'a> {
    pub title: &'a str,
    /// The address of the section that the page belongs to.
    pub section: &'a str,
    /// Empty for somebody who is not signed in.
    pub login: &'a str,
    pub csrf: &'a str,
    /// What the last action did.
    pub notice: Option<&'a str>,
    pub content: String,
}

impl Frame<'_> {
    pub fn around(mut self, content: &impl Template) -> Outcome<Html<String>> {
        self.content = content.render()?;
        Ok(Html(self.render()?))
    }
}

/// A narrow page with no navigation.
pub fn plain_page(title: &str, content: &impl Template) -> Outcome<Html<String>> {
    Frame {
        title,
        ..Frame::default()
    }
    .around(content)
}

#[derive(Template)]
#[template(path = "web/problem.html")]
struct ProblemPage<'a> {
    title: &'a str,
    message: &'a str,
}

pub fn problem_page(Problem(status, message): Problem) -> Response {
    let title = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::UNAUTHORIZED => "Not signed in",
        StatusCode::FORBIDDEN => "Not allowed",
        StatusCode::SERVICE_UNAVAILABLE => "Not available yet",
        _ => "That did not work",
    };
    plain_page(
        title,
        &ProblemPage {
            title,
            message: &message,
        },
    )
    .into_response()
}
