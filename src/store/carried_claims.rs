//! What is left out of the rows that the Action carries, and what is put in for runs that are under way.

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::{Value, json};

use super::carried::Row;
use super::{Carried, Repository, Run, Time};
use crate::config::{Money, OutputKind};
use crate::run::{RunId, RunState};

/// Of each loop. Beyond these, a run is kept for a day, for the limits on outsiders and on one subject.
const RECENT_RUNS: usize = 10;
const MOST_RUNS: usize = 300;

fn number(row: &Row, column: &str) -> i64 {
    row.get(column).and_then(Value::as_i64).unwrap_or_default()
}

fn row(columns: Value) -> Row {
    serde_json::from_value(columns).unwrap_or_default()
}

/// A column that holds JSON.
fn document(row: &Row, column: &str) -> Value {
    row.get(column)
        .and_then(|text| serde_json::from_str(text.as_str()?).ok())
        .unwrap_or_default()
}

/// The run for which a row of `spend` or `reservations` is held.
fn claimant(row: &Row) -> Option<RunId> {
    let name = match row.get("held") {
        Some(_) if number(row, "held") == 0 => return None,
        Some(_) => row.get("id")?.as_str()?.strip_prefix("run-"),
        None => row.get("key")?.as_str()?.strip_prefix("claim-"),
    };
    name?.split('-').next()?.parse().ok()
}

fn is_unfinished(run: &Row) -> bool {
    run.get("finished_at").is_none_or(Value::is_null)
}

impl Carried {
    /// Drops what no later job needs, and in a public repository whatever a run wrote.
    pub fn slim(&mut self, public: bool, now: Time) {
        let within = |row: &Row, column, days| {
            number(row, column) > (now - TimeDelta::days(days)).timestamp_millis()
        };
        self.table("counters").retain(|_, it| {
            ["runs", "loops", "spend"]
                .iter()
                .any(|name| it.get("name").is_some_and(|own| own == name))
        });
        self.table("spend")
            .retain(|_, it| within(it, "at", 33) && number(it, "amount") > 0);
        self.table("reservations")
            .retain(|_, it| within(it, "at", 2));
        self.table("own_commits")
            .retain(|_, it| within(it, "at", 366));
        self.table("writes")
            .retain(|_, it| number(it, "standing") != 0);

        // One that still has an owner is kept, so that adding it again takes nothing over.
        self.table("loops").retain(|_, it| {
            number(it, "removed_at") == 0
                || within(it, "removed_at", 30)
                || it.get("owner").is_some_and(Value::is_string)
        });
        let loops: Vec<_> = self.rows("loops").map(|(_, it)| number(it, "id")).collect();
        for table in ["memories", "matches", "runs"] {
            self.table(table)
                .retain(|_, it| loops.contains(&number(it, "loop_id")));
        }

        let runs = std::mem::take(self.table("runs")).into_values();
        for of_loop in runs
            .into_group_map_by(|run| number(run, "loop_id"))
            .into_values()
        {
            let mut has_report = false;
            for (age, mut run) in of_loop
                .into_iter()
                .sorted_by_key(|run| -number(run, "id"))
                .enumerate()
            {
                let reports = !public && run.get("report").is_some_and(|report| report != "");
                let recent = age < RECENT_RUNS || (reports && !has_report);
                has_report |= reports;
                if recent
                    || is_unfinished(&run)
                    || (age < MOST_RUNS && within(&run, "created_at", 1))
                {
                    slim_run(&mut run, recent && !public);
                    self.insert("runs", run);
                }
            }
        }
        for pull in self.table("pull_requests").values_mut() {
            pull.extend(row(json!({"feedback": "[]", "feedback_as_of": null})));
        }
        if public {
            self.table("memories").clear();
            for of_loop in self.table("loops").values_mut() {
                // A notice may quote a run. Only what is shown in public anyway is kept.
                let is_shown = document(of_loop, "definition")["report"] == "public";
                let pending = document(of_loop, "pending");
                if let Some(notice) = of_loop.get_mut("notice")
                    && !(notice.is_null() || is_shown || *notice == pending["reason"])
                {
                    *notice = "A run failed, or the loop is paused.".into();
                }
            }
        }
    }

