//! What a run finds in its work tree, and what is kept between runs.

use std::fs;

use loops::run::{Cause, Revision, Source};
use loops::workspace::folders_in;

use super::*;
use crate::support::host::git;

const LISTING: &str = "git status --porcelain; git ls-files -z | xargs -0 grep -s '' || true";

#[tokio::test]
async fn git_knows_the_history_the_branch_and_the_tags() {
    for bench in both_ways(&[("a", "one\n")]) {
        bench.git(&["tag", "-a", "v1", "-m", "First"]);
        let head = bench.commit(&[("a", "one\ntwo\n")]);
        let looks =
            "git rev-parse HEAD; git status -sb; git rev-list --count HEAD; git describe --abbrev=0
                     git blame -s a | wc -l; echo three >> a; git diff --shortstat v1";
        let expected = format!("{head}\n## main\n2\nv1\n2\n 1 file changed, 2 insertions(+)");
        assert_eq!(output_of(&bench, "", looks).await, expected);
    }
}

#[tokio::test]
async fn the_index_fits_the_files_so_git_need_not_read_them() {
    let bench = Bench::new(&[("a", "1\n"), ("d/b", "2\n")]);
    // This command trusts the index, and lists every file whose recorded details differ.
    assert_eq!(
        output_of(&bench, "", "git diff-files --name-only").await,
        ""
    );
    bench.commit(&[("a", "3\n")]);
    assert_eq!(
        output_of(&bench, "", "git diff-files --name-only").await,
        ""
    );
}

#[tokio::test]
async fn the_kept_checkout_follows_the_base_and_no_run_marks_it() {
    let bench = Bench::new(&[
        ("file", "1\n"),
        ("folder/inner", "2\n"),
        ("gone/deep/x", "3\n"),
    ]);
    let first = "file:1\nfolder/inner:2\ngone/deep/x:3";
    assert_eq!(
        output_of(
            &bench,
            "",
            &format!("{LISTING}; echo mine > file; rm -r folder")
        )
        .await,
        first
    );
    assert_eq!(output_of(&bench, "", LISTING).await, first);

    shell(&bench.repository, "rm -r file folder gone");
    bench.commit(&[("file/inner", "4\n"), ("folder", "5\n")]);
    let second = output_of(&bench, "", &format!("{LISTING}; ls")).await;
    assert_eq!(second, "file/inner:4\nfolder:5\nfile\nfolder");

    bench.commit(&[(".gitattributes", "folder eol=crlf\n")]);
    assert_eq!(output_of(&bench, "", "wc -c < folder").await, "3");
    assert_eq!(checkouts(&bench), 1);
}

fn checkouts(bench: &Bench) -> usize {
    folders_in(&bench.settings.data_dir.join("repositories/1/checkouts")).len()
}

