//! A job to a proposal: setup, precheck, agent, verify, repair.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::run::{Host, Job, Proposal};
use crate::settings::Settings;

/// Does the job. Whatever goes wrong is in the proposal.
pub async fn execute(
    _job: Job,
    _settings: Arc<Settings>,
    _host: Arc<dyn Host>,
    _cancel: CancellationToken,
) -> Proposal {
    todo!()
}

/// Removes what dead runs left, and keeps mirrors, kept checkouts and caches under their limit. Blocks.
pub fn tidy(_settings: &Settings) -> anyhow::Result<()> {
    todo!()
}
