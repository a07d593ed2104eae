//! Check runs.

use itertools::Itertools;

use super::prelude::*;

pub const ROUTES: &[Route] = &[
    repo("POST check-runs", "checks", create),
    repo("GET check-runs/{check_run_id}", "checks", get),
    repo("PATCH check-runs/{check_run_id}", "checks", update),
    repo(
        "GET check-runs/{check_run_id}/annotations",
        "checks",
        annotations,
    ),
    repo("GET commits/{ref}/check-runs", "checks", list),
    repo(
        "GET check-suites/{check_suite_id}/check-runs",
        "checks",
        list,
    ),
];

#[derive(Clone, Debug, Default)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    /// The bot that made it.
    pub author: String,
    pub head_sha: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub external_id: String,
    pub details_url: String,
    pub title: String,
    pub summary: String,
    pub text: String,
    pub annotations: Vec<Value>,
    pub actions: Vec<Value>,
    /// Its status and title after each write.
    pub history: Vec<(String, String)>,
    pub suite: u64,
    pub started_at: Time,
    pub completed_at: Option<Time>,
    /// For a job of the repository's own CI.
    pub(in crate::support::github) log: Option<Vec<u8>>,
}

impl CheckRun {
    /// Their labels. Only a completed run shows any.
    pub fn buttons(&self) -> Vec<String> {
        let shown = self.actions.iter().filter(|_| self.status == "completed");
        shown
            .filter_map(|it| it["label"].as_str())
            .map(str::to_owned)
            .collect()
    }

    /// What a click sends, if a button with this label or identifier is showing.
    pub(in crate::support::github) fn button(&self, name: &str) -> Option<Value> {
        let mut shown = self.actions.iter().filter(|_| self.status == "completed");
        let action = shown.find(|it| it["label"] == name || it["identifier"] == name)?;
        Some(json!({"identifier": action["identifier"]}))
    }

    /// Takes what the body of a `POST` or `PATCH` gives.
    fn apply(&mut self, body: &Value, now: Time) -> Result<(), Reply> {
        within_limits(body)?;
        let output = &body["output"];
        for (field, value) in [
            (&mut self.name, &body["name"]),
            (&mut self.status, &body["status"]),
            (&mut self.external_id, &body["external_id"]),
            (&mut self.details_url, &body["details_url"]),
            (&mut self.title, &output["title"]),
            (&mut self.summary, &output["summary"]),
            (&mut self.text, &output["text"]),
        ] {
            if let Some(text) = value.as_str() {
                text.clone_into(field);
            }
        }
        match body["conclusion"].as_str() {
            Some("stale") => {
                return Err(Reply::invalid(
                    "Only GitHub can set the conclusion to stale",
                ));
            }
            Some(conclusion) => {
                "completed".clone_into(&mut self.status);
                (self.conclusion, self.completed_at) = (Some(conclusion.to_owned()), Some(now));
            }
            None if self.status != "completed" => {
                (self.conclusion, self.completed_at) = (None, None)
            }
            None if self.conclusion.is_none() => {
                return Err(Reply::invalid(
                    "conclusion is required to complete a check run",
                ));
            }
            None => {}
        }
        if let Some(actions) = body["actions"].as_array() {
            self.actions.clone_from(actions);
        }
        self.annotations
            .extend_from_slice(elements(&output["annotations"]));
        self.history.push((self.status.clone(), self.title.clone()));
        Ok(())
    }
}

fn within_limits(body: &Value) -> Result<(), Reply> {
    let (output, actions) = (&body["output"], elements(&body["actions"]));
    let notes = elements(&output["annotations"]);
    let longest = |items: &[Value], key: &str| {
        let texts = items.iter().filter_map(|item| item[key].as_str());
        texts.map(|text| text.chars().count()).max().unwrap_or(0)
    };
    let bytes = |key: &str| output[key].as_str().map_or(0, str::len);
    let sizes = [
        ("summary", bytes("summary"), 65_535),
        ("text", bytes("text"), 65_535),
        ("annotations", notes.len(), 50),
        ("an annotation's title", longest(notes, "title"), 255),
        ("an annotation's message", longest(notes, "message"), 65_536),
        ("actions", actions.len(), 3),
        ("label", longest(actions, "label"), 20),
        ("identifier", longest(actions, "identifier"), 20),
        ("description", longest(actions, "description"), 40),
    ];
    if let Some((what, size, most)) = sizes.into_iter().find(|(_, size, most)| size > most) {
        return Err(Reply::invalid(&format!(
            "{what} exceeds the maximum of {most}; {size} were supplied"
        )));
    }
    let spans_lines = |note: &Value| note["start_line"] != note["end_line"];
    match notes
        .iter()
        .any(|note| note.get("start_column").is_some() && spans_lines(note))
    {
        true => Err(Reply::invalid(
            "Annotations only support columns on one line",
        )),
        false => Ok(()),
    }
}

