//! A computer that is offline, revoked or gone.

use chrono::TimeDelta;
use loops::config::Money;
use loops::run::{RunState, Spend};
use loops::service::runners::{Request, ToServer};

use super::{Desk, assert_exits_saying, enrol};
use crate::support::model::Act;
use crate::support::scene::within;
use crate::web::person::People;

#[tokio::test]
async fn a_run_waits_five_minutes_for_its_computer_and_never_moves_to_the_server() {
    let desk = Desk::start("schedule: every day at 9am, run: touch ran").await;
    let scene = &desk.scene;
    scene.advance_to("2027-01-04T09:00:00Z").await;
    scene.advance(TimeDelta::minutes(2)).await;
    assert_eq!(scene.last_run().await.state, RunState::Queued);

    scene.advance(TimeDelta::minutes(3)).await;
    desk.assert_fails("The computer `Laptop` of writer was offline for five minutes")
        .await;
    assert!(scene.repo.pulls().is_empty());
    assert!(
        scene.repo.issues()[0].body.contains("was offline"),
        "the owner is told"
    );
}

#[tokio::test]
async fn another_persons_computer_of_the_same_name_gets_nothing() {
    let desk = Desk::start("run: touch ran").await;
    let scene = &desk.scene;
    scene.repo.set_permission("colleague", "write");
    let mut colleague = scene.person("colleague").await;
    let _theirs = desk.connect(&enrol(&mut colleague, "laptop").await).await;
    desk.run_now().await;
    scene.advance(TimeDelta::minutes(5)).await;
    desk.assert_fails("was offline").await;
}

#[tokio::test]
async fn revoking_stops_the_run_and_the_runner_and_fails_later_runs() {
    let mut desk = Desk::start("prompt: Greet.").await;
    desk.scene.model.then([Act::Hang]);
    let runner = desk.runner();
    desk.run_now().await;
    desk.scene.model.asked(1).await;

    desk.owner.post("/computers/1/revoke", &[]).await.is(303);
    desk.assert_fails("was revoked during the run").await;
    assert_exits_saying(runner, "does not know this token, or it was revoked").await;
    desk.run_now().await;
    desk.assert_fails("is not enrolled, or was revoked").await;
}

#[tokio::test]
async fn a_repository_that_is_no_longer_offered_loses_the_computer() {
    let mut desk = Desk::start("run: touch ran").await;
    desk.run_now().await;
    let (mut link, _) = desk.take_job().await;
    desk.owner
        .post("/computers/1/repositories", &[])
        .await
        .is(303);
    desk.assert_fails("is not offered to this repository").await;
    assert!(
        within("the server to hang up", link.next())
            .await
            .unwrap()
            .is_none()
    );

    let _idle = desk.connect(&desk.token).await;
    desk.run_now().await;
    desk.assert_fails("is not offered to this repository").await;
}

#[tokio::test]
async fn a_broken_connection_starts_the_run_again_once_on_what_is_left() {
    let desk = Desk::start("prompt: Greet., budget: 5").await;
    desk.run_now().await;
    let (mut link, job) = desk.take_job().await;
    assert_eq!(job.budget.amount, Money::dollars(5));
    let spend = Spend {
        spent: Money::dollars(1),
        in_flight: Money::dollars(2),
        ..Spend::default()
    };
    let request = Request::RecordSpend(spend);
    assert!(
        link.outgoing
            .send(ToServer::Call { id: 1, request })
            .await
            .is_ok()
    );
    assert!(link.next().await.unwrap().is_some());
    drop(link);

    let (link, job) = desk.take_job().await;
    assert_eq!(job.budget.amount, Money::dollars(2));
    drop(link);
    desk.assert_fails("lost its connection").await;
}
