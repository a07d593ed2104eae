//! New and edited loops. Saving opens a pull request.

mod draft;

use std::sync::LazyLock;

use askama::Template;
use axum::extract::Path;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;

use self::draft::{Draft, DraftForm};
use super::visit::{Fields, Posted, Visit, or_mistake, rejected, typed};
use super::{format, markdown};
use crate::authoring::{self, Preview, Snippet};
use crate::service::authoring::{Original, Request};
use crate::service::{ActionError, Secret};
use crate::store::Repository;
use crate::web::problem::{Outcome, Problem};
use crate::web::{LoopPath, Site};

const SCRATCH: &str = "my-loop:
  schedule: every weekday at 9am
  prompt: Read what was merged since the last run, and report anything that needs a second look.
";

static GALLERY: LazyLock<Vec<authoring::Template>> = LazyLock::new(authoring::gallery);

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/new", get(choices).post(begin))
        .route("/loops/{owner}/{repo}/{name}/edit", get(edit))
        .route("/loops/{owner}/{repo}/{name}/delete", post(delete))
        .route("/runs/{id}/fix", post(fix))
        .route("/editor", post(update))
        .route("/editor/preview", post(preview))
        .route("/editor/save", post(save))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Start {
    repository: String,
    /// The browser's.
    timezone: String,
    text: String,
    /// `words`, `scratch`, or `template:NAME`.
    from: String,
}

#[derive(Template)]
#[template(path = "web/new.html")]
struct NewPage<'a> {
    visit: &'a Visit,
    repositories: Vec<Repository>,
    categories: Vec<&'static [authoring::Template]>,
    start: Start,
    /// Markdown: a mistake, or the model's question.
    remark: Option<String>,
}

#[derive(Template)]
#[template(path = "web/editor.html")]
struct EditorPage<'a> {
    visit: &'a Visit,
    repository: &'a str,
    draft: &'a Draft,
    /// Markdown: what the model said of its draft.
    remark: &'a str,
    preview: PreviewPart,
}

#[derive(Template)]
#[template(path = "web/preview.html")]
struct PreviewPart {
    outcome: Result<Preview, String>,
}

#[derive(Template)]
#[template(path = "web/answer.html")]
struct AnswerPage<'a> {
    title: &'a str,
    /// Markdown.
    words: &'a str,
    pull_request: Option<&'a str>,
    back: &'a str,
}

async fn choices(visit: Visit, Fields(start): Fields<Start>) -> Outcome {
    show_choices(&visit, start, None).await
}

async fn show_choices(visit: &Visit, start: Start, remark: Option<String>) -> Outcome {
    let mut repositories = visit.viewer.repositories().await?;
    repositories.retain(|repository| {
        visit.viewer.can_write(repository.id) && repository.unavailable.is_none()
    });
    let categories = GALLERY
        .chunk_by(|one, other| one.category == other.category)
        .collect();
    visit.page(
        "/",
        "New loop",
        &NewPage {
            visit,
            repositories,
            categories,
            start,
            remark,
        },
    )
}

async fn begin(Posted(visit, start): Posted<Start>) -> Outcome {
    let (asker, repository) = visit.viewer.acting_in(&start.repository).await?;
    let service = &visit.viewer.service;
    let (yaml, remark) = if let Some(name) = start.from.strip_prefix("template:") {
        let snippet = authoring::template(name).and_then(|template| Snippet::parse(template.text));
        (
            snippet
                .map_err(|error| ActionError::NotFound(error.to_string()))?
                .text()
                .to_owned(),
            String::new(),
        )
    } else if start.from == "words" {
        let request = Request::New {
            text: typed(&start.text),
        };
        match or_mistake(service.suggest(&asker, &repository, request).await)? {
            Ok(answer) => match answer.yaml {
                Some(yaml) => (yaml, answer.words),
                None => return show_choices(&visit, start, Some(answer.words)).await,
            },
            Err(mistake) => return rejected(show_choices(&visit, start, Some(mistake)).await),
        }
    } else {
        (SCRATCH.to_owned(), String::new())
    };

    let mut draft = Draft::new(yaml, None);
    let is_valid = or_mistake(draft.settle(service, &repository).await)?.is_ok();
    // A timezone that the file or the description chose stays.
    let has_none = draft.fields.timezone == "UTC" && !draft.yaml.contains("timezone:");
    if is_valid && has_none && crate::schedule::timezone(&start.timezone).is_ok() {
        draft.fields.timezone = start.timezone;
    }
    show_draft(&visit, &repository, draft, &remark).await
}

