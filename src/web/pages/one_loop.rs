//! One loop: its definition, history, charts and memory.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};
use itertools::Itertools;
use serde::Deserialize;

use super::charts::{self, Chart};
use super::overview::History;
use super::visit::{Fields, Posted, Visit, or_mistake, rejected, typed};
use super::{format, markdown};
use crate::config::{Loop, Selection};
use crate::service::views::{LoopDetail, LoopState, RunQuery};
use crate::service::{ActionError, ActionResult, RunNow};
use crate::web::problem::Outcome;
use crate::web::{LoopPath, Site};

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/loops/{owner}/{repo}/{name}", get(page))
        .route("/loops/{owner}/{repo}/{name}/runs", post(run_on))
        .route("/loops/{owner}/{repo}/{name}/memory", post(save_memory))
}

#[derive(Template)]
#[template(path = "web/loop.html")]
struct LoopPage<'a> {
    visit: &'a Visit,
    path: String,
    detail: LoopDetail,
    charts: [(&'static str, Chart); 2],
    history: History<'a>,
    /// `None` for a reader.
    notes: Option<String>,
    forms: Forms,
}

/// What was typed into a form that is shown again.
#[derive(Default)]
struct Forms {
    run_on: RunOn,
    run_mistake: Option<String>,
    notes: Option<String>,
    notes_mistake: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RunOn {
    issues: String,
    words: String,
}

#[derive(Deserialize)]
struct Memory {
    notes: String,
    clear: Option<String>,
}

async fn page(visit: Visit, Path(at): Path<LoopPath>, Fields(query): Fields<RunQuery>) -> Outcome {
    show(&visit, &at, query, Forms::default()).await
}

async fn show(visit: &Visit, at: &LoopPath, query: RunQuery, mut forms: Forms) -> Outcome {
    let detail = visit.viewer.one_loop(&at.repository(), &at.name).await?;
    let (repository, name) = (&detail.summary.repository, &detail.summary.name);
    let notes = match visit.viewer.notes(repository, name).await {
        Err(ActionError::Forbidden(_)) => None,
        notes => Some(notes?),
    };
    let page = LoopPage {
        visit,
        path: format::loop_path(repository, name),
        charts: [
            ("Outcomes", charts::outcomes(&detail.days)),
            ("Cost", charts::cost(&detail.days)),
        ],
        history: History::of_loop(visit, repository, name, query).await?,
        notes: forms.notes.take().or(notes),
        forms,
        detail,
    };
    visit.page("/", &page.detail.summary.name, &page)
}

async fn run_on(Path(at): Path<LoopPath>, Posted(visit, form): Posted<RunOn>) -> Outcome {
    let (asker, repository) = visit.viewer.acting_in(&at.repository()).await?;
    let started = async {
        let words = Some(typed(form.words.trim())).filter(|words| !words.is_empty());
        let now = RunNow {
            issues: issue_numbers(&form.issues)?,
            words,
            ..RunNow::default()
        };
        let service = &visit.viewer.service;
        let runs = service.run_now(&asker, &repository, &at.name, now).await?;
        visit.viewer.summaries(runs).await
    };
    // An issue that is not there is a mistake in the form.
    let started = started.await.map_err(|error| match error {
        ActionError::NotFound(mistake) => ActionError::Invalid(mistake),
        other => other,
    });
    match or_mistake(started)?.as_deref() {
        Ok([run]) => visit.done(&format!("/runs/{}", run.id), ""),
        Ok(runs) => visit.done(
            &format::loop_path(&repository.name, &at.name),
            &format!("Started {} runs.", runs.len()),
        ),
        Err(mistake) => {
            let forms = Forms {
                run_on: form,
                run_mistake: Some(mistake.clone()),
                ..Forms::default()
            };
            rejected(show(&visit, &at, RunQuery::default(), forms).await)
        }
    }
}

fn issue_numbers(text: &str) -> ActionResult<Vec<u64>> {
    let words = text
        .split(|it: char| it.is_whitespace() || ",;#".contains(it))
        .filter(|word| !word.is_empty());
    let wrong = |word| {
        ActionError::Invalid(format!(
            "`{word}` is not an issue's number. Write them like `#12 #13`."
        ))
    };
    words
        .map(|word| word.parse().map_err(|_| wrong(word)))
        .collect()
}

async fn save_memory(Path(at): Path<LoopPath>, Posted(visit, form): Posted<Memory>) -> Outcome {
    let (asker, repository) = visit.viewer.acting_in(&at.repository()).await?;
    let (notes, notice) = match form.clear {
        Some(_) => (String::new(), "Cleared its memory."),
        None => (typed(&form.notes), "Saved its memory."),
    };
    match or_mistake(
        visit
            .viewer
            .service
            .set_notes(&asker, &repository, &at.name, &notes)
            .await,
    )? {
        Ok(()) => visit.done(&format::loop_path(&repository.name, &at.name), notice),
        Err(mistake) => {
            let forms = Forms {
                notes: Some(notes),
                notes_mistake: Some(mistake),
                ..Forms::default()
            };
            rejected(show(&visit, &at, RunQuery::default(), forms).await)
        }
    }
}

/// The limits and the rest of what a loop may do, as a name and a value each.
fn facts(definition: &Loop) -> Vec<(&'static str, String)> {
    let periods = definition
        .budget
        .periods()
        .map(|(period, limit)| format!(", {limit} a {period}"));
    let outputs = definition.outputs.granted().map(|(kind, caps)| {
        format!(
            "{} ({} a day)",
            kind.to_string().replace('-', " "),
            caps.per_day
        )
    });
    let network = match &definition.network {
        Selection::None => "none".to_owned(),
        Selection::All => "the public internet".to_owned(),
        Selection::Only(hosts) => hosts.join(", "),
    };
    let facts = [
        ("Model", definition.model.clone().unwrap_or_default()),
        ("Permissions", definition.permissions.to_string()),
        (
            "Budget",
            format!("{} a run{}", definition.budget.run, periods.format("")),
        ),
        (
            "Timeout",
            humantime::format_duration(definition.timeout).to_string(),
        ),
        ("Outputs", { outputs }.join(", ")),
        ("Network", network),
        (
            "Verify",
            definition
                .verify
                .iter()
                .map(|command| format!("`{command}`"))
                .join(", "),
        ),
        ("Runs on", definition.runs_on.clone().unwrap_or_default()),
        ("Managed by", definition.managed_by.to_string()),
    ];
    facts
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .collect()
}
