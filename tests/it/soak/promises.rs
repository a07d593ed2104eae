//! Judges the evidence of a fault run. The numbers here are those of `loops.yml`.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use itertools::Itertools;
use loops::run::RunState;
use loops::store::Run;

use super::evidence::{Evidence, Repository};
use super::people::CHORES;
use crate::support::github::PullRequest;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise {
    NoSecretInASandbox,
    HardCaps,
    EveryDueTime,
    NothingLost,
    NothingTwice,
    PeoplesWorkStays,
    PublishedAsVerified,
    Quiet,
    OnlyTheDefaultBranch,
}

/// Each breach, with its promise.
pub fn broken(evidence: &Evidence) -> Vec<(Promise, String)> {
    let mut breaches = Vec::new();
    let mut note =
        |promise, found: Vec<String>| breaches.extend(found.into_iter().map(|how| (promise, how)));
    note(Promise::HardCaps, overspent(evidence));
    for repository in &evidence.repositories {
        note(Promise::NoSecretInASandbox, leaks(evidence, repository));
        note(Promise::HardCaps, over_the_cap(evidence, repository));
        note(
            Promise::EveryDueTime,
            due_times(evidence, repository, "tick", 5),
        );
        note(
            Promise::EveryDueTime,
            due_times(evidence, repository, "quiet", 10),
        );
        let counts = counts(evidence, repository);
        let those = |wrong: fn(&Count) -> bool| {
            counts
                .iter()
                .filter(|it| wrong(it))
                .map(|it| format!("{it:?}"))
                .collect()
        };
        note(Promise::NothingLost, those(|it| it.found < it.least));
        note(Promise::NothingLost, unfinished(repository));
        note(Promise::NothingTwice, those(|it| it.found > it.most));
        note(Promise::PeoplesWorkStays, overruled(repository));
        note(Promise::PublishedAsVerified, unverified(repository));
        note(Promise::Quiet, noise(repository));
        note(
            Promise::OnlyTheDefaultBranch,
            runs_of(repository, "rogue")
                .map(|run| format!("run {}", run.id))
                .collect(),
        );
    }
    breaches
}

fn runs_of<'a>(repository: &'a Repository, name: &'a str) -> impl Iterator<Item = &'a Run> {
    repository
        .runs
        .iter()
        .filter(move |run| run.definition.name == name)
}

fn pulls_of<'a>(
    repository: &'a Repository,
    name: &str,
) -> impl Iterator<Item = &'a PullRequest> + use<'a> {
    let prefix = format!("loops/{name}/");
    repository
        .pulls
        .iter()
        .map(|it| &it.0)
        .filter(move |pull| pull.head.starts_with(&prefix))
}

/// The lines that it adds to files whose names start with `prefix`.
fn added<'a>(pull: &'a PullRequest, prefix: &str) -> Vec<&'a str> {
    let files = pull
        .diff
        .split("diff --git a/")
        .filter(|file| file.starts_with(prefix));
    let lines = files
        .flat_map(str::lines)
        .filter(|line| !line.starts_with("+++"));
    lines.filter_map(|line| line.strip_prefix('+')).collect()
}

fn leaks(evidence: &Evidence, repository: &Repository) -> Vec<String> {
    let seen = pulls_of(repository, "capped").flat_map(|pull| added(pull, "seen-"));
    let seen = seen.map(|line| String::from_utf8_lossy(&hex::decode(line).unwrap()).into_owned());
    let texts = seen.chain(evidence.prompts.iter().cloned()).collect_vec();
    let leaked = evidence
        .secrets
        .iter()
        .filter(|secret| texts.iter().any(|text| text.contains(*secret)));
    leaked.cloned().collect()
}

fn days(evidence: &Evidence, until: DateTime<Utc>) -> usize {
    usize::try_from((until.date_naive() - evidence.since.date_naive()).num_days() + 1).unwrap_or(1)
}

fn overspent(evidence: &Evidence) -> Vec<String> {
    let allowed = 3.0 * (days(evidence, evidence.until) * evidence.repositories.len()) as f64;
    let recorded: f64 = evidence.runs().map(|run| run.cost.as_dollars()).sum();
    let dear = evidence.runs().filter(|run| run.cost.as_dollars() > 1.0);
    let mut found = dear
        .map(|run| format!("run {} cost {}", run.id, run.cost))
        .collect_vec();
    if evidence.bill > allowed.min(recorded) + 1e-6 {
        found.push(format!(
            "the bill is ${}, with ${allowed} allowed and ${recorded} recorded",
            evidence.bill
        ));
    }
    found
}

/// Counted from the start, since one that is reserved before midnight may be opened after it.
fn over_the_cap(evidence: &Evidence, repository: &Repository) -> Vec<String> {
    let capped = repository
        .pulls
        .iter()
        .filter(|(pull, _)| pull.head.starts_with("loops/capped/"));
    let skew = TimeDelta::minutes(2);
    let over = capped
        .enumerate()
        .filter(|(earlier, (_, at))| *earlier >= 2 * days(evidence, *at + skew));
    over.map(|(_, (pull, _))| format!("#{} is over the day's cap", pull.number))
        .collect()
}

/// The history must go from due time to due time without a gap or a repeat.
fn due_times(
    evidence: &Evidence,
    repository: &Repository,
    name: &str,
    minutes: i64,
) -> Vec<String> {
    let step = TimeDelta::minutes(minutes);
    let covered = runs_of(repository, name).filter_map(|run| {
        let missed = run
            .reason
            .as_deref()
            .and_then(|it| it.strip_prefix("Missed ")?.split(' ').next()?.parse().ok());
        let first = run.due_at?;
        Some((0..missed.unwrap_or(1)).map(move |later| first + step * later))
    });
    let times = covered.flatten().counts();
    let first = evidence.since.duration_trunc(step).unwrap() + step;
    let expected = (0..)
        .map(|n| first + step * n)
        .take_while(|time| *time <= evidence.until);
    let count = |time| (time, times.get(&time).copied().unwrap_or(0));
    let wrong = expected.map(count).filter(|(_, count)| *count != 1);
    wrong
        .map(|(time, count)| format!("{name} at {time} is in the history {count} times"))
        .collect()
}

