//! Schedules, filters, slash commands, `.loops.yml` and the operator's settings.

mod command_line;
mod commands;
mod filters;
mod keys;
mod mistakes;
mod never_panics;
mod phrases;
mod schedules;
mod schema;
mod settings;

use chrono::{DateTime, Utc};
use loops::config::{self, Loop, Scope};
use proptest::test_runner::{Config, RngSeed};

const EVERY_KEY: &str = include_str!("every-key.yml");

fn time(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

/// A file with one loop, `a`, whose keys start on line 3, column 5.
fn file_with(keys: &str) -> String {
    format!("loops:\n  a:\n    {}\n", keys.replace('\n', "\n    "))
}

fn loops_in(text: &str) -> Vec<Loop> {
    config::parse(text, Scope::Organisation).unwrap_or_else(|errors| panic!("{text}\n{errors}"))
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        ..Config::default()
    }
}

#[track_caller]
fn assert_says(text: impl std::fmt::Display, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
