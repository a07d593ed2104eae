//! Slash commands.

use std::time::Duration;

use chrono::TimeDelta;

use super::*;
use crate::support::github::Fault;
use crate::support::model::Act;

async fn with_issue(loops: &str) -> (Scene, u64) {
    let scene = with_loops(loops).await;
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    (scene, issue)
}

#[tokio::test]
async fn somebody_without_write_access_gets_one_reaction_and_nothing_else() {
    let (scene, issue) = with_issue("greet: { run: echo hello }").await;
    for user in ["reader", "stranger"] {
        let comment = scene.repo.comment(user, issue, "/loops run");
        scene.settle().await;
        assert_eq!(scene.repo.reactions(comment), ["-1"]);
    }
    assert_eq!(scene.github.writes().len(), 2);
    assert!(runs(&scene).await.is_empty());
}

#[tokio::test]
async fn nothing_runs_until_the_permission_is_known() {
    let (scene, issue) = with_issue("greet: { run: echo hello }").await;
    scene
        .github
        .on("GET */permission")
        .always()
        .fail(Fault::Status(502));
    assert_eq!(say(&scene, "writer", issue, "/loops run").await, "");
    assert!(runs(&scene).await.is_empty());

    scene.github.heal();
    scene.advance(chrono::TimeDelta::minutes(1)).await;
    assert_eq!(states(&scene).await, ["nothing-to-do"]);
}

#[tokio::test]
async fn quoted_coded_and_edited_commands_do_nothing_and_sloppy_ones_work() {
    let (scene, issue) = with_issue("greet: { run: echo hello }").await;
    scene
        .repo
        .comment("writer", issue, "> /loops run\n\n```\n/loops run\n```");
    let edited = scene.repo.comment("writer", issue, "Later");
    scene.repo.edit_comment("writer", edited, "/loops run");
    scene.settle().await;
    assert!(scene.github.writes().is_empty());

    for sloppy in [
        "Please:\r\n/LOOPS Run Greet.\r\n",
        "/loop run\r\n\r\nOn Monday, loops wrote:\r\n> /loops run other",
    ] {
        say(&scene, "writer", issue, sloppy).await;
    }
    assert_eq!(states(&scene).await, ["nothing-to-do", "nothing-to-do"]);
}

#[tokio::test]
async fn list_status_and_typos_are_answered() {
    let loops = "greet: { schedule: weekdays at 9am, timezone: Europe/Berlin, description: Says hello, run: echo hello }
                 triage: { on: issue.closed, run: echo closed }";
    let (scene, issue) = with_issue(loops).await;
    let mut answers = Vec::new();
    for command in [
        "pause triage",
        "list",
        "status triage",
        "run gret",
        "run",
        "run greet #99",
        "cancel",
        "approve 4",
    ] {
        answers.push(format!(
            "/loops {command}\n{}",
            say(&scene, "writer", issue, &format!("/loops {command}")).await
        ));
    }
    insta::assert_snapshot!(answers.join("\n\n"));
    assert!(
        say(&scene, "writer", issue, "/loops help")
            .await
            .contains("`pause NAME`")
    );
    assert!(
        say(&scene, "writer", issue, "/loops lsit")
            .await
            .contains("list")
    );
}

#[tokio::test]
async fn run_takes_issues_and_words_and_answers_in_one_comment() {
    let (scene, issue) = with_issue("triage: { prompt: Triage the issue. }").await;
    for title in ["First of two", "Second of two"] {
        scene.repo.open_issue("writer", title, "");
    }
    say(&scene, "writer", issue, "/loops run triage #2 #3 be brief").await;

    let requests = scene.model.requests();
    assert!(requests.iter().all(|request| request.mentions("be brief")));
    assert!(
        ["First of two", "Second of two"]
            .iter()
            .all(|title| requests.iter().any(|request| request.mentions(title)))
    );
    assert_eq!(
        (runs(&scene).await.len(), scene.repo.replies(issue).len()),
        (2, 1)
    );
}

#[tokio::test]
async fn cancel_ends_a_live_run_whichever_node_is_asked() {
    let (mut scene, issue) = with_issue("slow: { prompt: Take your time. }").await;
    scene
        .model
        .then([Act::shell("echo half > HALF"), Act::Hang]);
    scene.repo.comment("writer", issue, "/loops run");
    scene.model.asked(2).await;
    scene.serve().await;
    tokio::time::timeout(
        Duration::from_secs(60),
        say(&scene, "admin", issue, "/loops cancel"),
    )
    .await
    .unwrap();

    assert_eq!(
        history(&scene).await,
        "slow: cancelled: Cancelled by admin.\n"
    );
    assert_eq!(
        scene.repo.check("loops / slow").conclusion.as_deref(),
        Some("cancelled")
    );
    assert!(scene.repo.pulls().is_empty());
    let patch = scene.db().await.patch(1).await.unwrap();
    assert!(patch.unwrap().contains("+half"));
    assert_eq!(row(&scene, "slow").await.failures, 0);
}

