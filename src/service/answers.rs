//! The answers to `/loops list`, `status` and `help`. They hold no text of a run's, so anybody may see them.

use anyhow::Result;
use itertools::Itertools;

use crate::config::Period;
use crate::policy::period_start;
use crate::store::{Db, LoopRow, Repository, Time};

pub(super) const HELP: &str = include_str!("../../templates/github/help.md");

pub(super) const BROKEN_FILE: &str =
    "`.loops.yml` has errors, which its check shows. The last good version stays in force.";

/// A last paragraph, if the file is broken.
fn after_broken_file(repository: &Repository) -> String {
    let problem = repository.file_problem.as_ref();
    problem.map_or(String::new(), |_| format!("\n\n{BROKEN_FILE}"))
}

fn local(row: &LoopRow, time: Time) -> String {
    time.with_timezone(&row.definition.timezone)
        .format("%a %Y-%m-%d %H:%M %Z")
        .to_string()
}

fn state(row: &LoopRow) -> &'static str {
    match &row.pause {
        _ if !row.definition.enabled => "disabled",
        Some(_) => "paused",
        None => "on",
    }
}

fn next_run(row: &LoopRow) -> Option<String> {
    row.next_due
        .filter(|_| row.pause.is_none())
        .map(|time| local(row, time))
}

fn cell(text: &str) -> String {
    text.split_whitespace().join(" ").replace('|', "\\|")
}

pub(super) fn list(repository: &Repository, rows: &[LoopRow]) -> String {
    let broken = after_broken_file(repository);
    if rows.is_empty() {
        return format!(
            "This repository has no loops yet. `/loops new` followed by a description writes one.{broken}"
        );
    }
    let lines = rows.iter().map(|row| {
        let (when, what) = (
            row.definition.trigger_in_words(),
            row.definition.description.as_deref().unwrap_or_default(),
        );
        format!(
            "| `{}` | {} | {} | {} | {} |",
            row.name(),
            state(row),
            cell(&when),
            next_run(row).unwrap_or_default(),
            cell(what)
        )
    });
    format!(
        "| Loop | State | Runs | Next run | Description |\n|---|---|---|---|---|\n{}{broken}",
        lines.format("\n")
    )
}

pub(super) async fn status(
    db: &mut Db,
    repository: &Repository,
    row: &LoopRow,
    now: Time,
) -> Result<String> {
    let month = period_start(Period::Month, row.definition.timezone, now);
    let spent = db
        .loop_spend(row.repository_id, &row.key, month)
        .await?
        .spent;
    let runs = db.latest_runs(row.id, 5).await?;
    let runs = runs
        .iter()
        .map(|run| {
            format!(
                "\n  - run {}, {}: {}",
                run.id,
                local(row, run.created_at),
                run.state
            )
        })
        .join("");
    let facts = [
        row.pause
            .as_ref()
            .map(|pause| format!("Paused: {}", pause.reason)),
        row.pending.as_ref().map(|pending| pending.reason.clone()),
        Some(format!("Runs: {}", row.definition.trigger_in_words())),
        next_run(row).map(|time| format!("Next run: {time}")),
        Some(format!(
            "Owner: {}",
            row.owner.as_deref().unwrap_or("nobody")
        )),
        repository
            .shows_details(&row.definition)
            .then(|| format!("Spent this month: {spent}")),
        (!runs.is_empty()).then(|| format!("Latest runs:{runs}")),
    ];
    Ok(format!(
        "`{}` is {}.\n\n- {}{}",
        row.name(),
        state(row),
        facts.into_iter().flatten().join("\n- "),
        after_broken_file(repository)
    ))
}
