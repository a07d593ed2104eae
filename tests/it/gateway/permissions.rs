//! What each mode lets through, holds for a person, or refuses.

use loops::config::{OutputKind, Permissions};
use loops::policy::{Grants, Verdict, is_protected, verdict_on_proposal};
use loops::run::{Change, Comment, Decision, Effect, McpTool, Output, Proposal, Reading, Target};
use serde_json::json;

use super::harness::*;

fn tool(name: &str, effect: Effect) -> McpTool {
    McpTool {
        server: "tracker".into(),
        name: name.into(),
        description: String::new(),
        input_schema: json!({"type": "object"}),
        effect,
    }
}

async fn with_tracker(mode: Permissions) -> Run {
    job_with_tracker(&job_with("run: make"), mode).await
}

async fn job_with_tracker(job: &loops::run::Job, mode: Permissions) -> Run {
    let run = Run::of(job, &no_settings()).await;
    run.host.update(|host| {
        host.permissions = Some(mode);
        host.mcp_tools = vec![
            tool("look", Effect::ReadOnly),
            tool("add", Effect::Additive),
            tool("wipe", Effect::Destructive),
        ];
    });
    run
}

/// What happens to a call of each tool, when nobody approves.
async fn fates(run: &Run) -> Vec<&'static str> {
    let mut fates = Vec::new();
    for name in ["tracker__look", "tracker__add", "tracker__wipe"] {
        run.host.state().decisions = [Decision::Denied {
            why: "not today".into(),
        }]
        .into();
        fates.push(match run.tool(name, json!({})).await {
            Ok(_) => "called",
            Err(why) if why == "the call was not approved: not today" => "asked",
            Err(_) => "refused",
        });
    }
    let called = std::mem::take(&mut run.host.state().mcp_calls).len();
    assert_eq!(
        called,
        fates.iter().filter(|fate| **fate == "called").count()
    );
    fates
}

#[tokio::test]
async fn the_mode_in_force_decides_each_call() {
    let run = with_tracker(Permissions::Auto).await;
    let cases = [
        (Permissions::Plan, ["called", "refused", "refused"]),
        (Permissions::Ask, ["called", "asked", "asked"]),
        (Permissions::Auto, ["called", "called", "asked"]),
        (Permissions::Full, ["called", "called", "called"]),
    ];
    for (mode, expected) in cases {
        run.host.state().permissions = Some(mode);
        assert_eq!(fates(&run).await, expected, "{mode}");
    }
}

#[tokio::test]
async fn after_an_outsiders_text_every_call_waits() {
    let run = with_tracker(Permissions::Full).await;
    for (from_outsider, fate) in [(false, "called"), (true, "asked"), (false, "asked")] {
        run.host.state().reading = Some(Reading {
            data: json!({}),
            from_outsider,
        });
        run.tool("get_issue", json!({"number": 7})).await.unwrap();
        assert_eq!(fates(&run).await, [fate; 3]);
    }
}

#[tokio::test]
async fn with_a_restricted_runs_report_every_call_waits() {
    let mut job = job_with("run: make");
    job.past.reports_from_outsider = true;
    let run = job_with_tracker(&job, Permissions::Full).await;
    assert_eq!(fates(&run).await, ["asked"; 3]);
}

#[tokio::test]
async fn an_approval_shows_the_arguments_and_holds_the_call_until_it_is_answered() {
    let run = with_tracker(Permissions::Auto).await;
    let mut pending = run.gateway.pending_approvals();
    let approve = async {
        let request = run.host.until(|host| host.approvals.pop()).await;
        assert_eq!(
            request.summary,
            "Call `wipe` on `tracker`. It needs approval because the tool may delete or overwrite something."
        );
        assert_eq!(request.detail, "{\n  \"board\": \"old\"\n}");
        assert_eq!(
            (*pending.borrow(), run.host.state().mcp_calls.len()),
            (1, 0)
        );
        run.host
            .update(|host| host.decisions.push_back(Decision::Approved));
    };
    let (answer, ()) = tokio::join!(run.tool("tracker__wipe", json!({"board": "old"})), approve);
    assert_eq!(answer.unwrap(), "wipe was called");
    assert_eq!(*pending.borrow_and_update(), 0);
}

#[tokio::test]
async fn a_call_that_its_caller_has_left_waits_no_longer() {
    let run = with_tracker(Permissions::Auto).await;
    tokio::select! {
        _ = run.tool("tracker__wipe", json!({})) => panic!("nobody approved"),
        _ = run.host.until(|host| host.approvals.pop()) => {}
    }
    run.gateway
        .pending_approvals()
        .wait_for(|count| *count == 0)
        .await
        .unwrap();
    assert!(run.host.state().mcp_calls.is_empty());
}

