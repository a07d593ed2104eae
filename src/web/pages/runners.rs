//! The page of connected computers.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};
use serde::Deserialize;

use super::visit::{Posted, Visit, or_mistake, rejected};
use crate::service::runners::RunnerView;
use crate::web::Site;
use crate::web::problem::Outcome;

const PAGE: &str = "/computers";

pub fn routes() -> Router<Site> {
    Router::new()
        .route(PAGE, get(show).post(enrol))
        .route("/computers/{id}/repositories", post(offer))
        .route("/computers/{id}/revoke", post(revoke))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Form {
    name: String,
    repository: Vec<String>,
}

#[derive(Template)]
#[template(path = "web/runners.html")]
struct Page<'a> {
    visit: &'a Visit,
    runners: Vec<RunnerView>,
    writable: Vec<String>,
    server: String,
    form: Form,
    /// The token of the computer in `form`, or why it was not enrolled.
    enrolled: Option<Result<String, String>>,
}

async fn page(visit: &Visit, form: Form, enrolled: Option<Result<String, String>>) -> Outcome {
    let viewer = &visit.viewer;
    let repositories = viewer.repositories().await?.into_iter();
    let writable = repositories.filter(|repository| viewer.can_write(repository.id));
    let settings = &viewer.service.settings;
    let page = Page {
        visit,
        runners: viewer.runners().await?,
        writable: writable.map(|repository| repository.name).collect(),
        server: settings
            .link("")
            .unwrap_or_else(|| format!("http://{}", settings.listen)),
        form,
        enrolled,
    };
    visit.page(PAGE, "Computers", &page)
}

async fn show(visit: Visit) -> Outcome {
    page(&visit, Form::default(), None).await
}

async fn enrol(Posted(visit, form): Posted<Form>) -> Outcome {
    let enrolled = or_mistake(
        visit
            .viewer
            .enrol_runner(&form.name, &form.repository)
            .await,
    )?;
    let is_rejected = enrolled.is_err();
    let page = page(&visit, form, Some(enrolled)).await;
    if is_rejected { rejected(page) } else { page }
}

async fn offer(Path(id): Path<i64>, Posted(visit, form): Posted<Form>) -> Outcome {
    visit.viewer.offer_runner_to(id, &form.repository).await?;
    visit.done(PAGE, "Its repositories are saved.")
}

async fn revoke(Path(id): Path<i64>, Posted(visit, _): Posted) -> Outcome {
    visit.viewer.revoke_runner(id).await?;
    visit.done(
        PAGE,
        "Revoked. Its token no longer works, and its runs are stopped.",
    )
}
