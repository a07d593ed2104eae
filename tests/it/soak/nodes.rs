//! Three servers on one PostgreSQL: one is killed, one frozen and thawed, and the database crashes.

use std::time::{Duration, Instant};

use loops::run::RunState;

use super::{Soak, sized};
use crate::support::scene::{Postgres, Process, within};

#[tokio::test]
async fn three_servers_share_the_work_and_keep_the_promises() {
    let runs = usize::try_from(sized("SOAK_RUNS", 30)).unwrap();
    let postgres = Postgres::start();
    let mut soak = Soak::new(runs.div_ceil(200)).await;
    soak.scene.settings.database_url = Some(postgres.fresh_database().await.into());
    let mut servers = [
        soak.scene.spawn().await,
        soak.scene.spawn_another().await,
        soak.scene.spawn_another().await,
    ];
    // A long run makes more than an hour's calls in less than an hour.
    soak.scene.github.set(|it| it.rate_limit = None);
    soak.install().await;

    let [steady, killed, frozen] = &mut servers;
    soak.work_until(runs / 5, &[steady, killed, frozen]).await;
    soak.freeze_in_mid_run(killed).await;
    killed.kill();
    soak.work_until(runs * 2 / 5, &[steady, frozen]).await;
    soak.freeze_in_mid_run(frozen).await;
    // Longer than a lease, so that its runs are taken from it.
    soak.machine.let_pass(60);
    killed.restart().await;
    soak.work_until(runs * 3 / 5, &[steady, killed]).await;
    frozen.thaw();
    soak.work_until(runs * 4 / 5, &[steady, killed, frozen])
        .await;
    postgres.crash().await;
    soak.work_until(runs, &[steady, killed, frozen]).await;

    soak.calm_down().await;
    let evidence = soak.judge().await;
    assert!(evidence.runs().any(|run| run.deaths > 0), "no run was hit");
    for server in &mut servers {
        assert!(server.is_running(), "a server ended by itself");
    }
}

/// A server's only children are its sandboxes.
fn has_a_sandbox(server: &Process) -> bool {
    let parent = format!("\nPPid:\t{}\n", server.id());
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter_map(|process| std::fs::read_to_string(process.path().join("status")).ok())
        .any(|status| status.contains(&parent))
}

impl Soak {
    async fn freeze_in_mid_run(&mut self, server: &Process) {
        let caught = async {
            for look in 0.. {
                server.freeze();
                if has_a_sandbox(server) {
                    break;
                }
                server.thaw();
                if look % 20 == 0 {
                    self.people.act(&self.scene, &mut self.chance);
                }
                tokio::time::sleep(Duration::from_millis(15)).await;
            }
        };
        within("a run on that server", caught).await;
    }

    /// Keeps the servers busy until this many runs have started. Webhooks go to each in turn.
    async fn work_until(&mut self, runs: usize, servers: &[&Process]) {
        let deadline = Instant::now() + Duration::from_secs(180 + 5 * runs as u64);
        let mut nudged = Instant::now();
        for server in servers.iter().cycle() {
            let so_far = self.scene.runs().await;
            let started = so_far.iter().filter(|run| run.started_at.is_some()).count();
            let waiting = so_far
                .iter()
                .filter(|run| run.state == RunState::Queued)
                .count();
            if started >= runs {
                break;
            }
            assert!(
                Instant::now() < deadline,
                "stuck:\n{}",
                self.scene.history().await
            );
            self.scene
                .github
                .send_webhooks_to(&format!("{}/webhook", server.url));
            for _ in 0..(runs / 100).clamp(2, 10) * usize::from(waiting < 12) {
                self.people.act(&self.scene, &mut self.chance);
            }
            self.scene.github.delivered().await;
            // Faster than real time, but slowly enough for the living to renew their leases.
            if nudged.elapsed() > Duration::from_secs(1) {
                nudged = Instant::now();
                self.machine.let_pass(2);
            }
            self.until_a_random_moment(20 + runs / 5).await;
        }
    }
}
