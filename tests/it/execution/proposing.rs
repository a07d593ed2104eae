//! How changes and outputs become a proposal.

use loops::run::{Output, Subject};
use serde_json::json;

use super::*;

const SEVERAL: &str = "outputs: {pull-requests: {per-run: 3}}";

fn propose(key: &str, paths: &[&str]) -> String {
    let arguments =
        json!({"key": key, "title": format!("About {key}"), "body": "Why", "paths": paths});
    format!("loops tool propose_pull_request '{arguments}' > /dev/null\n")
}

fn pull_request() -> Option<Subject> {
    Some(Subject::PullRequest {
        number: 7,
        head_branch: "topic".into(),
        base_branch: "main".into(),
        fork: false,
    })
}

#[tokio::test]
async fn a_command_has_one_key_and_its_output_is_the_report() {
    let bench = Bench::new(&[("a", "1\n")]);
    let mut job = script(
        &bench,
        "description: Count on",
        "echo 2 > a; echo counted; echo noise >&2",
    );
    let proposal = bench.run(job.clone()).await;
    assert_done(&proposal);
    assert_eq!(
        bench.changed(&proposal, 0),
        [("a".into(), Some("2\n".into()))]
    );
    assert_eq!(proposal.report, "counted");
    assert!(
        matches!(&proposal.changes[0].target, Target::PullRequest { key, title, .. } if key == "update" && title == "Count on")
    );

    job.occasion.subject = Some(Subject::Release {
        tag: "v1.0 ../~final.lock".into(),
    });
    assert_eq!(
        keys(&bench.run(job.clone()).await),
        ["release-v1-0-final-lock"]
    );
    job.continues = Some("standing".into());
    assert_eq!(keys(&bench.run(job).await), ["standing"]);
}

#[tokio::test]
async fn no_change_is_nothing_to_do_unless_it_finishes_with_a_report() {
    let bench = Bench::new(&[]);
    let finish = |outcome: &str| {
        format!(
            "loops tool finish '{}'",
            json!({"outcome": outcome, "report": "Seen it all"})
        )
    };
    assert_eq!(
        bench.run(script(&bench, "", "echo fine")).await.outcome,
        Outcome::NothingToDo
    );
    let done = bench.run(script(&bench, "", &finish("done"))).await;
    assert_eq!(
        (done.outcome, done.report.as_str()),
        (Outcome::Done, "Seen it all")
    );
    assert_holds(
        reason(&bench.run(script(&bench, "", &finish("failed"))).await),
        "Seen it all",
    );

    let stray = bench
        .run(script(
            &bench,
            "",
            &format!("touch scratch; {}", finish("nothing-to-do")),
        ))
        .await;
    assert_eq!(
        (stray.outcome, stray.changes.len()),
        (Outcome::NothingToDo, 0)
    );
    assert_holds(&stray.notes[0], "`scratch`");
}

#[tokio::test]
async fn several_proposals_share_the_changes_out() {
    let bench = Bench::new(&[("docs/old.md", "1\n")]);
    let change =
        "rm docs/old.md; mkdir app; touch docs/new.md 'app/[id].ts' app/x.rs docs/stray stray\n";
    let calls = [
        propose("docs", &["docs", "!docs/stray"]),
        propose("code", &["app/[id].ts", "**/*.rs"]),
        propose("idle", &["none"]),
    ];
    let proposal = bench
        .run(script(
            &bench,
            SEVERAL,
            &format!("{change}{}", calls.concat()),
        ))
        .await;
    assert_done(&proposal);
    assert_eq!(keys(&proposal), ["docs", "code"]);
    assert_eq!(paths(&bench, &proposal, 0), ["docs/new.md", "docs/old.md"]);
    assert_eq!(paths(&bench, &proposal, 1), ["app/[id].ts", "app/x.rs"]);
    assert_holds(
        &proposal.notes[0],
        "left out, as no pull request or commit takes it: `docs/stray`, `stray`",
    );
    assert_holds(&proposal.notes[1], "`idle`");

    let overlapping = [
        change,
        &propose("docs", &["docs"]),
        &propose("text", &["**/*.md"]),
    ]
    .concat();
    assert_holds(
        reason(&bench.run(script(&bench, SEVERAL, &overlapping)).await),
        "both name `docs/new.md`",
    );
}

