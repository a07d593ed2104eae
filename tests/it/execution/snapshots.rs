//! The proposed tree is what `git add -A` would give.

use loops::run::Outcome;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::support::host::git;

/// Makes a base with `before`, and does `change` both in a run and in a clone. `verify` then
/// shows that the files rebuilt from the proposal are that tree again.
async fn assert_like_git(before: &str, change: &str) {
    for bench in both_ways(&[("README.md", "Widgets\n")]) {
        shell(&bench.repository, before);
        bench.git(&["add", "-A", "-f"]);
        bench.commit(&[]);
        git(bench.folder.path(), &["clone", "-q", "repository", "clone"]);
        let clone = bench.folder.path().join("clone");
        shell(&clone, change);
        git(&clone, &["add", "-A"]);
        let expected = git(&clone, &["write-tree"]);

        let rebuilt = "verify: cp .git/index /tmp/index; export GIT_INDEX_FILE=/tmp/index; git add -A -f; git write-tree";
        let proposal = bench.run(script(&bench, rebuilt, change)).await;
        if expected == bench.git(&["rev-parse", "HEAD^{tree}"]) {
            assert_eq!(proposal.outcome, Outcome::NothingToDo, "{change}");
            continue;
        }
        assert_done(&proposal);
        let staged = git(
            &clone,
            &["diff", "--cached", "--name-status", "--no-renames"],
        );
        assert_eq!(
            proposal.changes[0].tree,
            expected,
            "{change}\ngit: {staged}\nours: {:?}",
            paths(&bench, &proposal, 0)
        );
        assert_eq!(
            proposal.checks[0].detail.lines().last().unwrap(),
            expected,
            "{change}"
        );
    }
}

#[tokio::test]
async fn modes_links_and_odd_files() {
    assert_like_git(
        "echo a > plain; echo b > tool; chmod +x tool; ln -s plain link; ln -s plain was-link; echo c > was-file; echo d > emptied",
        r#"chmod +x plain; chmod -x tool; ln -sfn /etc/passwd link; rm was-link was-file; echo now > was-link; ln -s .. was-file
           : > emptied; : > empty; printf '\0\1\377' > binary; mkdir -p nothing/here; mkfifo pipe; ln README.md hard; ln -s nowhere dangling
           for name in 'with space' $'new\nline' $'caf\xe9' 'naïve' '-dash' 'back\slash' '*' ':(top)x' '.gitx'; do echo x > "./$name"; done"#,
    )
    .await;
}

#[tokio::test]
async fn deletions_renames_and_files_that_become_folders() {
    assert_like_git(
        "for d in gone moved remade turned linked kept/deep; do mkdir -p $d; echo $d > $d/one; echo 2 > $d/two; done; echo f > file; echo A > a; echo B > b",
        "rm -r gone remade turned linked; mv moved elsewhere; mkdir remade; echo 2 > remade/two; echo file > turned; ln -s kept linked
         rm file kept/deep/one; mkdir -p file/sub; echo in > file/sub/in; mv a swap; mv b a; mv swap b",
    )
    .await;
}

#[tokio::test]
async fn ignore_rules_hold_for_new_files_only() {
    assert_like_git(
        r"printf '*.log\r\n/build/\n!build/wanted\n{a,b}.txt\ndocs/**/gen\n\\#hash\n*.py[cod]\n' > .gitignore; mkdir -p build sub docs/x; echo 1 > build/tracked; echo 1 > old.log; echo '!keep.log' > sub/.gitignore",
        "mkdir -p docs/x; touch new.log sub/keep.log sub/other.log build/wanted a.txt '{a,b}.txt' '#hash' docs/x/gen m.pyc; echo 2 > build/tracked; echo 2 > old.log
         mkdir -p sub/build venv; touch sub/build/file venv/lib; echo '*' > venv/.gitignore; echo fresh >> .gitignore; touch fresh",
    )
    .await;
}

#[tokio::test]
async fn line_ends_follow_the_attributes() {
    assert_like_git(
        r"printf 'a\r\nb\r\n' > legacy.txt; git add legacy.txt; printf '* text=auto\n*.bat text eol=crlf\n*.raw -text\n[attr]blob -text\n*.blob blob\n' > .gitattributes; printf 'a\nb\n' | tee run.bat > same.txt",
        r"printf 'c\r\n' | tee -a legacy.txt run.bat new.txt new.raw new.blob; printf 'a\r\nb\r\n' > same.txt; wc -c < run.bat > size
          printf '\0\r\n' > image; mkdir sub; echo '*.txt -text' > sub/.gitattributes; printf 'c\r\n' | tee sub/new.txt > sub/new.md",
    )
    .await;
}

#[tokio::test]
async fn touching_and_rewriting_change_nothing() {
    assert_like_git(
        "mkdir d; echo 1 > d/f",
        "touch README.md; rm -r d; mkdir d; echo 1 > d/f; chmod 600 d/f",
    )
    .await;
}

