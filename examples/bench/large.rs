//! Large inputs, each beside one a tenth its size, to show how time grows.

use std::time::Instant;

use itertools::Itertools;

use crate::figures::{REPEATS, mebibytes, milliseconds_since, row, time};
use crate::support::model::Act;

pub async fn measure() {
    for files in [100, 1000] {
        let scene = crate::quick_scene().await;
        let work = scene.folder().join("work");
        crate::checkout::repository(
            &work,
            files,
            "loops: { all: { run: 'date +%N | tee -a p*/*/*.txt' } }",
        );
        let times = (0..REPEATS)
            .map(|_| time(scene.command().current_dir(&work).arg("run")))
            .collect_vec();
        row(
            &format!("`loops run` that changes {files} files"),
            &times,
            "ms",
        );
    }
    for megabytes in [5, 50] {
        log(megabytes).await;
    }
    for turns in [30, 300] {
        transcript(turns).await;
    }
    for repositories in [100, 1000] {
        install(repositories).await;
    }
}

fn duration(run: &loops::store::Run) -> f64 {
    assert!(run.state.is_good(), "{:?}", run.reason);
    (run.finished_at.unwrap() - run.started_at.unwrap()).as_seconds_f64() * 1e3
}

async fn log(megabytes: usize) {
    let mut scene = crate::quick_scene().await;
    let passing = "test a_test_with_a_fairly_long_name ... ok, after some time that nobody needs to know of at all\n";
    let job = scene.repo.fail_ci(
        "main",
        "test",
        &format!("{}##[error]It failed\n", passing.repeat(megabytes * 10_000)),
    );
    let file = format!(
        "loops:\n  read:\n    run: |\n      loops tool get_check_logs '{{\"id\": {job}}}' | grep -c 'It failed'\n"
    );
    let server = crate::serve(&mut scene, &file).await;
    for _ in 0..REPEATS {
        scene.ask("/loops run").await;
    }
    row(
        &format!("a run that reads a CI log of {megabytes} MB"),
        &scene.runs().await.iter().map(duration).collect_vec(),
        "ms",
    );
    println!(
        "| the server's peak memory | {:.0} MiB |",
        mebibytes(server.id(), "VmHWM")
    );
}

async fn transcript(turns: usize) {
    let mut scene = crate::quick_scene().await;
    let _server = crate::serve(&mut scene, "loops: { talk: { prompt: Talk., budget: 90 } }").await;
    scene
        .model
        .then((0..turns).map(|turn| Act::shell(format!("seq {turn} {}", turn + 50))));
    scene.ask("/loops run").await;
    println!(
        "| a `builtin` run of {turns} turns, once | {:.0} ms |",
        duration(&scene.last_run().await)
    );
}

async fn install(repositories: usize) {
    let mut scene = crate::quick_scene().await;
    scene.github.set(|it| it.rate_limit = None);
    for number in 1..repositories {
        let repo = scene
            .github
            .create_repo(&format!("acme/repository-{number}"));
        if number % 10 == 0 {
            repo.push("writer", &[(".loops.yml", crate::webhooks::FILE)]);
        }
    }
    let _server = scene.spawn().await;
    let start = Instant::now();
    scene.github.install("acme");
    scene.settle().await;
    let calls = scene.github.requests().len();
    println!(
        "| install on {repositories} repositories, a tenth with loops, once | {:.0} ms, {calls} calls |",
        milliseconds_since(start)
    );
}
