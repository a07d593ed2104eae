//! Backups, moving to PostgreSQL, monitoring, and databases of other versions.

use std::path::Path;
use std::process::{Command, Output};

use chrono::TimeDelta;
use loops::service::backup::restore;
use sqlx::{Connection, SqliteConnection};

use crate::serving::{history, push_loops, row, say, states, with_loops};
use crate::support::scene::{Postgres, Scene, program};

const LOOPS: &str = r#"greet: { schedule: hourly, run: "echo hello > GREETING; loops tool remember '{\"notes\": \"Greeted\"}' > /dev/null; echo Grüße" }
                       guarded: { permissions: ask, run: head -c 300 /dev/urandom > BINARY }"#;

/// With a pull request that was rejected, notes, and a proposal that waits for approval.
async fn lived_in() -> Scene {
    let scene = with_loops(LOOPS).await;
    scene.advance(TimeDelta::hours(1)).await;
    scene.repo.close("writer", scene.repo.pulls()[0].number);
    scene.ask("/loops run guarded").await;
    scene
}

async fn assert_whole(scene: &mut Scene, history_before: &str) {
    scene.restart().await;
    assert_eq!(history(scene).await, history_before);
    let id = row(scene, "greet").await.id;
    assert_eq!(scene.db().await.notes(id).await.unwrap().trim(), "Greeted");

    say(scene, "writer", 2, "/loops approve 1").await;
    scene.advance(TimeDelta::hours(1)).await;
    let pulls: Vec<_> = scene
        .repo
        .pulls()
        .into_iter()
        .map(|pull| (pull.state, pull.files.concat()))
        .collect();
    assert_eq!(
        pulls,
        [
            ("closed", "GREETING".to_owned()),
            ("open", "BINARY".to_owned())
        ]
    );
}

fn backup(scene: &Scene, arguments: &[&str], file: &Path) -> Output {
    scene
        .command()
        .arg("backup")
        .args(arguments)
        .arg(file)
        .output()
        .unwrap()
}

fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[tokio::test]
async fn a_backup_of_a_running_server_restores_whole_and_never_over_live_data() {
    let mut scene = lived_in().await;
    let before = history(&scene).await;
    let file = scene.folder().join("backup.sqlite");
    let made = backup(&scene, &[], &file);
    assert!(made.status.success(), "{}", errors(&made));
    assert!(errors(&backup(&scene, &[], &file)).contains("exists already"));
    assert!(errors(&backup(&scene, &["--restore"], &file)).contains("in use already"));

    scene.stop().await;
    (scene.settings.data_dir, scene.settings.database_url) = (scene.folder().join("new"), None);
    let restored = backup(&scene, &["--restore"], &file);
    assert!(restored.status.success(), "{}", errors(&restored));
    assert_whole(&mut scene, &before).await;
}

#[tokio::test]
async fn a_restored_run_does_not_post_again_what_it_posted_after_the_backup() {
    let mut scene = with_loops(
        r#"note: { permissions: ask, outputs: [comments], run: "loops tool propose_comment '{\"issue\": 1, \"body\": \"Noted\"}'" }"#,
    )
    .await;
    let issue = scene.ask("/loops run note").await;
    let file = scene.folder().join("backup.sqlite");
    assert!(backup(&scene, &[], &file).status.success());
    let approve = async |scene: &Scene| {
        say(scene, "writer", issue, "/loops approve 1").await;
        assert_eq!(states(scene).await, ["succeeded"]);
        let replies = scene.repo.replies(issue);
        let noted = replies.iter().filter(|it| it.body.starts_with("Noted"));
        assert_eq!(noted.count(), 1);
    };
    approve(&scene).await;

    scene.stop().await;
    (scene.settings.data_dir, scene.settings.database_url) = (scene.folder().join("new"), None);
    restore(&scene.settings, &file, scene.clock.now())
        .await
        .unwrap();
    scene.restart().await;
    approve(&scene).await;
}

#[tokio::test]
async fn one_command_moves_everything_to_postgresql() {
    let postgres = Postgres::start();
    let mut scene = lived_in().await;
    let before = history(&scene).await;
    scene.stop().await;
    let mut file = scene.settings.data_dir.join("loops.sqlite");
    if scene.settings.database_url.is_some() {
        file = scene.folder().join("backup.sqlite");
        assert!(backup(&scene, &[], &file).status.success());
    }

    scene.settings.database_url = Some(postgres.fresh_database().await.into());
    let moved = backup(&scene, &["--restore"], &file);
    assert!(moved.status.success(), "{}", errors(&moved));
    assert_whole(&mut scene, &before).await;
}