async fn edit(visit: Visit, Path(at): Path<LoopPath>) -> Outcome {
    let (_, row) = visit.viewer.find_loop(&at.repository(), &at.name).await?;
    let repository = visit.viewer.home_of(&row).await?;
    let (asker, service) = (
        visit.viewer.acting_on(&repository).await?,
        &visit.viewer.service,
    );
    service.require_manager(&asker, &repository, &row).await?;
    let yaml = service.loop_yaml(&repository, row.name()).await?;
    let original = Original::new(row.name(), &yaml);
    show_draft(&visit, &repository, Draft::new(yaml, Some(original)), "").await
}

async fn fix(Path(id): Path<i64>, Posted(visit, _): Posted) -> Outcome {
    let (repository, run) = visit.viewer.find_run(id).await?;
    let asker = visit.viewer.acting_on(&repository).await?;
    let (service, name) = (&visit.viewer.service, &run.definition.name);
    // Read first, since the file can change while the model thinks. `suggest` has the better errors.
    let before = service.loop_yaml(&repository, name).await;
    let answer = service
        .suggest(&asker, &repository, Request::Fix { run: id })
        .await?;
    if let Some(yaml) = answer.yaml {
        return show_draft(
            &visit,
            &repository,
            Draft::new(yaml, Some(Original::new(name, &before?))),
            &answer.words,
        )
        .await;
    }
    let title = &format!("Why run {id} failed");
    visit.page(
        "/runs",
        title,
        &AnswerPage {
            title,
            words: &answer.words,
            pull_request: None,
            back: &format!("/runs/{id}"),
        },
    )
}

async fn delete(Path(at): Path<LoopPath>, Posted(visit, _): Posted) -> Outcome {
    let (asker, repository) = visit.viewer.acting_in(&at.repository()).await?;
    let (request, key) = (
        Request::Delete { name: at.name },
        Secret::random().derive("draft"),
    );
    let answer = visit
        .viewer
        .service
        .propose(&asker, &repository, request, &key)
        .await?;
    opened(&visit, &answer.words, answer.pull_request.as_deref())
}

/// Without the script, a button does what `preview` does live.
async fn update(Posted(visit, form): Posted<DraftForm>) -> Outcome {
    let repository = visit.viewer.writable(&form.repository).await?;
    show_draft(&visit, &repository, form.into(), "").await
}

async fn preview(Posted(visit, form): Posted<DraftForm>) -> Outcome {
    let repository = visit.viewer.writable(&form.repository).await?;
    let mut draft = Draft::from(form);
    let outcome = or_mistake(draft.settle(&visit.viewer.service, &repository).await)?;
    let settled = outcome
        .is_ok()
        .then(|| json!({"yaml": draft.yaml, "fields": draft.fields}));
    Ok(
        Json(json!({"preview": PreviewPart { outcome }.render()?, "settled": settled}))
            .into_response(),
    )
}

async fn save(Posted(visit, form): Posted<DraftForm>) -> Outcome {
    let repository = visit.viewer.writable(&form.repository).await?;
    let (mut draft, service) = (Draft::from(form), &visit.viewer.service);
    let saved = async {
        let asker = visit.viewer.acting_on(&repository).await?;
        draft.settle(service, &repository).await?;
        service
            .propose_yaml(
                &asker,
                &repository,
                draft.original.as_ref(),
                &draft.yaml,
                &draft.key,
            )
            .await
    };
    let mistake = match saved.await {
        Ok(url) => return opened(&visit, "", Some(&url)),
        Err(ActionError::Invalid(mistake)) => mistake,
        // What was typed outlives an outage too.
        Err(error @ ActionError::Internal(_)) => Problem::from(error).1,
        Err(error) => return Err(error.into()),
    };
    rejected(editor_page(&visit, &repository, &draft, "", Err(mistake)))
}

async fn show_draft(
    visit: &Visit,
    repository: &Repository,
    mut draft: Draft,
    remark: &str,
) -> Outcome {
    let outcome = or_mistake(draft.settle(&visit.viewer.service, repository).await)?;
    editor_page(visit, repository, &draft, remark, outcome)
}

fn editor_page(
    visit: &Visit,
    repository: &Repository,
    draft: &Draft,
    remark: &str,
    outcome: Result<Preview, String>,
) -> Outcome {
    let title = draft
        .replacing()
        .map_or_else(|| "New loop".into(), |name| format!("Edit {name}"));
    visit.page(
        "/",
        &title,
        &EditorPage {
            visit,
            repository: &repository.name,
            draft,
            remark,
            preview: PreviewPart { outcome },
        },
    )
}

fn opened(visit: &Visit, words: &str, pull_request: Option<&str>) -> Outcome {
    let title = if pull_request.is_some() {
        "Your pull request is open"
    } else {
        "Nothing was changed"
    };
    visit.page(
        "/",
        title,
        &AnswerPage {
            title,
            words,
            pull_request,
            back: "/",
        },
    )
}
