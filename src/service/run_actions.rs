//! What people do to a run that has not ended, by any door.

use anyhow::{Context, Result};

use super::outcome::{Ending, question};
use super::{ActionError, ActionResult, Asker, Service};
use crate::config::Permissions;
use crate::run::{Decision, RunId, RunState};
use crate::store::{
    Approval, ApprovalKind, ApprovalState, ChoreKind, Db, LoopRow, Repository, Run,
};

impl Service {
    pub async fn find_run(&self, repository: &Repository, id: RunId) -> ActionResult<Run> {
        let run = self
            .store
            .read()
            .await?
            .run(id)
            .await?
            .filter(|run| run.repository_id == repository.id);
        run.ok_or_else(|| ActionError::NotFound(format!("This repository has no run {id}.")))
    }

    pub(super) async fn managed_run(
        &self,
        asker: &Asker,
        repository: &Repository,
        id: RunId,
    ) -> ActionResult<(Run, LoopRow)> {
        asker.require_write()?;
        let run = self.find_run(repository, id).await?;
        let row = self
            .store
            .read()
            .await?
            .loop_by_id(run.loop_id)
            .await?
            .context("the run's loop is gone")?;
        self.require_manager(asker, repository, &row).await?;
        Ok((run, row))
    }

    pub async fn cancel(
        &self,
        asker: &Asker,
        repository: &Repository,
        run: RunId,
    ) -> ActionResult<()> {
        self.managed_run(asker, repository, run).await?;
        let mut db = self.store.write().await?;
        let run = unfinished(&mut db, run).await?;
        self.stop_run(
            &mut db,
            run,
            Ending::cancelled(format!("Cancelled by {}.", asker.login)),
            &asker.login,
        )
        .await?;
        Ok(db.commit().await?)
    }

    /// It answers no approval that is waiting.
    pub async fn set_permissions(
        &self,
        asker: &Asker,
        repository: &Repository,
        run: RunId,
        mode: Permissions,
    ) -> ActionResult<()> {
        let (_, row) = self.managed_run(asker, repository, run).await?;
        let was_granted =
            row.definition.runs_on.is_some() && row.definition.permissions == Permissions::Full;
        if mode == Permissions::Full
            && !was_granted
            && (!self.settings.allow_full || row.definition.runs_on.is_some())
        {
            return Err(ActionError::Forbidden(
                "`full` needs the consent of the operator, or of the connected computer.".into(),
            ));
        }
        self.require_last_word(asker, repository, &format!("mode/{run}"))
            .await?;
        let mut db = self.store.write().await?;
        let run = unfinished(&mut db, run).await?;
        db.save_run(&Run {
            permissions: mode,
            ..run
        })
        .await?;
        Ok(db.commit().await?)
    }

    pub async fn decide(
        &self,
        asker: &Asker,
        repository: &Repository,
        id: i64,
        decision: Decision,
    ) -> ActionResult<()> {
        let unknown = || ActionError::NotFound(format!("This repository has no approval {id}."));
        let approval = self
            .store
            .read()
            .await?
            .approval(id)
            .await?
            .ok_or_else(unknown)?;
        match self.managed_run(asker, repository, approval.run_id).await {
            Err(ActionError::NotFound(_)) => return Err(unknown()),
            managed => managed?,
        };
        let mut db = self.store.write().await?;
        let approval = db.approval(id).await?.ok_or_else(unknown)?;
        let state = match approval.state {
            ApprovalState::Pending if approval.expires_at <= self.clock.now() => "expired".into(),
            ApprovalState::Pending => {
                self.settle_approval(&mut db, approval, Some(&asker.login), decision)
                    .await?;
                return Ok(db.commit().await?);
            }
            state => state.to_string(),
        };
        Err(ActionError::Invalid(format!(
            "Approval {id} is {state} already."
        )))
    }

    pub(super) async fn expire_approvals(&self) -> Result<()> {
        let now = self.clock.now();
        if self
            .store
            .read()
            .await?
            .expired_approvals(now)
            .await?
            .is_empty()
        {
            return Ok(());
        }
        let mut db = self.store.write().await?;
        for approval in db.expired_approvals(now).await? {
            self.settle_approval(
                &mut db,
                approval,
                None,
                Decision::Denied {
                    why: "Nobody answered in time.".into(),
                },
            )
            .await?;
        }
        db.commit().await
    }

    async fn settle_approval(
        &self,
        db: &mut Db,
        mut approval: Approval,
        by: Option<&str>,
        decision: Decision,
    ) -> Result<()> {
        let now = self.clock.now();
        approval.decided_by = by.map(str::to_owned);
        (approval.state, approval.why) = match decision {
            Decision::Approved => (ApprovalState::Approved, None),
            Decision::Denied { why } => (ApprovalState::Denied, Some(why)),
        };
        db.save_approval(&approval).await?;
        let mut run = db
            .run(approval.run_id)
            .await?
            .context("the approval's run is gone")?;
        db.want_chore(ChoreKind::Status, run.repository_id, now)
            .await?;
        run.reason = None;
        if approval.kind == ApprovalKind::Tool {
            let all = db.approvals_of(run.id).await?;
            match all.iter().find(|it| it.state == ApprovalState::Pending) {
                Some(next) => run.reason = Some(question(next)),
                None => run.state = RunState::Running,
            }
        } else if let Some(why) = &approval.why {
            let denied = by.map_or_else(
                || "Not approved.".to_owned(),
                |by| format!("Denied by {by}."),
            );
            return self
                .finish(
                    db,
                    run,
                    Ending::cancelled(format!("{denied} {why}").trim_end()),
                )
                .await;
        } else {
            (run.state, run.ready_at) = (RunState::Queued, Some(now));
        }
        db.save_run(&run).await?;
        self.want_report(db, &run, now).await
    }
}

async fn unfinished(db: &mut Db, id: RunId) -> ActionResult<Run> {
    let run = db.run(id).await?.filter(|run| !run.state.is_finished());
    run.ok_or_else(|| ActionError::Invalid(format!("Run {id} has ended already.")))
}
