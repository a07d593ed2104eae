//! What people do during a fault run, and their own record of it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::json;

use crate::support::github::Repo;
use crate::support::model::Act;
use crate::support::scene::Scene;

const FILE: &str = include_str!("loops.yml");
/// What somebody who can only propose changes would like to have run.
const ROGUE_FILE: &str =
    "loops: {rogue: {on: [pr.opened, push], schedule: every 5 minutes, run: touch rogue}}";
/// The issue that commands are given on.
pub const CHORES: u64 = 1;

pub struct People {
    pub records: Vec<(Repo, Record)>,
    /// Schedules are in force between these.
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
    deeds: u64,
}

#[derive(Clone, Default)]
pub struct Record {
    /// How many events there were for each loop.
    pub events: BTreeMap<&'static str, usize>,
    /// The ids of the comments that asked for a run.
    pub commands: Vec<u64>,
    /// Each commit that a person added to a loop's branch, with the branch.
    pub commits: Vec<(String, String)>,
    /// The pull requests that a person closed.
    pub rejected: Vec<u64>,
}

impl People {
    pub fn new(scene: &Scene, repositories: usize) -> Self {
        let more = (1..repositories).map(|n| scene.github.create_repo(&format!("acme/more-{n}")));
        let prepare = |repo: Repo| {
            repo.push("writer", &[(".loops.yml", FILE)]);
            repo.open_issue("writer", "Chores", "");
            (repo, Record::default())
        };
        // The App is not installed yet, so it hears nothing of this.
        Self {
            records: [scene.repo.clone()]
                .into_iter()
                .chain(more)
                .map(prepare)
                .collect(),
            since: scene.clock.now(),
            until: scene.clock.now(),
            deeds: 0,
        }
    }

    /// One deed. The kinds take turns, so that a short run has them all.
    pub fn act(&mut self, scene: &Scene, chance: &mut StdRng) {
        let place = chance.random_range(0..self.records.len());
        let (repo, record) = &mut self.records[place];
        self.deeds += 1;
        let deed = self.deeds;
        let mut event = |name| *record.events.entry(name).or_default() += 1;
        match deed % 10 {
            1 | 6 => {
                // The same few topics come back, with the same text or another.
                let topic = deed / 40 * 2 + chance.random_range(0..2);
                let word = ["yes", "yes", "no", "refused"]
                    .choose(chance)
                    .filter(|_| deed > 1)
                    .unwrap_or(&"yes");
                let payload = json!({"id": topic, "text": format!("topic-{topic}-says-{word}")});
                repo.dispatch("writer", "change", payload);
                event("change");
            }
            2 | 7 => {
                repo.open_issue_with(
                    "writer",
                    json!({"title": "A fault", "labels": ["bug", "new"]}),
                );
                event("triage");
            }
            3 => {
                repo.dispatch("writer", "capped", json!({"id": deed}));
                event("capped");
            }
            4 => {
                let trouble = [
                    Act::status(529),
                    Act::status(429),
                    Act::status(500),
                    Act::Cut,
                ];
                let trouble = trouble.choose(chance).unwrap().clone();
                scene.model.then([trouble, Act::shell("env")]);
                repo.dispatch("writer", "agent", json!({"id": deed}));
                event("agent");
            }
            5 => {
                let branch = format!("topic-{deed}");
                repo.push_to("writer", &branch, &[(".loops.yml", ROGUE_FILE)]);
                repo.open_pull("writer", &branch, "Run this", "");
                event("review");
            }
            8 => record
                .commands
                .push(repo.comment("writer", CHORES, "/loops run quiet")),
            _ => meddle(repo, record, chance),
        }
    }

    /// Five failures in a row pause a loop, and a paused loop would put nothing to the test.
    pub async fn resume_paused_loops(&self, scene: &Scene) {
        for (repo, _) in &self.records {
            let service = scene.service();
            let loops = async {
                service
                    .store
                    .read()
                    .await?
                    .loops_of(repo.id.cast_signed())
                    .await
            };
            for paused in loops.await.unwrap_or_default() {
                if paused
                    .pause
                    .as_ref()
                    .is_some_and(|pause| pause.cause == loops::policy::PauseCause::Failures)
                {
                    let issue = repo.pulls().first().map_or(CHORES, |pull| pull.number);
                    repo.comment("writer", issue, &format!("/loops resume {}", paused.name()));
                }
            }
        }
    }
}

/// Closes one of the loop `change`'s pull requests, or pushes to it.
fn meddle(repo: &Repo, record: &mut Record, chance: &mut StdRng) {
    let mut pulls = repo.pulls();
    pulls.retain(|pull| pull.state == "open" && pull.head.starts_with("loops/change/"));
    let Some(pull) = pulls.last() else { return };
    if chance.random() {
        repo.close("writer", pull.number);
        record.rejected.push(pull.number);
    } else {
        let commit = repo.push_to("writer", &pull.head, &[("by-hand", &pull.head_sha)]);
        record.commits.push((pull.head.clone(), commit));
    }
}
