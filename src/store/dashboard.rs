//! What the dashboard and the API read. `visible` is always the ids of the repositories that a person may see.

use std::cmp::Reverse;

use anyhow::Result;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::column::row;
use super::repositories::REPOSITORIES;
use super::{Approval, Db, LoopRow, Repository, Run, Time};
use crate::config::Money;
use crate::run::{Proposal, RunId, RunState};

/// Which loops a list shows.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum LoopFilter {
    On,
    Failing,
    Paused,
    Off,
}

pub struct LoopSearch<'a> {
    pub visible: &'a [i64],
    pub name: Option<&'a str>,
    /// Part of a name, repository, owner or description.
    pub text: Option<&'a str>,
    pub state: Option<LoopFilter>,
}

pub struct RunSearch<'a> {
    pub visible: &'a [i64],
    pub loop_id: Option<i64>,
    pub state: Option<RunState>,
    pub before: RunId,
}

row! {
    /// A run, as far as a strip shows it.
    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    pub struct RunMark {
        pub id: RunId,
        pub state: RunState,
        pub created_at: Time,
    }
}

row! {
    /// The runs that ended in one state on one day.
    #[derive(Clone, Debug)]
    pub struct Tally {
        /// Days since 1970, in UTC.
        pub day: i64,
        pub state: RunState,
        pub runs: u32,
        pub cost: Money,
    }
}

row! {
    pub struct Decided {
        pub merged: u32,
        pub rejected: u32,
    }
}

row! {
    pub struct ShownProposal {
        pub proposal: Proposal,
        pub patch: String,
    }
}

row! {
    struct Newest {
        repository_id: i64,
        run: Option<RunId>,
    }
}

impl Db {
    /// A condition that `column` is among `ids`, and the value of the `$1` in it.
    fn among(&self, column: &str, ids: &[i64]) -> (String, String) {
        let ids = ids.iter().join(",");
        if self.is_postgres() {
            (
                format!("{column} = ANY (CAST($1 AS BIGINT[]))"),
                format!("{{{ids}}}"),
            )
        } else {
            (
                format!("{column} IN (SELECT value FROM json_each($1))"),
                format!("[{ids}]"),
            )
        }
    }

