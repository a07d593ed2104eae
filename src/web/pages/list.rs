//! All loops, and acting on one or many of them.

use askama::Template;
use axum::Router;
use axum::extract::RawQuery;
use axum::routing::{get, post};
use itertools::Itertools;
use serde::Deserialize;
use strum::VariantArray;

use super::visit::{Fields, Posted, Visit, local};
use super::{format, markdown};
use crate::run::RunId;
use crate::service::views::{
    Concern, LARGEST_PAGE, LoopQuery, LoopSummary, Paged, STRIP, Trouble, Viewer,
};
use crate::service::{ActionError, ActionResult, RunNow};
use crate::store::{LoopFilter, Repository};
use crate::web::Site;
use crate::web::problem::Outcome;

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/", get(list))
        .route("/loops", post(act))
}

#[derive(Template)]
#[template(path = "web/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    here: String,
    query: LoopQuery,
    loops: Paged<LoopSummary>,
    repositories: Vec<Repository>,
    concerns: Vec<Concern>,
}

impl ListPage<'_> {
    fn is_filtered(&self) -> bool {
        let LoopQuery {
            repository,
            name,
            search,
            state,
            cursor,
            ..
        } = &self.query;
        repository.is_some()
            || name.is_some()
            || search.is_some()
            || state.is_some()
            || cursor.is_some()
    }

    fn can_create(&self) -> bool {
        self.repositories
            .iter()
            .any(|repository| self.visit.viewer.can_write(repository.id))
    }

    fn next_page(&self) -> Option<String> {
        Some(format::with_query(
            "/",
            &LoopQuery {
                cursor: Some(self.loops.next?),
                ..self.query.clone()
            },
        ))
    }

    fn troubles(&self) -> impl Iterator<Item = (usize, Trouble)> {
        self.concerns
            .iter()
            .map(|concern| concern.trouble)
            .dedup_with_count()
    }
}

async fn list(visit: Visit, RawQuery(raw): RawQuery, Fields(query): Fields<LoopQuery>) -> Outcome {
    let viewer = &visit.viewer;
    let (loops, repositories, concerns) = tokio::try_join!(
        viewer.loops(&query),
        viewer.repositories(),
        viewer.concerns()
    )?;
    let here = raw.map_or_else(|| "/".into(), |raw| format!("/?{raw}"));
    visit.page(
        "/",
        "Loops",
        &ListPage {
            visit: &visit,
            here,
            query,
            loops,
            repositories,
            concerns,
        },
    )
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Run,
    Pause,
    Resume,
    Accept,
}

/// A row's own button names its loop in the address; else the ticked ones count.
#[derive(Deserialize)]
struct Only {
    only: Option<String>,
}

#[derive(Deserialize)]
struct Chosen {
    action: Action,
    /// Each is `owner/repository/name`.
    #[serde(default, rename = "loop")]
    loops: Vec<String>,
    back: Option<String>,
    /// Of the change that the page showed. Without it nothing is accepted.
    #[serde(default)]
    digest: String,
}

async fn act(
    Fields(Only { only }): Fields<Only>,
    Posted(visit, chosen): Posted<Chosen>,
) -> Outcome {
    let back = local(chosen.back.as_deref());
    let verb = match chosen.action {
        Action::Run => "Started",
        Action::Pause => "Paused",
        Action::Resume => "Resumed",
        Action::Accept => "Accepted",
    };
    if let Some(only) = only {
        return match act_on(&visit.viewer, &chosen, &only).await? {
            Some(run) => visit.done(&format!("/runs/{run}"), ""),
            None => visit.done(
                back,
                &format!("{verb} `{}`.", only.rsplit('/').next().unwrap_or_default()),
            ),
        };
    }
    if !(1..=LARGEST_PAGE as usize).contains(&chosen.loops.len()) {
        return Err(
            ActionError::Invalid(format!("Tick from 1 to {LARGEST_PAGE} loops first.")).into(),
        );
    }
    let (mut done, mut refusals) = (0, Vec::new());
    for path in chosen.loops.iter().unique() {
        match act_on(&visit.viewer, &chosen, path).await {
            Ok(_) => done += 1,
            Err(ActionError::Internal(error)) => {
                tracing::error!("cannot act on the loop {path}: {error:#}");
                refusals.push(ActionError::Invalid(format!(
                    "`{path}` was left as it is; try it again."
                )));
            }
            Err(refusal) => refusals.push(refusal),
        }
    }
    if done == 0 {
        return Err(refusals.swap_remove(0).into());
    }
    visit.done(
        back,
        &format!(
            "{verb} {}. {}",
            format::counted(done, "loop"),
            refusals.iter().join(" ")
        ),
    )
}

/// Gives the run to show, if it started just one that they can see.
async fn act_on(viewer: &Viewer, chosen: &Chosen, path: &str) -> ActionResult<Option<RunId>> {
    let (repository, name) = path.rsplit_once('/').unwrap_or_default();
    let (asker, repository) = viewer.acting_in(repository).await?;
    let service = &viewer.service;
    match chosen.action {
        Action::Run => {
            let runs = service
                .run_now(&asker, &repository, name, RunNow::default())
                .await?;
            let shown = viewer.summaries(runs).await?;
            return Ok(shown.iter().map(|run| run.id).exactly_one().ok());
        }
        Action::Pause => service.pause(&asker, &repository, name).await?,
        Action::Resume => service.resume(&asker, &repository, name).await?,
        Action::Accept => {
            service
                .accept(&asker, &repository, name, Some(&chosen.digest))
                .await?
        }
    }
    Ok(None)
}
