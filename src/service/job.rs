//! Gathers what a claimed run is given.

use anyhow::Result;
use secrecy::ExposeSecret;

use super::Service;
use super::claim::Claim;
use super::outcome::Ending;
use super::subjects::branch;
use crate::github::Access;
use crate::publish;
use crate::run::{
    Cause, Checkout, Job, Origin, Past, PastResult, Revision, Source, Subject, shorten,
};
use crate::store::{Db, Repository};

pub(super) struct Prepared {
    pub job: Job,
    /// The repositories that its reading tools may reach; its own first.
    pub repositories: Vec<Repository>,
    pub notes: Vec<String>,
}

impl Service {
    /// The inner error is why the run ends here, before anything is spent.
    pub(super) async fn prepare(&self, claim: &Claim) -> Result<Result<Prepared, Ending>> {
        let Claim {
            run,
            row,
            repository,
            budget,
        } = claim;
        let definition = &run.definition;
        if let Some(ending) = self.objection(claim).await? {
            return Ok(Err(ending));
        }
        // Its reading tools would be refused, so an agent would be paid for nothing.
        if definition.prompt.is_some()
            && self.attendant.is_none()
            && self.repo(repository).limit_is_near()
        {
            return Err(Cause::Outage
                .because("GitHub's rate limit is nearly used up.")
                .into());
        }

        let mut db = self.store.read().await?;
        let mut past = past(&mut db, claim).await?;
        let (mut allowance, mut standing) = Default::default();
        if self.publishes() {
            allowance = publish::allowance(
                &mut db,
                &self.settings,
                repository.id,
                definition,
                self.clock.now(),
            )
            .await?
            .left;
            standing = db.standing_pull_request(repository.id, definition).await?;
        }
        drop(db);
        if self.publishes() && (definition.prompt.is_some() || standing.is_some()) {
            past.pull_requests = self
                .publisher(repository)
                .known_pull_requests(definition)
                .await?;
            standing = self
                .store
                .read()
                .await?
                .standing_pull_request(repository.id, definition)
                .await?;
        }
        if run.request.occasion.restricted || !definition.memory {
            past.pull_requests
                .iter_mut()
                .for_each(|known| known.feedback.clear());
        }

        let (mut revision, mut continues) =
            (run.request.revision.clone(), run.request.continues.clone());
        let is_on_pull_request = revision.as_ref().and_then(Revision::pull_request).is_some();
        if let Some(standing) = standing.filter(|_| continues.is_none() && !is_on_pull_request) {
            (revision, continues) = (Some(branch(&standing.branch, None)), Some(standing.key));
        }
        let base = definition
            .outputs
            .pull_requests
            .as_ref()
            .and_then(|output| output.base.as_deref());
        let revision = revision.or_else(|| {
            base.filter(|_| self.local.is_none())
                .map(|base| branch(base, None))
        });
        let mut checkout = self.checkout(repository, revision).await?;
        if let Some(Subject::PullRequest { base_branch, .. }) = &run.request.occasion.subject
            && is_on_pull_request
            && run.request.occasion.restricted
        {
            checkout.trusted = Some(branch(base_branch, None));
        }

        let (others, notes) = self.across(repository, row, definition).await?;
        let across = futures_util::future::try_join_all(
            others.iter().map(|other| self.checkout(other, None)),
        )
        .await?;
        let job = Job {
            run: run.id,
            definition: crate::config::Loop {
                permissions: run.permissions,
                ..definition.clone()
            },
            checkout,
            across,
            occasion: run.request.occasion.clone(),
            budget: budget.clone(),
            allowance,
            continues,
            past,
            keeps_report_private: repository.is_public()
                && definition.report == crate::config::Visibility::Private,
        };
        Ok(Ok(Prepared {
            job,
            repositories: [repository.clone()].into_iter().chain(others).collect(),
            notes,
        }))
    }

