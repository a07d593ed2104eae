//! The steps of a run, in their order.

mod results;

use std::sync::Arc;
use std::time::Duration;

use super::commands::{Ran, with_last_lines};
use super::context::{self, Reading};
use super::setup::{self, Prepared};
use super::site::Site;
use super::{changes, prompts, requirements, secrets, verify};
use crate::agent::{Agent, Model, Turn};
use crate::gateway::{Door, Ending, Gateway};
use crate::run::{Cause, Check, Failure, Outcome, Proposal, Stage, Step, StepKind};
use crate::sandbox::{self, Command, Spec};
use crate::wording::quoted;
use crate::workspace::Layer;

/// After `finish`, an agent has this long to end by itself.
const GRACE: Duration = Duration::from_secs(5);
const AGENT: &str = "agent";

pub struct Work {
    pub gateway: Arc<Gateway>,
    /// Filled as the run goes, so that it holds what there is if the run is stopped.
    pub proposal: Proposal,
    agent: Agent,
    /// Where the agent writes, once it has started.
    layer: Option<Arc<Layer>>,
    /// About the changes as they last were. A repair replaces them.
    change_notes: Vec<String>,
    /// The agent may have written since `proposal.changes` was taken.
    ungathered: bool,
    site: Site,
}

impl Work {
    /// Fails, before anything runs, if the agent or a secret is missing.
    pub fn new(site: Site, gateway: Gateway) -> Result<Self, Failure> {
        secrets::for_setup(&site.job, &site.settings)?;
        let definition = &site.job.definition;
        let agent = match &definition.run {
            Some(script) => Agent::Command(script.clone()),
            None => Agent::find(
                definition.agent.unwrap_or(site.settings.agent),
                &site.machine,
            )?,
        };
        let proposal = Proposal {
            base: Some(site.base.clone()),
            ..Proposal::default()
        };
        Ok(Self {
            gateway: Arc::new(gateway),
            proposal,
            agent,
            layer: None,
            change_notes: Vec::new(),
            ungathered: false,
            site,
        })
    }

    pub async fn run(&mut self) -> Result<Outcome, Failure> {
        let job = self.site.job.clone();
        let prepared = setup::prepare(&self.site, &self.gateway, &mut self.proposal.notes).await?;
        let layer = self.site.stack(&prepared.layer, AGENT).await?;
        let entrance = self.gateway.open(Door::Work);
        let spec = Spec {
            services: self.site.services(),
            ..self.site.sandbox(AGENT, &layer, &entrance)
        };
        prepared.furnish(&self.site, spec.home.clone()).await?;
        let Some(precheck) = self.precheck(&prepared).await? else {
            return Ok(Outcome::NotNeeded);
        };

        self.site.enter(Stage::Agent);
        let requirements = requirements::of(&job, &self.gateway, &mut self.proposal).await?;
        if job.definition.prompt.is_some() {
            self.gateway.start_tools().await;
        }
        let mut turn = self.first_turn(&precheck, &requirements).await?;
        let mut whole_prompt = [turn.instructions.as_str(), &turn.prompt].join("\n\n");
        // A command without a prompt would only do the same again.
        let repairs = if job.definition.prompt.is_some() {
            job.definition.repairs
        } else {
            0
        };
        self.layer = Some(layer.clone());
        let mut repaired = 0;
        loop {
            self.site.write_prompt(whole_prompt.trim())?;
            self.take_turn(&spec, &turn).await?;
            let outcome = self.gather(&layer).await?;
            if outcome == Outcome::Done {
                self.check(&prepared, &requirements).await?;
            }
            let failed: Vec<&Check> = self
                .proposal
                .checks
                .iter()
                .filter(|check| !check.passed)
                .collect();
            let Some(first) = failed.first() else {
                return Ok(outcome);
            };
            if repaired == repairs {
                return Err(unrepaired(first, repaired));
            }
            repaired += 1;
            self.site.enter(Stage::Repair);
            turn.prompt = self
                .site
                .mask
                .hide(&prompts::render(&prompts::Repair { failed })?);
            turn.continues = true;
            whole_prompt = [whole_prompt.as_str(), &turn.prompt].join("\n\n");
            self.gateway.reopen();
            if !spec.services.is_empty() {
                // Services start anew, and must not trip over what they left.
                let tmp = spec.tmp.clone();
                self.site.with(move |_| Ok(sandbox::remove(&tmp)?)).await?;
            }
        }
    }

