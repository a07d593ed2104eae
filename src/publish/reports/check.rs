//! A run's check run.

use std::future::ready;

use super::story::Story;
use crate::github::{Button, Check, CheckStatus};
use crate::publish::error::Result;
use crate::publish::posts::{Keeping, Post};
use crate::publish::text::{BODY, code, cut, marker};
use crate::publish::{Published, Publisher, preview};
use crate::run::{Proposal, RunState};
use crate::store::{ApprovalKind, Run};

/// The account of a workflow's own token. No server would hear a click on its buttons.
const WORKFLOW: &str = "github-actions[bot]";
/// Bytes of the end of a failed check's output, and of a check's name.
const CHECK_DETAIL: usize = 4_000;
const CHECK_NAME: usize = 250;

impl Publisher {
    pub(super) async fn keep_check(&self, run: &Run) -> Result<()> {
        let Some(commit) = run.commit_sha.clone().filter(|_| run.announce) else {
            return Ok(());
        };
        let story = self.story(run).await?;
        let mut buttons = buttons(&story);
        if !buttons.is_empty() && self.github.bot_login().await? == WORKFLOW {
            buttons.clear();
        }
        let check = Check {
            name: format!("loops / {}", run.definition.name),
            commit,
            external_id: run.id.to_string(),
            details_url: self.run_url(run.id),
            status: status(&story),
            title: title(run),
            summary: story.summary(BODY)?,
            text: self.particulars(&story).await?,
            annotations: Vec::new(),
            buttons,
        };
        let key = format!("{}check", marker::of_run(run));
        self.post(&key, Keeping::Passing, ready(Ok(Post::Check(check))))
            .await
            .map(drop)
    }

    /// What was checked, what waits for approval, and the patch where no pull request shows it.
    async fn particulars(&self, story: &Story<'_>) -> Result<String> {
        let (run, inert) = (story.run, &story.inert);
        let mut parts = Vec::new();
        for approval in story
            .pending()
            .filter(|approval| story.shows_details && approval.kind == ApprovalKind::Tool)
        {
            parts.push(format!(
                "### Approval {}\n\n{}",
                approval.id,
                inert.code_block("", &approval.detail, BODY / 8)
            ));
        }
        if let Some(proposal) = &story.proposal {
            parts.extend(checks(story, proposal));
            let awaits_approval = story
                .pending()
                .any(|approval| approval.kind == ApprovalKind::Publish);
            let held_back =
                run.state.is_finished() && (!run.state.is_good() || Published::of(run).held_back);
            if awaits_approval || held_back {
                parts.extend(self.proposed(story, proposal).await?);
            }
        }
        Ok(inert.markdown(&parts.join("\n\n"), BODY))
    }

    async fn proposed(&self, story: &Story<'_>, proposal: &Proposal) -> Result<Vec<String>> {
        let (inert, mut parts) = (&story.inert, Vec::new());
        let texts = preview(&self.settings, story.run, proposal);
        let mut proposed: Vec<String> = texts
            .changes
            .iter()
            .map(|change| format!("{}\n\n{}", change.title, change.body))
            .collect();
        proposed.extend(
            texts
                .outputs
                .iter()
                .filter_map(|output| serde_json::to_string_pretty(output).ok()),
        );
        if !proposed.is_empty() {
            parts.push(format!(
                "### Proposed\n\n{}",
                inert.code_block("", &proposed.join("\n\n"), BODY / 4)
            ));
        }
        if let Some(patch) = self.store.read().await?.patch(story.run.id).await? {
            parts.push(format!(
                "### Patch\n\n{}",
                inert.code_block("diff", &patch, BODY / 2)
            ));
        }
        Ok(parts)
    }
}

fn checks(story: &Story<'_>, proposal: &Proposal) -> Vec<String> {
    let checks = proposal.checks.iter().map(|check| {
        let name = code(&cut(&check.name, CHECK_NAME));
        if check.passed {
            return format!("✅ {name}");
        }
        let end = check
            .detail
            .ceil_char_boundary(check.detail.len().saturating_sub(CHECK_DETAIL));
        format!(
            "❌ {name}\n\n{}",
            story
                .inert
                .code_block("", &check.detail[end..], 2 * CHECK_DETAIL)
        )
    });
    let heading = (!proposal.checks.is_empty()).then(|| "### Checks".to_owned());
    heading.into_iter().chain(checks).collect()
}

fn status(story: &Story<'_>) -> CheckStatus {
    match story.run.state {
        RunState::NeedsApproval => CheckStatus::ActionRequired,
        RunState::Succeeded | RunState::NothingToDo => CheckStatus::Success,
        RunState::Skipped => CheckStatus::Skipped,
        RunState::Cancelled => CheckStatus::Cancelled,
        // A failed run is no fault of the commit.
        RunState::Failed => CheckStatus::Neutral,
        // It was completed to show the buttons, and GitHub does not reopen a check run.
        _ if !story.approvals.is_empty() => CheckStatus::Neutral,
        RunState::Running => CheckStatus::InProgress,
        RunState::Waiting | RunState::Queued => CheckStatus::Queued,
    }
}

fn title(run: &Run) -> String {
    let title = match (run.state, run.stage) {
        (RunState::Running, Some(stage)) => return format!("Running: {stage}"),
        (RunState::Running, None) => "Running",
        (RunState::Waiting, _) => "Waiting",
        (RunState::Queued, _) => "Queued",
        (RunState::NeedsApproval, _) => "Needs approval",
        (RunState::Succeeded, _) => "Succeeded",
        (RunState::NothingToDo, _) => "Nothing to do",
        (RunState::Skipped, _) => "Skipped",
        (RunState::Failed, _) => "The run failed, which is no fault of this commit",
        (RunState::Cancelled, _) => "Cancelled",
    };
    title.to_owned()
}

fn buttons(story: &Story<'_>) -> Vec<Button> {
    let button = |label, identifier: String, description: String| Button {
        label,
        identifier,
        description,
    };
    if story.run.state.is_finished() {
        return vec![button(
            "Run again",
            "run-again".into(),
            "Start this loop once more".into(),
        )];
    }
    match story
        .pending()
        .next()
        .filter(|_| story.run.state == RunState::NeedsApproval)
    {
        Some(approval) => vec![
            button(
                "Approve",
                format!("approve:{}", approval.id),
                format!("Allow request {}", approval.id),
            ),
            button(
                "Deny",
                format!("deny:{}", approval.id),
                format!("Refuse request {}", approval.id),
            ),
        ],
        None => Vec::new(),
    }
}
