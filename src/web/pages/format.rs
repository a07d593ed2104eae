//! Values in the words and addresses that pages use.

use std::fmt::Display;

use askama::filters::Safe;
use chrono::TimeDelta;
use serde::Serialize;

use super::visit::Visit;
use crate::github::{segment, segments};
use crate::service::views::{RunSummary, Trouble};
use crate::store::Time;

pub fn loop_path(repository: &str, name: &str) -> String {
    format!("/loops/{}/{}", segments(repository), segment(name))
}

/// `path` with `fields` as its query.
pub fn with_query(path: &str, fields: &impl Serialize) -> String {
    format!(
        "{path}?{}",
        serde_html_form::to_string(fields).unwrap_or_default()
    )
}

/// `needs-approval` as "Needs approval".
pub fn label(word: impl Display) -> String {
    let text = word.to_string();
    let words = text.split('-').map(|word| match word {
        "ci" => "CI",
        "pr" => "PR",
        "todos" => "TODOs",
        word => word,
    });
    sentence(&itertools::join(words, " "))
}

pub fn sentence(text: &str) -> String {
    let mut characters = text.chars();
    characters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(characters)
        .collect()
}

impl Trouble {
    pub(super) fn tone(self) -> &'static str {
        match self {
            Self::Failing | Self::File => "bad",
            Self::Paused => "quiet",
            _ => "warn",
        }
    }
}

pub fn percent(rate: &Option<f64>) -> String {
    rate.map_or_else(|| "–".into(), |rate| format!("{:.0}%", rate * 100.0))
}

pub fn counted(count: impl Display, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// In its two largest units.
fn length(span: TimeDelta) -> String {
    match span.num_seconds().max(0) {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// As a stopwatch shows it.
pub fn elapsed(since: &Time, at: &Time) -> String {
    let seconds = (*at - *since).num_seconds().max(0);
    format!("{}:{:02}", seconds / 60, seconds % 60)
}

fn relative(from_now: TimeDelta) -> String {
    let distance = match (from_now.num_seconds().abs() + 30) / 60 {
        0 if from_now > TimeDelta::zero() => return "in a moment".into(),
        0 => return "just now".into(),
        minutes @ ..60 => format!("{minutes} min"),
        minutes @ ..2160 => format!("{} h", (minutes + 30) / 60),
        minutes => format!("{} days", (minutes + 720) / 1440),
    };
    if from_now > TimeDelta::zero() {
        format!("in {distance}")
    } else {
        format!("{distance} ago")
    }
}

/// The script puts it into the browser's timezone.
pub fn exact(time: &Time) -> Safe<String> {
    Safe(format!(
        r#"<time datetime="{}" data-exact>{}</time>"#,
        time.to_rfc3339(),
        time.format("%-d %b, %H:%M UTC")
    ))
}

impl Visit {
    pub fn relative(&self, time: &Time) -> Safe<String> {
        let (title, words) = (
            time.format("%-d %b %Y, %H:%M UTC"),
            relative(*time - self.now),
        );
        Safe(format!(
            r#"<time datetime="{}" title="{title}">{words}</time>"#,
            time.to_rfc3339()
        ))
    }

    pub fn duration(&self, run: &RunSummary) -> String {
        run.started_at.map_or_else(
            || "–".into(),
            |start| length(run.finished_at.unwrap_or(self.now) - start),
        )
    }
}

/// The lines of a patch, each with its class.
pub fn diff_lines(patch: &str) -> impl Iterator<Item = (&'static str, &str)> {
    let mut in_header = false;
    patch.lines().filter_map(move |line| {
        if let Some(paths) = line.strip_prefix("diff --git ") {
            in_header = true;
            return Some((
                "file",
                paths.rsplit_once(" b/").map_or(paths, |(_, path)| path),
            ));
        }
        in_header &= !line.starts_with("@@");
        let class = match line.as_bytes().first() {
            _ if in_header
                && ["index ", "--- ", "+++ "]
                    .iter()
                    .any(|start| line.starts_with(start)) =>
            {
                return None;
            }
            _ if in_header => "hunk",
            Some(b'@') => "hunk",
            Some(b'+') => "good",
            Some(b'-') => "bad",
            _ => "",
        };
        Some((class, line))
    })
}

pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
