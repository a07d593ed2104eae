//! What is on a branch is the tree that was proposed, and never at the cost of a person's commit.

use insta::assert_snapshot;
use loops::workspace::Repository;
use serde_json::json;

use super::*;
use crate::support::github::Fault;

/// Has `git add -A` leave its tree's hash as the run's report.
const REPORT_TREE: &str = "git add -A && git write-tree";

async fn assert_published_as_git_would(commands: &str, signed: bool) {
    let files = [
        ("was-file", "x\n"),
        ("was-folder/inner", "x\n"),
        ("gone", "x\n"),
        ("moved", "moved\n"),
        ("plain", "x\n"),
    ];
    let command = format!(
        "run: |\n  {}\n  {REPORT_TREE}",
        commands.replace('\n', "\n  ")
    );
    let scene = hourly_with(&[&command], |scene| drop(scene.repo.push("writer", &files))).await;
    let run = next_run(&scene).await;
    assert_eq!(notes(&run), "");
    let head = &scene.repo.log(BRANCH)[0];
    assert_eq!((&*head.tree, head.signed), (run.report.trim(), signed));
}

#[tokio::test]
async fn modes_links_binaries_and_odd_names_survive_the_api() {
    let commands = r#"chmod +x plain; ln -s plain link; : > empty; rm gone; mv moved 'new place é#?'
printf '\0\377' > binary; printf 'caf\351\r\n' > latin1; printf '\357\273\277bom\r\n' > crlf"#;
    assert_published_as_git_would(commands, true).await;
}

#[tokio::test]
async fn a_file_may_become_a_folder_and_a_folder_a_file() {
    let commands =
        "rm -r was-file was-folder; mkdir was-file; echo y > was-file/inner; echo y > was-folder";
    assert_published_as_git_would(commands, true).await;
}

#[tokio::test]
async fn what_the_api_cannot_carry_is_pushed() {
    assert_published_as_git_would(r#"echo x > "$(printf 'not\377utf8')""#, false).await;
    assert_published_as_git_would("touch many-{1..150}", false).await;
}

#[tokio::test]
async fn no_branch_moves_to_a_tree_that_is_not_ours() {
    let scene = hourly(&[COPY]).await;
    let other_tree =
        Fault::Rewrite(|tree| tree["sha"] = json!("4b825dc642cb6eb9a060e54bf8d69288fbee4904"));
    scene.github.on("POST */git/trees").fail(other_tree);
    assert_eq!(notes(&next_run(&scene).await), "");
    assert!(!writes(&scene).contains(&"POST git/commits".to_owned()));
    assert_eq!(scene.repo.pull(1).files, ["made.txt"]);
}

#[tokio::test]
async fn a_persons_commit_stays() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    let theirs = scene
        .repo
        .push_to("writer", BRANCH, &[("mine.txt", "mine\n")]);
    assert_snapshot!(notes(&next_run_wanting(&scene, "two\n").await), @"The change was not published: somebody else has pushed to `loops/sync/update` or asked for a commit there, and that stays. `/loops revise` on #1 adds to it.");
    assert_eq!(scene.repo.sha(BRANCH), Some(theirs));
    assert_eq!(writes(&scene), [""; 0]);
}

#[tokio::test]
async fn a_persons_commit_stays_when_it_comes_between_our_look_and_our_write() {
    for (is_open, write) in [
        (false, "POST */git/refs"),
        (true, "POST */git/commits"),
        (true, "POST */git-receive-pack"),
    ] {
        let scene = hourly(&[COPY]).await;
        if is_open {
            next_run(&scene).await;
            scene.repo.push("writer", &[("wanted.txt", "two\n")]);
            scene.settle().await;
        }
        let hold = scene.github.on(write).hold();
        scene.clock.advance(TimeDelta::hours(1));
        hold.reached().await;
        let theirs = scene
            .repo
            .push_to("writer", BRANCH, &[("mine.txt", "mine\n")]);
        hold.release();
        assert!(
            notes(&outlast_retries(&scene).await).contains("somebody else has pushed"),
            "{write}"
        );
        assert_eq!(scene.repo.sha(BRANCH), Some(theirs), "{write}");
        assert_eq!(scene.repo.pulls().len(), usize::from(is_open));
    }
}

