//! A computer that sends what no honest one would.

use base64::prelude::{BASE64_STANDARD, Engine};
use loops::config::Money;
use loops::run::{
    Change, Comment, Job, NewIssue, Outcome, Output, Proposal, RunState, Source, Spend, Target,
};
use loops::service::runners::{Request, ToServer};

use super::Desk;

fn done(job: &Job, change: impl FnOnce(&mut Proposal)) -> ToServer {
    let base = job.checkout.revision.commit.clone();
    let mut proposal = Proposal {
        outcome: Outcome::Done,
        base,
        ..Proposal::default()
    };
    change(&mut proposal);
    ToServer::Done(proposal.into())
}

fn with_tree(job: &Job, tree: &str) -> ToServer {
    let target = Target::PullRequest {
        key: "update".into(),
        title: "Tidy".into(),
        body: String::new(),
    };
    done(job, |proposal| {
        proposal.changes = vec![Change {
            target,
            tree: tree.into(),
        }]
    })
}

fn with_output(job: &Job, output: Output) -> ToServer {
    done(job, |proposal| proposal.outputs = vec![output])
}

#[tokio::test]
async fn a_bad_or_oversized_proposal_fails_that_run_alone() {
    type Messages = fn(&Job) -> Vec<ToServer>;
    let cases: [(Messages, &str); 9] = [
        (
            |job| vec![done(job, |it| it.base = Some("1".repeat(40)))],
            "the commit that it was given",
        ),
        (|job| vec![with_tree(job, "HEAD")], "names no tree"),
        (
            |job| vec![with_tree(job, &"1".repeat(40))],
            "its changes cannot be read",
        ),
        (
            |job| {
                vec![
                    ToServer::Pack(BASE64_STANDARD.encode("PACK and noise")),
                    with_tree(job, &"1".repeat(40)),
                ]
            },
            "its changes cannot be read",
        ),
        (
            |_| {
                (0..5)
                    .map(|_| ToServer::Pack("AAAA".repeat(3 << 20)))
                    .collect()
            },
            "a pack of over 32 MiB",
        ),
        (
            |job| vec![done(job, |it| it.report = "x".repeat(16 << 20))],
            "a message of over 16 MiB",
        ),
        (
            |job| vec![done(job, |it| it.memory = Some("x".repeat(70_000)))],
            "notes of over 64 KiB",
        ),
        (
            |job| {
                vec![with_output(
                    job,
                    Output::Issue(NewIssue {
                        title: "Hi".into(),
                        ..Default::default()
                    }),
                )]
            },
            "do not include `issues`",
        ),
        (
            |job| {
                vec![with_output(
                    job,
                    Output::Comment(Comment {
                        body: String::new(),
                        issue: Some(1),
                    }),
                )]
            },
            "`body` is empty",
        ),
    ];
    let desk = Desk::start("run: touch ran").await;
    for (messages, reason) in cases {
        desk.run_now().await;
        let (link, job) = desk.take_job().await;
        for message in messages(&job) {
            // The server may have hung up already.
            let _ = link.outgoing.send(message).await;
        }
        desk.assert_fails(reason).await;
    }
    assert!(desk.scene.repo.pulls().is_empty());

    let _runner = desk.runner();
    desk.run_now().await;
    assert_eq!(desk.ended().await.state, RunState::Succeeded);
}

#[tokio::test]
async fn a_computer_can_only_read_the_one_repository_and_spend_its_runs_budget() {
    let desk = Desk::start("prompt: Greet., budget: 2").await;
    let scene = &desk.scene;
    scene.github.create_repo("acme/secrets");
    desk.run_now().await;
    let (mut link, job) = desk.take_job().await;

    let Source::Remote { token, .. } = &job.checkout.source else {
        panic!("{job:?}")
    };
    let github = scene.service().github.with_token(token.as_str().into());
    assert!(
        github
            .repo(0, 0, "acme/secrets")
            .branch_head("main")
            .await
            .unwrap()
            .is_none()
    );
    let widgets = github.repo(0, 0, "acme/widgets");
    assert_eq!(
        widgets.branch_head("main").await.unwrap(),
        job.checkout.revision.commit
    );
    let issue = serde_json::json!({"title": "Hi"});
    assert!(
        widgets
            .post::<serde_json::Value>("issues", &issue)
            .await
            .is_err()
    );

    let spend = Spend {
        spent: Money::dollars(900),
        in_flight: Money::dollars(900),
        input_tokens: u64::MAX,
        output_tokens: 0,
    };
    let request = Request::RecordSpend(spend);
    assert!(
        link.outgoing
            .send(ToServer::Call { id: 1, request })
            .await
            .is_ok()
    );
    assert!(link.next().await.unwrap().is_some());
    assert!(link.outgoing.send(done(&job, |_| ())).await.is_ok());
    assert_eq!(desk.ended().await.cost, Money::dollars(2));
}
