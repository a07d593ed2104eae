//! Shows that the judge is awake: each promise is broken in a copy of sound evidence.

use loops::run::RunState;

use super::evidence::{Evidence, Repository};
use super::promises::{Promise, broken};
use crate::support::github::{Comment, PullRequest};

type Breach = fn(&mut Evidence);

pub fn assert_noticed(sound: &Evidence) {
    let breaches: [(Promise, Breach); 14] = [
        (Promise::NoSecretInASandbox, |it| {
            let seen = hex::encode(format!("KEY={}", it.secrets[0]));
            add_pull(it, "capped", "seen-0", &seen);
        }),
        (Promise::HardCaps, |it| it.bill += 1000.0),
        (Promise::HardCaps, |it| {
            for _ in 0..5 {
                add_pull(it, "capped", "seen-0", "00");
            }
        }),
        (Promise::EveryDueTime, |it| {
            first(it).runs.retain(|run| run.definition.name != "tick")
        }),
        (Promise::EveryDueTime, |it| {
            first(it).runs.extend_from_within(..)
        }),
        (Promise::NothingLost, |it| {
            *first(it).record.events.entry("triage").or_default() += 1
        }),
        (Promise::NothingLost, |it| first(it).issues.clear()),
        (Promise::NothingLost, |it| {
            first(it).runs.last_mut().unwrap().state = RunState::Running
        }),
        (Promise::NothingTwice, |it| {
            first(it).issues.extend_from_within(..)
        }),
        (Promise::PeoplesWorkStays, |it| {
            first(it).record.commits.push(Default::default())
        }),
        (Promise::PeoplesWorkStays, |it| {
            let number = add_pull(it, "change", "topic-0", "topic-0-says-no");
            first(it).record.rejected.push(number);
        }),
        (Promise::PublishedAsVerified, |it| {
            add_pull(it, "change", "topic-0", "topic-0-says-refused");
        }),
        (Promise::Quiet, |it| {
            let reply = Comment {
                number: 1,
                author: "loops[bot]".into(),
                ..Comment::default()
            };
            first(it).comments.push(reply);
        }),
        (Promise::OnlyTheDefaultBranch, |it| {
            first(it).runs[0].definition.name = "rogue".into()
        }),
    ];
    for (index, (promise, breach)) in breaches.into_iter().enumerate() {
        let mut evidence = sound.clone();
        breach(&mut evidence);
        let noticed = broken(&evidence)
            .iter()
            .any(|(broken, _)| *broken == promise);
        assert!(noticed, "breach {index}, of {promise:?}, went unnoticed");
    }
}

fn first(evidence: &mut Evidence) -> &mut Repository {
    &mut evidence.repositories[0]
}

/// Gives its number.
fn add_pull(evidence: &mut Evidence, of: &str, file: &str, line: &str) -> u64 {
    let (opened, pulls) = (evidence.since, &mut evidence.repositories[0].pulls);
    let number = 1_000_000 + pulls.len() as u64;
    let pull = PullRequest {
        number,
        state: "open",
        head: format!("loops/{of}/forged"),
        files: vec![file.to_owned()],
        diff: format!("diff --git a/{file} b/{file}\n+{line}\n"),
        ..PullRequest::default()
    };
    pulls.push((pull, opened));
    number
}