#[tokio::test]
async fn random_changes() {
    fn steps(random: &mut StdRng, count: usize) -> String {
        let path = |random: &mut StdRng| {
            let parts =
                (0..random.random_range(1..4)).map(|_| *["a", "b", "c.o"].choose(random).unwrap());
            parts.collect::<Vec<_>>().join("/")
        };
        let step = |_| {
            let (one, other, number) = (path(random), path(random), random.random_range(0..3));
            let step = match random.random_range(0..8) {
                0 => format!("rm -r {one}"),
                1 => format!("rm -rf {other}; mv -T {one} {other}"),
                2 => format!("chmod +x {one}"),
                3 => format!("rm -rf {one}; ln -s nowhere{number}/x {one}"),
                4 => format!("rm -rf {one}; mkdir -p {one}; echo {number} > {one}/a"),
                _ => format!("mkdir -p $(dirname {one}); echo {number} > {one}"),
            };
            format!("({step}) 2> /dev/null || true\n")
        };
        (0..count).map(step).collect()
    }
    for seed in 0..8 {
        let random = &mut StdRng::seed_from_u64(seed);
        let before = format!("echo '*.o' > .gitignore\n{}", steps(random, 20));
        assert_like_git(&before, &steps(random, 12)).await;
    }
}

#[tokio::test]
async fn what_the_run_does_to_its_git_folder_counts_for_nothing() {
    let meddling = [
        "git checkout -qb other; git add -A; git commit -qm mine",
        "rm -rf .git",
        "rm -rf .git; ln -s /etc .git",
        "git config core.fsmonitor 'touch ran'; mkdir -p .git/info; echo new > .git/info/exclude",
    ];
    for bench in both_ways(&[("README.md", "Widgets\n")]) {
        for meddling in meddling {
            let proposal = bench
                .run(script(&bench, "", &format!("echo x > new; {meddling}")))
                .await;
            assert_eq!(paths(&bench, &proposal, 0), ["new"], "{meddling}");
        }
        let marker = bench.folder.path().join("a-hook-ran");
        let hooks = format!(
            "echo x > new; mkdir -p .git/hooks; git config core.hooksPath .git/hooks; cd .git/hooks
             printf '#!/bin/sh\\ntouch {}' | tee {{pre,post}}-commit post-checkout pre-push reference-transaction; chmod +x *",
            marker.display()
        );
        let proposal = bench.run(script(&bench, "", &hooks)).await;
        assert_eq!(paths(&bench, &proposal, 0), ["new"]);
        assert!(!marker.exists());
        assert_eq!(bench.git(&["status", "--porcelain", "--branch"]), "## main");
    }
}

#[tokio::test]
async fn nested_clones_and_submodules_stay_out_and_are_named() {
    for bench in both_ways(&[("README.md", "Widgets\n")]) {
        let commit = bench.git(&["rev-parse", "HEAD"]);
        for name in ["quiet", "written"] {
            std::fs::create_dir(bench.repository.join(name)).unwrap();
            bench.git(&[
                "update-index",
                "--add",
                "--cacheinfo",
                &format!("160000,{commit},{name}"),
            ]);
        }
        bench.commit(&[]);
        let change = "git init -q vendor/lib; touch vendor/lib/code vendor/ours written/file; mkdir .GIT; touch .GIT/config";
        let proposal = bench.run(script(&bench, "", change)).await;
        assert_eq!(paths(&bench, &proposal, 0), ["vendor/ours"]);
        assert_holds(&proposal.notes[0], ": `.GIT`, `vendor/lib`, `written`.");
    }
}

#[tokio::test]
async fn a_change_to_an_lfs_path_is_refused_by_name() {
    let bench = Bench::new(&[("art/.gitattributes", "*.psd filter=lfs -text\n")]);
    for change in [
        "echo raw > art/logo.psd",
        "rm art/.gitattributes; echo raw > art/logo.psd",
    ] {
        let proposal = bench.run(script(&bench, "", change)).await;
        assert_holds(reason(&proposal), "`art/logo.psd`, which Git LFS stores");
    }
}

#[tokio::test]
async fn a_change_to_a_file_that_git_reencodes_is_refused_by_name() {
    let attributes = "*.rc working-tree-encoding=UTF-16\n*.txt working-tree-encoding=UTF-8\n";
    let bench = Bench::new(&[(".gitattributes", attributes)]);
    let proposal = bench
        .run(script(&bench, "", r"printf '\xff\xfea\0' > app.rc"))
        .await;
    assert_holds(
        reason(&proposal),
        "`app.rc`, which has a `working-tree-encoding`",
    );
    assert_done(&bench.run(script(&bench, "", "echo a > plain.txt")).await);
}

#[tokio::test]
async fn a_huge_change_is_refused_with_its_largest_paths() {
    let bench = Bench::new(&[]);
    let large = bench
        .run(script(&bench, "", "truncate -s 5G dump; echo x > small"))
        .await;
    assert_holds(
        reason(&large),
        "The largest paths are `dump` (5.0 GiB), `small`",
    );
    let many = bench
        .run(script(&bench, "", "mkdir out; touch one out/{1..1000}"))
        .await;
    assert_holds(reason(&many), "`out/` (1000), `one` (1)");
    assert!(large.changes.is_empty() && many.pack.is_empty());
    assert_done(
        &bench
            .run(script(&bench, "", "mkdir out; touch out/{1..1000}"))
            .await,
    );
}

#[tokio::test]
async fn twenty_mebibytes_are_allowed_and_no_byte_more() {
    let bench = Bench::new(&[]);
    assert_done(&bench.run(script(&bench, "", "truncate -s 20M dump")).await);
    let more = script(&bench, "", "truncate -s 20M dump; echo > more");
    assert_holds(reason(&bench.run(more).await), "too large to publish");
}
