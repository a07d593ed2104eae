//! Holds what a connected computer sends to the bounds that a run on the server keeps by itself.
//! Grants, caps, paths and the pack's objects are checked at publishing, as for any proposal.

use anyhow::{Result, ensure};

use crate::gateway::LONGEST_MEMORY;
use crate::run::{
    ApprovalRequest, Cause, Money, Outcome, Progress, Proposal, Spend, Step, shorten,
};

const LONGEST_SENTENCE: usize = 4 << 10;
const LONGEST_DETAIL: usize = 64 << 10;
const MOST_ENTRIES: usize = 1000;

pub fn progress(progress: Progress, base: &str) -> Progress {
    match progress {
        Progress::CheckedOut(_) => Progress::CheckedOut(base.to_owned()),
        Progress::Step(step) => Progress::Step(Step::new(step.kind, &step.title, &step.detail)),
        stage @ Progress::Stage(_) => stage,
    }
}

/// No run can use up more of the installation's ceiling than it was given.
pub fn spend(spend: Spend, budget: Money) -> Spend {
    let spent = spend.spent.min(budget);
    Spend {
        spent,
        in_flight: spend.in_flight.min(budget - spent),
        input_tokens: spend.input_tokens.min(u32::MAX.into()),
        output_tokens: spend.output_tokens.min(u32::MAX.into()),
    }
}

/// It is refused rather than cut, since a person approves exactly what they are shown.
pub fn approval(request: ApprovalRequest) -> Result<ApprovalRequest> {
    let fits = request.summary.len() <= LONGEST_SENTENCE && request.detail.len() <= LONGEST_DETAIL;
    ensure!(
        fits && !request.summary.contains('\n'),
        "the request for approval is too long"
    );
    Ok(request)
}

pub fn proposal(mut proposal: Proposal, base: &str) -> Result<Proposal> {
    let is_on_base = proposal
        .base
        .as_ref()
        .map_or(proposal.changes.is_empty(), |claimed| claimed == base);
    ensure!(
        is_on_base,
        "a proposal that is not on {base}, the commit that it was given"
    );
    let is_hash =
        |text: &str| text.len() == base.len() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(
        proposal.changes.iter().all(|change| is_hash(&change.tree)),
        "a change that names no tree"
    );
    ensure!(
        proposal
            .memory
            .as_ref()
            .is_none_or(|notes| notes.len() <= LONGEST_MEMORY),
        "notes of over 64 KiB"
    );
    let Proposal {
        changes,
        outputs,
        checks,
        notes,
        refused_hosts,
        requirements,
        ..
    } = &proposal;
    let counts = [
        changes.len(),
        outputs.len(),
        checks.len(),
        notes.len(),
        refused_hosts.len(),
        requirements.iter().flatten().count(),
    ];
    ensure!(
        counts.iter().all(|count| *count <= MOST_ENTRIES),
        "a list of over {MOST_ENTRIES} entries"
    );
    if let Outcome::Failed(failure) = &mut proposal.outcome {
        failure.reason = shorten(&failure.reason, LONGEST_DETAIL);
        // Only the server cancels a run, and a failure must count as one.
        if failure.cause == Cause::Cancelled {
            failure.cause = Cause::Machine;
        }
    }
    Ok(proposal)
}
