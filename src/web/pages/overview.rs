//! The pages that look across loops: runs, what needs attention, and what is coming.

use askama::Template;
use axum::Router;
use axum::routing::get;
use chrono::TimeDelta;
use serde::Deserialize;

use super::visit::{Fields, Visit};
use super::{format, markdown};
use crate::run::RunState;
use crate::service::ActionResult;
use crate::service::views::{Concern, Lane, Paged, RunQuery, RunSummary, Trouble};
use crate::store::Time;
use crate::web::Site;
use crate::web::problem::Outcome;

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/runs", get(runs))
        .route("/attention", get(attention))
        .route("/upcoming", get(upcoming))
}

/// A table of runs, with its filter and paging.
#[derive(Template)]
#[template(path = "web/history.html")]
pub struct History<'a> {
    visit: &'a Visit,
    /// The page that it is on.
    path: String,
    query: RunQuery,
    of_one_loop: bool,
    runs: Paged<RunSummary>,
}

impl<'a> History<'a> {
    const STATES: [RunState; 9] = {
        use RunState::*;
        [
            Succeeded,
            NothingToDo,
            Failed,
            Skipped,
            Cancelled,
            Running,
            NeedsApproval,
            Waiting,
            Queued,
        ]
    };

    pub async fn of_loop(
        visit: &'a Visit,
        repository: &str,
        name: &str,
        query: RunQuery,
    ) -> ActionResult<Self> {
        let narrowed = RunQuery {
            repository: Some(repository.into()),
            loop_name: Some(name.into()),
            ..query.clone()
        };
        let runs = visit.viewer.runs(&narrowed).await?;
        Ok(Self {
            visit,
            path: format::loop_path(repository, name),
            query,
            of_one_loop: true,
            runs,
        })
    }

    fn older(&self) -> Option<String> {
        Some(format::with_query(
            &self.path,
            &RunQuery {
                cursor: Some(self.runs.next?),
                ..self.query.clone()
            },
        ))
    }
}

#[derive(Template)]
#[template(path = "web/runs.html")]
struct RunsPage<'a> {
    history: History<'a>,
}

async fn runs(visit: Visit, Fields(query): Fields<RunQuery>) -> Outcome {
    let runs = visit.viewer.runs(&query).await?;
    let history = History {
        visit: &visit,
        path: "/runs".into(),
        query,
        of_one_loop: false,
        runs,
    };
    visit.page("/runs", "Runs", &RunsPage { history })
}

#[derive(Template)]
#[template(path = "web/attention.html")]
struct AttentionPage<'a> {
    visit: &'a Visit,
    groups: Vec<&'a [Concern]>,
}

async fn attention(visit: Visit) -> Outcome {
    let concerns = visit.viewer.concerns().await?;
    let groups = concerns
        .chunk_by(|one, other| one.trouble == other.trouble)
        .collect();
    visit.page(
        "/attention",
        "Needs attention",
        &AttentionPage {
            visit: &visit,
            groups,
        },
    )
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Span {
    Day,
    #[default]
    Week,
}

#[derive(Deserialize)]
struct Ahead {
    #[serde(default)]
    span: Span,
}

#[derive(Template)]
#[template(path = "web/upcoming.html")]
struct UpcomingPage<'a> {
    visit: &'a Visit,
    span: Span,
    length: TimeDelta,
    ticks: &'static [&'static str],
    lanes: Vec<Lane>,
}

impl UpcomingPage<'_> {
    /// In percent of a lane.
    fn place(&self, time: &Time) -> f64 {
        100.0 * (*time - self.visit.now).as_seconds_f64().max(0.0) / self.length.as_seconds_f64()
    }

    fn tick_places(&self) -> impl Iterator<Item = f64> {
        let parts = self.ticks.len() - 1;
        (0..=parts).map(move |tick| 100.0 * tick as f64 / parts as f64)
    }
}

async fn upcoming(visit: Visit, Fields(Ahead { span }): Fields<Ahead>) -> Outcome {
    let (length, ticks): (_, &[_]) = match span {
        Span::Day => (TimeDelta::days(1), &["now", "6 h", "12 h", "18 h", "24 h"]),
        Span::Week => (
            TimeDelta::days(7),
            &["now", "1 d", "2 d", "3 d", "4 d", "5 d", "6 d", "7 d"],
        ),
    };
    let lanes = visit.viewer.timeline(length).await?;
    visit.page(
        "/upcoming",
        "Upcoming",
        &UpcomingPage {
            visit: &visit,
            span,
            length,
            ticks,
            lanes,
        },
    )
}
