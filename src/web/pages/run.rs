//! One run, live, and what a person can do to it.

use askama::Template;
use axum::extract::Path;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;

use super::visit::{Fields, Posted, Visit};
use super::{format, markdown};
use crate::config::Permissions;
use crate::run::{Decision, Output, RunState, StepKind, Target};
use crate::service::views::{RunDetail, StepQuery, Steps};
use crate::store::Time;
use crate::web::Site;
use crate::web::problem::Outcome;

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/runs/{id}", get(page))
        .route("/runs/{id}/live", get(live))
        .route("/runs/{id}/patch", get(patch))
        .route("/runs/{id}/cancel", post(cancel))
        .route("/runs/{id}/again", post(again))
        .route("/runs/{id}/permissions", post(set_permissions))
        .route("/approvals/{id}", post(decide))
}

#[derive(Template)]
#[template(path = "web/run.html")]
struct RunPage<'a> {
    visit: &'a Visit,
    run: RunDetail,
    list: StepList,
}

#[derive(Template)]
#[template(path = "web/steps.html")]
struct StepList {
    steps: Steps,
}

impl StepList {
    fn last(&self) -> Option<i64> {
        self.steps.steps.last().map(|step| step.number)
    }

    fn start(&self) -> &Time {
        self.steps
            .run
            .started_at
            .as_ref()
            .unwrap_or(&self.steps.run.created_at)
    }
}

impl RunPage<'_> {
    fn modes(&self) -> impl Iterator<Item = Permissions> {
        let full = self.visit.viewer.service.settings.allow_full
            || self.run.permissions == Permissions::Full;
        [Permissions::Plan, Permissions::Ask, Permissions::Auto]
            .into_iter()
            .chain(full.then_some(Permissions::Full))
    }

    /// Each proposed text under its heading. They are shown as written, since a person may be approving them.
    fn proposed(&self) -> Vec<(String, String)> {
        let Some(work) = &self.run.work else {
            return Vec::new();
        };
        let changes = work.changes.iter().map(|target| match target {
            Target::PullRequest { title, body, .. } => {
                (format!("Pull request: {title}"), body.clone())
            }
            Target::Commit { message } => ("Commit".to_owned(), message.clone()),
        });
        changes.chain(work.outputs.iter().map(describe)).collect()
    }
}

/// Every field that says something, so that nothing is approved unseen.
fn describe(output: &Output) -> (String, String) {
    let mut fields = json!(output).as_object().cloned().unwrap_or_default();
    fields.retain(|_, value| !value.is_null() && value != &json!([]));
    let mut take = |name| {
        fields
            .shift_remove(name)
            .and_then(|value| value.as_str().map(str::to_owned))
            .unwrap_or_default()
    };
    let (kind, body) = (take("kind"), take("body"));
    let rest = serde_saphyr::to_string(&fields)
        .ok()
        .filter(|_| !fields.is_empty())
        .unwrap_or_default();
    (
        format::label(kind),
        format!("{rest}\n{body}").trim().to_owned(),
    )
}

async fn page(visit: Visit, Path(id): Path<i64>, Fields(query): Fields<StepQuery>) -> Outcome {
    // In this order, a change between the two reads leaves a stale status, which the script then refreshes.
    let list = StepList {
        steps: visit.viewer.progress(id, &query).await?,
    };
    let run = visit.viewer.run(id).await?;
    let title = format!("Run {id} of {}", run.summary.loop_name);
    visit.page(
        "/runs",
        &title,
        &RunPage {
            visit: &visit,
            run,
            list,
        },
    )
}

async fn live(visit: Visit, Path(id): Path<i64>, Fields(query): Fields<StepQuery>) -> Outcome {
    let list = StepList {
        steps: visit.viewer.progress(id, &query).await?,
    };
    let Steps {
        run, status, done, ..
    } = &list.steps;
    let visit = Visit {
        now: visit.viewer.service.clock.now(),
        ..visit
    };
    let answer = json!({
        "steps": list.render()?,
        "after": list.last().or(query.after).unwrap_or(0),
        "status": status,
        "done": done,
        "cost": run.cost_usd.to_string(),
        "duration": visit.duration(run),
    });
    Ok(Json(answer).into_response())
}

async fn patch(visit: Visit, Path(id): Path<i64>) -> Outcome {
    let download = [(
        header::CONTENT_DISPOSITION,
        format!("attachment; filename=\"run-{id}.patch\""),
    )];
    Ok((download, visit.viewer.patch(id).await?).into_response())
}

async fn cancel(Path(id): Path<i64>, Posted(visit, _): Posted) -> Outcome {
    let (asker, repository) = visit.viewer.acting_on_run(id).await?;
    visit.viewer.service.cancel(&asker, &repository, id).await?;
    visit.done(&format!("/runs/{id}"), "")
}

async fn again(Path(id): Path<i64>, Posted(visit, _): Posted) -> Outcome {
    let (asker, repository) = visit.viewer.acting_on_run(id).await?;
    let run = visit
        .viewer
        .service
        .run_again(&asker, &repository, id, None)
        .await?;
    visit.done(&format!("/runs/{}", run.id), "")
}

#[derive(Deserialize)]
struct Mode {
    mode: Permissions,
}

async fn set_permissions(
    Path(id): Path<i64>,
    Posted(visit, Mode { mode }): Posted<Mode>,
) -> Outcome {
    let (asker, repository) = visit.viewer.acting_on_run(id).await?;
    visit
        .viewer
        .service
        .set_permissions(&asker, &repository, id, mode)
        .await?;
    visit.done(
        &format!("/runs/{id}"),
        &format!("Its permissions are now `{mode}`."),
    )
}

#[derive(Deserialize)]
struct Answer {
    approve: bool,
    #[serde(default)]
    why: String,
}

async fn decide(
    Path(id): Path<i64>,
    Posted(visit, Answer { approve, why }): Posted<Answer>,
) -> Outcome {
    let (asker, repository, run) = visit.viewer.acting_on_approval(id).await?;
    let decision = if approve {
        Decision::Approved
    } else {
        Decision::Denied { why }
    };
    visit
        .viewer
        .service
        .decide(&asker, &repository, id, decision)
        .await?;
    visit.done(&format!("/runs/{run}"), "")
}