#[tokio::test]
async fn a_pull_request_that_a_person_opened_from_our_branch_with_our_marker_is_not_ours() {
    let scene = hourly(&[COPY]).await;
    let theirs = scene
        .repo
        .push_to("writer", BRANCH, &[("mine.txt", "mine\n")]);
    scene.repo.open_pull(
        "writer",
        BRANCH,
        "Mine",
        &format!("<!-- loops:run/sync/1/1/change-0 {theirs} 0 0 -->"),
    );
    assert!(notes(&next_run(&scene).await).contains("another account has opened #1"));
    assert_eq!(scene.repo.sha(BRANCH), Some(theirs));
}

async fn refusal(command: &str, prepare: impl FnOnce(&mut Scene)) -> String {
    let scene = hourly_with(&[command, "permissions: full"], |scene| {
        scene.settings.allow_full = true;
        prepare(scene);
    })
    .await;
    let run = next_run(&scene).await;
    assert!(scene.repo.pulls().is_empty());
    assert!(
        scene.repo.check("loops / sync").text.contains("\n+one\n"),
        "the patch is kept"
    );
    scene.tidy(failure(&run))
}

#[tokio::test]
async fn a_refusal_fails_the_run_with_githubs_reason_and_the_fix() {
    let workflow = "run: mkdir -p .github/workflows && cp wanted.txt .github/workflows/ci.yml";
    let reasons = [
        refusal(COPY, |scene| scene.repo.set(|it| it.no_drafts = true)).await,
        refusal(COPY, |scene| {
            scene.repo.set(|it| it.protected = vec!["loops/".into()])
        })
        .await,
        refusal(COPY, |scene| {
            scene.repo.set(|it| it.secret = Some("one".into()))
        })
        .await,
        refusal(workflow, |_| {}).await,
    ];
    assert_snapshot!(reasons.join("\n"), @r"
    Could not publish the change: GitHub refused (422): Validation Failed: Draft pull requests are not supported in this repository. Set `draft: false` under `outputs.pull-requests`.
    Could not publish the change: GitHub refused (422): Repository rule violations found Cannot update this protected ref. Let Loops bypass that rule, or leave the branches `loops/**` out of it.
    Could not publish the change: GitHub refused (422): Repository rule violations found Push cannot contain secrets. Have the loop leave out what GitHub takes for a secret.
    Could not push the change: refusing to allow a GitHub App to create or update workflow `.github/workflows/ci.yml` without `workflows` permission. Give the App or the token the `workflows` permission, or keep the loop out of `.github/workflows`.
    ");
}

#[tokio::test]
async fn a_commit_is_added_to_the_subjects_branch_unless_that_has_moved() {
    let file = one_loop(&[
        "on: [pr.opened]",
        "run: echo tidy > made.txt",
        "outputs: [commits]",
    ]);
    let scene = Scene::start(&file).await;
    let theirs = scene
        .repo
        .push_to("writer", "feature", &[("made.txt", "messy\n")]);
    scene.repo.open_pull("writer", "feature", "A feature", "");
    scene.settle().await;
    assert_eq!(notes(&scene.last_run().await), "");
    let log = scene.repo.log("feature");
    assert_eq!((log[0].signed, &log[1].sha), (true, &theirs));
    assert_eq!(scene.repo.file("feature", "made.txt").unwrap(), "tidy\n");

    let hold = scene.github.on("PATCH */git/refs/heads/other").hold();
    scene
        .repo
        .push_to("writer", "other", &[("made.txt", "messy\n")]);
    scene.repo.open_pull("writer", "other", "Another", "");
    hold.reached().await;
    let theirs = scene
        .repo
        .push_to("writer", "other", &[("made.txt", "messier\n")]);
    hold.release();
    scene.settle().await;
    assert!(notes(&scene.last_run().await).contains("the branch of #2 has moved"));
    assert_eq!(scene.repo.sha("other"), Some(theirs));
}

#[tokio::test]
async fn no_commit_goes_to_the_default_branch_by_way_of_a_pull_request() {
    let scene = Scene::start(&one_loop(&[
        "on: [pr.opened]",
        "run: touch made.txt",
        "outputs: [commits]",
    ]))
    .await;
    scene.repo.set_branch("writer", "release", "main");
    let head = scene.repo.push("writer", &[("new.txt", "new\n")]);
    scene.repo.api(
        "writer",
        "POST pulls",
        json!({"title": "Release", "head": "main", "base": "release"}),
    );
    scene.settle().await;
    assert!(notes(&scene.last_run().await).contains("default branch"));
    assert_eq!(scene.repo.sha("main"), Some(head));
}

#[tokio::test]
async fn a_node_without_the_mirror_publishes_a_stored_proposal() {
    let scene = hourly(&[COPY, "permissions: ask"]).await;
    let base = next_run(&scene).await.commit_sha.unwrap();
    let has_base = || {
        Repository::mirror(&scene.settings.data_dir, scene.repo.id.cast_signed())
            .unwrap()
            .resolve(&base)
            .unwrap()
            .is_some()
    };
    for entry in std::fs::read_dir(&scene.settings.data_dir)
        .unwrap()
        .map(Result::unwrap)
    {
        if entry.path().is_dir() {
            loops::sandbox::remove(&entry.path()).unwrap();
        }
    }
    assert!(!has_base());
    scene
        .repo
        .click("writer", scene.repo.check("loops / sync").id, "Approve");
    scene.settle().await;
    assert_eq!(scene.repo.pulls()[0].files, ["made.txt"]);
}

#[tokio::test]
async fn a_forks_commit_is_built_on_without_entering_the_mirror() {
    let scene = Scene::start(&one_loop(&[
        "on: pr.opened",
        "outsiders: true",
        "run: touch made.txt",
    ]))
    .await;
    let number = scene
        .repo
        .open_pull_from_fork("stranger", "A patch", &[("a.txt", "a\n")]);
    scene.settle().await;
    let check = scene.repo.check("loops / sync");
    assert!(
        check.summary.contains("would also bring the commits of #1"),
        "{}",
        check.summary
    );
    scene.repo.click("writer", check.id, "Approve");
    scene.settle().await;

    let theirs = scene.repo.pull(number).head_sha;
    assert_eq!(scene.repo.log("loops/sync/pr-1")[1].sha, theirs);
    let mirror = Repository::mirror(&scene.settings.data_dir, scene.repo.id.cast_signed());
    assert_eq!(mirror.unwrap().resolve(&theirs).unwrap(), None);
}

#[tokio::test]
async fn untouched_submodules_and_lfs_files_stay_and_are_not_fetched() {
    let scene = hourly(&[COPY]).await;
    let (repo, library) = (&scene.repo, scene.github.create_repo("acme/library"));
    let modules = format!(
        "[submodule \"lib\"]\npath = lib\nurl = {}\n",
        library.clone_url()
    );
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{:064}\nsize 9\n",
        0
    );
    let files = [
        (".gitmodules", &*modules),
        (".gitattributes", "*.psd filter=lfs -text\n"),
        ("logo.psd", &pointer),
    ];
    let parent = repo.push("writer", &files);
    let in_repo = |arguments: &[&str]| crate::support::host::git(&repo.git_dir(), arguments);
    let link = serde_json::json!({"path": "lib", "mode": "160000", "type": "commit", "sha": library.sha("main")});
    let tree =
        serde_json::json!({"base_tree": in_repo(&["rev-parse", "main^{tree}"]), "tree": [link]});
    let tree = repo.api("writer", "POST git/trees", tree);
    let commit = serde_json::json!({"message": "Link", "tree": tree["sha"], "parents": [parent]});
    let commit = repo.api("writer", "POST git/commits", commit);
    repo.set_branch("writer", "main", commit["sha"].as_str().unwrap());

    assert_eq!(notes(&next_run(&scene).await), "");
    assert_eq!(
        in_repo(&["diff", "--name-only", "main", BRANCH]),
        "made.txt"
    );
    let requests = scene.github.requests();
    assert!(
        !requests
            .iter()
            .any(|it| it.path.contains("library") || it.path.contains("lfs"))
    );
}
