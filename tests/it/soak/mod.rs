//! Seeded fault runs against the real program. They are short here; `script/soak` makes them long.

mod evidence;
mod kills;
mod machine;
mod nodes;
mod people;
mod promises;
mod sabotage;
mod weather;

use std::time::{Duration, Instant};

use itertools::Itertools;
use loops::settings::DestinationKind;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use secrecy::ExposeSecret;

use crate::support::github::Options;
use crate::support::model::Usage;
use crate::support::scene::Scene;
use evidence::Evidence;
use machine::Machine;
use people::People;

/// Per million tokens, in and out. A call then costs 41 cents, so budgets do run out.
const PRICES: (f64, f64) = (1.0, 100.0);

fn sized(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |text| text.parse().expect(variable))
}

struct Soak {
    scene: Scene,
    machine: Machine,
    people: People,
    chance: StdRng,
    started: Instant,
}

impl Soak {
    /// With no server yet.
    async fn new(repositories: usize) -> Self {
        let seed = sized("SOAK_SEED", 1);
        println!("SOAK_SEED={seed}");
        // The other tests hold the traffic to GitHub's description; here that would only cost time.
        let mut scene = Scene::on(Options {
            validate: false,
            ..Options::default()
        })
        .await;
        scene.clock.set(chrono::Utc::now());
        scene.github.seed_faults(seed);
        scene.model.charge(Usage::new(1000, 4000));
        let DestinationKind::Slack { url } = scene.github.destination("slack").value.kind else {
            unreachable!()
        };
        let (url, (input, output)) = (url.expose_secret(), PRICES);
        let settings = format!(
            "pull-requests-per-day = 100000\n\
             prices.'anthropic/soak' = {{ input = {input}, output = {output} }}\n\
             destinations.chat = {{ kind = 'slack', url = '{url}', repos = ['*'] }}\n"
        );
        std::fs::write(scene.folder().join("loops.toml"), settings).unwrap();
        Self {
            machine: Machine::under(&mut scene),
            people: People::new(&scene, repositories),
            scene,
            chance: StdRng::seed_from_u64(seed),
            started: Instant::now(),
        }
    }

    /// Once a server runs.
    async fn install(&mut self) {
        self.scene.github.install("acme");
        self.scene.settle().await;
        self.people.since = self.scene.clock.now();
    }

    /// Waits for a random number of calls to GitHub, so that what comes next strikes in mid-work.
    async fn until_a_random_moment(&mut self, most_calls: usize) {
        let (github, service) = (&self.scene.github, self.scene.service());
        let moment = github.activity() + self.chance.random_range(1..=most_calls);
        let counted = async {
            while github.activity() < moment {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        // The work may end before that, or wait for a lease to run out.
        let lull = tokio::time::timeout(Duration::from_secs(3), async {
            github.delivered().await;
            service.idle().await
        });
        tokio::select! {
            () = counted => {}
            _ = lull => {}
        }
    }

    /// Ends the faults, and lets time pass until every retry and every recovery has had its turn.
    async fn calm_down(&mut self) {
        weather::clear(&self.scene);
        self.machine.fill_disk(false);
        self.scene.settle().await;
        // Back-off and the search for missed deliveries take up to 15 minutes, a rate limit an hour.
        for _ in 0..8 {
            self.machine.let_pass(16 * 60);
            self.people.until = self.scene.clock.now();
            self.scene.settle().await;
            if self.scene.runs().await.iter().all(promises::is_at_rest) {
                break;
            }
        }
    }

    /// Prints the figures, and fails if a promise is broken.
    async fn judge(&self) -> Evidence {
        let evidence = Evidence::gather(&self.scene, &self.people).await;
        let minutes = (self.people.until - self.people.since).num_minutes();
        println!(
            "{} s, {minutes} minutes on the clock",
            self.started.elapsed().as_secs()
        );
        println!("{}", evidence.figures());
        let broken = promises::broken(&evidence);
        let lines = broken
            .iter()
            .map(|(promise, how)| format!("{promise:?}: {how}"));
        assert!(broken.is_empty(), "{}", lines.take(30).join("\n"));
        evidence
    }
}
