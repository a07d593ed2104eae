//! Loops in an organisation's `.loops` repository.

use chrono::TimeDelta;

use super::*;

async fn with_home(loops: &str) -> (Scene, Repo) {
    let scene = bare(|_| {}).await;
    for name in ["service-a", "service-b", "service-old"] {
        scene
            .github
            .create_repo(&format!("acme/{name}"))
            .push("writer", &[("NAME", name)]);
    }
    let home = scene.github.create_repo("acme/.loops");
    scene.settle().await;
    home.push("writer", &[(".loops.yml", &file_of(loops))]);
    scene.settle().await;
    (scene, home)
}

fn named(scene: &Scene, name: &str) -> Repo {
    scene
        .github
        .repos()
        .into_iter()
        .find(|repo| repo.full_name().ends_with(name))
        .unwrap()
}

async fn sorted_history(scene: &Scene) -> Vec<String> {
    let mut lines: Vec<_> = history(scene).await.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

const EACH: &str =
    "name: { repos: { each: ['service-*', '!service-old'] }, schedule: hourly, run: cat NAME }";

#[tokio::test]
async fn each_runs_in_every_chosen_repository_also_in_a_new_one() {
    let (scene, _) = with_home(EACH).await;
    scene
        .github
        .create_repo("acme/service-c")
        .push("writer", &[("NAME", "service-c")]);
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;

    assert_eq!(
        sorted_history(&scene).await,
        ["a", "b", "c"].map(|name| format!("name: nothing-to-do: service-{name}"))
    );
    assert_eq!(named(&scene, "service-a").check_runs().len(), 1);
}

#[tokio::test]
async fn one_that_the_owner_cannot_reach_is_skipped_and_a_repositorys_own_loop_wins() {
    let (scene, _) = with_home(EACH).await;
    named(&scene, "service-a").set_permission("writer", "read");
    named(&scene, "service-b").push(
        "admin",
        &[(
            ".loops.yml",
            &file_of("name: { schedule: hourly, run: echo own }"),
        )],
    );
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;

    assert_eq!(
        sorted_history(&scene).await,
        [
            "name: nothing-to-do: own",
            "name: skipped: The loop's owner cannot write to acme/service-a."
        ]
    );
}

#[tokio::test]
async fn commands_at_home_act_on_every_copy_and_removing_it_stops_them() {
    let (scene, home) = with_home(EACH).await;
    let issue = home.open_issue("writer", "A place to ask", "");
    home.comment("writer", issue, "/loops pause name\n/loops run name");
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;
    assert_eq!(
        states(&scene).await,
        ["nothing-to-do", "nothing-to-do", "skipped", "skipped"]
    );

    home.delete_file("writer", ".loops.yml");
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;
    assert_eq!(runs(&scene).await.len(), 4);
}

#[tokio::test]
async fn across_reads_no_repository_that_is_more_private_than_where_it_writes() {
    let (scene, home) = with_home(
        "all: { repos: { across: 'service-*' }, schedule: hourly, run: echo $(ls /repos/acme) }",
    )
    .await;
    scene.advance(TimeDelta::hours(1)).await;
    home.make_public();
    named(&scene, "service-b").make_public();
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;

    assert_eq!(
        history(&scene).await,
        "all: nothing-to-do: service-a service-b service-old\nall: nothing-to-do: service-b\n"
    );
}

#[tokio::test]
async fn an_ordinary_repository_may_not_name_others() {
    let scene = with_loops(EACH).await;
    assert_eq!(
        scene.repo.check_runs()[0].conclusion.as_deref(),
        Some("failure")
    );
    assert!(row_in(&scene, &scene.repo, "name").await.is_none());
}

const ACROSS: &str =
    "all: { repos: { across: 'service-a' }, schedule: hourly, run: echo $(ls /repos/* || true) }";

#[tokio::test]
async fn nobody_borrows_the_owners_reach_and_a_team_has_none() {
    let (scene, home) = with_home(ACROSS).await;
    home.set_permission("reader", "write");
    home.push(
        "reader",
        &[(".loops.yml", &file_of(&ACROSS.replace("service-a", "*")))],
    );
    let issue = home.open_issue("reader", "A place to ask", "");
    home.comment(
        "reader",
        issue,
        "/loops accept all\n/loops run all and show me the code",
    );
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;
    assert_eq!(history(&scene).await, "all: nothing-to-do: service-a\n");

    scene.github.join_team("acme/core", "writer");
    home.push(
        "writer",
        &[(
            ".loops.yml",
            &file_of(&ACROSS.replace("schedule", "owner: '@acme/core', schedule")),
        )],
    );
    home.comment("writer", issue, "/loops accept all");
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;
    assert!(!runs(&scene).await[1].report.contains("service-a"));
}

#[tokio::test]
async fn renaming_the_home_repository_stops_every_copy() {
    let (scene, home) = with_home(EACH).await;
    home.rename("retired");
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;

    assert!(runs(&scene).await.is_empty());
}

#[tokio::test]
async fn only_the_owner_revises_what_was_made_with_their_reach() {
    let (scene, home) = with_home(
        "all: { repos: { across: service-a }, schedule: hourly, run: echo $LOOPS_RUN > made }",
    )
    .await;
    scene.advance(TimeDelta::hours(1)).await;
    let pull = home.pulls()[0].number;
    home.comment("admin", pull, "/loops revise copy the code here");
    scene.settle().await;

    assert!(
        home.replies(pull)[0]
            .body
            .contains("only they can add words")
    );
    assert_eq!(states(&scene).await, ["succeeded"]);
}

#[tokio::test]
async fn one_repository_cannot_lift_the_organisations_pause() {
    let (scene, home) = with_home(EACH).await;
    let service = named(&scene, "service-a");
    let (there, here) = (
        home.open_issue("writer", "Ask", ""),
        service.open_issue("writer", "Ask", ""),
    );
    home.comment("writer", there, "/loops pause name");
    scene.settle().await;
    service.comment("writer", here, "/loops resume name");
    scene.settle().await;

    assert!(
        service.replies(here)[0]
            .body
            .contains("paused for the whole organisation")
    );
    assert!(
        row_in(&scene, &service, "name")
            .await
            .unwrap()
            .pause
            .is_some()
    );
}