    /// What it printed; `None` if there is nothing to do. Its writes to the work tree are thrown away.
    async fn precheck(&mut self, prepared: &Prepared) -> Result<Option<String>, Failure> {
        let site = &self.site;
        let Some(command) = site.job.definition.precheck.clone() else {
            return Ok(Some(String::new()));
        };
        site.enter(Stage::Precheck);
        site.tell(Step::of(StepKind::Command, &command));
        let layer = site.stack(&prepared.layer, "precheck").await?;
        let entrance = self.gateway.open(Door::Check);
        site.underway.begin(&command);
        let finished = sandbox::run(
            &site.sandbox(AGENT, &layer, &entrance),
            Command::shell(&command),
            |_, line| site.underway.hear(line),
        )
        .await?;
        site.underway.end();
        let (ending, output) = (finished.ending, finished.output);
        site.tell(Step::new(
            StepKind::Note,
            &format!("The precheck {ending}"),
            &output,
        ));
        match ending {
            sandbox::Ending::Exited(0) => Ok(Some(output)),
            sandbox::Ending::Exited(1) => {
                self.proposal.report = finished.stdout.trim().to_owned();
                Ok(None)
            }
            ending => Err(Ran {
                command,
                ending,
                output,
            }
            .failure("precheck")),
        }
    }

    async fn first_turn(
        &mut self,
        precheck: &str,
        requirements: &[String],
    ) -> Result<Turn, Failure> {
        let job = self.site.job.clone();
        let Some(choice) = self
            .gateway
            .model()
            .filter(|_| job.definition.prompt.is_some())
        else {
            let lines = job.occasion.words.iter().chain(&job.definition.constraints);
            return Ok(Turn {
                prompt: itertools::join(lines, "\n"),
                ..Turn::default()
            });
        };
        let shared = job.clone();
        let reading: Reading = self
            .site
            .with(move |workspace| context::read(&shared.definition, workspace))
            .await?;
        if !reading.unmatched.is_empty() {
            self.proposal.notes.push(format!(
                "No file fits {} in `context`.",
                changes::named(&reading.unmatched)
            ));
        }
        Ok(Turn {
            instructions: prompts::instructions(&job, &self.site.base, requirements, &reading)?,
            prompt: self
                .site
                .mask
                .hide(&prompts::task(&job, precheck, &reading)?),
            model: Some(Model {
                name: choice.model.clone(),
                protocol: choice.protocol,
            }),
            effort: choice.effort,
            continues: false,
        })
    }

    async fn take_turn(&mut self, spec: &Spec, turn: &Turn) -> Result<(), Failure> {
        self.ungathered = true;
        self.proposal.checks.clear();
        let (site, gateway) = (&self.site, &self.gateway);
        if let Some(script) = &site.job.definition.run {
            site.underway.begin(script);
        }
        let emit = |step: Step| {
            if step.kind == StepKind::Output {
                site.underway.hear(if step.detail.is_empty() {
                    &step.title
                } else {
                    &step.detail
                });
            }
            site.tell(step)
        };
        let lingers = async {
            gateway.finished().await;
            tokio::time::sleep(GRACE).await;
        };
        // A script may call `finish` and then go on working.
        let answer = tokio::select! {
            answer = self.agent.turn(spec, turn, &emit) => answer,
            () = lingers, if site.job.definition.run.is_none() => Ok(String::new()),
        };
        site.underway.end();
        let proposed = gateway.proposed();
        let report = proposed.finish.as_ref().map(|finish| finish.report.clone());
        let report = report
            .into_iter()
            .chain(answer.clone())
            .find(|report| !report.trim().is_empty());
        if let Some(report) = report {
            self.proposal.report = report.trim().to_owned();
        }
        let stopped_at_cap = site.job.definition.run.is_some() && gateway.has_met_cap();
        let answer = answer.map_err(|failure| match failure.cause {
            Cause::Work if stopped_at_cap => Cause::Cap.because(failure.reason),
            _ => failure,
        });
        gateway.failure().map_or(answer, Err)?;
        match proposed.finish {
            Some(finish) if finish.outcome == Ending::Failed => Err(Cause::Work.because(
                with_last_lines("the agent could not do the task".into(), &finish.report),
            )),
            _ => Ok(()),
        }
    }

    /// The judge costs money, so it sees only what has passed `verify`.
    async fn check(&mut self, prepared: &Prepared, requirements: &[String]) -> Result<(), Failure> {
        let verifies =
            !self.site.job.definition.verify.is_empty() && !self.proposal.changes.is_empty();
        if verifies || !requirements.is_empty() {
            self.site.enter(Stage::Verify);
        }
        for change in self.proposal.changes.iter().filter(|_| verifies) {
            self.proposal
                .checks
                .extend(verify::verify(&self.site, &self.gateway, prepared, &change.tree).await?);
        }
        if !requirements.is_empty() && self.proposal.checks.iter().all(|check| check.passed) {
            let judged =
                requirements::judge(&self.site, &self.gateway, requirements, &self.proposal)
                    .await?;
            self.proposal.checks.extend(judged);
        }
        Ok(())
    }
}

fn unrepaired(check: &Check, repairs: u32) -> Failure {
    let name = quoted(&check.name);
    let after = match repairs {
        0 => String::new(),
        1 => " after 1 repair".into(),
        _ => format!(" after {repairs} repairs"),
    };
    let sentence = match check.tree {
        Some(_) => format!("the change is not published, because {name} fails{after}"),
        None => {
            format!("the result is not published, because the requirement {name} is not met{after}")
        }
    };
    Cause::Work.because(with_last_lines(sentence, &check.detail))
}
