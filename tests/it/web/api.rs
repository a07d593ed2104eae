//! The API's lists, figures, errors and description.

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::{Value, json};

use super::person::{People, Person};
use crate::support::scene::Scene;

/// One field of every item, read two at a time.
async fn listed(person: &mut Person, path: &str, field: &str) -> Value {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = person
            .read(&format!("{path}&limit=2&cursor={cursor}"))
            .await;
        items.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item[field].clone()),
        );
        match page["next"].as_i64() {
            Some(next) => cursor = next.to_string(),
            None => return items.into(),
        }
    }
}

#[tokio::test]
async fn lists_page_and_filter_across_the_repositories_that_a_person_sees() {
    let file = "loops: {Good: {run: 'true', description: 100% Fine}, bad: {run: exit 1}, off: {run: 'true', enabled: false}}";
    let scene = Scene::start(file).await;
    for name in ["acme/gadgets", "acme/hidden"] {
        let repo = scene.github.create_repo(name);
        repo.push("admin", &[(".loops.yml", "loops: {other: {run: 'true'}}")]);
        repo.set_permission(
            "reader",
            if name == "acme/hidden" {
                "none"
            } else {
                "read"
            },
        );
    }
    scene.settle().await;
    let mut admin = scene.person("admin").await;
    for path in [
        "widgets/good",
        "gadgets/other",
        "hidden/other",
        "widgets/bad",
        "widgets/bad",
        "gadgets/other",
        "widgets/good",
    ] {
        admin
            .api(&format!("POST /loops/acme/{path}/runs"), Value::Null)
            .await
            .is(200);
        scene.settle().await;
    }
    admin
        .api("POST /loops/acme/gadgets/other/pause", Value::Null)
        .await
        .is(200);

    let mut reader = scene.person("reader").await;
    for (query, expected) in [
        ("", json!([7, 6, 5, 4, 2, 1])),
        ("state=failed", json!([5, 4])),
        ("repository=ACME/gadgets", json!([6, 2])),
        ("repository=acme/widgets&loop=good", json!([7, 1])),
        ("repository=acme/widgets&loop=good&state=failed", json!([])),
    ] {
        assert_eq!(
            listed(&mut reader, &format!("/runs?{query}"), "id").await,
            expected,
            "{query}"
        );
    }
    for (query, expected) in [
        ("", json!(["other", "bad", "Good", "off"])),
        ("state=on", json!(["bad", "Good"])),
        ("state=failing", json!(["bad"])),
        ("state=paused", json!(["other"])),
        ("state=off", json!(["off"])),
        ("name=GOOD", json!(["Good"])),
        ("search=GADG", json!(["other"])),
        ("search=fine", json!(["Good"])),
        ("search=%25", json!(["Good"])),
        ("search=_", json!([])),
        ("search=%00'", json!([])),
    ] {
        assert_eq!(
            listed(&mut reader, &format!("/loops?{query}"), "name").await,
            expected,
            "{query}"
        );
    }
}

#[tokio::test]
async fn figures_cover_thirty_days() {
    let scene =
        Scene::start("loops: {tidy: {run: 'test -f ready && echo $LOOPS_RUN > run.txt'}}").await;
    let mut admin = scene.person("admin").await;
    let mut figures = async || {
        let it = admin.read("/loops/acme/widgets/tidy").await;
        json!([it["runs"], it["success_rate"], it["merge_rate"]])
    };
    assert_eq!(figures().await, json!([0, null, null]));
    scene.run("tidy").await;
    assert_eq!(figures().await, json!([1, 0.0, null]));

    scene.clock.advance(TimeDelta::days(10));
    scene.repo.push("admin", &[("ready", "")]);
    scene.run("tidy").await;
    scene.repo.merge("admin", scene.repo.pulls()[0].number);
    scene.settle().await;
    assert_eq!(figures().await, json!([2, 0.5, 1.0]));

    scene.clock.advance(TimeDelta::days(25));
    assert_eq!(figures().await, json!([1, 1.0, 1.0]));
}

