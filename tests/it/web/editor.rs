//! Writing loops in the dashboard.

use serde_json::Value;

use super::person::{People, Person, Reply};
use crate::support::github::Fault;
use crate::support::model::Act;
use crate::support::scene::Scene;

const FILE: &str = "# Ours.
loops:
  tidy:
    # Early, before people come in.
    schedule: every day at 6am
    run: exit 3
    budget: { run: 1, month: 9 }
";

/// The editor's form as a browser sends it, with `changes` typed in.
async fn submit(person: &mut Person, page: &Reply, path: &str, changes: &[(&str, &str)]) -> Reply {
    let mut fields: Vec<_> = ["repository", "replacing", "digest", "key", "was"]
        .map(|name| (name.to_owned(), page.field(name)))
        .into();
    let was: serde_json::Map<String, Value> = serde_json::from_str(&page.field("was")).unwrap();
    fields.extend(
        was.into_iter()
            .map(|(name, value)| (name, value.as_str().unwrap().to_owned())),
    );
    fields.push((
        "yaml".into(),
        page.find(r#"(?s)name="yaml"[^>]*>\n(.*?)</textarea>"#),
    ));
    for (name, value) in &mut fields {
        let typed = changes.iter().find(|change| change.0 == name);
        *value = typed
            .map_or(value.as_str(), |change| change.1)
            .replace('\n', "\r\n");
    }
    person
        .post(
            path,
            &fields
                .iter()
                .map(|(name, value)| (&**name, &**value))
                .collect::<Vec<_>>(),
        )
        .await
}

fn proposed_file(scene: &Scene) -> String {
    let [pull] = &scene.repo.pulls()[..] else {
        panic!("{}", scene.repo.show_all())
    };
    scene.repo.file(&pull.head_sha, ".loops.yml").unwrap()
}

#[tokio::test]
async fn one_field_changes_one_line_and_saving_twice_opens_one_pull_request() {
    let scene = Scene::start(FILE).await;
    let mut writer = scene.person("writer").await;
    let page = writer.get("/loops/acme/widgets/tidy/edit").await;
    for _ in 0..2 {
        let saved = submit(
            &mut writer,
            &page,
            "/editor/save",
            &[("schedule", " every Monday at 7am ")],
        )
        .await;
        saved.is(200).has("Your pull request is open");
    }
    assert_eq!(
        proposed_file(&scene),
        FILE.replace("every day at 6am", "every Monday at 7am")
    );
}

#[tokio::test]
async fn a_mistake_or_an_outage_keeps_what_was_typed() {
    let scene = Scene::start(FILE).await;
    let mut writer = scene.person("writer").await;
    let page = writer.get("/loops/acme/widgets/tidy/edit").await;
    let typed = [
        ("schedule", "every Mondy"),
        ("description", "Took me a while"),
    ];
    let refused = submit(&mut writer, &page, "/editor/save", &typed).await;
    refused.is(422).has("Mondy").has(r#"role="alert""#);
    assert_eq!(
        [refused.field("schedule"), refused.field("description")],
        typed.map(|it| it.1)
    );

    scene
        .github
        .on("GET /repos/**")
        .always()
        .fail(Fault::Status(502));
    let delayed = submit(&mut writer, &page, "/editor/save", &typed[1..]).await;
    assert_eq!(
        delayed.has("GitHub is not answering").field("description"),
        "Took me a while"
    );
    assert!(scene.repo.pulls().is_empty());
}

#[tokio::test]
async fn a_template_takes_the_browsers_timezone_unless_the_file_has_one() {
    for (file, expected) in [
        ("loops:", "Asia/Tokyo"),
        ("timezone: Europe/Lisbon", "Europe/Lisbon"),
    ] {
        let scene = Scene::start(file).await;
        let start = [
            ("repository", "acme/widgets"),
            ("from", "template:add-tests"),
            ("timezone", "Asia/Tokyo"),
        ];
        let page = scene.person("writer").await.post("/new", &start).await;
        assert_eq!(
            page.has(&format!("06:00 ({expected})")).field("timezone"),
            expected
        );
    }
}

#[tokio::test]
async fn a_description_becomes_a_question_or_a_draft() {
    let scene = Scene::start(FILE).await;
    let mut writer = scene.person("writer").await;
    let draft = "Here it is.\n```yaml\nlinks:\n  schedule: every Friday at 4pm\n  prompt: Fix dead links.\n```";
    scene.model.then([Act::say("How often?"), Act::say(draft)]);
    let start = |text| {
        [
            ("repository", "acme/widgets"),
            ("from", "words"),
            ("text", text),
        ]
    };
    writer
        .post("/new", &start("Fix dead links"))
        .await
        .has("How often?")
        .has("Fix dead links</textarea>");

    let page = writer
        .post("/new", &start("Fix dead links on Fridays at 4pm"))
        .await;
    assert!(scene.repo.pulls().is_empty());
    submit(
        &mut writer,
        page.has("Here it is."),
        "/editor/save",
        &[("name", "dead-links")],
    )
    .await
    .is(200);
    assert!(proposed_file(&scene).ends_with(
        "  dead-links:\n    schedule: every Friday at 4pm\n    prompt: Fix dead links.\n"
    ));
}

#[tokio::test]
async fn help_with_a_failed_run_explains_it_and_offers_the_edit() {
    let scene = Scene::start(FILE).await;
    scene.run("tidy").await;
    let cure = "It exits with 3.\n```yaml\ntidy:\n  schedule: every day at 6am\n  run: exit 0\n  budget: { run: 1, month: 9 }\n```";
    scene
        .model
        .then([Act::say("The machine was out of disk."), Act::say(cure)]);
    let mut writer = scene.person("writer").await;
    writer
        .post("/runs/1/fix", &[])
        .await
        .has("Why run 1 failed")
        .has("out of disk");

    let page = writer.post("/runs/1/fix", &[]).await;
    submit(
        &mut writer,
        page.has("It exits with 3."),
        "/editor/save",
        &[],
    )
    .await
    .is(200);
    assert_eq!(proposed_file(&scene), FILE.replace("exit 3", "exit 0"));
}

#[tokio::test]
async fn a_second_save_with_another_text_is_not_dropped() {
    let scene = Scene::start(FILE).await;
    let mut writer = scene.person("writer").await;
    let page = writer.get("/loops/acme/widgets/tidy/edit").await;
    scene.github.on("POST */pulls").fail(Fault::Status(502));
    let schedules = ["every Monday", "every Tuesday", "every Friday"];
    for (schedule, status) in schedules.into_iter().zip([422, 200, 200]) {
        let typed = [("schedule", schedule)];
        submit(&mut writer, &page, "/editor/save", &typed)
            .await
            .is(status);
    }
    for (number, schedule) in [1, 2].into_iter().zip(&schedules[1..]) {
        let pull = scene.repo.pull(number);
        assert!(pull.body.contains(schedule), "{}", pull.body);
        assert_eq!(
            scene.repo.file(&pull.head_sha, ".loops.yml"),
            Some(FILE.replace("every day at 6am", schedule))
        );
    }
}

#[tokio::test]
async fn a_colleagues_change_to_the_loop_is_not_undone() {
    let scene = Scene::start(FILE).await;
    let mut writer = scene.person("writer").await;
    let mut page = writer.get("/loops/acme/widgets/tidy/edit").await;
    scene.repo.push(
        "admin",
        &[(".loops.yml", &FILE.replace("month: 9", "month: 2"))],
    );
    scene.settle().await;
    let typed = [("schedule", "every Monday")];
    for _ in 0..2 {
        page = submit(&mut writer, &page, "/editor/save", &typed).await;
        page.is(422).has("has changed since you began");
        assert_eq!(page.field("schedule"), "every Monday");
    }

    let with_another = format!("{FILE}  other: {{run: 'true'}}\n");
    scene.repo.push("admin", &[(".loops.yml", &with_another)]);
    submit(&mut writer, &page, "/editor/save", &typed)
        .await
        .is(200);
    assert_eq!(
        proposed_file(&scene),
        with_another.replace("every day at 6am", "every Monday")
    );
}
