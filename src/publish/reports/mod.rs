//! Tells people on GitHub how runs and loops are doing.

mod answer;
mod check;
mod notice;
mod status;
mod story;

use std::time::Duration;

use super::error::{Result, Stop};
use super::{PublishError, Publisher};
use crate::store::Run;

const LIMIT_WAIT: Duration = Duration::from_secs(60);

impl Publisher {
    /// Brings the run's check run, and the answer to whoever asked for it, in line with its row.
    pub async fn report(&self, run: &Run) -> Result<(), PublishError> {
        let report = async {
            self.yield_to_publishing()?;
            let comment = async {
                match &run.request.asked {
                    Some(asked) => self.keep_answer(asked).await,
                    None => Ok(()),
                }
            };
            // Neither is dropped halfway for the other's failure, which would leave it held.
            let (check, comment) = tokio::join!(self.keep_check(run), comment);
            comment.and(check)
        };
        Box::pin(report)
            .await
            .map_err(|stop| self.explain("report on the run", stop))
    }

    fn yield_to_publishing(&self) -> Result<()> {
        if self.github.limit_is_near() {
            return Err(Stop::retry(
                LIMIT_WAIT,
                "what is left of GitHub's rate limit is kept for publishing",
            ));
        }
        Ok(())
    }
}
