//! Whole stories in Chromium. Every page on the way is inspected.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::chromium::Chromium;
use super::person::People;
use super::setup::fresh;
use crate::support::model::{Act, Gate, KEY, Usage};
use crate::support::scene::{Scene, poll, within};

async fn sign_in(browser: &Chromium, login: &str) {
    browser.click("Sign in with GitHub").await;
    browser.click(&format!("Sign in as {login}")).await;
    browser.sees("Sign out").await;
}

#[tokio::test]
async fn from_a_binary_to_an_approved_pull_request() {
    let (scene, mut server) = fresh().await;
    let Scene { repo, model, .. } = &scene;
    let browser = Chromium::start().await;

    let link = server.link().await;
    browser.open(&format!("{}{link}", server.url)).await;
    browser.inspect("setup-app").await;
    browser.fill("organisation", "acme").await;
    browser.click("Continue").await;
    browser.sees("What the App may do").await;
    browser.inspect("setup-permissions").await;
    browser.click("Create it on GitHub").await;
    browser.click("Create GitHub App").await;
    browser.fill("key", "sk-wrong-0123456789").await;
    browser.click("Test and save").await;
    browser.sees("refuses this key").await;
    browser.inspect("setup-key").await;
    browser.fill("key", KEY).await;
    browser.click("Test and save").await;
    browser.click("Install on GitHub").await;
    browser.sees("stand-in for GitHub").await;
    browser.click("Install").await;
    browser.sees("Installed on acme").await;
    browser.sees("A webhook arrived").await;
    browser.inspect("setup-install").await;
    browser.click("Finish and add a first loop").await;

    browser.sees("Sign in to Loops").await;
    browser.inspect("sign-in").await;
    sign_in(&browser, "admin").await;
    browser.inspect("new").await;
    browser.click("Start from scratch").await;
    browser.sees("09:00 (Europe/Berlin)").await;
    browser.fill("schedule", "every Mondy").await;
    browser.sees("did you mean `monday`?").await;
    browser.fill("name", "greet").await;
    browser.fill("prompt", "Write a greeting.").await;
    browser
        .field("permissions")
        .await
        .select_by_value("ask")
        .await
        .unwrap();
    browser.fill("schedule", "30 7 1 1 *").await;
    browser.sees("07:30 (Europe/Berlin)").await;
    assert!(browser.value("yaml").await.contains("permissions: ask\n"));
    browser.inspect("editor").await;
    browser.click("Open a pull request").await;
    browser.sees("Your pull request is open").await;
    browser.inspect("saved").await;
    browser.open(&server.url).await;
    browser.inspect("no-loops").await;
    repo.merge("admin", repo.pulls()[0].number);
    let listed = poll(async || {
        browser.open(&server.url).await;
        browser.text().await.contains("greet").then_some(())
    });
    within("the loop to be listed", listed).await;

    let (first, second) = (Gate::default(), Gate::default());
    model.then([
        Act::wait(&first),
        Act::shell("echo Hello | tee greeting.txt"),
        Act::wait(&second),
        Act::propose_pull_request("greeting", "Add a greeting", "It says hello."),
        Act::finish("done", "Wrote the greeting."),
    ]);
    browser.click("Run now").await;
    browser.sees("Running").await;
    browser.run("window.sameVisit = true").await;
    first.open();
    browser.sees("echo Hello | tee greeting.txt").await;
    browser.inspect("run-live").await;
    second.open();
    browser.sees("Needs approval").await;
    browser.sees("+Hello").await;
    assert_eq!(
        browser.run("return window.sameVisit").await,
        true,
        "the page was loaded again"
    );
    browser.inspect("run-approval").await;
    assert_eq!(repo.pulls().len(), 1);

    browser.click("Approve").await;
    browser.sees("Opened pull request").await;
    assert_eq!(
        repo.file("loops/greet/greeting", "greeting.txt").unwrap(),
        "Hello\n"
    );
}

