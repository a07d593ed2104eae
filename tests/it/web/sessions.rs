//! Signing in, and how long GitHub's word holds.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::person::People;
use crate::support::github::Fault;
use crate::support::scene::Scene;

const FILE: &str = "loops: {tidy: {run: 'true'}}";
const LOOP: &str = "/loops/acme/widgets/tidy";

#[tokio::test]
async fn signing_in_returns_to_the_page_that_was_asked_for_and_to_no_other_site() {
    let scene = Scene::start(FILE).await;
    let asked = [
        ("/runs?state=failed", "/runs?state=failed"),
        ("//example.com", "/"),
        ("/\\example.com", "/"),
        ("https://example.com", "/"),
        ("/\t/example.com", "/"),
    ];
    for (next, expected) in asked {
        let mut person = scene.visitor();
        let callback = person.authorise("writer", next).await;
        assert_eq!(
            person.get(&callback).await.is(303).header("location"),
            expected
        );
    }
    assert_eq!(
        scene
            .visitor()
            .get("/runs?state=failed")
            .await
            .header("location"),
        "/sign-in?next=%2Fruns%3Fstate%3Dfailed"
    );
}

#[tokio::test]
async fn a_sign_in_ends_once_and_only_in_the_browser_that_began_it() {
    let scene = Scene::start(FILE).await;
    let (mut person, mut other) = (scene.visitor(), scene.visitor());
    let callback = person.authorise("writer", "/").await;
    other.get(&callback).await.is(403);
    other.authorise("reader", "/").await;
    other
        .get(&callback)
        .await
        .is(403)
        .has("not started in this browser");

    let mut twin = person.clone();
    person.get(&callback).await.is(303);
    twin.get(&callback)
        .await
        .is(403)
        .has("incorrect or expired");
}

#[tokio::test]
async fn cookies_and_pages_carry_their_guards() {
    let scene = Scene::start_with(&[(".loops.yml", FILE)], |scene| {
        scene.settings.public_url = "https://loops.example.com".parse().ok()
    })
    .await;
    scene
        .github
        .allow_callback("https://loops.example.com/sign-in/callback");
    let mut person = scene.visitor();
    let callback = person.authorise("writer", "/").await;
    let signed_in = person.get(&callback).await;
    let cookie = signed_in
        .headers
        .get_all("set-cookie")
        .iter()
        .next_back()
        .unwrap()
        .to_str()
        .unwrap();
    assert!(cookie.starts_with("__Host-loops-session="), "{cookie}");
    assert!(
        cookie.ends_with("; HttpOnly; SameSite=Lax; Secure; Path=/"),
        "{cookie}"
    );

    for path in ["/", "/nowhere", "/runs/not-a-number"] {
        let page = person.get(path).await;
        let policy = page
            .has("<!doctype html>")
            .header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'") && !policy.contains("unsafe"),
            "{policy}"
        );
        assert_eq!(
            (
                page.header("cache-control"),
                page.header("x-content-type-options")
            ),
            ("no-store", "nosniff")
        );
    }
}

#[tokio::test]
async fn lost_access_stops_changes_at_once_and_reading_within_minutes() {
    let scene = Scene::start(FILE).await;
    let mut writer = scene.person("writer").await;
    writer.read(LOOP).await;
    scene.github.remove_member("acme", "writer");
    writer.post(&format!("{LOOP}/runs"), &[]).await.is(403);
    writer
        .api(&format!("POST {LOOP}/runs"), Value::Null)
        .await
        .is(403);

    scene.clock.advance(TimeDelta::minutes(2));
    writer.get(LOOP).await.is(404);
    writer
        .api(&format!("GET {LOOP}"), Value::Null)
        .await
        .is(404);
}

#[tokio::test]
async fn a_session_ends_by_signing_out_by_revoking_and_by_age() {
    let scene = Scene::start(FILE).await;
    let (mut leaving, mut revoking, mut staying) = (
        scene.person("admin").await,
        scene.person("writer").await,
        scene.person("reader").await,
    );
    leaving.clone().post("/sign-out", &[]).await.is(303);
    leaving.get("/").await.is(303);

    scene.github.revoke_authorization("writer");
    scene.clock.advance(TimeDelta::minutes(2));
    revoking.get("/").await.is(303);
    staying.get("/").await.is(200);

    scene.clock.advance(TimeDelta::hours(8));
    staying.get("/").await.is(303);
}

#[tokio::test]
async fn while_github_is_away_nobody_gets_in_and_nobody_is_signed_out() {
    let scene = Scene::start(FILE).await;
    let mut writer = scene.person("writer").await;
    scene
        .github
        .on("GET /user*")
        .always()
        .fail(Fault::Status(502));
    writer.get(LOOP).await.is(200);
    scene.clock.advance(TimeDelta::minutes(2));
    writer
        .get(LOOP)
        .await
        .is(503)
        .has("GitHub is not answering");
    writer.get("/readyz").await.is(200);

    scene.github.heal();
    writer.get(LOOP).await.is(200);
}

#[tokio::test]
async fn the_database_holds_neither_a_cookie_nor_a_token() {
    let scene = Scene::start(FILE).await;
    let mut writer = scene.person("writer").await;
    writer.read("/loops").await;
    let files = std::fs::read_dir(&scene.settings.data_dir).unwrap();
    let stored: Vec<u8> = files
        .flat_map(|file| std::fs::read(file.unwrap().path()).unwrap_or_default())
        .collect();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("acme/widgets") || scene.settings.database_url.is_some());
    for secret in scene.github.tokens().iter().chain(writer.cookies.values()) {
        assert!(!stored.contains(secret.as_str()));
    }
}

#[tokio::test]
async fn only_a_persons_token_opens_the_api() {
    let scene = Scene::start(FILE).await;
    let mut caller = scene.visitor();
    for token in [
        "made-up".to_owned(),
        scene.repo.actions_token(),
        scene.github.installation_token("acme"),
    ] {
        caller.token = Some(token);
        let refusal = caller.api("GET /loops", Value::Null).await;
        assert_eq!(
            refusal.is(401).json(),
            json!({"error": "GitHub does not know this token as a person's."})
        );
        assert_eq!(refusal.header("www-authenticate"), "Bearer");
    }
}
