//! Loops, runs and steps, for a terminal.

use std::io::{self, Write};

use chrono::Local;
use itertools::Itertools;

use crate::cli::terminal::printable;
use crate::service::views::{LoopSummary, RunDetail, RunSummary, StepView};
use crate::store::Time;

pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

pub fn loops(loops: &[LoopSummary]) -> String {
    let rows = loops.iter().map(|it| {
        let last = it
            .last_run()
            .map_or("-".into(), |run| run.state.to_string());
        let next = it.next_run.as_ref().map_or("-".into(), time);
        [
            it.repository.clone(),
            it.name.clone(),
            it.state.to_string(),
            next,
            last,
            it.spend_usd.to_string(),
            it.trigger.clone(),
        ]
    });
    table(
        [
            "REPOSITORY",
            "LOOP",
            "STATE",
            "NEXT RUN",
            "LAST RUN",
            "30 DAYS",
            "TRIGGER",
        ],
        rows,
        "No loops.",
    )
}

pub fn runs(runs: &[RunSummary]) -> String {
    let rows = runs.iter().map(|run| {
        let why = run
            .reason
            .as_ref()
            .unwrap_or(&run.started_by)
            .lines()
            .next()
            .unwrap_or_default();
        let (id, state, cost) = (
            run.id.to_string(),
            run.state.to_string(),
            run.cost_usd.to_string(),
        );
        [
            id,
            run.repository.clone(),
            run.loop_name.clone(),
            state,
            time(&run.created_at),
            cost,
            why.to_owned(),
        ]
    });
    table(
        ["RUN", "REPOSITORY", "LOOP", "STATE", "WHEN", "COST", "WHY"],
        rows,
        "No runs.",
    )
}

pub fn step(step: &StepView) -> String {
    let head = format!(
        "{} {:<8}{}",
        step.at.with_timezone(&Local).format("%H:%M:%S"),
        step.kind.to_string(),
        step.title
    );
    let detail = step
        .detail
        .lines()
        .filter(|_| step.detail != step.title)
        .map(|line| format!("{:17}{line}", ""));
    std::iter::once(head).chain(detail).join("\n")
}

pub fn outcome(run: &RunSummary) -> String {
    let reason = run
        .reason
        .as_ref()
        .map(|reason| format!(" {reason}"))
        .unwrap_or_default();
    format!(
        "Run {} of {}: {}.{reason}",
        run.id, run.loop_name, run.state
    )
}

pub fn waiting(run: &RunDetail) -> Vec<String> {
    let pending = run
        .approvals
        .iter()
        .filter(|approval| approval.is_pending());
    pending
        .map(|it| {
            format!(
                "It waits for `loops approve {0}` or `loops deny {0}`: {1}",
                it.id, it.summary
            )
        })
        .collect()
}

pub fn ending(run: &RunDetail) -> String {
    let published = run.published.iter().map(|it| {
        format!(
            "{} {}",
            it.in_words(),
            it.url.as_deref().unwrap_or_default()
        )
    });
    [outcome(&run.summary)]
        .into_iter()
        .chain(published)
        .chain(run.work.iter().flat_map(|work| work.notes.clone()))
        .chain(waiting(run))
        .join("\n")
}

fn time(time: &Time) -> String {
    time.with_timezone(&Local)
        .format("%Y-%m-%d %H:%M")
        .to_string()
}

fn table<const N: usize>(
    head: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    empty: &str,
) -> String {
    let rows = std::iter::once(head.map(str::to_owned))
        .chain(rows)
        .collect_vec();
    if rows.len() == 1 {
        return empty.to_owned();
    }
    let widths: [usize; N] = std::array::from_fn(|at| {
        rows.iter()
            .map(|row| row[at].chars().count())
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"))
            .join("  ")
    };
    rows.iter()
        .map(|row| line(row).trim_end().to_owned())
        .join("\n")
}
