//! Fills a database with runs, and times the dashboard's pages and the API over HTTP.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use secrecy::ExposeSecret;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};

use crate::figures::{REPEATS, milliseconds_since, quantile, row};
use crate::person::People;
use crate::support::scene::Scene;

const RUNS: i64 = 1_000_000;
const REPOSITORIES: usize = 40;
const LOOPS_IN_EACH: usize = 25;
const DAYS: i64 = 89;
const CALLS: usize = 40;

/// Copies of run 1, spread over the days that are kept. A third go to the 25 loops on the first
/// page, which is the worst case for it; none go to the last repository, which `reader` alone sees.
fn history(now: i64) -> String {
    let (step, loops) = (DAYS * 86_400_000 / RUNS, (REPOSITORIES - 1) * LOOPS_IN_EACH);
    format!(
        "WITH RECURSIVE numbers (n) AS (SELECT CAST(2 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {RUNS}),
         places AS (SELECT loops.id, repository_id, definition, ROW_NUMBER() OVER (ORDER BY name, key) - 1 AS place
                    FROM loops JOIN repositories ON repositories.id = repository_id),
         made AS (SELECT n, {now} - ({RUNS} - n) * {step} AS at,
                    CASE WHEN n % 3 = 0 THEN n / 3 % {LOOPS_IN_EACH} ELSE n / 3 % {loops} END AS place FROM numbers)
         INSERT INTO runs (id, loop_id, repository_id, installation_id, key, lane, origin, state, permissions,
                           created_at, started_at, finished_at, cost, definition, request, report)
         SELECT n, places.id, places.repository_id, installation_id, 'k' || n, '', 'schedule',
                CASE WHEN n % 97 = 0 THEN 'failed' WHEN n % 7 = 0 THEN 'nothing-to-do' ELSE 'succeeded' END, 'auto',
                at - 60000, at - 59000, at, n % 500 * 1000, places.definition, request, report
         FROM made JOIN places ON places.place = made.place CROSS JOIN runs WHERE runs.id = 1 ORDER BY n;
         UPDATE counters SET value = {RUNS} WHERE name = 'runs';"
    )
}

async fn fill(scene: &Scene) -> Result<()> {
    let sql = history(scene.clock.now().timestamp_millis());
    if let Some(url) = &scene.settings.database_url {
        let mut database = PgConnection::connect(url.expose_secret()).await?;
        sqlx::raw_sql(AssertSqlSafe(sql + "ANALYZE"))
            .execute(&mut database)
            .await?;
    } else {
        let file = scene.settings.data_dir.join("loops.sqlite");
        let mut database =
            SqliteConnection::connect(&format!("sqlite://{}", file.display())).await?;
        let sql = format!("PRAGMA cache_size = -200000; {sql} PRAGMA wal_checkpoint(TRUNCATE)");
        sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut database)
            .await?;
    }
    Ok(())
}

pub async fn measure() {
    let mut scene = crate::quick_scene().await;
    let one = |number| {
        format!(
            "  loop-{number:02}: {{schedule: every day at 3am, run: 'seq 200 | tee numbers.txt'}}\n"
        )
    };
    let file = format!("loops:\n{}", (0..LOOPS_IN_EACH).map(one).join(""));
    let others =
        (1..REPOSITORIES).map(|number| scene.github.create_repo(&format!("acme/repo-{number:02}")));
    for repo in others.chain([scene.repo.clone()]) {
        repo.push("admin", &[(".loops.yml", &file)]);
        repo.set_permission(
            "reader",
            if repo.id == scene.repo.id {
                "read"
            } else {
                "none"
            },
        );
    }
    let mut server = scene.spawn().await;
    scene.github.install("acme");
    scene.run("loop-00").await;
    server.stop().await;
    fill(&scene).await.unwrap();
    server.restart().await;
    scene.settle().await;

    let busy = "/loops/acme/repo-01/loop-00";
    let routes = [
        ("admin", "/".to_owned()),
        ("admin", "/?search=loop-07".into()),
        ("admin", "/?cursor=900".into()),
        ("admin", "/attention".into()),
        ("admin", "/upcoming".into()),
        ("admin", "/runs".into()),
        ("admin", "/runs?state=failed".into()),
        ("admin", format!("/runs?cursor={}", RUNS / 10)),
        ("reader", "/runs".into()),
        ("admin", busy.into()),
        ("admin", format!("{busy}?state=failed")),
        (
            "admin",
            "/loops/acme/repo-01/loop-24?state=cancelled".into(),
        ),
        ("admin", "/runs/1".into()),
        ("admin", "/api/v1/loops".into()),
        ("admin", "/api/v1/loops?limit=100".into()),
        ("admin", "/api/v1/runs?limit=100".into()),
        ("admin", "/api/v1/approvals".into()),
    ];
    let mut people = [scene.person("admin").await, scene.person("reader").await];
    for (login, path) in routes {
        let person = &mut people[usize::from(login == "reader")];
        let request = person
            .request("GET", &path)
            .bearer_auth(person.token.as_deref().unwrap_or_default());
        let mut times = Vec::new();
        for _ in 0..REPEATS * CALLS {
            let start = Instant::now();
            person
                .browse(request.try_clone().expect("it has no body"))
                .await
                .is(200);
            times.push(milliseconds_since(start));
        }
        let p95 = times.chunks(CALLS).map(|repeat| quantile(repeat, 0.95));
        let name = format!(
            "`{path}` as {login}, p95; the first call took {:.0} ms",
            times[0]
        );
        row(&name, &p95.collect_vec(), "ms");
    }
}
