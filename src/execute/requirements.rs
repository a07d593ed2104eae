//! `requirements`: sentences that a second model call holds against the result.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::prompts::{self, Evidence};
use super::site::Site;
use crate::config::Requirements;
use crate::gateway::Gateway;
use crate::run::{Cause, Check, Failure, Job, Proposal, Step, StepKind};

const MOST_DERIVED: usize = 20;

/// The loop's requirements. If they had to be derived, `proposal` takes them to the next run.
pub async fn of(
    job: &Job,
    gateway: &Gateway,
    proposal: &mut Proposal,
) -> Result<Vec<String>, Failure> {
    let definition = &job.definition;
    let earlier = job
        .past
        .requirements
        .as_ref()
        .filter(|list| !list.is_empty());
    if let (Requirements::Written(known), _) | (Requirements::Auto, Some(known)) =
        (&definition.requirements, earlier)
    {
        return Ok(known.clone());
    }
    let task = [&definition.prompt, &definition.description, &definition.run]
        .into_iter()
        .flatten()
        .next();
    let task = task.map_or("", String::as_str);
    let mut derived: Vec<String> =
        ask_for_list(gateway, prompts::DERIVE_REQUIREMENTS, task, |list| {
            !list.is_empty()
        })
        .await?;
    derived.truncate(MOST_DERIVED);
    Ok(proposal.requirements.insert(derived).clone())
}

#[derive(Deserialize)]
struct Verdict {
    number: usize,
    met: bool,
    #[serde(default)]
    reason: String,
}

pub async fn judge(
    site: &Site,
    gateway: &Gateway,
    requirements: &[String],
    proposal: &Proposal,
) -> Result<Vec<Check>, Failure> {
    let trees: Vec<_> = proposal
        .changes
        .iter()
        .map(|change| change.tree.clone())
        .collect();
    let patches: Vec<String> = site
        .with(move |workspace| {
            let patches = trees
                .iter()
                .map(|tree| workspace.objects.patch(&workspace.base, tree));
            patches
                .map(|patch| Ok(String::from_utf8_lossy(&patch?).into_owned()))
                .collect()
        })
        .await?;
    let evidence = prompts::render(&Evidence {
        job: &site.job,
        requirements,
        proposal,
        patches: &patches,
    })?;
    let covers_all = |verdicts: &[Verdict]| {
        let mut numbers: Vec<_> = verdicts.iter().map(|verdict| verdict.number).collect();
        numbers.sort_unstable();
        numbers.into_iter().eq(1..=requirements.len())
    };
    let mut verdicts = ask_for_list(
        gateway,
        prompts::JUDGE,
        &site.mask.hide(&evidence),
        covers_all,
    )
    .await?;
    verdicts.sort_by_key(|verdict| verdict.number);
    let checks = requirements
        .iter()
        .zip(verdicts)
        .map(|(requirement, verdict)| {
            let (kind, word) = if verdict.met {
                (StepKind::Note, "Met")
            } else {
                (StepKind::Error, "Not met")
            };
            let step = Step::new(kind, &format!("{word}: {requirement}"), &verdict.reason);
            site.tell(step.clone());
            Check {
                tree: None,
                name: requirement.clone(),
                passed: verdict.met,
                detail: step.detail,
            }
        });
    Ok(checks.collect())
}

/// Asks for a JSON array, once more if the answer has none that is `usable`.
async fn ask_for_list<T: DeserializeOwned>(
    gateway: &Gateway,
    system: &str,
    user: &str,
    usable: impl Fn(&[T]) -> bool,
) -> Result<Vec<T>, Failure> {
    for _ in 0..2 {
        let answer = gateway.ask(system, user).await?;
        // Models wrap JSON in fences and sentences.
        let mut lists = answer.match_indices('[').filter_map(|(start, _)| {
            serde_json::Deserializer::from_str(&answer[start..])
                .into_iter::<Vec<T>>()
                .next()?
                .ok()
        });
        if let Some(list) = lists.find(|list| usable(list)) {
            return Ok(list);
        }
    }
    Err(Cause::Work.because("the model twice gave no usable answer about `requirements`, so they are unchecked. Try a stronger `model`"))
}
