//! Each operation of the API. One that changes something answers with the new state.

use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::table::{Operation, Table, Text};
use crate::config::Permissions;
use crate::run::Decision;
use crate::service::views::{
    LoopDetail, LoopQuery, Paged, RunDetail, RunQuery, RunSummary, StepQuery, Viewer,
};
use crate::service::{ActionResult, RunNow};
use crate::web::LoopPath;

#[derive(Deserialize, JsonSchema)]
struct Id {
    id: i64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Paging {
    /// From 1 to 100; 25 if left out.
    limit: Option<u32>,
    /// The `next` of the page before.
    cursor: Option<i64>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Start {
    /// One run is started on each of these issues or pull requests.
    pub issues: Vec<u64>,
    /// Instructions for these runs only.
    pub words: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Denial {
    pub why: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    /// The loop's `pending_digest`. Without it, whatever waits now is accepted.
    digest: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Memory {
    notes: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Mode {
    mode: Permissions,
}

pub fn all<T: Table>(table: T) -> T {
    let by = |method: Method| {
        move |path, summary| Operation {
            method: method.clone(),
            path,
            summary,
        }
    };
    let (get, post, put) = (by(Method::GET), by(Method::POST), by(Method::PUT));
    table
        .add(
            get("/loops", "List loops"),
            async |viewer: Viewer, Nothing {}, query: LoopQuery| viewer.loops(&query).await,
        )
        .add(
            get("/loops/{owner}/{repo}/{name}", "Get a loop"),
            async |viewer, at, Nothing {}| show(&viewer, &at).await,
        )
        .add(
            post("/loops/{owner}/{repo}/{name}/runs", "Run a loop now"),
            start,
        )
        .add(
            post("/loops/{owner}/{repo}/{name}/pause", "Pause a loop"),
            pause,
        )
        .add(
            post("/loops/{owner}/{repo}/{name}/resume", "Resume a loop"),
            resume,
        )
        .add(
            post(
                "/loops/{owner}/{repo}/{name}/accept",
                "Accept a loop, or a change to it",
            ),
            accept,
        )
        .add(
            get("/loops/{owner}/{repo}/{name}/memory", "Get a loop's notes"),
            memory,
        )
        .add(
            put(
                "/loops/{owner}/{repo}/{name}/memory",
                "Replace a loop's notes",
            ),
            set_memory,
        )
        .add(
            get("/runs", "List runs, the newest first"),
            async |viewer: Viewer, Nothing {}, query: RunQuery| viewer.runs(&query).await,
        )
        .add(
            get("/runs/{id}", "Get a run"),
            async |viewer: Viewer, Id { id }, Nothing {}| viewer.run(id).await,
        )
        .add(
            get("/runs/{id}/steps", "Read or follow a run's steps"),
            async |viewer: Viewer, Id { id }, query: StepQuery| viewer.steps(id, &query).await,
        )
        .add(
            get("/runs/{id}/patch", "Get a run's changes as a patch"),
            async |viewer: Viewer, Id { id }, Nothing {}| viewer.patch(id).await.map(Text),
        )
        .add(post("/runs/{id}/cancel", "Cancel a run"), cancel)
        .add(post("/runs/{id}/again", "Start a run again"), again)
        .add(
            put("/runs/{id}/permissions", "Change a run's permissions"),
            set_permissions,
        )
        .add(
            get("/approvals", "List the approvals that wait"),
            async |viewer: Viewer, Nothing {}, Paging { limit, cursor }| {
                viewer.approvals(limit, cursor).await
            },
        )
        .add(
            post("/approvals/{id}/approve", "Approve a request"),
            |viewer, Id { id }, Nothing {}| decide(viewer, id, Decision::Approved),
        )
        .add(
            post("/approvals/{id}/deny", "Deny a request"),
            |viewer, Id { id }, Denial { why }| {
                decide(
                    viewer,
                    id,
                    Decision::Denied {
                        why: why.unwrap_or_default(),
                    },
                )
            },
        )
}

async fn show(viewer: &Viewer, at: &LoopPath) -> ActionResult<LoopDetail> {
    viewer.one_loop(&at.repository(), &at.name).await
}

async fn start(
    viewer: Viewer,
    at: LoopPath,
    Start { issues, words }: Start,
) -> ActionResult<Paged<RunSummary>> {
    let (asker, repository) = viewer.acting_in(&at.repository()).await?;
    let now = RunNow {
        issues,
        words,
        ..RunNow::default()
    };
    let runs = viewer
        .service
        .run_now(&asker, &repository, &at.name, now)
        .await?;
    Ok(Paged {
        items: viewer.summaries(runs).await?,
        next: None,
    })
}

async fn pause(viewer: Viewer, at: LoopPath, _: Nothing) -> ActionResult<LoopDetail> {
    let (asker, repository) = viewer.acting_in(&at.repository()).await?;
    viewer.service.pause(&asker, &repository, &at.name).await?;
    show(&viewer, &at).await
}

async fn resume(viewer: Viewer, at: LoopPath, _: Nothing) -> ActionResult<LoopDetail> {
    let (asker, repository) = viewer.acting_in(&at.repository()).await?;
    viewer.service.resume(&asker, &repository, &at.name).await?;
    show(&viewer, &at).await
}

async fn accept(
    viewer: Viewer,
    at: LoopPath,
    Acceptance { digest }: Acceptance,
) -> ActionResult<LoopDetail> {
    let (asker, repository) = viewer.acting_in(&at.repository()).await?;
    viewer
        .service
        .accept(&asker, &repository, &at.name, digest.as_deref())
        .await?;
    show(&viewer, &at).await
}

async fn memory(viewer: Viewer, at: LoopPath, _: Nothing) -> ActionResult<Memory> {
    Ok(Memory {
        notes: viewer.notes(&at.repository(), &at.name).await?,
    })
}

async fn set_memory(viewer: Viewer, at: LoopPath, memory: Memory) -> ActionResult<Memory> {
    let (asker, repository) = viewer.acting_in(&at.repository()).await?;
    viewer
        .service
        .set_notes(&asker, &repository, &at.name, &memory.notes)
        .await?;
    Ok(memory)
}

async fn cancel(viewer: Viewer, Id { id }: Id, _: Nothing) -> ActionResult<RunDetail> {
    let (asker, repository) = viewer.acting_on_run(id).await?;
    viewer.service.cancel(&asker, &repository, id).await?;
    viewer.run(id).await
}

async fn again(viewer: Viewer, Id { id }: Id, _: Nothing) -> ActionResult<RunDetail> {
    let (asker, repository) = viewer.acting_on_run(id).await?;
    let run = viewer
        .service
        .run_again(&asker, &repository, id, None)
        .await?;
    viewer.run(run.id).await
}

async fn set_permissions(
    viewer: Viewer,
    Id { id }: Id,
    Mode { mode }: Mode,
) -> ActionResult<RunDetail> {
    let (asker, repository) = viewer.acting_on_run(id).await?;
    viewer
        .service
        .set_permissions(&asker, &repository, id, mode)
        .await?;
    viewer.run(id).await
}

async fn decide(viewer: Viewer, id: i64, decision: Decision) -> ActionResult<RunDetail> {
    let (asker, repository, run) = viewer.acting_on_approval(id).await?;
    viewer
        .service
        .decide(&asker, &repository, id, decision)
        .await?;
    viewer.run(run).await
}
