//! A node that was frozen for longer than its leases goes on where it was.

use std::sync::atomic::{AtomicBool, Ordering};

use chrono::TimeDelta;
use futures_util::FutureExt;
use loops::clock::Clock;
use loops::store::ChoreKind;

use super::bare;

#[tokio::test]
async fn a_chore_that_two_workers_did_is_done_once_more() {
    let mut scene = bare(|_| {}).await;
    let now = scene.clock.now() + TimeDelta::hours(1);
    scene.crash();
    let store = scene.service().store.clone();
    let mut db = store.write().await.unwrap();
    db.want_chore(ChoreKind::Report, 7, now).await.unwrap();
    let chore = db
        .next_chore_of(ChoreKind::Report, now)
        .await
        .unwrap()
        .unwrap();
    for is_due_after in [false, true] {
        db.finish_chore(&chore, None, now).await.unwrap();
        let next = db.next_chore_of(ChoreKind::Report, now).await.unwrap();
        assert_eq!(next.is_some(), is_due_after);
    }
}

#[tokio::test]
async fn a_write_that_was_ready_to_go_is_not_sent_past_its_deadline() {
    let (clock, sent) = (Clock::default(), AtomicBool::new(false));
    let write = async {
        tokio::task::yield_now().await;
        sent.store(true, Ordering::Relaxed);
    };
    let mut bounded = clock
        .before(clock.now() + TimeDelta::minutes(1), write)
        .boxed();
    assert!(futures_util::poll!(&mut bounded).is_pending());
    clock.advance(TimeDelta::minutes(2));
    assert_eq!((bounded.await, sent.load(Ordering::Relaxed)), (None, false));
}
