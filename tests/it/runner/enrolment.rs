//! The page of computers, and what the command says when it cannot start.

use chrono::TimeDelta;

use super::{Desk, assert_exits_saying};
use crate::web::chromium::Chromium;
use crate::web::person::People;

#[tokio::test]
async fn the_page_shows_who_is_connected_and_never_the_token_again() {
    let mut desk = Desk::start("run: touch ran").await;
    desk.owner
        .get("/computers")
        .await
        .has("laptop")
        .has("Never connected")
        .lacks(&desk.token);

    let link = desk.connect(&desk.token).await;
    let shows = async |words: &str| {
        let page = desk.owner.clone().get("/computers").await;
        page.text.contains(words).then_some(())
    };
    desk.scene.until(async || shows(">Connected<").await).await;
    drop(link);
    // The server notes the connection for as long as it has not seen it end.
    let look = async || {
        desk.scene.clock.advance(TimeDelta::minutes(1));
        shows(">Offline<").await
    };
    desk.scene.until(look).await;
}

#[tokio::test]
async fn only_its_owner_changes_a_computer_and_only_writers_see_it() {
    let desk = Desk::start("run: touch ran").await;
    let scene = &desk.scene;
    scene.repo.set_permission("colleague", "admin");
    scene.repo.set_permission("reader", "read");
    let mut colleague = scene.person("colleague").await;
    colleague
        .get("/computers")
        .await
        .has("<h2>laptop")
        .lacks("Revoke");
    colleague.post("/computers/1/revoke", &[]).await.is(404);
    colleague
        .post("/computers/1/repositories", &[])
        .await
        .is(404);

    let mut reader = scene.person("reader").await;
    reader.get("/computers").await.lacks("<h2>laptop");
    reader
        .post(
            "/computers",
            &[("name", "desk"), ("repository", "acme/widgets")],
        )
        .await
        .is(403);
    scene.visitor().post("/computers", &[]).await.is(401);
    scene.visitor().get("/runner").await.is(401);
}

#[tokio::test]
async fn a_wrong_form_keeps_what_was_typed_and_says_what_is_wrong() {
    let mut desk = Desk::start("run: touch ran").await;
    let widgets = ("repository", "acme/widgets");
    let cases: [(&[_], _); 3] = [
        (&[("name", "<b>my desk"), widgets], "letters, digits"),
        (&[("name", "LAPTOP"), widgets], "Revoke it first"),
        (&[("name", "desk")], "at least one repository"),
    ];
    for (fields, mistake) in cases {
        let page = desk.owner.post("/computers", fields).await;
        assert_eq!(page.is(422).has(mistake).field("name"), fields[0].1);
        assert!(!page.text.contains("<b>"));
    }
}

#[tokio::test]
async fn the_command_says_why_it_cannot_connect() {
    let mut desk = Desk::start("run: touch ran").await;
    for (token, words) in [
        ("", "LOOPS_RUNNER_TOKEN is not set"),
        ("wrong", "does not know this token"),
        ("two\nlines", "copy it again"),
    ] {
        assert_exits_saying(
            desk.command()
                .env("LOOPS_RUNNER_TOKEN", token)
                .spawn()
                .unwrap(),
            words,
        )
        .await;
    }
    let older = desk
        .owner
        .request("GET", "/runner")
        .bearer_auth(&desk.token)
        .header("loops-version", "0.0.1");
    desk.owner
        .browse(older)
        .await
        .is(409)
        .has("install that version");

    let plain = "http://loops.example".parse().unwrap();
    let computer = super::Computer::new(&plain, "token".into(), desk.scene.settings.clone());
    assert!(computer.is_err_and(|error| error.to_string().contains("https://")));
}

#[tokio::test]
async fn a_computer_is_enrolled_and_revoked_in_a_browser() {
    let desk = Desk::start("run: touch ran").await;
    let _link = desk.connect(&desk.token).await;
    let browser = Chromium::start().await;
    browser.open(&format!("{}/computers", desk.scene.url)).await;
    browser.click("Sign in with GitHub").await;
    browser.click("Sign in as writer").await;
    browser.sees("Enrol a computer").await;
    browser.fill("name", "desk").await;
    browser
        .run("document.querySelector('[action=\"/computers\"] [name=repository]').click()")
        .await;
    browser.click("Enrol").await;
    browser.sees("The token is shown only now").await;
    browser.inspect("computers-enrolled").await;
    browser.click("Revoke desk").await;
    browser.sees("Its token no longer works").await;
}
