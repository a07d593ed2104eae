//! Check suites: one for each App and commit, and one for each workflow run.

use git2::Oid;

use super::prelude::*;

pub const ROUTES: &[Route] = &[
    repo("GET check-suites/{check_suite_id}", "checks", get),
    repo("GET commits/{ref}/check-suites", "checks", list),
];

pub struct Suite {
    pub id: u64,
    /// The bot whose runs it holds.
    pub author: String,
    pub commit: Oid,
    /// `None` for a commit that only a fork has.
    pub branch: Option<String>,
    pub created_at: Time,
}

impl Repository {
    pub fn add_suite(&mut self, author: &str, commit: Oid, branch: Option<&str>) -> u64 {
        let mut holders = self.refs("refs/heads/");
        holders.sort_by_key(|(name, _)| *name != self.ref_of(&self.default_branch));
        let holder = holders
            .iter()
            .find(|(_, head)| self.contains(*head, commit));
        let branch = branch.or(holder.map(|(name, _)| &name["refs/heads/".len()..]));
        let suite = Suite {
            id: self.site.next_id(),
            author: author.to_owned(),
            commit,
            branch: branch.map(str::to_owned),
            created_at: self.site.now(),
        };
        self.suites.entry(suite.id).or_insert(suite).id
    }

    /// It is made if no push has asked for it.
    pub fn suite_for(&mut self, author: &str, commit: Oid) -> u64 {
        let mut suites = self.suites.values().filter(|suite| suite.commit == commit);
        match suites.find(|suite| suite.author == author) {
            Some(suite) => suite.id,
            None => self.add_suite(author, commit, None),
        }
    }

    /// Asks the App to check a commit that was pushed for the first time.
    pub fn request_suite(&mut self, user: &str, branch: &str, commit: Oid) {
        let bot = self.site.bot.lock().clone();
        if !self
            .suites
            .values()
            .any(|it| it.commit == commit && it.author == bot)
        {
            let suite = self.add_suite(&bot, commit, Some(branch));
            self.emit_suite(suite, "requested", user);
        }
    }

    pub fn emit_suite(&mut self, id: u64, action: &str, sender: &str) {
        let payload = json!({"check_suite": self.suite_json(&self.suites[&id])});
        self.emit("check_suite", action, sender, payload);
    }

    pub fn suite_json(&self, suite: &Suite) -> Value {
        const WORST_FIRST: [&str; 6] = [
            "action_required",
            "cancelled",
            "timed_out",
            "failure",
            "success",
            "neutral",
        ];
        let runs: Vec<_> = self.runs_in(suite.id).collect();
        let status = match runs.iter().all(|run| run.status == "completed") {
            _ if runs.is_empty() => "queued",
            true => "completed",
            false => "in_progress",
        };
        let reached = |it: &&str| runs.iter().any(|run| run.conclusion.as_deref() == Some(it));
        let conclusion = WORST_FIRST.into_iter().find(reached).unwrap_or("neutral");

        // Those from forks are never listed.
        let side = |branch: &str, sha: Oid| json!({"ref": branch, "sha": sha.to_string(), "repo": {"id": self.id, "name": self.name, "url": self.url()}});
        let pulls: Vec<_> = self
            .open_pulls()
            .filter(|(_, pull)| {
                Some(&pull.head) == suite.branch.as_ref() && pull.head_sha == suite.commit
            })
            .map(|(issue, pull)| {
                let (head, base) = (
                    side(&pull.head, pull.head_sha),
                    side(&pull.base, pull.base_sha),
                );
                json!({"id": issue.id, "number": issue.number, "head": head, "base": base})
            })
            .collect();
        json!({
            "id": suite.id,
            "head_sha": suite.commit.to_string(),
            "head_branch": suite.branch,
            "head_commit": {"id": suite.commit.to_string()},
            "status": status,
            "conclusion": (status == "completed").then_some(conclusion),
            "app": self.site.app_of(&suite.author),
            "pull_requests": pulls,
            "latest_check_runs_count": runs.len(),
            "created_at": stamp(suite.created_at),
            "updated_at": stamp(suite.created_at),
        })
    }
}

fn full_json(repository: &Repository, suite: &Suite) -> Value {
    merged(
        repository.suite_json(suite),
        json!({"repository": repository.json()}),
    )
}

fn get(repository: &mut Repository, call: &Call) -> Answer {
    let suite = repository
        .suites
        .get(&call.number("check_suite_id"))
        .ok_or_else(not_found)?;
    ok(full_json(repository, suite))
}

fn list(repository: &mut Repository, call: &Call) -> Answer {
    let commit = repository.require_commit(call.param("ref"))?;
    let suites = repository
        .suites
        .values()
        .filter(|suite| suite.commit == commit);
    call.counted_page(
        "check_suites",
        suites.map(|it| full_json(repository, it)).collect(),
    )
}