#[tokio::test]
async fn a_database_from_a_newer_version_is_refused_untouched() {
    let mut scene = Scene::new().await;
    scene.settings.database_url = None;
    loops::service::open_store(&scene.settings)
        .await
        .unwrap()
        .close()
        .await;
    let file = scene.settings.data_dir.join("loops.sqlite");
    let mut database = SqliteConnection::connect(file.to_str().unwrap())
        .await
        .unwrap();
    let newer =
        "INSERT INTO _sqlx_migrations VALUES (9999, 'future', CURRENT_TIMESTAMP, TRUE, x'00', 0)";
    sqlx::query(newer).execute(&mut database).await.unwrap();
    database.close().await.unwrap();
    let before = std::fs::read(&file).unwrap();

    let served = scene.command().arg("serve").output().unwrap();
    assert_eq!(served.status.code(), Some(1));
    assert!(
        errors(&served).contains("made by a newer Loops"),
        "{}",
        errors(&served)
    );
    assert_eq!(std::fs::read(&file).unwrap(), before);
}

#[tokio::test]
async fn metrics_need_their_token_and_count_runs_and_queues() {
    let mut scene = Scene::start_with(&[], |scene| {
        scene.settings.metrics_token = Some("sesame-street".into())
    })
    .await;
    push_loops(&scene, "writer", LOOPS).await;
    scene.advance(TimeDelta::hours(1)).await;
    scene.ask("/loops run guarded").await;
    let get = |token: &str| {
        reqwest::Client::new()
            .get(format!("{}/metrics", scene.url))
            .bearer_auth(token)
            .send()
    };

    assert_eq!(get("wrong").await.unwrap().status(), 401);
    let text = get("sesame-street").await.unwrap().text().await.unwrap();
    for line in [
        r#"loops_runs_ended_total{state="succeeded"} 1"#,
        r#"loops_queue{queue="needs-approval"} 1"#,
        "loops_run_lateness_seconds_count 2",
        "loops_spend_dollars_total 0",
        "loops_github_calls_left{installation=",
    ] {
        assert!(text.contains(line), "{line} is not in\n{text}");
    }

    scene.settings.metrics_token = None;
    scene.restart().await;
    assert_eq!(
        reqwest::get(format!("{}/metrics", scene.url))
            .await
            .unwrap()
            .status(),
        404
    );
}

#[tokio::test]
async fn the_real_server_is_ready_while_github_is_down_and_stops_cleanly() {
    let mut scene = Scene::new().await;
    scene
        .github
        .on("*")
        .always()
        .fail(crate::support::github::Fault::Status(503));
    let mut server = scene.spawn().await;
    for path in ["healthz", "readyz"] {
        assert_eq!(
            reqwest::get(format!("{}/{path}", server.url))
                .await
                .unwrap()
                .status(),
            200
        );
    }
    assert!(server.stop().await.success());
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Command::new(program())
            .args(["completions", shell])
            .output()
            .unwrap()
            .stdout;
        assert!(
            String::from_utf8(script).unwrap().contains("templates"),
            "{shell}"
        );
    }
}

/// `databases/` holds one that each version made. Like a snapshot, a missing one is written, to be committed.
#[tokio::test]
async fn the_database_of_every_version_opens_whole() {
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/operating/databases");
    let present = kept.join(concat!(env!("CARGO_PKG_VERSION"), ".sqlite"));
    if !present.exists() {
        assert!(backup(&lived_in().await, &[], &present).status.success());
        panic!(
            "{} was missing, and is written now: commit it",
            present.display()
        );
    }
    for file in std::fs::read_dir(kept).unwrap() {
        let scene = Scene::new().await;
        let restored = backup(&scene, &["--restore"], &file.unwrap().path());
        assert!(restored.status.success(), "{}", errors(&restored));

        let store = loops::service::open_store(&scene.settings).await.unwrap();
        let mut db = store.read().await.unwrap();
        let repository = db.repository_named("acme/widgets").await.unwrap().unwrap();
        let [greet, guarded] = &db.loops_of(repository.id).await.unwrap()[..] else {
            panic!("two loops")
        };
        assert_eq!(
            (greet.owner.as_deref(), &greet.definition.schedule[..]),
            (Some("writer"), &["hourly".to_owned()][..])
        );
        assert_eq!(db.notes(greet.id).await.unwrap().trim(), "Greeted");
        assert_eq!(
            db.latest_runs(greet.id, 1).await.unwrap()[0].report.trim(),
            "Grüße"
        );
        assert_eq!(
            db.own_pull_request(repository.id, 1)
                .await
                .unwrap()
                .unwrap()
                .fate,
            loops::run::Fate::Rejected
        );

        let waiting = db.latest_runs(guarded.id, 1).await.unwrap()[0].id;
        assert_eq!(
            db.pending_approvals(repository.id).await.unwrap()[0].run_id,
            waiting
        );
        assert!(
            db.proposal_with_pack(waiting)
                .await
                .unwrap()
                .pack
                .starts_with(b"PACK")
        );
        assert!(!db.steps_after(waiting, 0, 10).await.unwrap().is_empty());
    }
}