const TEAM: &str = "
timezone: Europe/Berlin
loops:
  stale-flags:
    description: Remove one feature flag that has been fully on for 90 days
    schedule: every weekday at 9am
    prompt: Find one feature flag that has been fully on for 90 days. Remove it, with the code that only ran while it was off.
    verify: test -s flags.toml
    budget: { run: 2, month: 40 }
  triage:
    on: issue.opened
    if: no:label
    prompt: Label this issue, and point to its duplicate if it has one.
    outputs: [issue-edits, comments]
  check-links:
    schedule: every day at 6am
    run: test $((LOOPS_RUN % 3)) != 1 -a ! -f broken || { echo '2 of 214 links are dead'; exit 1; }
  update-dependencies:
    schedule: every Monday at 7am
    run: echo 'serde = 1.0.230' > versions.txt
    permissions: ask
  weekly-digest:
    schedule: every Friday at 4pm
    prompt: Sum up the week.
    agent: claude-code
    outputs: [issues]
";

/// A team's loops, some days in. Gives the ids of a run that opened a pull request, and of one that failed.
async fn some_days(scene: &Scene) -> (i64, i64) {
    scene.model.charge(Usage::new(24_000, 900));
    scene.repo.push(
        "admin",
        &[(
            "flags.toml",
            "[flags]\nnew-checkout = true\ndark-mode = true\nfast-search = false\n",
        )],
    );
    scene.model.then([
        Act::shell("git log --format=%s -3 -- flags.toml"),
        Act::edit("flags.toml", "new-checkout = true\n", ""),
        Act::propose_pull_request("new-checkout", "Remove the new-checkout flag", "It has been fully on since September."),
        Act::finish("done", "Removed `new-checkout`, which has been on for **112 days**.\n\n- `dark-mode` is next, in three weeks.\n- `fast-search` is still off."),
    ]);
    let opened = scene.run("stale-flags").await;
    scene.repo.merge("admin", scene.repo.pulls()[0].number);
    for _ in 0..3 {
        scene.clock.advance(TimeDelta::days(1));
        scene.repo.open_issue("writer", "Search is slow", "");
        scene.settle().await;
    }
    scene.repo.push("admin", &[("broken", "")]);
    scene.run("update-dependencies").await;
    (opened, scene.run("check-links").await)
}

#[tokio::test]
async fn a_teams_dashboard_is_accessible_in_every_look() {
    let scene = Scene::start(TEAM).await;
    let mut admin = scene.person("admin").await;
    admin
        .api("POST /loops/acme/widgets/weekly-digest/pause", Value::Null)
        .await
        .is(200);
    admin
        .api(
            "PUT /loops/acme/widgets/stale-flags/memory",
            json!({"notes": "dark-mode: fully on since 2 November."}),
        )
        .await
        .is(200);
    let (opened, failed) = some_days(&scene).await;
    let browser = Chromium::start().await;
    browser.open(&scene.url).await;
    sign_in(&browser, "admin").await;
    for (name, path) in [
        ("attention", "/attention"),
        ("upcoming", "/upcoming"),
        ("runs", "/runs"),
        ("loop", "/loops/acme/widgets/stale-flags"),
        ("edit", "/loops/acme/widgets/stale-flags/edit"),
        ("run", &format!("/runs/{opened}")),
        ("run-failed", &format!("/runs/{failed}")),
        ("computers", "/computers"),
        ("not-found", "/runs/9999"),
        ("loops", "/"),
    ] {
        browser.open(&format!("{}{path}", scene.url)).await;
        browser.inspect(name).await;
    }

    browser.click("triage in acme/widgets").await;
    browser.sees("Paused triage.").await;
    browser.click("Select all").await;
    browser.click("Resume").await;
    browser.sees("Resumed 5 loops.").await;
    browser.click("Switch between light and dark").await;
    browser.open(&scene.url).await;
    assert_eq!(
        browser
            .run("return getComputedStyle(document.documentElement).colorScheme")
            .await,
        "dark"
    );
    browser.click("Sign out").await;
    browser.sees("Sign in to Loops").await;
}