    fn definition_as_json(&self) -> &'static str {
        if self.is_postgres() {
            "CAST(definition AS json)"
        } else {
            "definition"
        }
    }

    fn is_enabled(&self) -> String {
        format!(
            "CAST({} -> 'enabled' AS TEXT) = 'true'",
            self.definition_as_json()
        )
    }

    /// By name.
    pub async fn repositories_among(&mut self, ids: &[i64]) -> Result<Vec<Repository>> {
        let (among, ids) = self.among("id", ids);
        self.all(
            &format!("{REPOSITORIES} WHERE {among} ORDER BY lower(name)"),
            &[&ids],
        )
        .await
    }

    /// By repository and name.
    pub async fn search_loops(
        &mut self,
        search: &LoopSearch<'_>,
        skip: i64,
        most: u32,
    ) -> Result<Vec<LoopRow>> {
        let (visible, ids) = self.among("repositories.id", search.visible);
        let (enabled, definition) = (self.is_enabled(), self.definition_as_json());
        let state = match search.state {
            None => "TRUE".to_owned(),
            Some(LoopFilter::On) => format!("pause IS NULL AND unavailable IS NULL AND {enabled}"),
            Some(LoopFilter::Failing) => "failures > 0".to_owned(),
            Some(LoopFilter::Paused) => "pause IS NOT NULL".to_owned(),
            Some(LoopFilter::Off) => format!("NOT ({enabled})"),
        };
        let pattern = search.text.map(|text| {
            format!(
                "%{}%",
                text.replace('!', "!!")
                    .replace('%', "!%")
                    .replace('_', "!_")
            )
        });
        let sql = format!(
            "SELECT loops.* FROM loops JOIN (
               SELECT loops.id, lower(name) AS place FROM repositories JOIN loops ON repository_id = repositories.id
               WHERE {visible} AND removed_at IS NULL AND {state} AND ($2 IS NULL OR key = lower($2))
                 AND ($3 IS NULL OR lower(name || '/' || key || ' @' || COALESCE(owner, '') || ' '
                      || COALESCE({definition} ->> 'description', '')) LIKE lower($3) ESCAPE '!')
               ORDER BY lower(name), key LIMIT $4 OFFSET $5
             ) AS found ON found.id = loops.id ORDER BY place, key"
        );
        self.all(&sql, &[&ids, &search.name, &pattern, &most, &skip])
            .await
    }

    /// Those that fail, are paused, lack an owner, wait for an `accept`, or were due before `overdue`.
    pub async fn troubled_loops(
        &mut self,
        visible: &[i64],
        overdue: Time,
        most: u32,
    ) -> Result<Vec<LoopRow>> {
        let (visible, ids) = self.among("repository_id", visible);
        let sql = format!(
            "SELECT * FROM loops WHERE {visible} AND (pending IS NOT NULL OR removed_at IS NULL
               AND (pause IS NOT NULL OR failures > 0 OR owner IS NULL OR next_due < $2) AND {})
             ORDER BY failures DESC, id LIMIT $3",
            self.is_enabled()
        );
        self.all(&sql, &[&ids, &overdue, &most]).await
    }

    /// Those that will run by their schedule, the soonest first.
    pub async fn coming_loops(&mut self, visible: &[i64], most: u32) -> Result<Vec<LoopRow>> {
        let (visible, ids) = self.among("repository_id", visible);
        let sql = format!(
            "SELECT * FROM loops WHERE {visible} AND next_due IS NOT NULL AND pause IS NULL AND removed_at IS NULL
             ORDER BY next_due, id LIMIT $2"
        );
        self.all(&sql, &[&ids, &most]).await
    }

    /// The newest first.
    pub async fn run_marks(&mut self, loop_id: i64, most: u32) -> Result<Vec<RunMark>> {
        let sql =
            "SELECT id, state, created_at FROM runs WHERE loop_id = $1 ORDER BY id DESC LIMIT $2";
        self.all(sql, &[&loop_id, &most]).await
    }

    pub async fn tallies(&mut self, loop_id: i64, from: Time, until: Time) -> Result<Vec<Tally>> {
        let sql = "SELECT finished_at / 86400000 AS day, state, COUNT(*) AS runs, CAST(SUM(cost) AS BIGINT) AS cost
                   FROM runs WHERE loop_id = $1 AND finished_at >= $2 AND finished_at < $3 GROUP BY 1, 2";
        self.all(sql, &[&loop_id, &from, &until]).await
    }

    /// The loop's pull requests that people merged or closed since `since`.
    pub async fn decided_pull_requests(&mut self, row: &LoopRow, since: Time) -> Result<Decided> {
        let sql = "SELECT COUNT(*) FILTER (WHERE fate = 'merged') AS merged, COUNT(*) FILTER (WHERE fate = 'rejected') AS rejected
                   FROM pull_requests WHERE repository_id = $1 AND loop_key = $2 AND closed_at >= $3";
        self.one(sql, &[&row.repository_id, &row.key, &since]).await
    }

    /// The newest first. Each repository's runs are read in index order and merged here, since one
    /// query over several would either sort all their runs or scan everybody else's.
    pub async fn search_runs(&mut self, search: &RunSearch<'_>, most: u32) -> Result<Vec<Run>> {
        let RunSearch {
            visible,
            loop_id,
            state,
            before,
        } = search;
        let fits = format!(
            "runs.id < $2 AND {} AND {}",
            if state.is_some() {
                "state = $3"
            } else {
                "$3 IS NULL"
            },
            if loop_id.is_some() {
                "loop_id = $4"
            } else {
                "$4 IS NULL"
            },
        );
        // One loop's runs have an index of their own, which `+ 0` leaves as the only choice.
        let place = if loop_id.is_some() && state.is_none() {
            "repository_id + 0"
        } else {
            "repository_id"
        };
        let newest_of = |repository: &str| {
            format!(
                "SELECT runs.id AS value FROM runs WHERE {place} = {repository} AND {fits} ORDER BY runs.id DESC"
            )
        };
        let (visible, ids) = self.among("repositories.id", visible);
        let sql = format!(
            "SELECT id AS repository_id, ({} LIMIT 1) AS run FROM repositories WHERE {visible}
             ORDER BY run DESC NULLS LAST LIMIT $5",
            newest_of("repositories.id")
        );
        let repositories: Vec<Newest> = self
            .all(&sql, &[&ids, before, state, loop_id, &most])
            .await?;

        let sql = format!("{} LIMIT $5", newest_of("$1"));
        let mut found: Vec<RunId> = Vec::new();
        for Newest { repository_id, run } in repositories {
            let oldest_needed = found.get(most as usize - 1).copied();
            if run <= oldest_needed {
                break;
            }
            found.extend(
                self.all::<RunId>(&sql, &[&repository_id, before, state, loop_id, &most])
                    .await?,
            );
            found.sort_unstable_by_key(|&id| Reverse(id));
            found.truncate(most as usize);
        }
        self.runs_among(&found).await
    }

    /// The oldest of the runs in `state` that were recorded by `until`.
    pub async fn oldest_runs(
        &mut self,
        visible: &[i64],
        state: RunState,
        until: Time,
        most: u32,
    ) -> Result<Vec<Run>> {
        let (visible, ids) = self.among("repository_id", visible);
        let sql = format!(
            "SELECT * FROM runs WHERE {visible} AND state = $2 AND created_at <= $3 ORDER BY id + 0 LIMIT $4"
        );
        self.all(&sql, &[&ids, &state, &until, &most]).await
    }

    /// The newest first.
    pub async fn runs_among(&mut self, ids: &[RunId]) -> Result<Vec<Run>> {
        let (among, ids) = self.among("id", ids);
        self.all(
            &format!("SELECT * FROM runs WHERE {among} ORDER BY id DESC"),
            &[&ids],
        )
        .await
    }

    /// The newest first. `+ 0` keeps the planner on the index of the few that are pending.
    pub async fn waiting_approvals(
        &mut self,
        visible: &[i64],
        before: i64,
        most: u32,
    ) -> Result<Vec<Approval>> {
        let (visible, ids) = self.among(
            "(SELECT repository_id FROM runs WHERE runs.id = run_id)",
            visible,
        );
        let sql = format!(
            "SELECT * FROM approvals WHERE state = 'pending' AND id + 0 < $2 AND {visible}
             ORDER BY id + 0 DESC LIMIT $3"
        );
        self.all(&sql, &[&ids, &before, &most]).await
    }

    /// With the first `characters` of its patch, and without its pack.
    pub async fn shown_proposal(
        &mut self,
        run: RunId,
        characters: u32,
    ) -> Result<Option<ShownProposal>> {
        let sql = "SELECT proposal, substr(patch, 1, CAST($2 AS INTEGER)) AS patch FROM proposals WHERE run_id = $1";
        self.optional(sql, &[&run, &characters]).await
    }
}