#[tokio::test]
async fn a_wrong_request_is_told_what_is_wrong() {
    let scene = Scene::start("loops: {tidy: {run: 'true'}}").await;
    scene.run("tidy").await;
    let mut admin = scene.person("admin").await;
    for (request, body, status, words) in [
        ("GET /nothing", Value::Null, 404, "openapi.json"),
        ("DELETE /runs/1", Value::Null, 405, "Method Not Allowed"),
        ("GET /runs/one", Value::Null, 400, "`one`"),
        ("GET /runs?stat=failed", Value::Null, 400, "`stat`"),
        ("GET /runs?state=broken", Value::Null, 400, "`failed`"),
        ("GET /runs?limit=0", Value::Null, 422, "1 to 100"),
        ("GET /runs?loop=tidy", Value::Null, 422, "`repository`"),
        ("GET /runs/1/patch", Value::Null, 404, "changed no files"),
        (
            "GET /loops/acme/widgets/tidi",
            Value::Null,
            404,
            "Did you mean `tidy`?",
        ),
        (
            "POST /loops/acme/widgets/tidy/runs",
            json!({"issue": 1}),
            400,
            "`issues`",
        ),
        (
            "PUT /loops/acme/widgets/tidy/memory",
            Value::Null,
            400,
            "`notes`",
        ),
        ("POST /runs/1/cancel", Value::Null, 422, "ended"),
    ] {
        let error = admin.api(request, body).await.is(status).json();
        assert!(
            error["error"].as_str().unwrap().contains(words),
            "{request}: {error}"
        );
    }
}

#[tokio::test]
async fn every_reading_fits_the_description() {
    let scene = Scene::start("loops: {tidy: {run: date > now.txt, verify: 'true', permissions: ask, schedule: every day at 9am}}").await;
    scene.run("tidy").await;
    let mut admin = scene.person("admin").await;
    admin
        .api("POST /approvals/1/approve", Value::Null)
        .await
        .is(200);
    scene.settle().await;
    scene.run("tidy").await;

    let description = scene.visitor().read("/openapi.json").await;
    let paths = description["paths"].as_object().unwrap();
    let readings = paths
        .iter()
        .filter_map(|(path, item)| {
            Some((
                path,
                item.pointer("/get/responses/200/content/application~1json/schema")?,
            ))
        })
        .collect_vec();
    assert_eq!(readings.len(), 7);
    for (path, schema) in readings {
        let validator = jsonschema::validator_for(
            &json!({"allOf": [schema], "components": description["components"]}),
        )
        .unwrap();
        let answer = admin
            .read(
                &path
                    .replace("{owner}/{repo}/{name}", "acme/widgets/tidy")
                    .replace("{id}", "1"),
            )
            .await;
        assert!(
            validator
                .iter_errors(&answer)
                .map(|error| error.to_string())
                .collect_vec()
                .is_empty(),
            "{path}: {answer}"
        );
        assert!(!validator.is_valid(&json!({})), "{path}");
    }
}

#[tokio::test]
async fn metrics_need_their_token_and_a_webhook_its_limit() {
    let scene = Scene::start_with(&[(".loops.yml", "loops:")], |scene| {
        scene.settings.metrics_token = Some("sesame".into())
    })
    .await;
    let mut visitor = scene.visitor();
    for (token, status) in [("sesam", 401), ("sesame", 200)] {
        visitor
            .browse(visitor.request("GET", "/metrics").bearer_auth(token))
            .await
            .is(status);
    }
    // Only its signature is wrong: the size is within what GitHub sends.
    visitor
        .browse(
            visitor
                .request("POST", "/webhook")
                .body(vec![b' '; 25_000_000]),
        )
        .await
        .is(401);
    visitor
        .browse(
            visitor
                .request("POST", "/webhook")
                .header("content-length", 27_000_000),
        )
        .await
        .is(413);
}
