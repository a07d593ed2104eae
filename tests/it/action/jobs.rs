//! One job at a time, from the first step of `action.yml` to what people see.

use serde_json::json;

use super::Team;
use crate::support::model::{Act, KEY};

const TIDY: &str = "loops:\n  tidy:\n    prompt: Tidy up.\n    verify: test -f tidy.txt\n";

#[tokio::test]
async fn a_manual_dispatch_ends_in_a_draft_pull_request() {
    let team = Team::with(TIDY).await;
    team.model.then([
        Act::write("tidy.txt", "tidy\n"),
        Act::propose_pull_request("tidy", "Tidy up", "All tidy."),
        Act::finish("done", "One file."),
    ]);
    let words = "Mind \"$(touch oops)\" and `this`.";
    let ended = team
        .dispatch("tidy")
        .input("words", words)
        .run()
        .await
        .passed();

    let pull = team.repo.pull(1);
    assert!(pull.draft);
    assert_eq!(
        (&*pull.author, &*pull.head, &pull.files[..]),
        (
            "github-actions[bot]",
            "loops/tidy/tidy",
            &["tidy.txt".to_owned()][..]
        )
    );
    assert_eq!(
        team.repo.check("loops / tidy").conclusion.as_deref(),
        Some("success")
    );
    assert!(team.model.requests()[0].mentions(words));
    assert_eq!(ended.states(), ["succeeded"]);
    assert!(
        ended.outputs["pull-requests"].ends_with("/acme/widgets/pull/1\"]"),
        "{ended:?}"
    );
    assert!(ended.outputs["cost-usd"].parse::<f64>().unwrap() > 0.0);
    assert!(
        ended.summary.contains("Opened pull request #1") && ended.summary.contains("One file."),
        "{}",
        ended.summary
    );
    assert!(
        ![ended.log, ended.summary, team.state()]
            .concat()
            .contains(KEY)
    );
}

#[tokio::test]
async fn an_event_starts_the_loops_that_wait_for_it_and_no_other_leaves_a_trace() {
    let team = Team::with("loops:\n  greet:\n    on: issue.opened\n    run: loops tool propose_comment '{\"body\":\"Hello\"}'\n").await;
    let issue = team.repo.open_issue("writer", "It crashes", "Always.");
    team.job_for("issues.opened").run().await.passed();
    assert!(team.repo.replies(issue)[0].body.starts_with("Hello"));

    let state = team.repo.sha("refs/loops/state");
    team.repo.push("writer", &[("other.txt", "x")]);
    team.repo.close("writer", issue);
    team.github.forget_requests();
    let ended = team.job_for("issues.closed").run().await.passed();
    assert_eq!(
        (ended.summary.trim(), team.github.writes().len()),
        ("No loop ran.", 0)
    );
    assert_eq!(team.repo.sha("refs/loops/state"), state);
}

#[tokio::test]
async fn slash_commands_work_for_writers_and_last() {
    let team = Team::with("loops:\n  fmt:\n    on: push\n    run: date > date.txt\n").await;
    let issue = team.repo.open_issue("writer", "Chores", "");
    for (who, command) in [
        ("stranger", "/loops run fmt"),
        ("writer", "/loops pause fmt"),
        ("writer", "/loops remember fmt Be brief."),
    ] {
        team.repo.comment(who, issue, command);
        assert_eq!(
            team.job_for("issue_comment.created")
                .run()
                .await
                .passed()
                .runs()
                .len(),
            0
        );
    }
    assert_eq!(team.repo.replies(issue).len(), 2);
    assert!(team.repo.pulls()[0].diff.contains("+      - Be brief."));

    team.repo.push("writer", &[("other.txt", "x")]);
    assert_eq!(
        team.job_for("push").run().await.passed().states(),
        ["skipped"]
    );
}

#[tokio::test]
async fn a_failed_workflow_is_a_failed_check() {
    let team = Team::with("loops:\n  why:\n    on: checks.failed\n    run: echo looked\n").await;
    team.repo.fail_ci("main", "test", "boom");
    let suite = &team.github.last_event("check_suite.completed");
    let (run, id) = (&suite["check_suite"], &suite["check_suite"]["id"]);
    let payload = json!({
        "action": "completed", "repository": suite["repository"], "sender": suite["sender"],
        "workflow_run": {"check_suite_id": id, "conclusion": "failure", "head_branch": "main", "head_sha": run["head_sha"]},
    });
    assert_eq!(
        team.job("workflow_run", payload.clone())
            .run()
            .await
            .passed()
            .runs()
            .len(),
        1
    );
    assert_eq!(
        team.job("workflow_run", payload)
            .run()
            .await
            .passed()
            .runs()
            .len(),
        0,
        "once for a commit"
    );
}

