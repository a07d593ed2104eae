//! The calls that publishing makes, which `docs/outputs.md` lists.

use insta::assert_snapshot;
use itertools::Itertools;
use serde_json::json;

use super::*;
use crate::support::github::Webhooks;

/// Sorted, since reads go side by side.
fn calls(scene: &Scene) -> String {
    let of_publishing = regex::Regex::new(
        r"^(pulls|issues|labels|git/(trees|commits|refs|ref/heads/(loops|feature)))|receive-pack",
    )
    .unwrap();
    let requests = scene.github.requests();
    let calls = requests.iter().filter_map(|request| {
        let path = request
            .path
            .trim_start_matches("/repos/acme/widgets/")
            .trim_start_matches("/acme/widgets.git/");
        of_publishing
            .is_match(path)
            .then(|| format!("{} {path}", request.method))
    });
    calls.sorted().join(", ")
}

#[tokio::test]
async fn a_pull_requests_life_takes_a_fixed_number_of_calls() {
    let scene = hourly(&[COPY]).await;
    // Handling them makes calls of its own.
    scene.github.set(|it| it.webhooks = Webhooks::Lost);
    let mut lines = Vec::new();
    for (what, file, text) in [
        ("new", "a", "a"),
        ("same", "b", "b"),
        ("changed", "wanted.txt", "two"),
        ("withdrawn", "made.txt", "two"),
        ("nothing", "c", "c"),
    ] {
        scene.repo.push("writer", &[(file, text)]);
        next_run(&scene).await;
        lines.push(format!("{what}: {}", calls(&scene)));
    }
    assert_snapshot!(lines.join("\n"), @r"
    new: GET git/ref/heads/loops/sync/update, GET pulls, POST git/commits, POST git/refs, POST git/trees, POST pulls
    same: GET git/ref/heads/loops/sync/update, GET pulls, GET pulls/1
    changed: GET git/ref/heads/loops/sync/update, GET pulls, GET pulls/1, PATCH pulls/1, POST git-receive-pack, POST git/commits, POST git/trees
    withdrawn: GET git/ref/heads/loops/sync/update, GET pulls/1, PATCH pulls/1, POST issues/1/comments
    nothing:
    ");
}

#[tokio::test]
async fn each_other_output_takes_a_fixed_number_of_calls() {
    let on_line = json!([{"path": "a", "line": 1, "body": "Here."}]);
    let mut lines = Vec::new();
    for (output, command) in [
        (
            "comments",
            calling(&[("propose_comment", json!({"body": "Hello."}))]),
        ),
        (
            "issues",
            calling(&[("propose_issue", json!({"title": "Hello"}))]),
        ),
        (
            "issue-edits",
            calling(&[("propose_issue_edit", json!({"labels": ["bug"]}))]),
        ),
        (
            "reviews",
            calling(&[(
                "propose_review",
                json!({"body": "Hello.", "comments": on_line}),
            )]),
        ),
        ("commits", "run: touch b".to_owned()),
    ] {
        let outputs = format!("outputs: {output}");
        let scene = Scene::start(&one_loop(&["on: pr.opened", &command, &outputs])).await;
        scene.repo.create_labels(&["bug"]);
        scene.repo.push_to("writer", "feature", &[("a", "a\n")]);
        let fetch = scene.github.on("POST */git-upload-pack").hold();
        scene.repo.open_pull("writer", "feature", "A feature", "");
        fetch.reached().await;
        scene.github.set(|it| it.webhooks = Webhooks::Lost);
        scene.github.forget_requests();
        fetch.release();
        scene.settle().await;
        assert!(Published::of(&scene.last_run().await).wrote());
        lines.push(format!("{output}: {}", calls(&scene)));
    }
    assert_snapshot!(lines.join("\n"), @r"
    comments: POST issues/1/comments
    issues: POST issues
    issue-edits: GET issues/1, GET labels, POST issues/1/labels
    reviews: GET pulls/1, GET pulls/1/files, POST pulls/1/reviews
    commits: GET git/ref/heads/feature, GET pulls/1, PATCH git/refs/heads/feature, POST git/commits, POST git/trees
    ");
}