#[tokio::test]
async fn a_command_whose_answer_is_retried_does_not_undo_a_later_one() {
    let (scene, issue) = with_issue("greet: { run: echo hello }").await;
    scene
        .github
        .on("POST */comments")
        .containing("goes on")
        .always()
        .fail(Fault::Status(502));
    scene.repo.comment("writer", issue, "/loops resume greet");
    say(&scene, "writer", issue, "/loops pause greet").await;
    scene.github.heal();
    scene
        .advance_until(chrono::TimeDelta::minutes(1), async || {
            scene.repo.replies(issue).len() == 2
        })
        .await;

    assert!(row(&scene, "greet").await.pause.is_some());
}

#[tokio::test]
async fn a_command_that_is_tried_again_does_not_undo_a_later_one() {
    let scene = with_loops("tick: { schedule: hourly, run: 'true' }").await;
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    scene
        .github
        .on("GET */admin/permission")
        .always()
        .fail(Fault::Status(422));
    say(&scene, "admin", issue, "/loops resume tick").await;
    scene.advance(TimeDelta::milliseconds(100)).await;
    say(&scene, "writer", issue, "/loops pause tick").await;
    scene.github.heal();
    scene.advance(TimeDelta::minutes(1)).await;

    assert!(row(&scene, "tick").await.pause.is_some());
    assert!(scene.repo.replies(issue)[1].body.contains("overtaken"));
}

#[tokio::test]
async fn status_keeps_a_public_repositorys_spend_to_itself() {
    let scene = with_loops("quiet: { run: 'true' }\nopen: { run: 'true', report: public }").await;
    scene.repo.make_public();
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    scene.settle().await;
    for (name, is_shown) in [("quiet", false), ("open", true)] {
        let answer = say(&scene, "writer", issue, &format!("/loops status {name}")).await;
        assert_eq!(answer.contains("Spent"), is_shown, "{answer}");
    }
}

#[tokio::test]
async fn a_revision_is_not_the_last_good_run() {
    let scene = with_loops("tick: { schedule: hourly, run: echo $LOOPS_RUN > made }").await;
    scene.advance(TimeDelta::minutes(70)).await;
    let before = row(&scene, "tick").await.last_time;
    scene.advance(TimeDelta::minutes(10)).await;
    say(
        &scene,
        "writer",
        scene.repo.pulls()[0].number,
        "/loops revise again",
    )
    .await;

    assert_eq!(states(&scene).await, ["succeeded"; 2]);
    assert_eq!(row(&scene, "tick").await.last_time, before);
}

#[tokio::test]
async fn a_link_to_an_issue_here_names_it_and_any_other_is_words() {
    let scene = with_loops("look: { on: issue.closed, run: 'true' }").await;
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    scene.repo.open_issue("writer", "Meant", "");
    for (text, subject, words) in [
        ("look https://github.test/Acme/widgets/issues/2", 2, None),
        ("acme/widgets#2 quickly", 2, Some("quickly")),
        (
            "look other-acme/widgets#2",
            issue,
            Some("other-acme/widgets#2"),
        ),
    ] {
        say(&scene, "writer", issue, &format!("/loops run {text}")).await;
        let occasion = scene.last_run().await.request.occasion;
        let number = occasion.subject.unwrap().number();
        assert_eq!(
            (number, occasion.words.as_deref()),
            (Some(subject), words),
            "{text}"
        );
    }
}

#[tokio::test]
async fn asking_for_a_loop_in_a_broken_file_says_that_it_is_broken() {
    let scene = with_loops("old: { run: 'true' }").await;
    push_loops(&scene, "writer", "old: { run: 'true' }\nnew: { rnu: x }").await;
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    for command in ["/loops run new", "/loops status old"] {
        let answer = say(&scene, "writer", issue, command).await;
        assert!(answer.contains("`.loops.yml` has errors"), "{answer}");
    }
}

#[tokio::test]
async fn a_review_of_an_issue_is_refused_at_the_call() {
    let scene = with_loops(
        r#"review: { on: pr.opened, outputs: reviews, run: "loops tool propose_review '{\"body\": \"Fine\"}'" }"#,
    )
    .await;
    let issue = scene.repo.open_issue("writer", "No pull request", "");
    let answer = say(&scene, "writer", issue, "/loops run").await;
    assert!(
        answer.contains("only a pull request can be reviewed"),
        "{answer}"
    );
}
