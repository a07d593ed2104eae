//! Repositories and installations are followed by id.

use chrono::TimeDelta;

use super::*;
use crate::support::github::Webhooks;

const HOURLY: &str = "tick: { schedule: hourly, run: cat README.md }";

async fn next_run(scene: &Scene) -> String {
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;
    history(scene)
        .await
        .lines()
        .last()
        .unwrap_or_default()
        .to_owned()
}

#[tokio::test]
async fn a_file_that_was_there_is_read_at_install_and_belongs_to_the_installer() {
    let scene = bare(|_| {}).await;
    scene.github.uninstall("acme");
    let repo = scene.github.create_repo("acme/older");
    scene.github.create_empty_repo("acme/empty");
    repo.push("writer", &[(".loops.yml", &file_of(HOURLY))]);
    scene.github.install("acme");
    scene.settle().await;

    assert_eq!(
        row_in(&scene, &repo, "tick")
            .await
            .unwrap()
            .owner
            .as_deref(),
        Some("admin")
    );
}

#[tokio::test]
async fn a_renamed_repository_is_followed_even_when_another_takes_its_name() {
    let scene = with_loops(HOURLY).await;
    scene.repo.push("writer", &[("README.md", "the first")]);
    scene.repo.rename("gadgets");
    let other = scene.github.create_repo("acme/widgets");
    scene.github.rename_account("acme", "acme-corp");

    assert_eq!(next_run(&scene).await, "tick: nothing-to-do: the first");
    assert_eq!(
        (scene.repo.check_runs().len(), other.check_runs().len()),
        (1, 0)
    );
}

#[tokio::test]
async fn a_new_default_branch_brings_its_own_file() {
    let scene = with_loops(HOURLY).await;
    scene.repo.push_to(
        "writer",
        "trunk",
        &[(
            ".loops.yml",
            &file_of("tick: { schedule: hourly, run: echo trunk }"),
        )],
    );
    scene.repo.set_default_branch("trunk");

    assert_eq!(next_run(&scene).await, "tick: nothing-to-do: trunk");
}

#[tokio::test]
async fn a_loop_pauses_with_the_reason_while_its_repository_is_out_of_reach() {
    let scene = with_loops("tick: { schedule: hourly, run: echo ran }").await;
    let (github, repo) = (&scene.github, &scene.repo);
    type Change<'a> = &'a dyn Fn();
    let head = repo.sha("main").unwrap();
    let cases: [(Change, &str, Change); 5] = [
        (
            &|| repo.delete_branch("admin", "main"),
            "default branch is gone",
            &|| repo.set_branch("admin", "main", &head),
        ),
        (&|| repo.archive(), "archived", &|| repo.unarchive()),
        (&|| github.suspend("acme"), "suspended", &|| {
            github.unsuspend("acme")
        }),
        (
            &|| repo.remove_from_installation(),
            "no longer installed",
            &|| repo.add_to_installation(),
        ),
        (&|| github.uninstall("acme"), "no longer installed", &|| {
            _ = github.install("acme")
        }),
    ];
    for (take_away, reason, give_back) in cases {
        take_away();
        let skipped = next_run(&scene).await;
        assert!(
            skipped.starts_with("tick: skipped") && skipped.contains(reason),
            "{skipped}"
        );
        give_back();
        assert_eq!(
            next_run(&scene).await,
            "tick: nothing-to-do: ran",
            "after {reason}"
        );
    }
    repo.delete();
    assert!(next_run(&scene).await.contains("no longer installed"));
}

#[tokio::test]
async fn no_history_or_memory_crosses_to_another_account() {
    let both = |settings: &mut loops::settings::Settings| {
        settings.accounts = vec!["acme".into(), "other".into()]
    };
    let scene = bare(both).await;
    push_loops(
        &scene,
        "writer",
        r#"tick: { schedule: hourly, run: "loops tool remember '{\"notes\": \"Ours\"}'" }"#,
    )
    .await;
    next_run(&scene).await;
    let notes = async || {
        let id = row(&scene, "tick").await.id;
        scene.db().await.notes(id).await.unwrap()
    };
    assert_eq!(notes().await.trim(), "Ours");
    scene.github.create_organization("other", &["admin"]);
    scene.github.install("other");
    scene.repo.transfer("other");
    scene.settle().await;

    assert!(runs(&scene).await.is_empty());
    assert_eq!(notes().await, "");
}

#[tokio::test]
async fn no_cache_crosses_to_another_account() {
    let scene = bare(|settings| settings.accounts = vec!["acme".into(), "other".into()]).await;
    let counting = "tick: { schedule: hourly, cache: ~/c, setup: mkdir -p ~/c; echo x >> ~/c/n, run: wc -l < ~/c/n }";
    push_loops(&scene, "writer", counting).await;
    next_run(&scene).await;
    assert_eq!(next_run(&scene).await, "tick: nothing-to-do: 2");
    scene.github.create_organization("other", &["admin"]);
    scene.github.install("other");
    scene.repo.transfer("other");
    assert_eq!(next_run(&scene).await, "tick: nothing-to-do: 1");
}

#[tokio::test]
async fn an_account_that_is_not_allowed_is_not_served() {
    let scene = bare(|_| {}).await;
    scene.github.create_organization("other", &["admin"]);
    let repo = scene.github.create_repo("other/things");
    repo.push("admin", &[(".loops.yml", &file_of(HOURLY))]);
    scene.github.install("other");
    repo.comment("admin", repo.open_issue("admin", "Try", ""), "/loops run");
    scene.settle().await;

    assert!(row_in(&scene, &repo, "tick").await.is_none() && scene.github.writes().is_empty());
}

#[tokio::test]
async fn an_outage_of_github_is_waited_out_and_is_no_failure() {
    let scene = with_loops("tick: { schedule: daily at 9am, run: echo ran }").await;
    scene
        .github
        .on("*")
        .always()
        .fail(crate::support::github::Fault::Status(503));
    scene.advance(TimeDelta::hours(1)).await;
    assert_eq!(states(&scene).await, ["waiting"]);

    scene.github.heal();
    scene.advance(TimeDelta::minutes(20)).await;
    assert_eq!(history(&scene).await, "tick: nothing-to-do: ran\n");
}

#[tokio::test]
async fn a_later_repositorys_file_belongs_only_to_one_who_chose_it_for_the_app() {
    let scene = bare(|_| {}).await;
    let owner = async |repo| row_in(&scene, repo, "tick").await.unwrap().owner;
    let webhooks = |how| scene.github.set(|it| it.webhooks = how);
    // As in a transfer, the file comes with no push.
    let bring = |name| {
        webhooks(Webhooks::Held);
        let repo = scene.github.create_repo(name);
        webhooks(Webhooks::Lost);
        repo.push("writer", &[(".loops.yml", &file_of(HOURLY))]);
        webhooks(Webhooks::Sent);
        scene.github.release_webhooks();
        repo
    };
    let arrived = bring("acme/arrived");
    scene.settle().await;
    assert_eq!(owner(&arrived).await, None);

    scene.repo.remove_from_installation();
    let chosen = bring("acme/chosen");
    chosen.add_to_installation();
    scene.settle().await;
    assert_eq!(owner(&chosen).await.as_deref(), Some("admin"));
    assert_eq!(owner(&arrived).await, None);
}
