//! Why a call to GitHub gave no result.

use chrono::{DateTime, Utc};
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// It does not exist, or the token cannot see it.
    #[error("GitHub did not find it")]
    NotFound,
    /// Nothing changed, and asking again will not help. `message` includes GitHub's list of errors.
    #[error("GitHub refused ({status}): {message}")]
    Refused { status: u16, message: String },
    /// Nothing changed.
    #[error("GitHub's rate limit is reached until {}", until.format("%H:%M:%S UTC"))]
    RateLimited { until: DateTime<Utc> },
    /// No usable answer came. After `may_have_happened`, look before writing again.
    #[error("GitHub is unavailable: {cause}")]
    Unavailable {
        cause: String,
        may_have_happened: bool,
    },
    #[error("the App is no longer installed on this repository")]
    InstallationGone,
    #[error("the App's installation is suspended")]
    Suspended,
    #[error("GitHub's answer is larger than {limit} bytes")]
    TooLarge { limit: usize },
    /// The fault is ours or the operator's, and nothing was sent.
    #[error("cannot call GitHub: {0}")]
    Unusable(String),
}

impl Error {
    /// Whether the same call may succeed later.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::RateLimited { .. } | Self::Unavailable { .. })
    }

    /// Whether this is a refusal with `status` whose message holds `words`, in any letter case.
    pub fn says(&self, status: u16, words: &str) -> bool {
        matches!(self, Self::Refused { status: found, message }
            if *found == status && message.to_lowercase().contains(&words.to_lowercase()))
    }

    pub(super) fn unavailable(cause: impl ToString, may_have_happened: bool) -> Self {
        Self::Unavailable {
            cause: cause.to_string(),
            may_have_happened,
        }
    }

    /// What a reply that is no success, and no rate limit, means.
    pub(super) fn from_reply(status: StatusCode, body: &[u8], write: bool) -> Self {
        if status == StatusCode::NOT_FOUND {
            Self::NotFound
        } else if status.is_server_error() {
            Self::unavailable(format!("it answered {status}"), write)
        } else {
            Self::Refused {
                status: status.as_u16(),
                message: message_in(body).unwrap_or_else(|| status.to_string()),
            }
        }
    }
}

/// Turns "not found" into `None`.
pub trait Optional<T> {
    fn optional(self) -> Result<Option<T>>;
}

impl<T> Optional<T> for Result<T> {
    fn optional(self) -> Result<Option<T>> {
        match self {
            Err(Error::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }
}

fn message_in(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Problem {
        message: String,
        #[serde(default)]
        errors: Vec<Value>,
    }
    let problem: Problem = serde_json::from_slice(body).ok()?;
    let details = problem.errors.iter().map(|error| {
        let text = error.as_str().or(error["message"].as_str());
        text.map_or_else(|| error.to_string(), str::to_owned)
    });
    Some(itertools::join(
        std::iter::once(problem.message).chain(details),
        ": ",
    ))
}
