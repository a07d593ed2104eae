//! What holds from one job to the next, and between jobs that run at once.

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use loops::run::RunState;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::Team;
use super::runner::{Ended, Job};
use crate::support::github::Fault;
use crate::support::model::{Act, Gate};
use crate::support::scene::{poll, within};

const DAILY: &str = "loops:\n  stamp:\n    schedule: every 3 days\n    run: date +%N > stamp.txt\n";

async fn together(jobs: impl IntoIterator<Item = Job>) -> Vec<String> {
    let ended = join_all(jobs.into_iter().map(Job::run)).await;
    let mut states: Vec<_> = ended
        .into_iter()
        .flat_map(|ended| ended.passed().states())
        .collect();
    states.sort();
    states
}

/// Starts `job`, and sends it `signal` while its agent waits for the model.
async fn interrupt(team: &Team, job: Job, signal: Signal) -> Ended {
    let (gate, process) = (Gate::default(), job.process());
    team.model.then([Act::wait(&gate)]);
    let send = async {
        within("a model call", gate.reached()).await;
        kill_process(
            Pid::from_raw(process.borrow().unwrap().cast_signed()).unwrap(),
            signal,
        )
        .unwrap();
    };
    tokio::join!(job.run(), send).0
}

#[tokio::test]
async fn jobs_at_once_run_a_due_time_once() {
    let team = Team::with(DAILY).await;
    assert_eq!(
        team.tick_at(Utc::now() - TimeDelta::days(3))
            .await
            .runs
            .len(),
        0
    );
    let states = together([(); 3].map(|()| team.job("schedule", json!({})))).await;
    assert_eq!(states, ["succeeded"]);
    assert_eq!(team.repo.pulls().len(), 1);
}

#[tokio::test]
async fn late_jobs_run_once_and_account_for_what_was_missed() {
    let team = Team::with(DAILY).await;
    let now = Utc::now();
    team.tick_at(now - TimeDelta::days(9)).await;
    let runs = team.tick_at(now).await.runs;
    assert_eq!(
        runs.iter().map(|run| run.state).collect::<Vec<_>>(),
        [RunState::Skipped, RunState::Succeeded]
    );
    assert!(
        runs[0]
            .reason
            .as_ref()
            .unwrap()
            .starts_with("Missed 2 due times")
    );
    assert_eq!(team.tick_at(now).await.runs.len(), 0);
}

#[tokio::test]
async fn jobs_at_once_pass_no_cap() {
    let team = Team::with("loops:\n  fix:\n    on: issue.opened\n    run: date +%N > stamp.txt\n    outputs: {pull-requests: {per-day: 2}}\n").await;
    let jobs = ["a", "b", "c", "d"].map(|title| {
        team.repo.open_issue("writer", title, "");
        team.job_for("issues.opened")
    });
    assert_eq!(together(jobs).await.len(), 4);
    assert_eq!(team.repo.pulls().len(), 2);
    assert!(!team.state().contains("claim-"), "{}", team.state());
}

