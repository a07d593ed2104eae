//! Mirrors and pushes, against the stand-in's git server.

use loops::run::{Cause, Revision, Source};
use loops::workspace::{Author, Objects, PushError, Remote, Repository};

use super::*;
use crate::support::github::{Fault, GitHub, Repo};

fn hosted() -> (GitHub, Repo, Remote) {
    let github = GitHub::start();
    let repo = github.create_repo("acme/widgets");
    repo.push("writer", &[("a", "1\n")]);
    let remote = Remote {
        url: repo.clone_url(),
        token: repo.actions_token(),
    };
    (github, repo, remote)
}

fn revision(reference: &str) -> Revision {
    Revision {
        reference: reference.into(),
        commit: None,
    }
}

fn remote_job(bench: &Bench, remote: &Remote, text: &str) -> Job {
    let mut job = script(bench, "", text);
    job.checkout.source = Source::Remote {
        url: remote.url.clone(),
        token: remote.token.clone(),
    };
    job.checkout.revision = revision("refs/heads/main");
    job
}

#[tokio::test]
async fn the_mirror_follows_the_remote_and_the_token_stays_outside() {
    let ((github, repo, remote), bench) = (hosted(), Bench::new(&[]));
    let looks = "cat a; git tag; grep -r x-access-token .git /run/loops/git /run/loops/job || true";
    let mut job = remote_job(&bench, &remote, looks);
    let first = bench.run(job.clone()).await;
    let old = first.base.clone();
    assert_eq!(report(first), "1");

    repo.push("writer", &[("a", "2\n")]);
    repo.publish_release("writer", "v2", "Notes");
    assert_eq!(report(bench.run(job.clone()).await), "2\nv2");

    github.forget_requests();
    job.checkout.revision.commit = old;
    assert_eq!(report(bench.run(job).await), "1\nv2");
    assert!(github.requests().is_empty());
}

#[tokio::test]
async fn a_fork_never_reaches_the_mirror() {
    let ((_github, repo, remote), bench) = (hosted(), Bench::new(&[]));
    let number = repo.open_pull_from_fork("stranger", "Change a", &[("a", "forked\n")]);
    let mut job = remote_job(
        &bench,
        &remote,
        "cat a; git diff --name-only origin/main...; touch b",
    );
    job.checkout.trusted = Some(std::mem::replace(
        &mut job.checkout.revision,
        revision(&format!("refs/pull/{number}/head")),
    ));
    job.occasion.subject = Some(loops::run::Subject::PullRequest {
        number,
        head_branch: "x".into(),
        base_branch: "main".into(),
        fork: true,
    });
    let proposal = bench.run(job).await;
    assert_done(&proposal);
    assert_eq!(proposal.report, "forked\na");
    let mirror = Repository::mirror(&bench.settings.data_dir, 1).unwrap();
    assert_eq!(mirror.resolve(&repo.pull(number).head_sha).unwrap(), None);
}

#[tokio::test]
async fn an_outage_is_told_from_a_refusal_and_from_a_missing_branch() {
    let ((github, _repo, remote), bench) = (hosted(), Bench::new(&[]));
    let failure = async |job: Job| match bench.run(job).await.outcome {
        Outcome::Failed(failure) => failure,
        other => panic!("{other:?}"),
    };
    let mut job = remote_job(&bench, &remote, "true");
    for fault in [Fault::Status(502), Fault::Disconnect] {
        github.on("GET */info/refs").always().fail(fault);
        let failure = failure(job.clone()).await;
        assert_eq!(failure.cause, Cause::Outage, "{failure}");
        github.heal();
    }
    job.checkout.revision = revision("refs/heads/gone");
    assert_holds(&failure(job).await.reason, "has no `refs/heads/gone`");
    let wrong = Remote {
        token: "a-wrong-token".into(),
        ..remote
    };
    let refused = failure(remote_job(&bench, &wrong, "true")).await;
    assert_eq!(refused.cause, Cause::Outage);
    assert_holds(&refused.reason, "did not accept the token");
    github.on("GET */info/refs").fail(Fault::Status(403));
    let refused = failure(remote_job(&bench, &wrong, "true")).await;
    assert_eq!(refused.cause, Cause::Work);
    assert_holds(&refused.reason, "refused access");
}

/// A commit of what `change` does, on a node that has never seen the repository.
async fn commit_of(change: &str, remote: &Remote, node: &Bench) -> (Objects, String) {
    let bench = Bench::new(&[]);
    let proposal = bench.run(remote_job(&bench, remote, change)).await;
    let (mirror, base) = (
        Repository::mirror(&node.settings.data_dir, 1).unwrap(),
        proposal.base.unwrap(),
    );
    mirror.ensure_commit(remote, &base).unwrap();
    let objects = mirror.objects(&proposal.pack).unwrap();
    let commit = objects
        .commit(&base, &proposal.changes[0].tree, "Tidy", &Author::loops())
        .unwrap();
    (objects, commit)
}

#[tokio::test]
async fn a_push_moves_a_branch_only_from_the_expected_commit() {
    let ((_github, repo, remote), node) = (hosted(), Bench::new(&[]));
    let (objects, first) = commit_of("echo 2 > a", &remote, &node).await;
    repo.push("writer", &[("later", "1\n")]);
    objects.push(&remote, &first, "loops/x", None).unwrap();
    objects.push(&remote, &first, "loops/x", None).unwrap();

    let (objects, second) = commit_of("echo 3 > a", &remote, &node).await;
    let moved = objects.push(&remote, &second, "loops/x", None);
    assert!(matches!(moved, Err(PushError::Moved { found }) if found.as_ref() == Some(&first)));
    objects
        .push(&remote, &second, "loops/x", Some(&first))
        .unwrap();
    assert_eq!(repo.file("loops/x", "a").as_deref(), Some("3\n"));
}

#[tokio::test]
async fn a_commit_that_slips_in_before_ours_stays() {
    let ((github, repo, remote), node) = (hosted(), Bench::new(&[]));
    let old = repo.push_to("writer", "loops/x", &[("b", "1\n")]);
    let (objects, ours) = commit_of("echo 2 > a", &remote, &node).await;
    let hold = github.on("POST */git-receive-pack").hold();
    let pushing =
        tokio::task::spawn_blocking(move || objects.push(&remote, &ours, "loops/x", Some(&old)));
    hold.reached().await;
    let theirs = repo.push_to("writer", "loops/x", &[("b", "2\n")]);
    hold.release();
    assert!(
        matches!(pushing.await.unwrap(), Err(PushError::Moved { found }) if found.as_ref() == Some(&theirs))
    );
    assert_eq!(repo.sha("loops/x"), Some(theirs));
}

#[tokio::test]
async fn a_refused_push_comes_with_the_servers_words() {
    let ((_github, repo, remote), node) = (hosted(), Bench::new(&[]));
    repo.set(|rules| rules.protected = vec!["loops/".into()]);
    let (objects, commit) = commit_of("echo 2 > a", &remote, &node).await;
    let Err(PushError::Rejected(words)) = objects.push(&remote, &commit, "loops/x", None) else {
        panic!("the push was not rejected");
    };
    assert_holds(&words, "rule");
}
