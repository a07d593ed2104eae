//! Takes what the agent left into the proposal.

use std::sync::Arc;

use super::Work;
use crate::config::Permissions;
use crate::execute::site::machine_failure;
use crate::execute::{changes, split};
use crate::gateway::Ending;
use crate::run::{Cause, Failure, Outcome, Output, Proposal};
use crate::workspace::Layer;

impl Work {
    async fn is_planning(&self) -> Result<bool, Failure> {
        Ok(self
            .site
            .host
            .permissions()
            .await
            .map_err(machine_failure)?
            == Permissions::Plan)
    }

    /// Takes the changes and the outputs into the proposal.
    pub(super) async fn gather(&mut self, layer: &Arc<Layer>) -> Result<Outcome, Failure> {
        let proposed = self.gateway.proposed();
        let (job, mask, layer) = (self.site.job.clone(), self.site.mask.clone(), layer.clone());
        let mut has_result = false;
        if self.is_planning().await? {
            let touched = self
                .site
                .with(move |workspace| workspace.scan(&layer))
                .await?
                .touched;
            let paths: Vec<String> = touched.into_iter().map(|file| file.path).collect();
            has_result = !paths.is_empty() && proposed.finish.is_none();
            let note = format!(
                "The run only plans, so its changes to {} were thrown away.",
                changes::named(&paths)
            );
            self.change_notes = Vec::from_iter((!paths.is_empty()).then_some(note));
            (
                self.proposal.changes,
                self.proposal.outputs,
                self.ungathered,
            ) = (Vec::new(), Vec::new(), false);
        } else {
            let topics = split::topics(&job, &proposed, &self.proposal.report);
            let gathered = self
                .site
                .with(move |workspace| changes::gather(&job, workspace, &layer, topics, &mask))
                .await?;
            self.change_notes = gathered.notes;
            (
                self.proposal.changes,
                self.proposal.outputs,
                self.ungathered,
            ) = (gathered.changes, proposed.outputs, false);
            if let Some(objection) = gathered.objection {
                self.ungathered = self.proposal.changes.is_empty();
                return Err(Cause::Work.because(objection));
            }
            if proposed
                .finish
                .as_ref()
                .is_some_and(|finish| finish.outcome == Ending::NothingToDo)
            {
                self.keep_quiet();
            }
        }
        let Proposal {
            changes,
            outputs,
            report,
            ..
        } = &self.proposal;
        let reported = proposed
            .finish
            .is_some_and(|finish| finish.outcome == Ending::Done)
            && !report.is_empty();
        has_result |= reported || !changes.is_empty() || !outputs.is_empty();
        Ok(if has_result {
            Outcome::Done
        } else {
            Outcome::NothingToDo
        })
    }

    /// "Nothing to do" is said in no comment and no issue.
    fn keep_quiet(&mut self) {
        let outputs = &mut self.proposal.outputs;
        let count = outputs.len();
        outputs.retain(|output| !matches!(output, Output::Comment(_) | Output::Issue(_)));
        if outputs.len() < count {
            self.change_notes.push(
                "The run found nothing to do, so its comments and issues are dropped.".into(),
            );
        }
    }

    /// After a failure, keeps what the agent had changed by then. It is never published.
    pub async fn keep_half_done(&mut self) {
        let Some(layer) = self.layer.clone().filter(|_| self.ungathered) else {
            return;
        };
        let (job, mask) = (self.site.job.clone(), self.site.mask.clone());
        let kept = match self.is_planning().await {
            Ok(true) => Ok(None),
            _ => {
                self.proposal.outputs = self.gateway.proposed().outputs;
                self.site
                    .with(move |workspace| changes::half_done(&job, workspace, &layer, &mask))
                    .await
            }
        };
        self.proposal.changes = kept.ok().into_iter().flatten().collect();
        self.change_notes.clear();
    }

    pub async fn conclude(&mut self) -> Proposal {
        let mut proposal = std::mem::take(&mut self.proposal);
        proposal.notes.append(&mut self.change_notes);
        proposal.notes.extend(self.gateway.notes());
        proposal.refused_hosts = self.gateway.refused_hosts();
        proposal.met_cap = self.gateway.has_met_cap();
        proposal.memory = self.gateway.proposed().memory;
        if proposal.changes.is_empty() {
            return proposal;
        }
        let trees: Vec<String> = proposal
            .changes
            .iter()
            .map(|change| change.tree.clone())
            .collect();
        match self
            .site
            .with(move |workspace| workspace.objects.pack(&workspace.base, &trees))
            .await
        {
            Ok(pack) => proposal.pack = pack,
            Err(failure) => {
                proposal.changes.clear();
                if !matches!(proposal.outcome, Outcome::Failed(_)) {
                    proposal.outcome = Outcome::Failed(failure);
                }
            }
        }
        proposal
    }
}