    /// Holds `amount` against the daily ceiling, for model calls outside any run.
    pub fn claim_side_spend(
        &mut self,
        id: &str,
        repository: &Repository,
        amount: Money,
        now: Time,
    ) {
        self.insert("spend", row(json!({
            "id": format!("draft-{id}"), "installation_id": repository.installation_id, "repository_id": repository.id,
            "loop_key": "", "amount": amount.0, "held": 0, "at": now.timestamp_millis(),
        })));
    }

    /// Holds all that `run` could spend and publish, so that other jobs leave room for it.
    /// They take it for dead after `until`.
    pub fn claim(&mut self, run: &Run, until: Time) {
        let (definition, at) = (&run.definition, run.created_at.timestamp_millis());
        let loop_key = definition.name.to_lowercase();
        // A run that a worker has taken holds its money already.
        if definition.uses_model() && run.lease_until.is_none() {
            self.insert("spend", row(json!({
                "id": format!("run-{}-claim", run.id), "installation_id": run.installation_id, "repository_id": run.repository_id,
                "loop_key": loop_key, "amount": definition.budget.run.0, "held": 1, "at": at,
            })));
        }
        for (kind, caps) in definition.outputs.granted() {
            for index in 0..caps.per_run.min(caps.per_day) {
                self.insert("reservations", row(json!({
                    "repository_id": run.repository_id, "key": format!("claim-{}-{kind}-{index}", run.id), "loop_key": loop_key,
                    "kind": kind, "at": at, "opening_run": (kind == OutputKind::PullRequests).then_some(run.id),
                })));
            }
        }
        if let Some(own) = self.table("runs").get_mut(&run.id.to_string()) {
            own.insert("lease_until".into(), until.timestamp_millis().into());
        }
    }

    /// Ends the runs whose jobs have vanished. What they claimed counts as used.
    pub fn abandon_overdue(&mut self, now: Time) {
        let reason = "Its job ended without saving a result. Its budget and caps count as used.";
        let is_overdue = |run: &&mut Row| {
            is_unfinished(run) && number(run, "lease_until") < now.timestamp_millis()
        };
        let mut ended = Vec::new();
        for run in self.table("runs").values_mut().filter(is_overdue) {
            ended.push(Some(number(run, "id")));
            run.extend(row(json!({
                "state": RunState::Failed, "reason": reason, "finished_at": now.timestamp_millis(), "lease_until": null,
            })));
        }
        for (table, column, value) in [
            ("spend", "held", json!(0)),
            ("reservations", "opening_run", Value::Null),
        ] {
            for held in self
                .table(table)
                .values_mut()
                .filter(|it| ended.contains(&claimant(it)))
            {
                held.insert(column.into(), value.clone());
            }
        }
    }

    /// Leaves out the runs that came after `id` and are under way. They have left room for it, and may wait for it.
    pub fn forget_claims_after(&mut self, id: RunId) {
        self.table("runs")
            .retain(|_, run| number(run, "id") <= id || !is_unfinished(run));
        for table in ["spend", "reservations"] {
            self.table(table)
                .retain(|_, it| claimant(it).is_none_or(|run| run <= id));
        }
    }

    pub fn cancelled_by(&self, id: RunId) -> Option<&str> {
        let (_, run) = self.rows("runs").find(|(_, run)| number(run, "id") == id)?;
        run.get("cancelled_by")?.as_str()
    }
}

/// To other jobs a run is either over or running, and never theirs to take up. Its progress is not worth a write.
fn slim_run(run: &mut Row, keep_text: bool) {
    let definition = json!({"name": document(run, "definition")["name"]});
    let mut request = document(run, "request");
    if let Some(occasion) = request.get_mut("occasion").and_then(Value::as_object_mut) {
        occasion.retain(|key, _| key != "event" && key != "words");
    }
    run.extend(row(json!({
        "definition": definition.to_string(), "request": request.to_string(),
        "published": null, "ready_at": null,
    })));
    if is_unfinished(run) {
        run.extend(row(json!({"state": RunState::Running, "stage": null, "reason": null, "cost": 0, "in_flight": 0, "input_tokens": 0, "output_tokens": 0})));
    }
    if !keep_text {
        run.extend(row(json!({"report": "", "reason": null})));
    }
}