    async fn objection(
        &self,
        Claim {
            run,
            row,
            repository,
            ..
        }: &Claim,
    ) -> Result<Option<Ending>> {
        let definition = &run.definition;
        // A connected computer brings its own models and secrets.
        let missing = match &definition.runs_on {
            Some(_) if self.local.is_none() => Vec::new(),
            _ => self
                .settings
                .missing_for(definition, Some(&repository.name)),
        };
        if !missing.is_empty() {
            return Ok(Some(Cause::Refused.because(missing.join("\n")).into()));
        }
        if self.local.is_none() && repository.privacy > self.audience(definition) {
            let reason = "The loop sends messages to a public destination, and this repository is not public.";
            return Ok(Some(Cause::Machine.because(reason).into()));
        }
        let is_copy = row.home_id != row.repository_id;
        if run.origin != Origin::Person || is_copy || definition.repos.is_some() {
            let home = self.repository(row.home_id).await?;
            if let Some(reason) = self.check_owner(&home, row).await? {
                return Ok(Some(Ending::skipped(reason)));
            }
        }
        if is_copy && !self.owner_reaches(repository, row, Access::Write).await? {
            return Ok(Some(Ending::skipped(format!(
                "The loop's owner cannot write to {}.",
                repository.name
            ))));
        }
        Ok(None)
    }

    /// With no `revision`: the default branch, or what the user has checked out.
    async fn checkout(
        &self,
        repository: &Repository,
        revision: Option<Revision>,
    ) -> Result<Checkout> {
        let default = branch(&repository.default_branch, None);
        let on_default_branch = revision
            .as_ref()
            .is_none_or(|revision| revision.reference == default.reference);
        let (source, revision) = match (&self.local, revision) {
            (Some(local), None) => (
                Source::Local(local.folder.clone()),
                Revision {
                    reference: "HEAD".into(),
                    commit: None,
                },
            ),
            (_, revision) => {
                let repo = self.repo(repository);
                let token = repo.read_token().await?.expose_secret().to_owned();
                (
                    Source::Remote {
                        url: repo.git_url(),
                        token,
                    },
                    revision.unwrap_or(default),
                )
            }
        };
        Ok(Checkout {
            repository_id: repository.id,
            repository: repository.name.clone(),
            source,
            revision,
            trusted: None,
            on_default_branch,
        })
    }
}

/// A restricted run is given nothing that other runs wrote.
async fn past(db: &mut Db, Claim { run, row, .. }: &Claim) -> Result<Past> {
    let definition = &run.definition;
    let mut past = Past {
        last_commit: row.last_commit.clone(),
        last_time: row.last_time,
        ..Past::default()
    };
    if let Some(prompt) = &definition.prompt {
        past.requirements = db.derived_requirements(row.id, prompt).await?;
    }
    if run.request.occasion.restricted {
        return Ok(past);
    }
    if definition.memory {
        past.notes = db.notes(row.id).await?;
        for earlier in db
            .latest_runs(row.id, 6)
            .await?
            .into_iter()
            .filter(|earlier| !earlier.request.occasion.restricted)
        {
            let Some(time) = earlier.finished_at else {
                continue;
            };
            let summary = shorten(earlier.reason.as_ref().unwrap_or(&earlier.report), 1000);
            past.results.push(PastResult {
                time,
                state: earlier.state,
                summary,
            });
        }
    }
    for entry in &definition.context {
        let source = match entry.split_once(':') {
            Some(("run", id)) => db.run(id.trim().parse().unwrap_or_default()).await?,
            Some(("loop", name)) => match db.loop_named(row.repository_id, name.trim()).await? {
                Some(other) => db
                    .latest_runs(other.id, 50)
                    .await?
                    .into_iter()
                    .find(|run| run.state.is_good() && !run.report.is_empty()),
                None => None,
            },
            _ => None,
        };
        if let Some(source) = source.filter(|source| source.repository_id == run.repository_id) {
            past.reports_from_outsider |= source.request.occasion.restricted;
            past.reports.insert(entry.clone(), source.report);
        }
    }
    Ok(past)
}