#[tokio::test]
async fn a_forks_file_is_previewed_and_never_obeyed() {
    let team = Team::with(TIDY).await;
    team.repo.make_public();
    let theirs = "loops:\n  mine:\n    on: pr.opened\n    outsiders: true\n    run: echo mine\n";
    team.repo
        .open_pull_from_fork("stranger", "Mine", &[(".loops.yml", theirs)]);
    let ended = team
        .job(
            "pull_request_target",
            team.github.last_event("pull_request.opened"),
        )
        .run()
        .await
        .passed();
    assert_eq!(ended.runs().len(), 0);
    assert!(
        team.repo
            .check("loops / .loops.yml")
            .summary
            .contains("Adds `mine`")
    );
}

#[tokio::test]
async fn work_that_needs_approval_is_not_published_and_the_summary_says_so() {
    let team =
        Team::with("loops:\n  careful:\n    permissions: ask\n    run: echo new > new.txt\n").await;
    let ended = team.dispatch("careful").run().await.passed();
    assert_eq!(team.repo.pulls().len(), 0);
    assert!(
        ended.summary.contains("cannot ask for approval") && ended.summary.contains("+new"),
        "{}",
        ended.summary
    );
}

#[tokio::test]
async fn a_public_repository_shows_and_keeps_nothing_that_a_run_wrote() {
    let team = Team::with(TIDY).await;
    let remember = Act::tool("remember", json!({"notes": "hush: a note"}));
    team.model.then([
        remember.clone(),
        Act::finish("done", "hush: a report"),
        Act::say(""),
    ]);
    team.dispatch("tidy").run().await.passed();
    assert!(team.state().contains("hush: a note"));

    team.repo.make_public();
    team.model
        .then([remember, Act::finish("failed", "hush: a reason")]);
    let ended = team.dispatch("tidy").run().await;
    assert!(
        !ended.ok && ended.summary.contains("`report: public`"),
        "{ended:?}"
    );
    let everything = format!(
        "{ended:?}{}{}",
        team.state(),
        team.repo.show_all().replace("hush: a report", "")
    );
    assert!(!everything.contains("hush"), "{everything}");
}

#[tokio::test]
async fn an_apps_token_publishes_as_that_app() {
    let team = Team::with("loops:\n  fmt:\n    run: echo new > new.txt\n").await;
    team.github.install("acme");
    for state in ["succeeded", "succeeded"] {
        let job = team
            .dispatch("fmt")
            .input("github-token", &team.github.installation_token("acme"))
            .input("app-slug", "loops");
        assert_eq!(job.run().await.passed().states(), [state]);
    }
    let authors: Vec<_> = team
        .repo
        .pulls()
        .into_iter()
        .map(|pull| pull.author)
        .collect();
    assert_eq!(authors, [team.github.bot()]);
}

#[tokio::test]
async fn mistakes_fail_the_job_with_their_fix_and_spend_nothing() {
    let team = Team::with(TIDY).await;
    let read_only = team
        .repo
        .actions_token_with(&[("contents", "read"), ("metadata", "read")]);
    for (job, words) in [
        (team.dispatch("tidy").token(&read_only), "contents: write"),
        (team.dispatch("tiddy"), "Did you mean `tidy`?"),
        (
            team.dispatch("tidy").input("issue", "twelve"),
            "must be the number",
        ),
        (
            team.dispatch("tidy").input("settings", "modle = 'x'"),
            "`model`",
        ),
    ] {
        let ended = job.run().await;
        assert!(!ended.ok && ended.log.contains(words), "{ended:?}");
    }
    assert_eq!(team.model.requests().len(), 0);
}

#[tokio::test]
async fn a_push_warns_of_triggers_that_the_workflow_lacks() {
    let team = Team::with(TIDY).await;
    let loops = loops::config::parse(TIDY, loops::config::Scope::Repository).unwrap();
    let workflow =
        loops::authoring::Workflow::new(&loops, "acme/loops@v1", &[], chrono::Utc::now())
            .to_string();
    team.repo
        .push("writer", &[(".github/workflows/loops.yml", &workflow)]);
    assert!(
        !team
            .job_for("push")
            .run()
            .await
            .passed()
            .log
            .contains("::warning::")
    );
    team.repo.push(
        "writer",
        &[(
            ".loops.yml",
            &format!("{TIDY}    on: issue.opened\n    schedule: daily\n"),
        )],
    );
    let ended = team.job_for("push").run().await.passed();
    assert!(
        ended
            .log
            .contains("lacks triggers that the loops need (issues; cron: 0 9 * * *)"),
        "{}",
        ended.log
    );
}
