//! Which of a provider's errors pass with time, and how long to wait for that.

use std::time::Duration;

use http::{HeaderMap, StatusCode};

/// With the waits below, about two minutes in all.
const RETRIES: u32 = 8;
/// A wrong address should be reported in seconds.
const RETRIES_UNCONNECTED: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// How the providers say that an account has no money, under a status that otherwise means something else.
const OUT_OF_CREDIT: [&str; 3] = [
    "insufficient_quota",
    "credit balance is too low",
    "usage limits",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// Worth another try.
    Passing,
    /// The key or its account, which only the operator can mend.
    Credentials,
    /// This one request, which the agent may mend.
    Request,
}

impl Trouble {
    pub fn of(status: StatusCode, body: &[u8]) -> Self {
        let answer: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        let error = &answer["error"];
        let says = |words: &str| {
            ["type", "code", "message"].iter().any(|field| {
                error[field]
                    .as_str()
                    .is_some_and(|text| text.contains(words))
            })
        };
        match status.as_u16() {
            401 | 402 => Self::Credentials,
            // A firewall or a moderator also says 403, about the text alone.
            403 if error.is_object() && !says("flagged") => Self::Credentials,
            400 | 429 if OUT_OF_CREDIT.into_iter().any(says) => Self::Credentials,
            408 | 409 | 429 | 500 | 502.. => Self::Passing,
            _ => Self::Request,
        }
    }
}

/// An attempt that failed for a reason that may pass.
pub struct Setback {
    pub complaint: String,
    pub connected: bool,
    pub asked_wait: Option<Duration>,
}

impl Setback {
    /// `None` when `retries` have been enough.
    pub fn wait(&self, retries: u32) -> Option<Duration> {
        let most = if self.connected {
            RETRIES
        } else {
            RETRIES_UNCONNECTED
        };
        (retries < most).then(|| pause(self.asked_wait, retries))
    }
}

pub fn pause(asked_wait: Option<Duration>, retries: u32) -> Duration {
    // Runs that failed together should not come back together.
    let backoff = || (FIRST_WAIT * 2_u32.pow(retries)).mul_f64(rand::random_range(0.75..1.0));
    asked_wait.unwrap_or_else(backoff).min(LONGEST_WAIT)
}

pub fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let seconds = number("retry-after-ms")
        .map(|ms| ms / 1000.0)
        .or_else(|| number("retry-after"))?;
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_waits_as_asked_within_a_limit_or_else_ever_longer() {
        let wait = |retry_after: &str, retries| {
            let headers =
                HeaderMap::from_iter([(http::header::RETRY_AFTER, retry_after.parse().unwrap())]);
            let setback = Setback {
                complaint: String::new(),
                connected: true,
                asked_wait: asked_wait(&headers),
            };
            setback.wait(retries)
        };
        assert_eq!(wait("7", 0), Some(Duration::from_secs(7)));
        assert_eq!(wait("3600", 0), Some(LONGEST_WAIT));
        assert!(wait("soon", 0) > Some(Duration::ZERO) && wait("soon", 1) > wait("soon", 0));
        assert_eq!(wait("7", RETRIES), None);
    }
}
