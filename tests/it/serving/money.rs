//! Budgets per period, the installation's ceiling, and caps that hold a run back.

use chrono::TimeDelta;
use loops::config::Money;
use loops::settings::Price;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::support::model::{Act, Usage};

/// Only output costs: a dollar for 10,000 tokens.
async fn priced(ceiling: i64, loops: &str) -> Scene {
    let price = Price {
        input: Money::ZERO,
        output: Money::dollars(100),
        cache_read: Money::ZERO,
        cache_write: Money::ZERO,
    };
    let configure = move |settings: &mut loops::settings::Settings| {
        settings.model = Some("anthropic/priced".into());
        settings.prices.insert("anthropic/priced".into(), price);
        settings.dollars_per_day = Money::dollars(ceiling);
    };
    let scene = bare(configure).await;
    scene.model.charge(Usage::new(10, 10_000));
    push_loops(&scene, "writer", loops).await;
    scene
}

fn billed(scene: &Scene) -> Money {
    Money(scene.model.bill().output.cast_signed() * 100)
}

#[tokio::test]
async fn at_a_spent_budget_due_times_are_skipped_and_events_wait_until_the_period_ends() {
    let scene = priced(100, "tidy: { schedule: hourly, on: issue.opened, timezone: Asia/Tokyo, budget: { run: 1, day: 2 }, prompt: Tidy. }").await;
    for _ in 0..3 {
        scene.advance(TimeDelta::hours(1)).await;
    }
    scene.repo.open_issue("writer", "Meanwhile", "");
    scene.settle().await;
    assert_eq!(states(&scene).await[2..], ["skipped", "waiting"]);
    let pause = row(&scene, "tidy").await.pause.unwrap();
    assert_eq!(
        pause.reason,
        "It has reached the day budget of $2.00, and goes on at 2027-03-01 15:00 UTC."
    );
    assert_eq!(billed(&scene), Money::dollars(2));

    scene.advance(TimeDelta::hours(4)).await;
    assert!(runs(&scene).await[3].started_at.is_some());
    assert_eq!(billed(&scene), Money::dollars(4));
}

#[tokio::test]
async fn removing_and_adding_a_loop_refills_no_budget() {
    let tidy = "tidy: { schedule: hourly, budget: { run: 1, month: 1 }, prompt: Tidy. }";
    let scene = priced(100, tidy).await;
    scene.advance(TimeDelta::hours(1)).await;
    push_loops(&scene, "writer", "other: { run: 'true' }").await;
    push_loops(&scene, "writer", tidy).await;
    scene.advance(TimeDelta::hours(1)).await;

    assert_eq!(states(&scene).await[1], "skipped");
    assert_eq!(billed(&scene), Money::dollars(1));
}

#[tokio::test]
async fn parallel_runs_on_two_nodes_never_spend_past_a_limit() {
    for seed in 0..3 {
        let mut random = rand::rngs::StdRng::seed_from_u64(seed);
        let (ceiling, day, run) = (
            random.random_range(4..9),
            random.random_range(2..6),
            random.random_range(1.0..3.0),
        );
        let loops = ["one", "two"].map(|name| format!("{name}: {{ on: issue.opened, budget: {{ run: {run:.2}, day: {day} }}, prompt: Spend. }}"));
        let mut scene = priced(ceiling, &loops.join("\n")).await;
        scene.serve().await;
        scene
            .model
            .charge(Usage::new(10, random.random_range(3_000..9_000)));
        scene.model.then([Act::shell("true").forever()]);
        for _ in 0..5 {
            scene.repo.open_issue("writer", "Spend", "");
        }
        scene.settle().await;

        let runs = runs(&scene).await;
        let spent = |name: &str| {
            runs.iter()
                .filter(|run| run.definition.name == name)
                .map(|run| run.cost)
                .sum::<Money>()
        };
        assert!(
            runs.iter().all(|run| run.cost <= run.definition.budget.run),
            "seed {seed}"
        );
        assert!(
            spent("one").max(spent("two")) <= Money::dollars(day),
            "seed {seed}"
        );
        assert!(
            (Money::dollars(2)..=Money::dollars(ceiling)).contains(&billed(&scene)),
            "seed {seed}: {}",
            billed(&scene)
        );
        assert_eq!(billed(&scene), spent("one") + spent("two"), "seed {seed}");
        assert!(runs.iter().all(|run| {
            run.reason
                .as_ref()
                .is_some_and(|why| why.contains("budget") || why.contains("ceiling"))
        }));
    }
}

#[tokio::test]
async fn a_loop_at_its_cap_spends_nothing_and_goes_on_when_a_pull_request_closes() {
    let scene = priced(
        100,
        "tidy: { on: issue.opened, prompt: Tidy., outputs: { pull-requests: { open: 1 } } }",
    )
    .await;
    scene.model.then([
        Act::write("ONE", "1"),
        Act::say("Done."),
        Act::write("TWO", "2"),
    ]);
    for title in ["First", "Second"] {
        scene.repo.open_issue("writer", title, "");
        scene.settle().await;
    }
    assert_eq!(states(&scene).await, ["succeeded", "waiting"]);
    assert_eq!(scene.model.requests().len(), 2);

    scene.repo.merge("writer", scene.repo.pulls()[0].number);
    scene.settle().await;
    assert_eq!(scene.repo.pulls()[1].files, ["TWO"]);
}

#[tokio::test]
async fn a_waiting_run_starts_when_the_budget_is_raised_and_is_skipped_when_its_loop_is_disabled() {
    let tidy = |more: &str| format!("tidy: {{ on: issue.opened, prompt: Tidy., {more} }}");
    let scene = priced(100, &tidy("budget: { run: 1, day: 1 }")).await;
    for title in ["First", "Second", "Third"] {
        scene.repo.open_issue("writer", title, "");
        scene.settle().await;
    }
    push_loops(&scene, "writer", &tidy("budget: { run: 1, day: 2 }")).await;
    assert_eq!(
        (billed(&scene), &*states(&scene).await[2]),
        (Money::dollars(2), "waiting")
    );

    push_loops(
        &scene,
        "writer",
        &tidy("budget: { run: 1, day: 3 }, enabled: false"),
    )
    .await;
    assert_eq!(
        (billed(&scene), &*states(&scene).await[2]),
        (Money::dollars(2), "skipped")
    );
}

#[tokio::test]
async fn the_work_of_a_run_that_the_budget_cut_off_is_kept_but_not_published() {
    let scene = priced(
        100,
        "tidy: { schedule: hourly, budget: 1.5, prompt: Tidy. }",
    )
    .await;
    scene.model.then([Act::shell("echo half > done").forever()]);
    scene.advance(TimeDelta::hours(1)).await;

    assert!(
        history(&scene)
            .await
            .starts_with("tidy: failed: Stopped at the run budget")
    );
    let mut db = scene.db().await;
    assert!(db.patch(1).await.unwrap().unwrap().contains("+half"));
    assert!(scene.repo.pulls().is_empty());
}
