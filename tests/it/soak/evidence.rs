//! What is left after a fault run: on GitHub, in the chat, on the provider's bill and in the history.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use loops::store::Run;

use super::PRICES;
use super::people::{People, Record};
use crate::support::github::{CheckRun, Comment, Issue, PullRequest, Review};
use crate::support::scene::Scene;

#[derive(Clone)]
pub struct Evidence {
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
    pub repositories: Vec<Repository>,
    pub messages: Vec<String>,
    /// In dollars.
    pub bill: f64,
    /// What no sandbox may have seen: keys, and how GitHub's tokens begin.
    pub secrets: Vec<String>,
    /// The bodies that the provider received.
    pub prompts: Vec<String>,
    requests: usize,
    failed_requests: usize,
}

#[derive(Clone)]
pub struct Repository {
    pub record: Record,
    pub runs: Vec<Run>,
    pub issues: Vec<Issue>,
    /// Each with the time when it was opened.
    pub pulls: Vec<(PullRequest, DateTime<Utc>)>,
    pub comments: Vec<Comment>,
    pub reviews: Vec<Review>,
    pub check_runs: Vec<CheckRun>,
    /// The people's commits that their branch still holds.
    pub kept_commits: Vec<String>,
}

impl Evidence {
    pub async fn gather(scene: &Scene, people: &People) -> Self {
        let runs = scene.runs().await;
        let repositories = people.records.iter().map(|(repo, record)| {
            let pulls = repo.pulls();
            let is_kept = |(branch, commit): &&(String, String)| {
                repo.sha(branch).is_some() && repo.log(branch).iter().any(|it| it.sha == *commit)
            };
            Repository {
                record: record.clone(),
                runs: runs
                    .iter()
                    .filter(|run| run.repository_id == repo.id.cast_signed())
                    .cloned()
                    .collect(),
                issues: repo.issues(),
                comments: repo.all_comments(),
                reviews: pulls
                    .iter()
                    .flat_map(|pull| repo.reviews(pull.number))
                    .collect(),
                pulls: pulls
                    .iter()
                    .map(|pull| (pull.clone(), repo.issue(pull.number).created_at))
                    .collect(),
                check_runs: repo.check_runs(),
                kept_commits: record
                    .commits
                    .iter()
                    .filter(is_kept)
                    .map(|it| it.1.clone())
                    .collect(),
            }
        });
        let (tokens, requests) = (scene.model.bill(), scene.github.requests());
        let known = scene.settings.known_secrets().into_iter().chain(["ghs_"]);
        Self {
            since: people.since,
            until: people.until,
            repositories: repositories.collect(),
            messages: scene
                .github
                .messages()
                .into_iter()
                .map(|it| it.text)
                .collect(),
            bill: (tokens.all_input() as f64 * PRICES.0 + tokens.output as f64 * PRICES.1) / 1e6,
            secrets: known.map(str::to_owned).collect(),
            prompts: scene
                .model
                .requests()
                .iter()
                .map(|it| it.body.to_string())
                .collect(),
            requests: requests.len(),
            failed_requests: requests
                .iter()
                .filter(|it| matches!(it.status, 0 | 403 | 429 | 500..))
                .count(),
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.repositories.iter().flat_map(|it| &it.runs)
    }

    pub fn figures(&self) -> String {
        let sum =
            |count: fn(&Repository) -> usize| self.repositories.iter().map(count).sum::<usize>();
        let outcome = |run: &Run| {
            let reason = run.reason.as_deref().unwrap_or_default().chars();
            let reason: String = reason
                .filter(|letter| !letter.is_ascii_digit())
                .take(70)
                .collect();
            format!(
                "{} {} {}",
                run.definition.name,
                run.state,
                reason.replace('\n', " ")
            )
        };
        let outcomes = self.runs().map(outcome).counts().into_iter().sorted();
        let states = self
            .runs()
            .map(|run| run.state.to_string())
            .counts()
            .into_iter()
            .sorted();
        format!(
            "{} runs ({}); {} lost a worker\n\
             {} calls to GitHub, of which {} got no answer or a 403, 429 or 5xx\n\
             {} pull requests, {} issues, {} comments, {} reviews, {} check runs, {} messages\n\
             the provider billed ${:.2}; Loops recorded ${:.2}\n{}",
            self.runs().count(),
            states
                .map(|(state, count)| format!("{count} {state}"))
                .join(", "),
            self.runs().filter(|run| run.deaths > 0).count(),
            self.requests,
            self.failed_requests,
            sum(|it| it
                .pulls
                .iter()
                .filter(|it| it.0.author.ends_with("[bot]"))
                .count()),
            sum(|it| it
                .issues
                .iter()
                .filter(|it| it.author.ends_with("[bot]"))
                .count()),
            sum(|it| it
                .comments
                .iter()
                .filter(|it| it.author.ends_with("[bot]"))
                .count()),
            sum(|it| it.reviews.len()),
            sum(|it| it.check_runs.len()),
            self.messages.len(),
            self.bill,
            self.runs().map(|run| run.cost.as_dollars()).sum::<f64>(),
            outcomes
                .map(|(outcome, count)| format!("{count:6} {outcome}"))
                .join("\n"),
        )
    }
}