#[tokio::test]
async fn a_run_keeps_its_files_while_another_starts_on_a_newer_commit() {
    let mut bench = Bench::new(&[("a", "old\n"), ("b", "same\n")]);
    let waiting = stopping::waits_for_approval(&mut bench, "", "cat a b");
    let second = async {
        bench
            .host
            .until(|state| state.approvals.first().cloned())
            .await;
        bench.commit(&[("a", "new\n")]);
        let seen = output_of(&bench, "", LISTING).await;
        loops::execute::tidy(&bench.settings).unwrap();
        stopping::approve(&bench);
        seen
    };
    let (first, second) = tokio::join!(bench.run(waiting), second);
    assert_eq!(
        (report(first).as_str(), second.as_str()),
        ("old\nsame", "a:new\nb:same")
    );
    assert_eq!(checkouts(&bench), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_on_several_commits_at_once_each_see_their_own() {
    let bench = Bench::new(&[]);
    let commits: Vec<_> = (0..3)
        .map(|number| bench.commit(&[("n", &format!("{number}\n"))]))
        .collect();
    let runs = (0..9).map(|number| {
        let mut job = script(&bench, "", "cat n");
        job.checkout.revision.commit = Some(commits[number % 3].clone());
        bench.run(job)
    });
    let reports = futures_util::future::join_all(runs)
        .await
        .into_iter()
        .map(report);
    assert_eq!(reports.collect::<String>(), "012012012");
}

#[tokio::test]
async fn every_kind_of_local_repository_runs_on_its_head() {
    let bench = Bench::new(&[("a", "1\n")]);
    bench.commit(&[("a", "2\n")]);
    let url = format!("file://{}", bench.repository.display());
    bench.git(&["worktree", "add", "-q", "--detach", "../linked", "HEAD^"]);
    git(
        bench.folder.path(),
        &["clone", "-q", "--depth", "1", &url, "shallow"],
    );
    git(
        bench.folder.path(),
        &["clone", "-q", "--shared", "repository", "borrowing"],
    );
    shell(
        &bench.repository,
        "echo dirty > a; touch untracked; git add a",
    );

    for (folder, expected) in [
        ("repository", "a:2\n2"),
        ("linked", "a:1\n1"),
        ("shallow", "a:2\n1"),
        ("borrowing", "a:2\n2"),
    ] {
        let mut job = script(&bench, "", "grep -H '' *; git log --oneline 2>&1 | wc -l");
        job.checkout.source = Source::Local(bench.folder.path().join(folder));
        assert_eq!(report(bench.run(job).await), expected, "{folder}");
    }
}

#[tokio::test]
async fn a_folder_with_nothing_to_check_out_says_so() {
    let bench = Bench::new(&[]);
    git(bench.folder.path(), &["init", "-q", "empty"]);
    for (folder, words) in [
        ("empty", "has no commit yet"),
        (".", "is not in a git repository"),
    ] {
        let mut job = script(&bench, "", "true");
        job.checkout.source = Source::Local(bench.folder.path().join(folder));
        assert_holds(reason(&bench.run(job).await), words);
    }
}

#[tokio::test]
async fn a_machine_without_a_sandbox_runs_nothing() {
    let mut bench = Bench::new(&[]);
    bench.settings.sandbox.path.clear();
    let proposal = bench.run(script(&bench, "", "true")).await;
    assert_holds(reason(&proposal), "bubblewrap");
    assert!(
        matches!(proposal.outcome, Outcome::Failed(failure) if failure.cause == Cause::Machine)
    );
}

#[tokio::test]
async fn an_across_run_reads_the_other_repositories_and_cannot_write_there() {
    let (bench, other) = (Bench::new(&[]), Bench::new(&[("notes", "theirs\n")]));
    let looks = "cd /repos/acme/gadgets; cat notes; git log --format=%s; git status -s; touch new 2> /dev/null || echo refused";
    let mut job = script(&bench, "", looks);
    let mut checkout = other.job("run: x").checkout;
    (checkout.repository_id, checkout.repository) = (2, "acme/gadgets".into());
    job.across.push(checkout);
    assert_eq!(
        report(bench.run(job).await),
        "theirs\nChange files\nrefused"
    );
}

#[tokio::test]
async fn a_fork_is_set_up_from_the_base_and_then_laid_over_it() {
    for bench in both_ways(&[
        ("install", "echo trusted > made\n"),
        (".gitignore", "made\n"),
        ("old/file", "1\n"),
    ]) {
        bench.git(&["checkout", "-qb", "fork"]);
        bench.git(&["rm", "-qr", "old"]);
        let head = bench.commit(&[("install", "echo forged > made\n")]);
        let mut job = script(
            &bench,
            "setup: bash install\nverify: test ! -e old -a -e made -a -e new",
            "cat made install; git status -s; ls; touch new",
        );
        job.checkout.trusted = Some(Revision {
            reference: "refs/heads/main".into(),
            commit: None,
        });
        let proposal = bench.run(job).await;
        assert_eq!(proposal.base, Some(head));
        assert_eq!(paths(&bench, &proposal, 0), ["new"]);
        assert_eq!(
            report(proposal),
            "trusted\necho forged > made\ninstall\nmade"
        );
    }
}

#[tokio::test]
async fn tidying_removes_dead_runs_and_the_repositories_used_longest_ago() {
    let mut bench = Bench::new(&[("large", &"x".repeat(100_000))]);
    for id in [1, 2, 3, 1] {
        let mut job = script(&bench, "", "true");
        job.checkout.repository_id = id;
        report(bench.run(job).await);
    }
    let data = bench.settings.data_dir.clone();
    fs::create_dir_all(data.join("runs/7-dead/agent")).unwrap();
    bench.settings.sandbox.cache_bytes = 250_000;
    // A run's files and locks are released just after its proposal is handed over.
    while !folders_in(&data.join("runs")).is_empty() {
        loops::execute::tidy(&bench.settings).unwrap();
    }
    loops::execute::tidy(&bench.settings).unwrap();
    let kept = [1, 2, 3].map(|id| data.join(format!("repositories/{id}")).exists());
    assert_eq!(kept, [true, false, true]);
}
