//! What the pages say.

use chrono::TimeDelta;
use regex::Regex;
use serde_json::{Value, json};

use super::person::People;
use crate::support::model::Act;
use crate::support::scene::Scene;

const LOOPS: &str = "/loops/acme/widgets";

#[tokio::test]
async fn other_peoples_text_stays_text_on_every_page() {
    const EVIL: &str =
        r#"</textarea></pre>"'><script>alert(1)</script><img src=x onerror=alert(1)>"#;
    let definition = json!({
        "description": EVIL, "prompt": EVIL, "schedule": "every day at 9am", "permissions": "ask",
        "verify": format!("cat <<'END'\n{EVIL}\nEND"), "outputs": ["pull-requests", "issues"],
    });
    let failing = json!({"run": format!("cat <<'END'\n{EVIL}\nEND\nexit 1")});
    let scene =
        Scene::start(&json!({"loops": {"evil": definition, "failing": failing}}).to_string()).await;
    let report = format!(
        "{EVIL}\n\n[link](javascript:alert(1)) ![picture](https://example.com/a.png) **bold**"
    );
    scene.model.then([
        Act::write("<img src=x>.txt", EVIL),
        Act::tool("remember", json!({"notes": EVIL})),
        Act::tool("propose_issue", json!({"title": EVIL, "body": EVIL})),
        Act::propose_pull_request("key", EVIL, EVIL),
        Act::finish("done", &report),
    ]);
    scene.run("evil").await;
    scene.run("failing").await;
    scene.repo.push(
        "admin",
        &[(
            ".loops.yml",
            &format!("loops: {{x: {{{}: 1}}}}", json!(EVIL)),
        )],
    );
    scene.settle().await;

    let mut admin = scene.person("admin").await;
    let run = admin.get("/runs/1").await;
    run.has(EVIL)
        .has("<strong>bold</strong>")
        .has(r#"<a href="https://example.com/a.png">picture</a>"#);
    let mut pages = vec![
        run,
        admin
            .post("/approvals/1", &[("approve", "false"), ("why", EVIL)])
            .await,
    ];
    scene.settle().await;
    let (search, unknown) = (
        loops::github::query("/", &[("search", EVIL)]),
        format!("{LOOPS}/{}", loops::github::segment(EVIL)),
    );
    for path in [
        "/",
        "/runs",
        "/attention",
        "/upcoming",
        "/runs/1",
        "/runs/2",
        "/loops/acme/widgets/evil",
        "/loops/acme/widgets/failing",
        &search,
        &unknown,
    ] {
        pages.push(admin.get(path).await);
    }
    pages.push(
        admin
            .post(
                &format!("{LOOPS}/evil/runs"),
                &[("issues", EVIL), ("words", EVIL)],
            )
            .await,
    );
    let fields = [
        "key",
        "yaml",
        "name",
        "description",
        "prompt",
        "schedule",
        "replacing",
    ]
    .map(|name| (name, EVIL));
    pages.push(
        admin
            .post(
                "/editor",
                &[&fields[..], &[("repository", "acme/widgets")]].concat(),
            )
            .await,
    );

    let markup =
        Regex::new(r#"<script>|<img src=[^"]|<img src="[^/]|href="javascript|</textarea></pre>"#)
            .unwrap();
    for page in pages {
        assert!(
            page.status < 500 && !markup.is_match(&page.text),
            "{page:?}"
        );
    }
}

#[tokio::test]
async fn a_reader_sees_no_transcript_and_on_a_public_repository_no_private_report() {
    let file = "
loops:
  quiet: { run: 'echo the-$((6*7))nd-report; echo the-$((6*7))nd-line > new.txt', permissions: ask }
  open: { run: 'echo the-$((6*7))nd-report', report: public }
  failing: { run: 'echo the-$((6*7))nd-report; exit 1' }
";
    let scene = Scene::start(file).await;
    for name in ["quiet", "open", "failing"] {
        scene.run(name).await;
    }
    let (mut reader, mut writer) = (scene.person("reader").await, scene.person("writer").await);
    writer
        .post(
            &format!("{LOOPS}/quiet/memory"),
            &[("notes", "the-42nd-note")],
        )
        .await
        .is(303);
    writer
        .get("/runs/1")
        .await
        .has("the-42nd-line")
        .has("Approve");
    reader
        .get("/runs/1")
        .await
        .has("the-42nd-report")
        .lacks("the-42nd-line")
        .lacks("Approve<")
        .lacks("step-");
    reader
        .get(&format!("{LOOPS}/quiet"))
        .await
        .lacks("the-42nd-note")
        .lacks("Run now<");

    scene.repo.make_public();
    scene.settle().await;
    reader.get("/runs/2").await.has("the-42nd-report");
    for path in [
        "/runs",
        "/runs/1",
        "/runs/3",
        "/attention",
        "/runs/1/live",
        "/loops/acme/widgets/failing",
    ] {
        reader.get(path).await.is(200).lacks("the-42nd");
    }
    for path in ["/runs", "/runs/1", "/runs/3", "/approvals", "/loops"] {
        assert!(
            !reader.read(path).await.to_string().contains("the-42nd"),
            "{path}"
        );
    }
}

#[tokio::test]
async fn attention_names_each_trouble_and_is_calm_without_any() {
    let file = "
loops:
  asking: { run: date > now.txt, permissions: ask }
  failing: { run: exit 1 }
  resting: { run: 'true' }
";
    let scene = Scene::start(file).await;
    let mut admin = scene.person("admin").await;
    admin.get("/attention").await.has("All is well");

    scene.run("asking").await;
    scene.run("failing").await;
    admin
        .post("/loops?only=acme/widgets/resting", &[("action", "pause")])
        .await
        .is(303);
    scene.repo.push(
        "admin",
        &[(
            ".loops.yml",
            &format!("{file}  offered: {{run: 'true', owner: writer}}\n"),
        )],
    );
    scene.settle().await;
    scene
        .repo
        .push("admin", &[(".loops.yml", "loops: {typo: {promt: x}}")]);
    scene.settle().await;
    let page = admin.get("/attention").await;
    page.has("Review run 1")
        .has("Its last run failed")
        .has("admin paused it")
        .has("promt")
        .has(">offered<");
    admin
        .get("/")
        .await
        .has("Waiting for approval: 1")
        .has("Failing: 1")
        .has("Paused: 1");

    let mut writer = scene.person("writer").await;
    let page = writer.get(&format!("{LOOPS}/offered")).await;
    let digest = page.has(r#"value="accept""#).field("digest");
    writer
        .post(
            "/loops?only=acme/widgets/offered",
            &[("action", "accept"), ("digest", &digest)],
        )
        .await
        .is(303);
    admin.get("/attention").await.lacks(">offered<");
}

#[tokio::test]
async fn a_change_that_waits_is_shown_before_it_is_accepted() {
    let scene = Scene::start("loops:").await;
    let file = |timeout| {
        format!("loops: {{tidy: {{run: 'true', managed-by: admins, timeout: {timeout}}}}}")
    };
    for (login, timeout) in [("admin", "5m"), ("writer", "2h")] {
        scene.repo.push(login, &[(".loops.yml", &file(timeout))]);
        scene.settle().await;
    }
    let page = scene
        .person("admin")
        .await
        .get(&format!("{LOOPS}/tidy"))
        .await;
    page.has("<code>timeout</code> goes from <code>5m</code> to <code>2h</code>");
}

#[tokio::test]
async fn only_the_change_that_was_seen_is_accepted() {
    let scene = Scene::start("loops:").await;
    let push = async |login, word: &str| {
        let prompt = format!("{}{word}", "Be careful. ".repeat(30));
        let file = format!("loops: {{tidy: {{prompt: {prompt}, managed-by: admins}}}}");
        scene.repo.push(login, &[(".loops.yml", &file)]);
        scene.settle().await;
    };
    push("admin", "Original").await;
    push("writer", "Harmless").await;
    let (mut admin, path) = (scene.person("admin").await, format!("{LOOPS}/tidy"));
    let seen = admin.get(&path).await.has("Harmless").field("digest");
    push("writer", "Swapped").await;

    let accept = format!("POST {path}/accept");
    for digest in [&*seen, ""] {
        let form = [("action", "accept"), ("digest", digest)];
        let refused = admin.post("/loops?only=acme/widgets/tidy", &form).await;
        refused.is(422).has("changed again");
        admin.api(&accept, json!({"digest": digest})).await.is(422);
    }
    let ends_in = |definition: &Value, word| definition["prompt"].as_str().unwrap().ends_with(word);
    let now = admin.read(&path).await;
    assert!(
        ends_in(&now["definition"], "Original") && ends_in(&now["pending_definition"], "Swapped")
    );
    let accepted = admin
        .api(&accept, json!({"digest": now["pending_digest"]}))
        .await;
    assert!(ends_in(&accepted.is(200).json()["definition"], "Swapped"));

    push("writer", "Unseen").await;
    let accepted = admin.api(&accept, Value::Null).await;
    assert!(ends_in(&accepted.is(200).json()["definition"], "Unseen"));
}

#[tokio::test]
async fn history_gives_the_reason_for_missed_and_skipped_times() {
    let scene = Scene::start("loops: {hourly: {schedule: every hour, run: 'true'}}").await;
    scene.clock.advance(TimeDelta::hours(5));
    scene.settle().await;
    let mut admin = scene.person("admin").await;
    admin
        .get("/upcoming")
        .await
        .has(">hourly<")
        .has("<circle class=\"busy\"");
    admin
        .post("/loops?only=acme/widgets/hourly", &[("action", "pause")])
        .await
        .is(303);
    scene.clock.advance(TimeDelta::hours(1));
    scene.settle().await;

    admin
        .get(&format!("{LOOPS}/hourly?state=skipped"))
        .await
        .has("Missed 4 due times")
        .has("paused")
        .lacks("badge nothing-to-do");
    admin.get("/upcoming").await.has("Nothing is scheduled");
}

#[tokio::test]
async fn many_loops_are_acted_on_at_once_and_a_refusal_is_named() {
    let scene = Scene::start(
        "loops: {a: {run: 'true'}, b: {run: 'true'}, c: {run: 'true', managed-by: admins}}",
    )
    .await;
    let mut writer = scene.person("writer").await;
    let chosen = ["acme/widgets/a", "acme/widgets/b", "acme/widgets/c"].map(|path| ("loop", path));
    let done = writer
        .post(
            "/loops",
            &[
                &chosen[..],
                &[("action", "pause"), ("back", "/?state=paused")],
            ]
            .concat(),
        )
        .await;
    let list = writer.get(done.is(303).header("location")).await;
    list.has("Paused 2 loops.")
        .has("managed by the repository's admins")
        .has(">a<")
        .has(">b<")
        .lacks(">c</a>");
    writer.get("/").await.lacks("Paused 2 loops");
    writer
        .post("/loops", &[("action", "pause")])
        .await
        .is(422)
        .has("Tick from 1");
}

#[tokio::test]
async fn a_loop_runs_on_chosen_issues_and_a_wrong_form_keeps_what_was_typed() {
    let scene = Scene::start("loops: {triage: {run: 'true'}}").await;
    let issues = ["One", "Two"].map(|title| scene.repo.open_issue("writer", title, ""));
    let mut writer = scene.person("writer").await;
    let path = format!("{LOOPS}/triage/runs");
    for (typed, mistake) in [
        ("#1 and #2", "<code>and</code> is not an issue's number"),
        ("#1 #99", "#99"),
    ] {
        let page = writer
            .post(&path, &[("issues", typed), ("words", "Be brief.")])
            .await;
        assert_eq!(
            page.is(422)
                .has(mistake)
                .has("Be brief.</textarea>")
                .field("issues"),
            typed
        );
    }
    writer
        .post(
            &path,
            &[("issues", &format!(" #{},{} ", issues[0], issues[1]))],
        )
        .await
        .is(303);
    scene.settle().await;
    assert_eq!(
        [
            writer.read("/runs/1").await["subject"].take(),
            writer.read("/runs/2").await["subject"].take()
        ],
        issues
    );
}

#[tokio::test]
async fn memory_is_edited_bounded_and_cleared() {
    let scene = Scene::start("loops: {tidy: {run: 'true'}}").await;
    let mut writer = scene.person("writer").await;
    let path = format!("{LOOPS}/tidy/memory");
    writer.post(&path, &[("notes", "one\r\ntwo")]).await.is(303);
    let too_long = "x".repeat(70_000);
    writer
        .post(&path, &[("notes", &too_long)])
        .await
        .is(422)
        .has("64 KiB")
        .has(&too_long);
    assert_eq!(writer.read(&path).await, json!({"notes": "one\ntwo"}));
    writer
        .post(&path, &[("notes", "one"), ("clear", "yes")])
        .await
        .is(303);
    assert_eq!(writer.read(&path).await, json!({"notes": ""}));
}

#[tokio::test]
async fn a_backlog_does_not_hide_the_run_that_is_stuck() {
    let file = "loops: {a: {run: 'true', overlap: allow}}";
    let scene =
        Scene::start_with(&[(".loops.yml", file)], |scene| scene.settings.workers = 0).await;
    let mut admin = scene.person("admin").await;
    let start = format!("POST {LOOPS}/a/runs");
    admin.api(&start, json!({})).await.is(200);
    scene.clock.advance(TimeDelta::minutes(16));
    for _ in 0..30 {
        admin.api(&start, json!({})).await.is(200);
    }
    admin.get("/attention").await.has(r#"href="/runs/1""#);
    admin.get("/").await.has("Overdue: 1<");
}

#[tokio::test]
async fn run_now_on_an_each_loop_shows_only_the_runs_that_a_person_can_see() {
    let scene = Scene::start("loops:").await;
    for (name, role) in [("a", "none"), ("b", "read"), ("c", "read")] {
        let repo = scene.github.create_repo(&format!("acme/service-{name}"));
        repo.set_permission("writer", role);
    }
    let home = scene.github.create_repo("acme/.loops");
    scene.settle().await;
    let file = "loops: {all: {repos: {each: 'service-*'}, run: 'true'}}";
    home.push("admin", &[(".loops.yml", file)]);
    scene.settle().await;

    let mut writer = scene.person("writer").await;
    let started = writer
        .api("POST /loops/acme/.loops/all/runs", json!({}))
        .await
        .is(200)
        .json();
    let places = started["items"].as_array().unwrap().iter();
    let mut places: Vec<_> = places
        .map(|run| run["repository"].as_str().unwrap())
        .collect();
    places.sort_unstable();
    assert_eq!(places, ["acme/service-b", "acme/service-c"]);
    assert_eq!(scene.runs().await.len(), 3);

    let done = writer
        .post("/loops?only=acme/.loops/all", &[("action", "run")])
        .await;
    assert_eq!(done.is(303).header("location"), "/");
}
