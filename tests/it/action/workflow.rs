//! `loops init --action`, and actionlint on every workflow.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use insta::assert_snapshot;
use loops::authoring::{WORKFLOW_PATH, Workflow, gallery};
use loops::config::{Scope, parse};
use loops::trigger::EventName;
use tempfile::TempDir;

use super::PROGRAM;
use super::runner::ACTION;

fn workflow(file: &str) -> String {
    let loops = parse(file, Scope::Repository).unwrap();
    let made = Workflow::new(
        &loops,
        "acme/loops@v1",
        &["CI: all".to_owned()],
        "2027-01-04T12:00:00Z".parse().unwrap(),
    );
    assert_eq!(made.missing_from(&made.to_string()), [""; 0]);
    made.to_string()
}

fn crons(keys: &str) -> Vec<String> {
    let text = workflow(&format!("loops: {{a: {{run: x, {keys}}}}}"));
    let lines = text
        .lines()
        .filter_map(|line| line.strip_prefix("    - cron: "));
    lines
        .filter(|cron| !cron.contains("*/6"))
        .map(|cron| cron.trim_matches('"').to_owned())
        .collect()
}

fn init(folder: &Path, more: &[&str]) -> Output {
    Command::new(PROGRAM)
        .args(["init", "--action"])
        .args(more)
        .current_dir(folder)
        .output()
        .unwrap()
}

#[test]
fn the_workflow_has_the_triggers_that_the_file_needs() {
    let file = "timezone: Europe/Berlin\nloops:\n  a: {schedule: weekdays at 9am, prompt: x}\n  b: {on: [issue.opened, checks.failed], prompt: x}\n  c: {on: push, run: x, enabled: false}\n";
    assert_snapshot!(workflow(file), @r#"
    # Written by `loops init --action`. Run that again when a loop gets a new schedule or event.
    name: Loops

    on:
      # In UTC, for winter and summer time. Loops itself works out what is due.
      schedule:
        - cron: "0 7,8 * * 1,2,3,4,5"
        - cron: "41 */6 * * *"
      check_suite:
        types: [completed]
      issue_comment:
        types: [created]
      issues:
        types: [opened]
      pull_request_target:
        paths: [.loops.yaml, .loops.yml]
        types: [closed, opened, synchronize]
      push:
        paths: [.github/workflows/loops.yml, .loops.yaml, .loops.yml]
      workflow_run:
        types: [completed]
        workflows: ["CI: all"]
      workflow_dispatch:
        inputs:
          loop:
            description: The loop to run now; leave it empty to run what is due
          issue:
            description: The number of an issue or pull request to run it on
          words:
            description: Instructions for this run only

    permissions:
      actions: read # the logs of failed checks
      checks: write # each run's report, and the preview of a change to the loops
      contents: write # branches, and the state in refs/loops/state
      issues: write # answers to commands, and the status issue
      pull-requests: write

    jobs:
      loops:
        if: >-
          (github.event_name != 'push' || github.ref_name == github.event.repository.default_branch) &&
          (github.event_name != 'issue_comment' || contains(github.event.comment.body, '/loop')) &&
          (github.event_name != 'pull_request_target' || github.event.action != 'closed' || (github.event.pull_request.merged && startsWith(github.head_ref, 'loops-file/delete-'))) &&
          github.event.check_suite.conclusion != 'success' && github.event.workflow_run.conclusion != 'success'
        runs-on: ubuntu-latest
        steps:
          # Loops fetches the code itself and runs it only in its sandbox. Do not check out a pull request here.
          - uses: acme/loops@v1
            with:
              anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
              openai-api-key: ${{ secrets.OPENAI_API_KEY }}
              loop: ${{ inputs.loop }}
              issue: ${{ inputs.issue }}
              words: ${{ inputs.words }}
    "#);
}

#[test]
fn what_an_old_condition_or_permission_shuts_out_is_missing() {
    let old = workflow("loops: {a: {run: x, on: pr.opened}}");
    for (keys, missing) in [
        ("run: x, on: issue.commented", "comments without /loop"),
        ("run: x, on: pr.merged", "merged pull requests"),
        ("prompt: x", "actions: read"),
    ] {
        let loops = parse(&format!("loops: {{a: {{{keys}}}}}"), Scope::Repository).unwrap();
        let needed = Workflow::new(&loops, "", &[], chrono::Utc::now());
        assert_eq!(needed.missing_from(&old), [missing]);
    }
}

#[test]
fn its_times_cover_both_seasons_and_little_else() {
    assert_eq!(
        crons("schedule: Mondays at 1am, timezone: Europe/Berlin"),
        ["0 0,23 * * 0,1"]
    );
    assert_eq!(crons("schedule: monthly on the 15th"), ["0 9 15 * *"]);
    assert_eq!(
        crons("schedule: daily at 9:58 and 17:30"),
        ["0 10 * * *", "30 17 * * *"]
    );
    assert_eq!(crons("schedule: every 30 minutes"), ["0,30 * * * *"]);
    assert_eq!(crons("on: push"), [""; 0]);
}

#[test]
fn actionlint_passes_every_workflow() {
    let folder = TempDir::new().unwrap();
    let events = EventName::FIXED
        .map(|(name, _)| name)
        .join(", ")
        .replace("issue.matches, ", "");
    let every_event =
        format!("loops: {{a: {{run: x, schedule: every 7 hours, on: [{events}, dispatch.x]}}}}");
    let files = gallery()
        .into_iter()
        .map(|template| template.text)
        .chain(["", &every_event]);
    let mut paths: Vec<_> = fs::read_dir(format!("{ACTION}/.github/workflows"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    for (index, file) in files.enumerate() {
        paths.push(folder.path().join(format!("{index}.yml")));
        fs::write(paths.last().unwrap(), workflow(file)).unwrap();
    }
    let search = format!(
        "{ACTION}/tests/tools/actionlint/bin:{}",
        std::env::var("PATH").unwrap()
    );
    let linted = Command::new("actionlint")
        .env("PATH", search)
        .args(&paths)
        .output()
        .expect("actionlint is missing: run script/bootstrap");
    assert!(
        linted.status.success(),
        "{}",
        String::from_utf8_lossy(&[linted.stdout, linted.stderr].concat())
    );
}

#[test]
fn writing_it_again_changes_the_triggers_and_keeps_the_steps() {
    let folder = TempDir::new().unwrap();
    let (path, root) = (folder.path().join(WORKFLOW_PATH), folder.path());
    let first = init(root, &[]);
    assert!(
        String::from_utf8_lossy(&first.stdout).contains("replace OWNER/loops"),
        "{first:?}"
    );
    let own_step = "      - run: echo mine\n";
    fs::write(&path, fs::read_to_string(&path).unwrap() + own_step).unwrap();
    fs::write(path.with_file_name("ci.yml"), "name: Tests\non: push\n").unwrap();

    assert!(
        init(root, &["ci-diagnosis", "--uses", "acme/loops@v1"])
            .status
            .success()
    );
    let text = fs::read_to_string(&path).unwrap();
    assert!(
        text.contains("workflows: [Tests]")
            && text.contains("uses: acme/loops@v1")
            && text.ends_with(own_step),
        "{text}"
    );
}

#[test]
fn somebody_elses_workflow_is_replaced_only_by_force() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(WORKFLOW_PATH);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "name: Mine\n").unwrap();
    assert!(!init(folder.path(), &[]).status.success());
    assert_eq!(fs::read_to_string(&path).unwrap(), "name: Mine\n");
    assert!(init(folder.path(), &["--force"]).status.success());
    assert!(fs::read_to_string(&path).unwrap().contains("name: Loops"));
}