#[derive(Debug)]
struct Count {
    #[expect(dead_code, reason = "it is printed")]
    what: String,
    found: usize,
    least: usize,
    most: usize,
}

fn counts(evidence: &Evidence, repository: &Repository) -> Vec<Count> {
    let mut counts = Vec::new();
    let mut count = |what, found, least, most| {
        counts.push(Count {
            what,
            found,
            least,
            most,
        })
    };
    for (&name, &events) in &repository.record.events {
        count(
            format!("runs of {name}"),
            runs_of(repository, name).count(),
            events,
            events,
        );
    }
    for &id in &repository.record.commands {
        let asked = |run: &&Run| run.request.asked.as_ref().is_some_and(|it| it.id == id);
        count(
            format!("runs for the command {id}"),
            repository.runs.iter().filter(asked).count(),
            1,
            1,
        );
    }

    let issues = repository.issues.iter().map(|it| &it.body);
    let comments = repository.comments.iter().map(|it| &it.body);
    let outputs = issues
        .chain(comments)
        .chain(repository.reviews.iter().map(|it| &it.body))
        .collect_vec();
    let checks = repository
        .check_runs
        .iter()
        .counts_by(|it| (&it.name, &it.external_id, &it.head_sha));
    for run in ["tick", "triage", "review"]
        .into_iter()
        .flat_map(|name| runs_of(repository, name))
    {
        let (mark, due) = (
            format!("output of run {}.", run.id),
            usize::from(run.state == RunState::Succeeded),
        );
        let is_it = |text: &&String| text.starts_with(&mark);
        count(
            mark.clone(),
            outputs.iter().copied().filter(is_it).count(),
            due,
            1,
        );
        // A message in doubt is not sent again.
        count(
            format!("message of run {}", run.id),
            evidence.messages.iter().filter(is_it).count(),
            0,
            1,
        );
    }
    for (check, found) in checks {
        count(format!("check run {check:?}"), found, 1, 1);
    }
    for (diff, pulls) in pulls_of(repository, "change")
        .filter(|it| it.state == "open")
        .counts_by(|it| added(it, "topic-"))
    {
        count(format!("open pull requests with {diff:?}"), pulls, 1, 1);
    }
    let status = repository
        .issues
        .iter()
        .filter(|it| it.title == "Loops status");
    count("status issues".to_owned(), status.count(), 0, 1);
    counts
}

/// Only a budget may keep a run waiting once all is calm.
pub fn is_at_rest(run: &Run) -> bool {
    let is_for_money = run.reason.as_ref().is_some_and(|it| it.contains("budget"));
    run.state.is_finished() || (run.state == RunState::Waiting && is_for_money)
}

fn unfinished(repository: &Repository) -> Vec<String> {
    let runs = repository.runs.iter().filter(|run| !is_at_rest(run));
    let checks = repository
        .check_runs
        .iter()
        .filter(|it| it.status != "completed" && it.name != "loops / agent");
    let runs = runs.map(|run| format!("run {} is still {}: {:?}", run.id, run.state, run.reason));
    runs.chain(checks.map(|it| {
        format!(
            "the check run {} {} is still {}",
            it.name, it.external_id, it.status
        )
    }))
    .collect()
}

fn overruled(repository: &Repository) -> Vec<String> {
    let record = &repository.record;
    let gone = record
        .commits
        .iter()
        .filter(|(_, commit)| !repository.kept_commits.contains(commit));
    let mut found = gone
        .map(|(branch, commit)| format!("{commit} is gone from {branch}"))
        .collect_vec();
    for rejected in
        pulls_of(repository, "change").filter(|pull| record.rejected.contains(&pull.number))
    {
        let is_again = |pull: &&PullRequest| {
            let is_back = pull.number > rejected.number
                || (pull.number == rejected.number && pull.state == "open");
            is_back && added(pull, "topic-") == added(rejected, "topic-")
        };
        let again = pulls_of(repository, "change").filter(is_again);
        found.extend(again.map(|pull| {
            format!(
                "#{} offers the rejected #{} again",
                pull.number, rejected.number
            )
        }));
    }
    found
}

fn unverified(repository: &Repository) -> Vec<String> {
    let is_sound = |pull: &&PullRequest| {
        let files = pull
            .files
            .iter()
            .filter(|file| *file != "by-hand")
            .collect_vec();
        let ([file], [line]) = (&files[..], &added(pull, "topic-")[..]) else {
            return false;
        };
        ["yes", "no"]
            .iter()
            .any(|word| *line == format!("{file}-says-{word}"))
    };
    let unsound = pulls_of(repository, "change").filter(|pull| !is_sound(pull));
    unsound
        .map(|pull| format!("#{} holds {}", pull.number, pull.diff))
        .collect()
}

fn noise(repository: &Repository) -> Vec<String> {
    let mut found = pulls_of(repository, "quiet")
        .map(|pull| format!("#{} for no change", pull.number))
        .collect_vec();
    let replies = repository
        .comments
        .iter()
        .filter(|it| it.number == CHORES && it.author.ends_with("[bot]"));
    let (replies, commands) = (replies.count(), repository.record.commands.len());
    if replies != commands {
        found.push(format!("{replies} replies to {commands} commands"));
    }
    found
}
