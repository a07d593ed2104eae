//! From a job to a proposal, with real git and the real sandbox.

mod checking;
mod checkouts;
mod command_line;
mod objects;
mod prompting;
mod proposing;
mod remotes;
mod setup;
mod snapshots;
mod stopping;
mod toolchains;

use loops::run::{Job, Outcome, Proposal, Target};

use crate::support::host::Bench;

/// A `run:` loop with these other keys.
fn script(bench: &Bench, keys: &str, script: &str) -> Job {
    bench.job(&format!("run: {}\n{keys}", serde_json::json!(script)))
}

/// The report of a script that must not fail.
async fn output_of(bench: &Bench, keys: &str, text: &str) -> String {
    report(bench.run(script(bench, keys, text)).await)
}

fn report(proposal: Proposal) -> String {
    assert!(
        !matches!(proposal.outcome, Outcome::Failed(_)),
        "{:?}",
        proposal.outcome
    );
    proposal.report
}

#[track_caller]
fn reason(proposal: &Proposal) -> &str {
    match &proposal.outcome {
        Outcome::Failed(failure) => &failure.reason,
        other => panic!("the run did not fail: {other:?}, {}", proposal.report),
    }
}

#[track_caller]
fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

#[track_caller]
fn assert_done(proposal: &Proposal) {
    assert_eq!(proposal.outcome, Outcome::Done, "{:#?}", proposal.notes);
}

fn paths(bench: &Bench, proposal: &Proposal, change: usize) -> Vec<String> {
    bench
        .changed(proposal, change)
        .into_iter()
        .map(|(path, _)| path)
        .collect()
}

fn keys(proposal: &Proposal) -> Vec<&str> {
    let keys = proposal.changes.iter().map(|change| match &change.target {
        Target::PullRequest { key, .. } => key.as_str(),
        Target::Commit { .. } => "(commit)",
    });
    keys.collect()
}

/// One bench with overlays and one with copies.
fn both_ways(files: &[(&str, &str)]) -> [Bench; 2] {
    [true, false].map(|overlay| {
        let mut bench = Bench::new(files);
        bench.settings.sandbox.overlay = overlay;
        bench
    })
}

/// Runs `script` on the host, in `folder`.
fn shell(folder: &std::path::Path, script: &str) {
    let mut bash = std::process::Command::new("bash");
    bash.args(["-e", "-c", script])
        .current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = bash.output().unwrap();
    assert!(
        output.status.success(),
        "{script}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}
