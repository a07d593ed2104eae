//! The one source of the date and time.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use tokio::sync::watch;

/// The system's time plus an offset that all clones share.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    offset: watch::Sender<TimeDelta>,
}

impl Clock {
    /// A clock that shows `time` now and runs on from there.
    pub fn starting_at(time: DateTime<Utc>) -> Self {
        let clock = Self::default();
        clock.set(time);
        clock
    }

    pub fn now(&self) -> DateTime<Utc> {
        Utc::now() + *self.offset.borrow()
    }

    /// Moves the clock, forwards or back, and wakes whoever sleeps on it.
    pub fn set(&self, time: DateTime<Utc>) {
        self.offset.send_replace(time - Utc::now());
    }

    pub fn advance(&self, by: TimeDelta) {
        self.offset.send_modify(|offset| *offset += by);
    }

    /// For polling: returns after `duration`, or as soon as the clock is moved.
    pub async fn tick(&self, duration: Duration) {
        let _ = tokio::time::timeout(duration, self.offset.subscribe().changed()).await;
    }

    pub async fn sleep(&self, duration: Duration) {
        self.sleep_until(self.now() + duration).await;
    }

    /// `work` takes no step after `time`, not even in a process that was frozen until then.
    pub async fn before<T>(&self, time: DateTime<Utc>, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut alarm) = (pin!(work), pin!(self.sleep_until(time)));
        poll_fn(|context| {
            if self.now() > time || alarm.as_mut().poll(context).is_ready() {
                return Poll::Ready(None);
            }
            work.as_mut().poll(context).map(Some)
        })
        .await
    }

    pub async fn sleep_until(&self, time: DateTime<Utc>) {
        // The system's time can step too, so a long sleep is taken in parts.
        const LONGEST: Duration = Duration::from_secs(60);
        let mut moves = self.offset.subscribe();
        while let Ok(left) = (time - self.now()).to_std() {
            let _ = tokio::time::timeout(left.min(LONGEST), moves.changed()).await;
        }
    }
}
