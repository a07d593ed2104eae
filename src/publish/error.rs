//! Why publishing stopped.

use std::time::Duration;

use super::Publisher;
use super::text::one_line;
use crate::github;
use crate::run::{Cause, Failure};

#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    /// The same call should be made again, no sooner than `after`.
    #[error("{why}")]
    Retry { after: Duration, why: String },
    #[error(transparent)]
    Failed(Failure),
    /// The database or the disk failed, or the run's lease is lost.
    #[error(transparent)]
    Interrupted(#[from] anyhow::Error),
}

/// A [`PublishError`] in which GitHub's errors are not yet put into words.
#[derive(Debug, thiserror::Error)]
pub(super) enum Stop {
    #[error(transparent)]
    GitHub(#[from] github::Error),
    #[error(transparent)]
    Other(#[from] PublishError),
}

pub(super) type Result<T, E = Stop> = std::result::Result<T, E>;

const SHORT_WAIT: Duration = Duration::from_secs(1);

/// Words in a refusal of GitHub's, and what to do about it.
const FIXES: [(&str, &str); 9] = [
    (
        "draft pull requests",
        "Set `draft: false` under `outputs.pull-requests`.",
    ),
    (
        "not permitted to create",
        "Turn on \"Allow GitHub Actions to create and approve pull requests\" in the repository's settings.",
    ),
    (
        "refusing to allow",
        "Give the App or the token the `workflows` permission, or keep the loop out of `.github/workflows`.",
    ),
    (
        "secret",
        "Have the loop leave out what GitHub takes for a secret.",
    ),
    (
        "rule",
        "Let Loops bypass that rule, or leave the branches `loops/**` out of it.",
    ),
    ("protected branch", "Let Loops push to that branch."),
    (
        "not accessible",
        "Give the App or the token the permission that this needs.",
    ),
    ("archived", "Unarchive the repository."),
    (
        "disabled",
        "Turn that feature on in the repository's settings, or take it out of the loop's `outputs`.",
    ),
];

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error.into())
    }
}

impl From<askama::Error> for Stop {
    fn from(error: askama::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Other(PublishError::Failed(failure))
    }
}

impl Stop {
    pub fn retry(after: Duration, why: impl Into<String>) -> Self {
        let why = why.into();
        Self::Other(PublishError::Retry { after, why })
    }

    pub fn retry_soon(why: impl Into<String>) -> Self {
        Self::retry(SHORT_WAIT, why)
    }
}

/// Gives GitHub's refusal as a value, for a step that the rest can do without.
pub(super) fn refusal<T>(result: github::Result<T>) -> Result<Result<T, github::Error>> {
    match result {
        Err(error) if error.is_temporary() => Err(error.into()),
        answer => Ok(answer),
    }
}

/// `attempt` completes "Could not ...".
pub(super) fn refused(attempt: &str, words: &str) -> Failure {
    let lower = words.to_lowercase();
    let fix = FIXES.iter().find(|(sign, _)| lower.contains(sign));
    let fix = fix.map_or("", |(_, fix)| fix);
    let reason = format!(
        "Could not {attempt}: {}. {fix}",
        one_line(words).trim_end_matches('.')
    );
    Cause::Work.because(reason.trim_end())
}

impl Publisher {
    /// `attempt` completes "Could not ...".
    pub(super) fn explain(&self, attempt: &str, stop: Stop) -> PublishError {
        let error = match stop {
            Stop::GitHub(error) => error,
            Stop::Other(error) => return error,
        };
        let why = error.to_string();
        match error {
            github::Error::RateLimited { until } => {
                let after = (until - self.clock.now()).to_std().unwrap_or(SHORT_WAIT);
                PublishError::Retry { after, why }
            }
            github::Error::Unavailable { .. } => PublishError::Retry {
                after: SHORT_WAIT,
                why,
            },
            github::Error::NotFound | github::Error::Refused { .. } => {
                PublishError::Failed(refused(attempt, &why))
            }
            _ => PublishError::Failed(Failure {
                cause: Cause::Machine,
                ..refused(attempt, &why)
            }),
        }
    }
}
