//! Keeps one installation, or one token, within GitHub's rate limits.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::transport::Reply;
use super::{Error, Result};

/// What GitHub asks for when it names no time.
pub(super) const USUAL_WAIT: TimeDelta = TimeDelta::minutes(1);
const LONGEST_WAIT: TimeDelta = TimeDelta::hours(1);

#[derive(Default)]
pub(super) struct Limits {
    seen: Mutex<Seen>,
    last_write: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Seen {
    near_until: Option<DateTime<Utc>>,
    blocked_until: DateTime<Utc>,
    calls_left: Option<i64>,
    /// Refusals in a row that named no time.
    strikes: u32,
}

impl Limits {
    /// Fails while GitHub has told us to wait: calling on can get an App banned.
    pub fn check(&self, now: DateTime<Utc>) -> Result<()> {
        match self.seen.lock().blocked_until {
            until if now < until => Err(Error::RateLimited { until }),
            _ => Ok(()),
        }
    }

    pub fn calls_left(&self) -> Option<i64> {
        self.seen.lock().calls_left
    }

    pub fn is_near(&self, now: DateTime<Utc>) -> bool {
        let seen = self.seen.lock();
        Some(now) < seen.near_until || now < seen.blocked_until
    }

    /// Writers leave in the order they came, `interval` apart.
    pub async fn wait_to_write(&self, interval: Duration) {
        let mut last = self.last_write.lock().await;
        if let Some(next) = last.map(|last| last + interval)
            && next > Instant::now()
        {
            tokio::time::sleep_until(next).await;
        }
        *last = Some(Instant::now());
    }

    /// Notes what `reply` says of the limits, and fails if it is a limit's refusal.
    /// GitHub's clock is `skew` ahead of `now`.
    pub fn observe(
        &self,
        reply: &Reply,
        refusal: Option<&Error>,
        now: DateTime<Utc>,
        skew: TimeDelta,
    ) -> Result<()> {
        let number = |name| reply.header(name)?.parse::<i64>().ok();
        let remaining = number("x-ratelimit-remaining");
        let reset = number("x-ratelimit-reset")
            .and_then(|reset| DateTime::from_timestamp(reset, 0)?.checked_sub_signed(skew));
        // Search and GraphQL have limits of their own, which hold up nothing else.
        let core = reply
            .header("x-ratelimit-resource")
            .is_none_or(|resource| resource == "core");
        let mut seen = self.seen.lock();
        if let (true, Some(remaining), Some(limit), Some(reset)) =
            (core, remaining, number("x-ratelimit-limit"), reset)
        {
            seen.calls_left = Some(remaining);
            seen.near_until = (remaining < limit / 10).then_some(reset);
        }

        let retry_after = number("retry-after").and_then(TimeDelta::try_seconds);
        let exhausted = remaining == Some(0);
        let limited = reply.status == 429
            || reply.status == 403 && (retry_after.is_some() || exhausted)
            || refusal.is_some_and(|refusal| refusal.says(403, "rate limit"));
        if !limited {
            seen.strikes = 0;
            return Ok(());
        }
        let wait = retry_after
            .or(reset.filter(|_| exhausted).map(|reset| reset - now))
            .unwrap_or_else(|| {
                seen.strikes += 1;
                USUAL_WAIT * (1 << (seen.strikes - 1).min(5))
            });
        let until = now + wait.clamp(TimeDelta::seconds(1), LONGEST_WAIT);
        if core || !exhausted {
            seen.blocked_until = until;
        }
        Err(Error::RateLimited { until })
    }
}
