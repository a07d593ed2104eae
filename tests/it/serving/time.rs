//! Every due time is accounted for, once.

use chrono::TimeDelta;

use super::*;

const HOURLY: &str = "tick: { schedule: hourly, run: echo ran }";

#[tokio::test]
async fn after_three_days_down_it_runs_once_and_one_row_names_the_missed_times() {
    let mut scene = with_loops(HOURLY).await;
    scene.stop().await;
    scene.clock.advance(TimeDelta::days(3));
    scene.restart().await;

    insta::assert_snapshot!(history(&scene).await, @r"
    tick: skipped: Missed 71 due times, from 2027-03-01 09:00 UTC to 2027-03-04 07:00 UTC, while Loops was not running.
    tick: nothing-to-do: ran
    ");
}

#[tokio::test]
async fn two_nodes_and_a_restart_see_one_due_time_as_one_run() {
    let mut scene = with_loops(HOURLY).await;
    scene.serve().await;
    scene.advance(TimeDelta::hours(1)).await;
    scene.restart().await;

    assert_eq!(states(&scene).await, ["nothing-to-do"]);
}

#[tokio::test]
async fn a_clock_that_steps_back_repeats_no_due_time_even_after_an_edit() {
    let scene = with_loops(HOURLY).await;
    scene.advance(TimeDelta::minutes(61)).await;
    scene.advance(TimeDelta::minutes(-5)).await;
    push_loops(
        &scene,
        "writer",
        "tick: { schedule: every 30 minutes, run: echo ran }",
    )
    .await;
    scene.advance(TimeDelta::minutes(10)).await;

    assert_eq!(states(&scene).await, ["nothing-to-do"]);
    assert_eq!(
        row(&scene, "tick").await.next_due,
        "2027-03-01T09:30:00Z".parse().ok()
    );
}

#[tokio::test]
async fn an_edit_of_the_schedule_starts_no_catch_up() {
    let scene = with_loops("tick: { schedule: monthly on the 20th, run: echo ran }").await;
    scene.advance(TimeDelta::days(2)).await;
    push_loops(&scene, "writer", HOURLY).await;

    assert_eq!(history(&scene).await, "");
}

#[tokio::test]
async fn a_due_time_is_skipped_while_the_last_run_works_unless_overlap_is_allowed() {
    for (overlap, second) in [("skip", "skipped"), ("allow", "nothing-to-do")] {
        let scene = with_loops(&format!(
            "tick: {{ schedule: every 5 minutes, overlap: {overlap}, run: echo ran }}"
        ))
        .await;
        let fetch = scene.github.on("GET */info/refs").hold();
        scene.clock.advance(TimeDelta::minutes(5));
        fetch.reached().await;
        scene.clock.advance(TimeDelta::minutes(5));
        scene
            .until(async || (runs(&scene).await.len() == 2).then_some(()))
            .await;
        fetch.release();
        scene.settle().await;

        assert_eq!(states(&scene).await, ["nothing-to-do", second]);
    }
}

#[tokio::test]
async fn a_removed_loop_stops_at_once_and_its_history_goes_after_thirty_days() {
    let scene = with_loops(HOURLY).await;
    scene.advance(TimeDelta::hours(1)).await;
    scene.repo.delete_file("writer", ".loops.yml");
    scene.settle().await;
    scene.advance(TimeDelta::days(29)).await;
    assert_eq!(states(&scene).await, ["nothing-to-do"]);

    scene.advance(TimeDelta::days(2)).await;
    assert!(runs(&scene).await.is_empty() && row_in(&scene, &scene.repo, "tick").await.is_none());
}

#[tokio::test]
async fn runs_are_kept_for_the_retention() {
    let scene = with_loops("tick: { schedule: '0 9 1 3 *', run: echo ran }").await;
    scene.advance(TimeDelta::hours(1)).await;
    scene.advance(TimeDelta::days(89)).await;
    assert_eq!(runs(&scene).await.len(), 1);

    scene.advance(TimeDelta::days(2)).await;
    assert_eq!(runs(&scene).await.len(), 0);
}