impl Repository {
    pub fn check_run_json(&self, run: &CheckRun) -> Value {
        let some = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let suite = self.suite_json(&self.suites[&run.suite]);
        json!({
            "id": run.id,
            "node_id": format!("CR_{}", run.id),
            "name": run.name,
            "head_sha": run.head_sha,
            "status": run.status,
            "conclusion": run.conclusion,
            "external_id": run.external_id,
            "details_url": run.details_url,
            "url": format!("{}/check-runs/{}", self.url(), run.id),
            "html_url": format!("{}/runs/{}", self.html_url(), run.id),
            "started_at": stamp(run.started_at),
            "completed_at": run.completed_at.map(stamp),
            "output": {
                "title": some(&run.title),
                "summary": some(&run.summary),
                "text": some(&run.text),
                "annotations_count": run.annotations.len(),
            },
            "app": self.site.app_of(&run.author),
            "pull_requests": suite["pull_requests"],
            "check_suite": suite,
        })
    }

    pub fn emit_check_run(&mut self, run: &CheckRun, action: &str, sender: &str, mut more: Value) {
        more["check_run"] = self.check_run_json(run);
        self.emit("check_run", action, sender, more);
    }

    /// Keeps a run that is new or has changed, and says what that means for it and its suite.
    pub fn save_check_run(&mut self, run: &CheckRun) {
        let before = self.check_runs.insert(run.id, run.clone());
        if before.is_none() {
            self.emit_check_run(run, "created", &run.author, json!({}));
        }
        if run.status == "completed" && before.is_none_or(|it| it.status != "completed") {
            self.emit_check_run(run, "completed", &run.author, json!({}));
            if self.runs_in(run.suite).all(|it| it.status == "completed") {
                self.emit_suite(run.suite, "completed", &run.author);
            }
        }
    }

    pub fn runs_in(&self, suite: u64) -> impl Iterator<Item = &CheckRun> {
        self.check_runs
            .values()
            .filter(move |run| run.suite == suite)
    }
}

fn named<'a>(repository: &'a Repository, call: &Call) -> Result<&'a CheckRun, Reply> {
    repository
        .check_runs
        .get(&call.number("check_run_id"))
        .ok_or_else(not_found)
}

fn create(repository: &mut Repository, call: &Call) -> Answer {
    if !call.actor.ends_with("[bot]") {
        return Err(Reply::error(403, "You must authenticate via a GitHub App."));
    }
    let commit = repository.require_commit(call.required("head_sha")?)?;
    let mut run = CheckRun {
        id: repository.site.next_id(),
        author: call.actor.clone(),
        head_sha: commit.to_string(),
        status: "queued".to_owned(),
        started_at: repository.site.now(),
        ..CheckRun::default()
    };
    run.apply(&call.body, repository.site.now())?;
    run.suite = repository.suite_for(&call.actor, commit);
    repository.save_check_run(&run);
    created(repository.check_run_json(&run))
}

fn get(repository: &mut Repository, call: &Call) -> Answer {
    ok(repository.check_run_json(named(repository, call)?))
}

fn update(repository: &mut Repository, call: &Call) -> Answer {
    let mut run = named(repository, call)?.clone();
    if run.author != call.actor {
        return Err(Reply::error(
            403,
            "Invalid app_id - check run can only be modified by the GitHub App that created it.",
        ));
    }
    run.apply(&call.body, repository.site.now())?;
    repository.save_check_run(&run);
    get(repository, call)
}

fn annotations(repository: &mut Repository, call: &Call) -> Answer {
    call.page(named(repository, call)?.annotations.clone())
}

/// Newest first, and of each name in a suite only the newest, unless `filter=all`.
fn list(repository: &mut Repository, call: &Call) -> Answer {
    let commit = call
        .params
        .get("ref")
        .map(|it| repository.require_commit(it))
        .transpose()?;
    let is_there = |run: &CheckRun| match commit {
        Some(commit) => run.head_sha == commit.to_string(),
        None => run.suite == call.number("check_suite_id"),
    };
    let all = call.query("filter") == Some("all");
    let runs = repository
        .check_runs
        .values()
        .rev()
        .filter(|run| is_there(run));
    let runs = runs
        .unique_by(|run| (run.suite, &run.name, all.then_some(run.id)))
        .filter(|run| call.wants("check_name", &run.name) && call.wants("status", &run.status))
        .map(|run| repository.check_run_json(run))
        .filter(|run| call.wants("app_id", &run["app"]["id"].to_string()));
    call.counted_page("check_runs", runs.collect())
}