#[tokio::test]
async fn unasked_changes_go_only_where_the_loop_may_put_them() {
    let bench = Bench::new(&[]);
    let mut job = script(&bench, "outputs: commits", "touch a");
    assert_eq!(bench.run(job.clone()).await.outcome, Outcome::NothingToDo);
    job.occasion.subject = pull_request();
    assert_eq!(keys(&bench.run(job).await), ["(commit)"]);
}

#[tokio::test]
async fn a_change_outside_paths_fails_the_run_and_keeps_its_patch() {
    let bench = Bench::new(&[]);
    let proposal = bench
        .run(script(
            &bench,
            "outputs: {pull-requests: {paths: '*.md'}}",
            "touch a.md b.rs",
        ))
        .await;
    assert_holds(reason(&proposal), "touches `b.rs`");
    assert_eq!(paths(&bench, &proposal, 0), ["a.md", "b.rs"]);
}

#[tokio::test]
async fn outputs_are_carried_but_a_plan_keeps_only_its_report() {
    let bench = Bench::new(&[]);
    let comments = r#"touch a; loops tool propose_comment '{"issue": 3, "body": "Hello"}' > /dev/null 2>&1 || true; echo The plan"#;
    let proposal = bench.run(script(&bench, "", comments)).await;
    assert!(matches!(&proposal.outputs[..], [Output::Comment(comment)] if comment.body == "Hello"));

    bench.host.state().permissions = None;
    let plan = bench
        .run(script(
            &bench,
            "permissions: plan\nverify: 'false'",
            comments,
        ))
        .await;
    assert_done(&plan);
    assert_eq!(
        (plan.changes.len(), plan.outputs.len(), plan.report.as_str()),
        (0, 0, "The plan")
    );
}

#[tokio::test]
async fn commands_see_the_run_in_variables() {
    let bench = Bench::new(&[]);
    let shows = r#"echo "$LOOPS_LOOP $LOOPS_RUN $LOOPS_LAST_COMMIT $LOOPS_LAST_TIME $COLOUR"; cat "$LOOPS_EVENT_FILE""#;
    let mut job = script(&bench, "env: {COLOUR: red}", shows);
    assert_eq!(report(bench.run(job.clone()).await), "tidy 1   red\n{}");
    job.past.last_commit = Some("abc".into());
    job.past.last_time = Some("2027-01-04T09:00:00Z".parse().unwrap());
    job.occasion.event = json!({"title": "$(touch x)"});
    let expected = "tidy 1 abc 2027-01-04T09:00:00Z red\n{\"title\":\"$(touch x)\"}";
    assert_eq!(report(bench.run(job).await), expected);
}

#[tokio::test]
async fn paths_may_be_absolute_and_ones_that_name_nothing_lose_no_work() {
    let bench = Bench::new(&[]);
    let run = |path| {
        bench.run(script(
            &bench,
            "",
            &format!("touch a\n{}", propose("topic", &[path])),
        ))
    };
    for path in ["/workspace/a", "./a", "/workspace", "."] {
        assert_eq!(paths(&bench, &run(path).await, 0), ["a"], "{path}");
    }
    let missed = run("b").await;
    assert_holds(reason(&missed), "name none of the changed files: `a`");
    assert_eq!(paths(&bench, &missed, 0), ["a"]);
}

#[tokio::test]
async fn nothing_to_do_posts_no_comment_and_a_failure_keeps_its_outputs() {
    let bench = Bench::new(&[]);
    let comment = r#"loops tool propose_comment '{"issue": 1, "body": "All is well"}'"#;
    let quiet = format!(r#"{comment}; loops tool finish '{{"outcome": "nothing-to-do"}}'"#);
    let quiet = bench.run(script(&bench, "", &quiet)).await;
    assert_eq!(
        (quiet.outcome, quiet.outputs.len()),
        (Outcome::NothingToDo, 0)
    );

    let failed = bench
        .run(script(&bench, "", &format!("{comment}; false")))
        .await;
    assert_holds(reason(&failed), "code 1");
    assert_eq!(failed.outputs.len(), 1);
}

#[tokio::test]
async fn a_private_report_does_not_become_a_public_pull_requests_text() {
    let bench = Bench::new(&[]);
    let mut job = script(
        &bench,
        "",
        r#"touch a; loops tool finish '{"outcome": "done", "report": "For the owner"}'"#,
    );
    job.keeps_report_private = true;
    let proposal = bench.run(job).await;
    assert!(!format!("{:?}", proposal.changes[0]).contains("For the owner"));
}