#[tokio::test]
async fn a_plan_proposes_nothing_and_still_reports() {
    let run = with_tracker(Permissions::Plan).await;
    assert_says(
        &run.tool("propose_pull_request", json!({"title": "Tidy"}))
            .await
            .unwrap_err(),
        "`permissions: plan`",
    );
    run.tool(
        "finish",
        json!({"outcome": "done", "report": "I would tidy."}),
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn a_restricted_run_has_none_of_the_operators_tools() {
    let mut job = job_with("run: make");
    job.occasion.restricted = true;
    let run = Run::of(&job, &no_settings()).await;
    run.host.state().mcp_tools = vec![tool("look", Effect::ReadOnly)];
    assert_says(
        &run.tool("tracker__look", json!({})).await.unwrap_err(),
        "there is no tool",
    );
}

#[tokio::test]
async fn a_tool_gets_a_name_that_providers_take() {
    let run = with_tracker(Permissions::Auto).await;
    let names = ["a.b".to_owned(), "a/b".into(), "x".repeat(80)];
    run.host.state().mcp_tools = names
        .iter()
        .map(|name| tool(name, Effect::ReadOnly))
        .collect();
    let offered = run
        .tool_names()
        .await
        .into_iter()
        .filter(|name| name.starts_with("tracker__"));
    let mut called = Vec::new();
    for name in offered {
        assert!(name.len() <= 52 && !name.contains(['.', '/']), "{name}");
        called.push(run.tool(&name, json!({})).await.unwrap());
    }
    called.sort();
    assert_eq!(called, names.map(|name| format!("{name} was called")));
}

#[test]
fn files_that_steer_loops_github_or_an_agent_are_protected() {
    let protected = ".loops.yml .Loops.YAML .github .github/workflows/ci.yml docs/CODEOWNERS .gitmodules web/AGENTS.md CLAUDE.md .claude/settings.json web/.codex/config.toml .mcp.json";
    for path in protected.split(' ') {
        assert!(is_protected(path), "{path}");
    }
    for path in [
        "README.md",
        "src/github/mod.rs",
        ".githubx/a",
        "docs/loops.yml",
        "agents.md.txt",
    ] {
        assert!(!is_protected(path), "{path}");
    }
}

#[test]
fn a_proposal_is_published_held_or_dropped_by_its_mode() {
    let fate = |mode, restricted, paths: &[&str]| match verdict_on_proposal(mode, restricted, paths)
    {
        Verdict::Allowed => "published",
        Verdict::NeedsApproval(_) => "held",
        Verdict::Refused => "dropped",
    };
    let cases = [
        (Permissions::Plan, ["dropped"; 4]),
        (Permissions::Ask, ["held"; 4]),
        (
            Permissions::Auto,
            ["published", "held", "published", "held"],
        ),
        (
            Permissions::Full,
            ["published", "published", "published", "held"],
        ),
    ];
    for (mode, expected) in cases {
        let fates = [
            fate(mode, false, &["a.rs"]),
            fate(mode, false, &["a.rs", ".loops.yml"]),
            fate(mode, true, &[]),
            fate(mode, true, &["a.rs"]),
        ];
        assert_eq!(fates, expected, "{mode}");
    }
}

#[test]
fn a_stored_proposal_is_checked_again_as_a_whole() {
    let job =
        job_with("run: make\noutputs: {comments: {}, pull-requests: {paths: [docs, '*.md']}}");
    let grants = Grants {
        definition: &job.definition,
        occasion: &job.occasion,
    };
    let comment = Output::Comment(Comment {
        body: "Hi".into(),
        issue: Some(7),
    });
    let commit = Change {
        target: Target::Commit {
            message: "Tidy".into(),
        },
        tree: String::new(),
    };
    let check = |outputs, changes| {
        grants.check_proposal(&Proposal {
            outputs,
            changes,
            ..Proposal::default()
        })
    };
    assert_eq!(check(vec![comment.clone()], vec![]), Ok(()));
    assert_says(&check(vec![comment; 2], vec![]).unwrap_err().0, "1 per run");
    assert_says(
        &check(vec![], vec![commit]).unwrap_err().0,
        "do not include `commits`",
    );

    let paths = |paths: &[&str]| grants.check_paths(OutputKind::PullRequests, paths);
    assert_eq!(paths(&["docs/a/b.txt", "README.md"]), Ok(()));
    assert_says(
        &paths(&["README.md", "src/a.rs"]).unwrap_err().0,
        "touches `src/a.rs`, but",
    );
}