#[tokio::test]
async fn a_job_waits_for_the_money_that_another_holds() {
    let team = Team::with(
        "loops:\n  think:\n    prompt: Think.\n    overlap: allow\n    budget: {run: 1, day: 1}\n",
    )
    .await;
    let [first, second] = ["a", "b"].map(|title| {
        let issue = team.repo.open_issue("writer", title, "");
        team.repo.comment("writer", issue, "/loops run think");
        team.job_for("issue_comment.created")
    });
    let gate = Gate::default();
    team.model.then([Act::wait(&gate)]);
    let first = tokio::spawn(first.run());
    within("a model call", gate.reached()).await;
    assert!(
        team.state().contains(r#""amount":1000000,"held":1"#),
        "held before the first call: {}",
        team.state()
    );

    let second = tokio::spawn(second.run());
    let is_waiting = async || {
        team.repo
            .replies(2)
            .into_iter()
            .find(|reply| reply.body.contains("waits for runs that hold"))
    };
    within("the second run to wait", poll(is_waiting)).await;
    assert_eq!(team.model.requests().len(), 1);
    gate.open();
    for job in [first, second] {
        assert_eq!(job.await.unwrap().passed().states(), ["nothing-to-do"]);
    }
}

#[tokio::test]
async fn a_no_sticks() {
    let team = Team::with("loops:\n  fmt:\n    run: echo new > new.txt\n").await;
    team.dispatch("fmt").run().await.passed();
    team.repo.close("writer", 1);
    team.repo.push("writer", &[("other.txt", "moved on")]);
    team.dispatch("fmt").run().await.passed();
    assert_eq!(
        team.repo
            .pulls()
            .iter()
            .map(|pull| pull.state)
            .collect::<Vec<_>>(),
        ["closed"]
    );
}

#[tokio::test]
async fn failures_add_up_across_jobs_in_one_status_issue() {
    let team = Team::with("loops:\n  bad:\n    run: exit 3\n    overlap: allow\n").await;
    let ended = join_all([(); 5].map(|()| team.dispatch("bad").run())).await;
    assert!(
        ended
            .iter()
            .all(|ended| !ended.ok && ended.states() == ["failed"]),
        "{ended:?}"
    );
    assert_eq!(team.repo.issues().len(), 1);
    assert!(team.state().contains(r#""failures":5"#), "{}", team.state());
}

#[tokio::test]
async fn a_cancelled_job_gives_back_what_it_held() {
    let team = Team::with("loops:\n  think:\n    prompt: Think.\n").await;
    let ended = interrupt(&team, team.dispatch("think"), Signal::INT).await;
    assert_eq!(ended.states(), ["cancelled"]);
    assert!(
        !team.state().contains(r#""held":1"#) && !team.state().contains("claim-"),
        "{}",
        team.state()
    );
}

#[tokio::test]
async fn a_command_in_one_job_cancels_a_run_in_another() {
    let team = Team::with("loops:\n  think:\n    prompt: Think.\n").await;
    let gate = Gate::default();
    team.model.then([Act::wait(&gate)]);
    let working = tokio::spawn(team.dispatch("think").run());
    within("a model call", gate.reached()).await;
    team.repo.comment(
        "writer",
        team.repo.open_issue("writer", "Stop", ""),
        "/loops cancel 1",
    );
    team.job_for("issue_comment.created").run().await.passed();
    let ended = within("the run to end", working).await.unwrap().passed();
    assert_eq!(ended.runs()[0]["reason"], "Cancelled by writer.");
}

#[tokio::test]
async fn a_killed_job_counts_in_full_and_blocks_nothing_for_long() {
    let team = Team::with(
        "loops:\n  think:\n    schedule: every 30 minutes\n    prompt: Think.\n    budget: 2\n",
    )
    .await;
    assert!(
        !interrupt(&team, team.dispatch("think"), Signal::KILL)
            .await
            .ok
    );
    let runs = team.tick_at(Utc::now() + TimeDelta::minutes(30)).await.runs;
    assert_eq!(runs.last().unwrap().state, RunState::NothingToDo);
    assert!(
        team.state().contains(r#""amount":2000000,"held":0"#),
        "{}",
        team.state()
    );
}

#[tokio::test]
async fn a_write_of_the_state_that_gets_no_answer_is_not_made_twice() {
    let team = Team::with("loops:\n  once:\n    run: echo hello\n").await;
    team.github
        .on("POST */git-receive-pack")
        .after_effect()
        .times(3)
        .fail(Fault::Status(502));
    assert_eq!(team.dispatch("once").run().await.passed().runs().len(), 1);
    assert!(
        team.state().contains(r#""runs_started":1"#) && team.state().contains(r#""turn":null"#),
        "{}",
        team.state()
    );
}

#[tokio::test]
async fn a_state_that_cannot_be_understood_is_left_alone() {
    let team = Team::with(DAILY).await;
    for (state, words) in [
        (r#"{"format": 99, "rows": []}"#, "newer Loops"),
        ("{", "is damaged"),
    ] {
        let commit = team
            .repo
            .push_to("writer", "scratch", &[("state.json", state)]);
        let git = git2::Repository::open_bare(team.repo.git_dir()).unwrap();
        git.reference("refs/loops/state", commit.parse().unwrap(), true, "")
            .unwrap();
        let ended = team.dispatch("stamp").run().await;
        assert!(!ended.ok && ended.summary.contains(words), "{ended:?}");
        assert_eq!(team.state(), state);
    }
}

#[tokio::test]
async fn the_merge_of_a_deletion_takes_the_memory_and_the_history() {
    let team = Team::with("loops:\n  tidy:\n    prompt: Tidy up.\n").await;
    team.model.then([
        Act::tool("remember", json!({"notes": "A note."})),
        Act::finish("nothing-to-do", "A report."),
    ]);
    team.dispatch("tidy").run().await.passed();
    let issue = team.repo.open_issue("writer", "Chores", "");
    team.repo.comment("writer", issue, "/loops delete tidy");
    team.job_for("issue_comment").run().await.passed();
    let pull = team.repo.pulls().remove(0);
    assert!(
        pull.head.starts_with("loops-file/delete-"),
        "the workflow's condition needs this"
    );
    team.repo.merge("writer", pull.number);
    let kept = || ["A note.", "A report."].map(|text| team.state().contains(text));

    team.job_for("push").run().await.passed();
    assert_eq!(kept(), [true; 2]);
    let closed = team.github.last_event("pull_request.closed");
    team.job("pull_request_target", closed).run().await.passed();
    assert_eq!(kept(), [false; 2]);
}
