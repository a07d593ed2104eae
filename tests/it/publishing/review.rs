//! A proposal is checked again before it is published, since a connected computer can send anything.

use insta::assert_snapshot;
use loops::config::Permissions;
use loops::publish::{Verdict, preview};
use loops::run::{Change, Check, Comment, Message, NewIssue, Output, Proposal, Target};

use super::*;

const SECRET: &str = "first line of a key\nsecond line of a key";

/// A run that waits for approval, with its proposal.
async fn proposed(lines: &[&str]) -> (Scene, Run, Proposal) {
    let scene = hourly(&[lines, &["permissions: ask"]].concat()).await;
    let run = next_run(&scene).await;
    let proposal = scene.db().await.proposal_with_pack(run.id).await.unwrap();
    (
        scene,
        Run {
            permissions: Permissions::Auto,
            ..run
        },
        proposal,
    )
}

fn under_key(change: &Change, key: &str) -> Change {
    let target = Target::PullRequest {
        key: key.into(),
        title: "Title".into(),
        body: String::new(),
    };
    Change {
        target,
        ..change.clone()
    }
}

#[tokio::test]
async fn nothing_that_a_proposal_says_of_itself_is_believed() {
    let outputs = "outputs: {pull-requests: {per-run: 2}}";
    let (scene, run, proposal) = proposed(&[COPY, "verify: test -s made.txt", outputs]).await;
    let publisher = publisher(&scene).await;
    let tamperings: [fn(&mut Run, &mut Proposal); 12] = [
        |_, _| {},
        |run, _| run.request.occasion.restricted = true,
        |run, _| {
            run.definition.outputs.pull_requests.as_mut().unwrap().paths = vec!["docs/**".into()]
        },
        |run, _| run.definition.outputs.pull_requests = None,
        |_, proposal| proposal.checks[0].tree = Some("another".into()),
        |_, proposal| {
            proposal.checks.push(Check {
                tree: None,
                name: "It is short.".into(),
                passed: false,
                detail: String::new(),
            })
        },
        |_, proposal| proposal.changes = vec![under_key(&proposal.changes[0], "../..")],
        |_, proposal| {
            proposal.changes = ["a b", "A-B"]
                .map(|key| under_key(&proposal.changes[0], key))
                .into()
        },
        |_, proposal| {
            proposal.changes = ["a", "b", "c"]
                .map(|key| under_key(&proposal.changes[0], key))
                .into()
        },
        |_, proposal| {
            proposal.changes[0].target = Target::Commit {
                message: "Straight in".into(),
            }
        },
        |_, proposal| proposal.outputs.push(Output::Issue(NewIssue::default())),
        |_, proposal| proposal.pack.truncate(20),
    ];
    let mut verdicts = Vec::new();
    for tamper in tamperings {
        let (mut run, mut proposal) = (run.clone(), proposal.clone());
        tamper(&mut run, &mut proposal);
        verdicts.push(
            match publisher.review(&run, &proposal).await.unwrap().verdict {
                Verdict::Ready => "ready".to_owned(),
                Verdict::NeedsApproval(why) => why,
                Verdict::Refused(failure) => failure
                    .reason
                    .split(": cannot read")
                    .next()
                    .unwrap()
                    .to_owned(),
            },
        );
    }
    assert_snapshot!(verdicts.join("\n"), @r"
    ready
    Publishing needs approval because it changes files, and the run was about the work of somebody without write access.
    Nothing was published: the change touches `made.txt`, but `outputs.pull-requests.paths` allows only `docs/**`.
    Nothing was published: this loop's `outputs` do not include `pull-requests`.
    Nothing was published: the change is not the one that `verify` passed.
    Nothing was published: it did not pass `It is short.`.
    Nothing was published: a pull request's key has no letter or digit.
    Nothing was published: two of its changes are for the same branch.
    Nothing was published: this loop's cap on `pull-requests` is 2 per run.
    Nothing was published: this loop's `outputs` do not include `commits`.
    Nothing was published: this loop's `outputs` do not include `issues`.
    Nothing was published: its changes cannot be read
    ");
}

#[tokio::test]
async fn a_change_that_holds_a_secret_is_refused_and_leaves_no_patch() {
    for prefix in ["", r"\0"] {
        let command = format!(
            "run: printf '{prefix}{}' > made",
            SECRET.replace('\n', r"\n")
        );
        let (scene, run, proposal) = proposed(&[&command]).await;
        let mut settings = scene.settings.clone();
        settings.metrics_token = Some(SECRET.into());
        let publisher = Publisher {
            settings: settings.into(),
            ..publisher(&scene).await
        };
        let reviewed = publisher.review(&run, &proposal).await.unwrap();
        assert!(
            matches!(reviewed.verdict, Verdict::Refused(failure) if failure.reason.contains("secrets"))
        );
        assert_eq!(reviewed.patch, "");
    }
}

#[tokio::test]
async fn a_message_goes_only_where_the_operator_offers_and_no_more_publicly_than_the_repository() {
    let (scene, mut run, mut proposal) = proposed(&[COPY]).await;
    run.definition.outputs.messages.get_or_insert_default().to = vec!["chat".into()];
    proposal.outputs.push(Output::Message(Message {
        body: "Hello.".into(),
        to: None,
    }));
    let [mut elsewhere, mut public] = ["slack"; 2].map(|service| scene.github.destination(service));
    elsewhere.repos = vec!["acme/other".into()];
    public.value.visibility = loops::config::Visibility::Public;
    for (destination, words) in [
        (elsewhere, "no destination `chat`"),
        (public, "`chat` is public"),
    ] {
        let mut settings = scene.settings.clone();
        settings.destinations.insert("chat".into(), destination);
        let publisher = Publisher {
            settings: settings.into(),
            ..publisher(&scene).await
        };
        let verdict = publisher.review(&run, &proposal).await.unwrap().verdict;
        assert!(
            matches!(&verdict, Verdict::Refused(failure) if failure.reason.contains(words)),
            "{verdict:?}"
        );
    }
}

#[tokio::test]
async fn the_preview_has_the_texts_as_they_would_be_posted() {
    let (scene, run, mut proposal) = proposed(&[COPY]).await;
    proposal.changes[0].target = Target::PullRequest {
        key: "My Topic".into(),
        title: "Fixes #1\n".into(),
        body: "<b>Bold</b>".into(),
    };
    proposal.outputs.push(Output::Comment(Comment {
        body: "@stranger".into(),
        issue: Some(3),
    }));
    let texts = preview(&scene.settings, &run, &proposal);
    let change = &texts.changes[0];
    assert_eq!(
        (&*change.title, &*change.body, change.branch.as_deref()),
        ("Fixes issue #1", "Bold", Some("loops/sync/my-topic"))
    );
    assert_eq!(
        texts.outputs,
        [Output::Comment(Comment {
            body: "@\u{200b}stranger".into(),
            issue: Some(3)
        })]
    );
}

#[tokio::test]
async fn the_kept_patch_applies_although_a_file_is_not_utf8() {
    let (scene, run, _) =
        proposed(&[r"run: printf 'caf\351\n' > latin1.txt; echo plain > plain.txt"]).await;
    let mut db = scene.db().await;
    let patch = db.patch(run.id).await.unwrap().unwrap();
    assert!(patch.contains("\n+plain\n"), "{patch}");

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("patch"), patch).unwrap();
    let mut apply = std::process::Command::new("git");
    assert!(
        apply
            .args(["apply", "patch"])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        std::fs::read(folder.path().join("latin1.txt")).unwrap(),
        b"caf\xe9\n"
    );
}
