//! The jobs of the repository's own CI, and their logs, which lie at another origin.

use super::CheckRun;
use super::prelude::*;
use crate::support::github::Job;

pub const ROUTES: &[Route] = &[
    repo("GET actions/jobs/{job_id}", "actions", job),
    repo("GET actions/jobs/{job_id}/logs", "actions", link_to_log),
];

pub const LOG_STORAGE: &[Route] = &[plain("GET /logs/{repository_id}/{job_id}", log)];

impl Repository {
    /// Gives the jobs' ids, which are also those of their check runs.
    pub fn run_workflow(&mut self, revision: &str, jobs: &[Job<'_>]) -> Vec<u64> {
        let (author, commit) = (
            "github-actions[bot]",
            self.resolve(revision).expect(revision),
        );
        let is_branch = self.target(&format!("refs/heads/{revision}")).is_some();
        let suite = self.add_suite(author, commit, is_branch.then_some(revision));
        let now = self.site.now();
        let prefix = now.format("%FT%T.0000000Z ").to_string();
        let mut runs = Vec::new();
        for job in jobs {
            let lines = job.log.split_inclusive(|&byte| byte == b'\n');
            let id = self.site.next_id();
            let run = CheckRun {
                id,
                name: job.name.to_owned(),
                author: author.to_owned(),
                head_sha: commit.to_string(),
                status: "queued".to_owned(),
                details_url: format!("{}/actions/runs/{suite}/job/{id}", self.html_url()),
                suite,
                started_at: now,
                log: Some(
                    lines
                        .flat_map(|line| [prefix.as_bytes(), line])
                        .collect::<Vec<_>>()
                        .concat(),
                ),
                ..CheckRun::default()
            };
            self.save_check_run(&run);
            runs.push(run);
        }
        for (run, job) in runs.iter_mut().zip(jobs) {
            "completed".clone_into(&mut run.status);
            (run.conclusion, run.completed_at) = (Some(job.conclusion.to_owned()), Some(now));
            self.save_check_run(run);
        }
        runs.iter().map(|run| run.id).collect()
    }
}

fn named<'a>(repository: &'a Repository, call: &Call) -> Result<&'a CheckRun, Reply> {
    let run = repository.check_runs.get(&call.number("job_id"));
    run.filter(|run| run.log.is_some()).ok_or_else(not_found)
}

fn job(repository: &mut Repository, call: &Call) -> Answer {
    let run = named(repository, call)?;
    ok(merged(
        repository.check_run_json(run),
        json!({"run_id": run.suite, "workflow_name": "CI"}),
    ))
}

fn link_to_log(repository: &mut Repository, call: &Call) -> Answer {
    let job = named(repository, call)?.id;
    if repository.rules.logs_expired {
        return Err(Reply::error(410, "Gone"));
    }
    let (site, id) = (&repository.site, repository.id);
    let until = site.now().timestamp() + 60;
    Ok(Reply::redirect(
        302,
        format!("{}/logs/{id}/{job}?until={until}", site.elsewhere),
    ))
}

fn log(world: &mut World, call: &Call) -> Answer {
    let until = call
        .query("until")
        .and_then(|it| it.parse().ok())
        .unwrap_or(0);
    if call.header("authorization").is_some() || until < world.site.now().timestamp() {
        return Err(Reply::text("Server failed to authenticate the request.").with_status(403));
    }
    let repository = world
        .repositories
        .get(&call.number("repository_id"))
        .ok_or_else(not_found)?;
    Ok(Reply::text(
        named(repository, call)?.log.clone().unwrap_or_default(),
    ))
}
