//! Many loops on one node, and many nodes on one database.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use loops::config::Loop;
use loops::store::{Privacy, Repository, Store, Time};

use crate::figures::{REPEATS, cpu_seconds, milliseconds_since, quantile, ratio, row};
use crate::support::github::Fault;
use crate::support::scene::Postgres;
use crate::webhooks::{FILE, signed};

const LOOPS: i64 = 100_000;
const DUE_TOGETHER: i64 = 10_000;

/// Fifty to a repository, and none due for a long time. Gives their ids.
async fn fill(store: &Store) -> Vec<i64> {
    let mut db = store.write().await.unwrap();
    let mut ids = Vec::new();
    for number in 0..LOOPS {
        let id = -1 - number / 50;
        if number % 50 == 0 {
            let (name, default_branch) = (format!("many/repository{id}"), "main".to_owned());
            let repository = Repository {
                id,
                installation_id: -1,
                name,
                default_branch,
                privacy: Privacy::Private,
                unavailable: None,
                file_problem: None,
            };
            db.save_repository(&repository).await.unwrap();
        }
        let definition = Loop {
            name: format!("loop-{number}"),
            schedule: vec!["every weekday at 9am".into()],
            prompt: Some("Tidy up. ".repeat(40)),
            ..Loop::default()
        };
        ids.push(
            db.add_loop(id, id, &definition, Utc::now())
                .await
                .unwrap()
                .id,
        );
    }
    db.commit().await.unwrap();
    set_due(store, &ids, || Utc::now() + TimeDelta::days(1)).await;
    ids
}

/// `time` is asked once the rows are read.
async fn set_due(store: &Store, ids: &[i64], time: impl Fn() -> Time) -> Time {
    let mut db = store.write().await.unwrap();
    let mut rows = Vec::new();
    for id in ids {
        rows.extend(db.loop_by_id(*id).await.unwrap());
    }
    let time = time();
    rows.iter_mut().for_each(|row| row.next_due = Some(time));
    db.save_due_times(&rows).await.unwrap();
    db.commit().await.unwrap();
    time
}

pub async fn due_together() {
    let mut scene = crate::quick_scene().await;
    scene.settings.workers = 0;
    crate::serve(&mut scene, FILE).await.stop().await;
    // The comparison with GitHub would find that these repositories are not there.
    scene
        .github
        .on("GET /app/installations*")
        .always()
        .fail(Fault::Status(503));
    scene.github.set(|it| it.delay = Duration::from_millis(80));
    let store = scene.service().store.clone();
    let ids = fill(&store).await;
    let server = scene.spawn().await;

    tokio::time::sleep(Duration::from_secs(3)).await;
    let before = cpu_seconds(server.id());
    tokio::time::sleep(Duration::from_secs(10)).await;
    println!(
        "| idle CPU with {LOOPS} loops | {:.1}% |",
        (cpu_seconds(server.id()) - before) * 10.0
    );

    let (client, (signature, body)) = (reqwest::Client::new(), signed(&scene, "wanted"));
    let (mut recorded, mut slowest) = (Vec::new(), Vec::new());
    for group in ids.chunks(DUE_TOGETHER as usize).take(REPEATS) {
        let due = set_due(&store, group, || Utc::now() + TimeDelta::seconds(7)).await;
        tokio::time::sleep((due - Utc::now()).to_std().unwrap()).await;
        let (start, mut waits) = (Instant::now(), Vec::new());
        while store.read().await.unwrap().earliest_due().await.unwrap() <= Some(due) {
            let sent = Instant::now();
            let request = client
                .post(format!("{}/webhook", scene.url))
                .body(body.clone());
            let request = request
                .header("x-github-event", "issues")
                .header("x-hub-signature-256", &signature);
            let answer = request
                .header("x-github-delivery", rand::random::<u64>())
                .send()
                .await
                .unwrap();
            assert_eq!(answer.status(), 202);
            waits.push(milliseconds_since(sent));
        }
        recorded.push(milliseconds_since(start));
        slowest.push(quantile(&waits, 0.99));
    }
    row(
        &format!("{DUE_TOGETHER} of {LOOPS} loops due at once, all recorded"),
        &recorded,
        "ms",
    );
    row("p99 of wanted webhooks meanwhile", &slowest, "ms");
}

/// Runs a second, from the first one's start to the last one's end.
async fn throughput(
    postgres: &Postgres,
    nodes: usize,
    command: &str,
    runs_each: usize,
) -> Vec<f64> {
    let mut scene = crate::quick_scene().await;
    scene.settings.database_url = Some(postgres.fresh_database().await.into());
    let mut servers = vec![
        crate::serve(
            &mut scene,
            &format!(
                "loops: {{ wait: {{ on: dispatch.go, precheck: '{command}', run: 'true' }} }}"
            ),
        )
        .await,
    ];
    for _ in 1..nodes {
        servers.push(scene.spawn_another().await);
    }
    let (count, mut rates) = (nodes * runs_each, Vec::new());
    for _ in 0..REPEATS {
        (0..count).for_each(|_| scene.repo.dispatch("writer", "go", serde_json::json!({})));
        scene.settle().await;
        let runs = scene.runs().await;
        let runs = &runs[runs.len() - count..];
        assert!(runs.iter().all(|run| run.state.is_good()));
        let (first, last) = (
            runs.iter().filter_map(|run| run.started_at).min(),
            runs.iter().filter_map(|run| run.finished_at).max(),
        );
        rates.push(count as f64 / (last.unwrap() - first.unwrap()).as_seconds_f64());
    }
    rates
}

pub async fn nodes() {
    let postgres = Postgres::start();
    let (one, four) = (
        throughput(&postgres, 1, "sleep 5", 4).await,
        throughput(&postgres, 4, "sleep 5", 4).await,
    );
    let a_minute = |rates: &[f64]| rates.iter().map(|rate| rate * 60.0).collect::<Vec<_>>();
    row(
        "runs that wait 5 s, one node of four workers",
        &a_minute(&one),
        "a minute",
    );
    row("the same, four nodes", &a_minute(&four), "a minute");
    ratio("four nodes to one", &four, &one);
    row(
        "runs that end at once, claimed and finished by four nodes",
        &throughput(&postgres, 4, "exit 1", 25).await,
        "a second",
    );
}
