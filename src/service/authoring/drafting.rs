//! Asks the operator's default model for a draft, within the installation's daily ceiling.

use itertools::Itertools;

use super::{Outcome, Readers};
use crate::authoring::{DRAFT_BUDGET, DraftError, Drafted, LoopsFile, Task, draft};
use crate::config::Visibility;
use crate::gateway::Model;
use crate::run::{RunBudget, RunState, shorten};
use crate::service::{ActionError, ActionResult, Service};
use crate::store::{Repository, Run};

const STEPS_SHOWN: u32 = 20;

impl Service {
    pub(super) async fn draft(
        &self,
        repository: &Repository,
        file: &LoopsFile,
        task: Task<'_>,
    ) -> ActionResult<Outcome> {
        let (ceiling, now) = (self.settings.dollars_per_day, self.clock.now());
        let of_day = format!("the operator's ceiling of {ceiling} a day");
        let Some(held) = self
            .store
            .reserve_side_spend(repository, DRAFT_BUDGET, ceiling, now)
            .await?
        else {
            return Err(ActionError::Invalid(format!(
                "Nothing is left of {of_day}. Try again after midnight UTC."
            )));
        };
        let name = if held.amount < DRAFT_BUDGET {
            of_day
        } else {
            format!("the drafting budget of {DRAFT_BUDGET}")
        };
        let model = Model::usual(
            &self.settings,
            RunBudget {
                amount: held.amount,
                name,
            },
        );
        let drafted = match &model {
            Ok(model) => {
                let ask = |system: String, request: String| async move {
                    model.ask(&system, &request).await
                };
                draft(file, task, now, ask).await
            }
            Err(failure) => Err(DraftError::Model(failure.clone())),
        };
        let spend = model.map(|model| model.spend()).unwrap_or_default();
        self.store
            .settle_side_spend(held, spend.spent + spend.in_flight, self.clock.now())
            .await?;

        Ok(
            match drafted.map_err(|error| ActionError::Invalid(error.to_string()))? {
                Drafted::Words(words) => Outcome {
                    words,
                    change: None,
                },
                Drafted::Change {
                    file: same, remark, ..
                } if matches!(task, Task::Fix { .. }) && same.text() == file.text() => Outcome {
                    words: remark,
                    change: None,
                },
                Drafted::Change { file, name, remark } => Outcome {
                    words: remark,
                    change: Some((file, name)),
                },
            },
        )
    }

    /// A model may repeat whatever it is told, so it is told only what `readers` may see.
    pub(super) async fn evidence(
        &self,
        repository: &Repository,
        run: &Run,
        readers: Readers,
    ) -> ActionResult<String> {
        if run.state != RunState::Failed {
            return Err(ActionError::Invalid(format!(
                "Run {} has not failed: its state is `{}`.",
                run.id, run.state
            )));
        }
        let reason = run.reason.as_deref().unwrap_or("It was not kept.");
        if readers == Readers::Repository
            && repository.is_public()
            && run.definition.report != Visibility::Public
        {
            let first = reason.lines().next().unwrap_or_default();
            return Ok(format!(
                "Why it failed: {}",
                shorten(first.split(": ").next().unwrap_or(first), 300)
            ));
        }
        let mut evidence = format!(
            "Started by: {}\nCost: {}\nWhy it failed: {}\nIts report: {}\n",
            run.request.occasion.summary,
            run.cost,
            shorten(reason, 6_000),
            shorten(&run.report, 3_000)
        );
        if readers == Readers::Asker {
            let steps = self
                .store
                .read()
                .await?
                .last_steps(run.id, STEPS_SHOWN)
                .await?;
            let steps = steps.iter().rev().map(|step| {
                format!(
                    "[{}] {}\n{}",
                    step.kind,
                    step.title,
                    shorten(&step.detail, 1_000)
                )
            });
            evidence += &format!("Its last steps:\n{}", steps.format("\n"));
        }
        Ok(evidence)
    }
}
