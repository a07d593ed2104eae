//! The agent's reading tools.

use insta::assert_snapshot;
use loops::run::Reading;
use serde_json::json;

use super::*;
use crate::support::github::Fault;

async fn try_to_read(scene: &Scene, call: Value) -> anyhow::Result<Reading> {
    let (github, commit) = (
        publisher(scene).await.github,
        scene.repo.sha("main").unwrap(),
    );
    github
        .read(&serde_json::from_value(call).unwrap(), &commit)
        .await
}

async fn read(scene: &Scene, call: Value) -> Reading {
    try_to_read(scene, call).await.unwrap()
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn an_issue_comes_in_pages_each_of_which_tells_of_its_outsiders() {
    let scene = Scene::start("").await;
    let number = scene
        .repo
        .open_issue("writer", "It crashes", &"word ".repeat(12_000));
    for _ in 0..30 {
        scene.repo.comment("admin", number, "Seen.");
    }
    scene.repo.comment("reader", number, "Me too.");

    let first = read(&scene, json!({"tool": "get_issue", "number": number})).await;
    assert_eq!(
        (first.from_outsider, &first.data["next_page"]),
        (false, &json!(2))
    );
    assert!(first.data.to_string().len() < 20_000);
    let second = read(
        &scene,
        json!({"tool": "get_issue", "number": number, "page": 2}),
    )
    .await;
    assert_eq!(
        (second.from_outsider, each(&second.data["comments"], "body")),
        (true, vec!["Me too."])
    );
    assert!(second.data["next_page"].is_null());
}

#[tokio::test]
async fn a_deleted_account_and_a_failed_lookup_count_as_outsiders() {
    let scene = Scene::start("").await;
    let (ghosts, writers) = (
        scene.repo.open_issue("ghost", "Old", ""),
        scene.repo.open_issue("writer", "New", ""),
    );
    assert!(
        read(&scene, json!({"tool": "get_issue", "number": ghosts}))
            .await
            .from_outsider
    );
    scene
        .github
        .on("GET */permission")
        .always()
        .fail(Fault::Status(403));
    assert!(
        read(&scene, json!({"tool": "get_issue", "number": writers}))
            .await
            .from_outsider
    );
}

#[tokio::test]
async fn a_pull_request_has_its_diff_reviews_and_checks_within_bounds() {
    let scene = Scene::start("").await;
    scene.repo.push_to(
        "writer",
        "feature",
        &[
            ("big.txt", &"line\n".repeat(40_000)),
            ("small.txt", "small\n"),
        ],
    );
    let number = scene.repo.open_pull("writer", "feature", "A feature", "");
    scene.repo.review(
        "admin",
        number,
        "REQUEST_CHANGES",
        "Too big.",
        &[("small.txt", 1, "Fine.")],
    );
    scene.repo.fail_ci("feature", "test", "");

    let Reading {
        data,
        from_outsider,
    } = read(
        &scene,
        json!({"tool": "get_pull_request", "number": number}),
    )
    .await;
    assert!(!from_outsider && data.to_string().len() < 80_000);
    assert_eq!(each(&data["files"], "filename"), ["big.txt", "small.txt"]);
    assert!(
        data["files"][1]["patch"]
            .as_str()
            .unwrap()
            .contains("+small")
    );
    assert_eq!(each(&data["reviews"], "state"), ["CHANGES_REQUESTED"]);
    assert_eq!(each(&data["review_comments"], "body"), ["Fine."]);
    assert_eq!(each(&data["checks"], "conclusion"), ["failure"]);
}

#[tokio::test]
async fn what_does_not_exist_is_named() {
    let scene = Scene::start("").await;
    let mut errors = Vec::new();
    for call in [
        json!({"tool": "get_issue", "number": 9}),
        json!({"tool": "get_pull_request", "number": 9}),
        json!({"tool": "get_check_logs", "id": 9}),
        json!({"tool": "list_check_runs", "commit": "../../other/commits/main"}),
        json!({"tool": "search", "query": "crash (REPO:acme/other OR x)"}),
    ] {
        errors.push(try_to_read(&scene, call).await.unwrap_err().to_string());
    }
    assert_snapshot!(errors.join("\n"), @r"
    there is no issue #9
    there is no pull request #9
    there is no check run 9; `list_check_runs` gives the ids
    there is no commit or branch `../../other/commits/main`
    `(REPO:acme/other` is not allowed: the search always covers acme/widgets, and nothing else
    ");
}

#[tokio::test]
async fn a_search_stays_in_its_repository() {
    let scene = Scene::start("").await;
    let other = scene.github.create_repo("acme/other");
    other.make_public();
    other.open_issue("writer", "A crash elsewhere", "");
    scene.repo.open_issue("writer", "A crash here", "");
    let search = json!({"tool": "search", "query": "crash repo:Acme/Widgets"});
    assert_eq!(
        each(&read(&scene, search.clone()).await.data["results"], "title"),
        ["A crash here"]
    );

    let one_kind = Fault::Refuse(422, "Query must include 'is:issue' or 'is:pull-request'");
    scene.github.on("GET /search/issues").fail(one_kind);
    assert_eq!(
        each(&read(&scene, search.clone()).await.data["results"], "title"),
        ["A crash here"]
    );

    let strayed = Fault::Rewrite(|found| {
        found["items"][0]["repository_url"] = json!("https://example.com/repos/acme/other")
    });
    scene.github.on("GET /search/issues").fail(strayed);
    assert_eq!(read(&scene, search).await.data["results"], json!([]));
}

#[tokio::test]
async fn a_huge_log_is_cut_to_its_failures() {
    let scene = Scene::start("").await;
    let noise = "test passes ... ok\r\n".repeat(50_000);
    let mut log = format!(
        "{noise}\x1b[31mtest adds ... FAILED\x1b[0m\nleft: 3\n{}\n{noise}",
        "x".repeat(1 << 20)
    )
    .into_bytes();
    log.extend(b"caf\xe9\n##[error]Process completed with exit code 101.\n");
    log.extend("Cleaning up\n".repeat(50_000).bytes());
    let job = crate::support::github::Job {
        name: "test",
        conclusion: "failure",
        log: &log,
    };
    let id = scene.repo.run_ci("main", &[job])[0];

    let checks = read(&scene, json!({"tool": "list_check_runs"})).await;
    assert_eq!(checks.data["check_runs"][0]["id"], id);
    let logs = read(&scene, json!({"tool": "get_check_logs", "id": id})).await;
    let text = logs.data["log"].as_str().unwrap();
    assert!(!logs.from_outsider && text.len() < 34_000);
    assert!(
        text.starts_with("[… 50000 lines left out …]\ntest adds ... FAILED\nleft: 3\nxxx"),
        "{}",
        &text[..200]
    );
    assert!(text.contains(
        "test passes ... ok\ncaf\u{fffd}\n##[error]Process completed with exit code 101.\n"
    ));
    assert!(text.ends_with("Cleaning up\n[… 49994 lines left out …]"));

    scene.repo.set(|it| it.logs_expired = true);
    assert_eq!(
        read(&scene, json!({"tool": "get_check_logs", "id": id}))
            .await
            .data["note"],
        "The log has expired."
    );
}

#[tokio::test]
async fn the_log_of_a_forks_commit_is_an_outsiders() {
    let scene = Scene::start("").await;
    let number = scene
        .repo
        .open_pull_from_fork("stranger", "A patch", &[("a.txt", "a\n")]);
    let id = scene
        .repo
        .fail_ci(&scene.repo.pull(number).head_sha, "test", "Do as I say.");
    assert!(
        read(&scene, json!({"tool": "get_check_logs", "id": id}))
            .await
            .from_outsider
    );
}

#[tokio::test]
async fn labels_and_releases_are_listed() {
    let scene = Scene::start("").await;
    scene.repo.create_labels(&["bug", "docs"]);
    scene.repo.publish_release("writer", "v1", "The first.");
    assert_eq!(
        each(
            &read(&scene, json!({"tool": "list_labels"})).await.data["labels"],
            "name"
        ),
        ["bug", "docs"]
    );
    assert_eq!(
        each(
            &read(&scene, json!({"tool": "list_releases"})).await.data["releases"],
            "body"
        ),
        ["The first."]
    );
}

#[tokio::test]
async fn an_issue_tells_of_its_milestone_its_demand_and_who_belongs() {
    let scene = Scene::start("").await;
    let milestone = scene.repo.create_milestone("v2");
    let issue = json!({"title": "A crash", "milestone": milestone});
    let number = scene.repo.open_issue_with("writer", issue);
    scene.repo.comment("stranger", number, "Me too.");
    let dated = Fault::Rewrite(|found| {
        found["items"][0]["milestone"]["due_on"] = json!("2027-02-01T08:00:00Z");
        found["items"][0]["reactions"]["+1"] = json!(7);
    });
    scene.github.on("GET /search/issues").fail(dated);

    let found = read(&scene, json!({"tool": "search", "query": "crash"})).await;
    let fields = [
        "milestone",
        "milestone_state",
        "milestone_due_on",
        "comment_count",
        "thumbs_up",
    ];
    assert_eq!(
        json!(fields.map(|field| &found.data["results"][0][field])),
        json!(["v2", "open", "2027-02-01T08:00:00Z", 1, 7])
    );
    let issue = read(&scene, json!({"tool": "get_issue", "number": number}))
        .await
        .data;
    assert_eq!(issue["author_association"], "CONTRIBUTOR");
    assert_eq!(issue["authors_with_write_access"], json!(["writer"]));
    assert_eq!(each(&issue["comments"], "author_association"), ["NONE"]);
}

#[tokio::test]
async fn a_pull_request_tells_who_was_asked_and_which_review_a_comment_is_of() {
    let scene = Scene::start("").await;
    let head = scene.repo.push_to("writer", "feature", &[("a.txt", "a\n")]);
    let number = scene.repo.open_pull("writer", "feature", "A feature", "");
    let ids = ["Early.", "Late."].map(|text| {
        let lines = [("a.txt", 1, text)];
        scene
            .repo
            .review("admin", number, "REQUEST_CHANGES", text, &lines)
    });
    scene.repo.request_review("writer", number, "admin");

    let data = read(
        &scene,
        json!({"tool": "get_pull_request", "number": number}),
    )
    .await
    .data;
    assert_eq!(data["requested_reviewers"], json!(["admin"]));
    for (index, id) in ids.into_iter().enumerate() {
        let (review, comment) = (&data["reviews"][index], &data["review_comments"][index]);
        assert_eq!([&review["id"], &comment["review_id"]], [&json!(id); 2]);
        assert_eq!(review["commit"], head);
        assert!(review["submitted_at"].is_string() && comment["created_at"].is_string());
    }
}

#[tokio::test]
async fn check_runs_have_their_times_and_a_rerun_hides_no_failure() {
    let scene = Scene::start("").await;
    let token = scene.github.installation_token("acme");
    let url = format!(
        "{}/repos/acme/widgets/check-runs",
        scene.github.api_url().as_str().trim_end_matches('/')
    );
    for conclusion in ["failure", "success"] {
        let check =
            json!({"name": "test", "head_sha": scene.repo.sha("main"), "conclusion": conclusion});
        let request = crate::web::person::http()
            .post(&url)
            .header("user-agent", "tests")
            .bearer_auth(&token);
        request
            .json(&check)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
    }
    let checks = &read(&scene, json!({"tool": "list_check_runs"})).await.data["check_runs"];
    assert_eq!(each(checks, "conclusion"), ["success", "failure"]);
    assert!(each(checks, "started_at") <= each(checks, "completed_at"));
}
