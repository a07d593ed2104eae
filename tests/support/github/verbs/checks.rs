//! The repository's own CI, and the buttons on check runs.

use serde_json::json;

use super::Repo;

/// One job of a workflow run.
pub struct Job<'a> {
    pub name: &'a str,
    pub conclusion: &'a str,
    /// Served with a timestamp before each line.
    pub log: &'a [u8],
}

impl Repo {
    /// A workflow with one job fails on a branch or commit. Gives the id of the job's check run.
    pub fn fail_ci(&self, revision: &str, name: &str, log: &str) -> u64 {
        let (conclusion, log) = ("failure", log.as_bytes());
        self.run_ci(
            revision,
            &[Job {
                name,
                conclusion,
                log,
            }],
        )[0]
    }

    pub fn pass_ci(&self, revision: &str, name: &str) -> u64 {
        let (conclusion, log) = ("success", b"ok\n".as_slice());
        self.run_ci(
            revision,
            &[Job {
                name,
                conclusion,
                log,
            }],
        )[0]
    }

    /// One workflow run, and so one check suite.
    pub fn run_ci(&self, revision: &str, jobs: &[Job<'_>]) -> Vec<u64> {
        self.with(|repository| repository.run_workflow(revision, jobs))
    }

    /// Clicks the button with this label or identifier, which must be showing.
    #[track_caller]
    pub fn click(&self, user: &str, check_run: u64, button: &str) {
        let run = self.check_run(check_run);
        let Some(button) = run.button(button) else {
            panic!("no button `{button}` among {:?}", run.buttons());
        };
        let payload = json!({"requested_action": button});
        self.with(|it| it.emit_check_run(&run, "requested_action", user, payload));
    }

    /// GitHub's own "Re-run".
    pub fn rerun(&self, user: &str, check_run: u64) {
        let run = self.check_run(check_run);
        self.with(|it| it.emit_check_run(&run, "rerequested", user, json!({})));
    }

    /// "Re-run all checks" on the suite that holds the run.
    pub fn rerun_suite(&self, user: &str, check_run: u64) {
        let suite = self.check_run(check_run).suite;
        self.with(|repository| repository.emit_suite(suite, "rerequested", user));
    }

    /// What GitHub does to a run that is unfinished after 14 days.
    pub fn make_stale(&self, check_run: u64) {
        self.with(|repository| {
            let run = repository.check_runs.get_mut(&check_run).unwrap();
            run.status = "completed".to_owned();
            run.conclusion = Some("stale".to_owned());
        });
    }

    /// What GitHub does to the oldest of 1,000 runs with one name.
    pub fn delete_check_run(&self, check_run: u64) {
        self.with(|repository| repository.check_runs.remove(&check_run));
    }
}
