//! What a job tells its workflow.

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::{NO_APPROVALS, Options};
use crate::authoring::Workflow;
use crate::config::{MAX_BYTES, Money, OutputKind};
use crate::github::FileAt;
use crate::publish::text::{BODY, Inert, REMARK, fenced};
use crate::publish::{Action, Published};
use crate::run::{RunId, RunState};
use crate::service::Service;
use crate::store::{Repository, Run};

/// Whoever can read the repository can read this, so it holds only what a check run would.
#[derive(Debug, Default)]
pub struct Summary {
    pub runs: Vec<RunSummary>,
    pub warnings: Vec<String>,
    /// Each fails the job, as a failed run does.
    pub errors: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct RunSummary {
    pub id: RunId,
    #[serde(rename = "loop")]
    pub name: String,
    pub state: RunState,
    pub reason: Option<String>,
    pub cost_usd: Money,
    /// Of all that it published.
    pub links: Vec<String>,
    #[serde(skip)]
    pub pull_requests: Vec<String>,
    #[serde(skip)]
    markdown: String,
}

impl Summary {
    pub fn has_failed(&self) -> bool {
        !self.errors.is_empty() || self.runs.iter().any(|run| run.state == RunState::Failed)
    }

    pub fn markdown(&self) -> String {
        let errors = self.errors.iter().map(|error| ("Error", error));
        let problems = errors.chain(self.warnings.iter().map(|warning| ("Warning", warning)));
        let problems = problems.map(|(kind, text)| format!("**{kind}**\n{}", fenced("text", text)));
        let idle = self.runs.is_empty().then(|| "No loop ran.".to_owned());
        problems
            .chain(idle)
            .chain(self.runs.iter().map(|run| run.markdown.clone()))
            .join("\n\n")
            + "\n"
    }
}

impl Service {
    pub(super) async fn sum_up(
        &self,
        repository: &Repository,
        options: &Options,
        own: &[RunId],
        summary: &mut Summary,
    ) -> Result<()> {
        // GitHub shows no summary that is over 1 MiB.
        let bytes = BODY.min(300_000 / own.len().max(1));
        let mut db = self.store.read().await?;
        for id in own {
            let Some(run) = db.run(*id).await? else {
                continue;
            };
            if run.state == RunState::Failed {
                summary.warnings.extend(
                    self.settings
                        .missing_for(&run.definition, Some(&repository.name)),
                );
            }
            summary
                .runs
                .push(self.sum_up_run(repository, &run, db.patch(run.id).await?, bytes));
        }
        summary.warnings.extend(db.file_state(repository.id).await?.file_problem.map(|problem| {
            format!(".loops.yml has a problem, so its last valid version is in force:\n{problem}")
        }));
        let loops = db
            .loops_of(repository.id)
            .await?
            .into_iter()
            .map(|row| row.definition)
            .collect_vec();
        drop(db);

        if let Some(path) = options
            .workflow
            .as_ref()
            .filter(|_| options.event == "push")
            && let Ok(FileAt::Found(content)) = self
                .repo(repository)
                .file(path, &repository.default_branch, MAX_BYTES)
                .await
        {
            let missing = Workflow::new(&loops, "", &[], self.clock.now())
                .missing_from(&String::from_utf8_lossy(&content));
            if !missing.is_empty() {
                summary.warnings.push(format!("{path} lacks triggers that the loops need ({}). Run `loops init --action` again.", missing.join("; ")));
            }
        }
        Ok(())
    }

    fn sum_up_run(
        &self,
        repository: &Repository,
        run: &Run,
        patch: Option<String>,
        bytes: usize,
    ) -> RunSummary {
        let shows_details = repository.shows_details(&run.definition);
        let (inert, published) = (Inert::new(&self.settings), Published::of(run));
        let reason = match &run.reason {
            Some(reason) if shows_details || run.state == RunState::Skipped => {
                Some(inert.clean(reason))
            }
            Some(reason) if reason.contains(NO_APPROVALS) => {
                Some(format!("It needs approval, and {NO_APPROVALS}."))
            }
            _ => (run.state == RunState::Failed).then(|| {
                "This repository is public; `report: public` shows the reason here.".to_owned()
            }),
        };
        let mut parts = vec![
            format!("### `{}`: {}", run.definition.name, run.state),
            format!(
                "Run {}, started by {}. It cost {}.",
                run.id,
                inert.markdown(&run.request.occasion.summary, REMARK),
                run.cost
            ),
        ];
        parts.extend(reason.as_ref().map(|reason| inert.markdown(reason, bytes)));
        let written = published.written.iter().map(|it| {
            format!(
                "- {} {}",
                it.in_words(),
                it.url.as_deref().unwrap_or_default()
            )
        });
        let notes = published
            .notes
            .iter()
            .filter(|_| shows_details)
            .map(|note| format!("- {}", inert.markdown(note, REMARK)));
        parts.push(written.chain(notes).join("\n"));
        if shows_details {
            parts.push(inert.markdown(&run.report, bytes));
            // The job's disk goes with it, so this is the only copy.
            let unpublished = patch.filter(|patch| !run.state.is_good() && !patch.is_empty());
            parts.extend(unpublished.map(|patch| {
                format!(
                    "Not published:\n{}",
                    inert.code_block("diff", &patch, bytes)
                )
            }));
        }
        let pull_requests = published
            .written
            .iter()
            .filter(|it| it.kind == OutputKind::PullRequests && it.action != Action::Closed);
        RunSummary {
            id: run.id,
            name: run.definition.name.clone(),
            state: run.state,
            reason,
            cost_usd: run.cost,
            links: published
                .written
                .iter()
                .filter_map(|it| it.url.clone())
                .collect(),
            pull_requests: pull_requests.filter_map(|it| it.url.clone()).collect(),
            markdown: parts.iter().filter(|part| !part.is_empty()).join("\n\n"),
        }
    }
}
