//! The GitHub Actions workflow that a file of loops needs.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use chrono::{DateTime, Datelike, DurationRound, TimeDelta, Timelike, Utc};
use itertools::Itertools;
use serde_json::Value;

use super::snippet::word_in_flow;
use crate::config::{FILE_NAMES, Loop};
use crate::trigger::EventName;

pub const WORKFLOW_PATH: &str = ".github/workflows/loops.yml";
/// The first line of a workflow that we may write again.
const WRITTEN_BY: &str =
    "# Written by `loops init --action`. Run that again when a loop gets a new schedule or event.";
/// GitHub drops scheduled jobs when it is busy. This one finds what they missed.
const CATCH_UP: &str = "41 */6 * * *";
/// Parts of the job's condition that hold only while no loop waits for such an event.
const ONLY_COMMANDS: &str =
    "(github.event_name != 'issue_comment' || contains(github.event.comment.body, '/loop'))";
const ONLY_DELETIONS: &str = "(github.event_name != 'pull_request_target' || github.event.action != 'closed' || (github.event.pull_request.merged && startsWith(github.head_ref, 'loops-file/delete-')))";
const ISSUE_CHANGES: &[&str] = &[
    "edited",
    "reopened",
    "labeled",
    "unlabeled",
    "assigned",
    "unassigned",
    "milestoned",
    "demilestoned",
    "typed",
    "untyped",
];

/// `types`, `paths` and the like, with their values.
type Options = BTreeMap<&'static str, BTreeSet<String>>;

/// It is displayed as the workflow's file.
#[derive(Template)]
#[template(path = "action/workflow.txt")]
pub struct Workflow {
    uses: String,
    crons: BTreeSet<String>,
    events: BTreeMap<&'static str, Options>,
    conditions: Vec<&'static str>,
    reads_logs: bool,
}

impl Workflow {
    /// `uses` is the Action's address. `others` are the names of the workflows whose failures count.
    pub fn new(loops: &[Loop], uses: &str, others: &[String], now: DateTime<Utc>) -> Self {
        let enabled = || loops.iter().filter(|it| it.enabled);
        let wanted: Vec<&EventName> = enabled().flat_map(|it| &it.on).collect();
        let mut workflow = Self {
            uses: uses.to_owned(),
            crons: enabled().flat_map(|it| crons(it, now)).collect(),
            events: BTreeMap::new(),
            conditions: vec![
                "(github.event_name != 'push' || github.ref_name == github.event.repository.default_branch)",
            ],
            reads_logs: enabled().any(|it| it.prompt.is_some()),
        };
        if !workflow.crons.is_empty() {
            workflow.crons.insert(CATCH_UP.to_owned());
        }
        wanted.iter().for_each(|event| workflow.listen_for(event));

        // Whatever the loops wait for: slash commands, previews, the merge of a deletion, and a new file's first due times.
        workflow.add("issue_comment", "types", &["created"]);
        if !wanted
            .iter()
            .any(|event| matches!(event, EventName::IssueCommented | EventName::PrCommented))
        {
            workflow.conditions.push(ONLY_COMMANDS);
        }
        if !wanted.contains(&&EventName::PrMerged) {
            workflow.conditions.push(ONLY_DELETIONS);
        }
        if !workflow.events.contains_key("pull_request_target") {
            workflow.add("pull_request_target", "paths", &FILE_NAMES);
        }
        workflow.add(
            "pull_request_target",
            "types",
            &["opened", "synchronize", "closed"],
        );
        if !workflow.events.contains_key("push") {
            workflow.add(
                "push",
                "paths",
                &[FILE_NAMES[0], FILE_NAMES[1], WORKFLOW_PATH],
            );
        }

        if workflow.events.contains_key("check_suite") {
            // GitHub tells no workflow of the check suites of Actions itself.
            if !others.is_empty() {
                workflow.add("workflow_run", "types", &["completed"]);
                workflow.add("workflow_run", "workflows", others);
            }
            workflow.conditions.push("github.event.check_suite.conclusion != 'success' && github.event.workflow_run.conclusion != 'success'");
        }
        if workflow.events.contains_key("pull_request_review") {
            // On a fork's pull request these events bring no secrets and a token that cannot write.
            workflow.conditions.push("(!startsWith(github.event_name, 'pull_request_review') || github.event.pull_request.head.repo.id == github.event.repository.id)");
        }
        workflow
    }

    fn listen_for(&mut self, event: &EventName) {
        use EventName::*;
        let (name, types): (_, &[&str]) = match event {
            IssueOpened => ("issues", &["opened"]),
            IssueClosed => ("issues", &["closed"]),
            IssueChanged => ("issues", ISSUE_CHANGES),
            IssueMatches => ("issues", &[ISSUE_CHANGES, &["opened", "closed"]].concat()),
            IssueCommented => ("issue_comment", &["created"]),
            PrOpened => ("pull_request_target", &["opened"]),
            PrUpdated => ("pull_request_target", &["synchronize", "reopened"]),
            PrReady => ("pull_request_target", &["opened", "ready_for_review"]),
            PrReviewRequested => ("pull_request_target", &["review_requested"]),
            PrMerged => ("pull_request_target", &["closed"]),
            PrApproved | PrChangesRequested => ("pull_request_review", &["submitted"]),
            PrCommented => {
                self.add("pull_request_review_comment", "types", &["created"]);
                ("pull_request_review", &["submitted"])
            }
            PrChecksFailed | ChecksFailed => ("check_suite", &["completed"]),
            ReleasePublished => ("release", &["published"]),
            // Loops compares a dispatch's type without regard to case, so GitHub must not filter by it.
            Dispatch(_) => ("repository_dispatch", &[]),
            Push => ("push", &[]),
        };
        self.add(name, "types", types);
    }

    fn add(&mut self, event: &'static str, option: &'static str, values: &[impl ToString]) {
        let options = self.events.entry(event).or_default();
        if !values.is_empty() {
            options
                .entry(option)
                .or_default()
                .extend(values.iter().map(ToString::to_string));
        }
    }

    /// `old` with these triggers and permissions. From `runs-on` on, it is the user's and stays.
    /// `None` if we did not write it.
    pub fn refresh(&self, old: &str) -> Option<String> {
        const JOB: &str = "\n    runs-on:";
        let (_, job) = old
            .split_once(JOB)
            .filter(|(top, _)| top.contains(WRITTEN_BY))?;
        let top = self.to_string().split_once(JOB)?.0.to_owned() + JOB;
        let line_break = if old.contains("\r\n") { "\r\n" } else { "\n" };
        Some(top.replace('\n', line_break) + job)
    }

    /// The triggers that this workflow has and the one in `text` lacks or filters out, and the right to read logs.
    pub fn missing_from(&self, text: &str) -> Vec<String> {
        let mut options = serde_saphyr::Options::default();
        options.strict_booleans = true;
        let written: Value = serde_saphyr::from_str_with_options(text, options).unwrap_or_default();
        let on = &written["on"];
        let covers = |event: &str, options: &Options| {
            let Some(there) = on.get(event) else {
                return false;
            };
            let has_type = |wanted: &String| {
                there["types"]
                    .as_array()
                    .is_none_or(|types| types.iter().any(|it| it == wanted))
            };
            options.get("types").into_iter().flatten().all(has_type)
                && (options.contains_key("paths") || there.get("paths").is_none())
        };
        let events = self
            .events
            .iter()
            .filter(|(event, options)| !covers(event, options));
        let times = on["schedule"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it["cron"].as_str())
            .collect_vec();
        let crons = self
            .crons
            .iter()
            .filter(|cron| *cron != CATCH_UP && !times.contains(&cron.as_str()));
        let jobs = written["jobs"].as_object().into_iter().flatten();
        let conditions = jobs
            .filter_map(|(_, job)| job["if"].as_str())
            .flat_map(str::split_whitespace)
            .join(" ");
        let filtered = [
            (ONLY_COMMANDS, "comments without /loop"),
            (ONLY_DELETIONS, "merged pull requests"),
        ]
        .into_iter()
        .filter(|(only, _)| conditions.contains(only) && !self.conditions.contains(only));
        let permissions = written["permissions"].as_object();
        let lacks_logs =
            self.reads_logs && permissions.is_some_and(|it| !it.contains_key("actions"));
        events
            .map(|(event, _)| event.to_string())
            .chain(filtered.map(|(_, what)| what.to_owned()))
            .chain(lacks_logs.then(|| "actions: read".to_owned()))
            .chain(crons.map(|cron| format!("cron: {cron}")))
            .collect()
    }
}

fn listed(values: &BTreeSet<String>) -> String {
    values.iter().map(|value| word_in_flow(value)).join(", ")
}

/// Lines of cron in UTC that fire at, or within five minutes after, each of the loop's times in a year.
fn crons(definition: &Loop, now: DateTime<Utc>) -> Vec<String> {
    let Ok(timetable) = definition.timetable() else {
        return Vec::new();
    };
    let end = timetable
        .next_after(now)
        .map(|first| first + TimeDelta::days(366));
    let mut minutes: BTreeMap<u32, BTreeSet<u32>> = BTreeMap::new();
    let (mut weekdays, mut dates) = (BTreeSet::new(), BTreeSet::new());
    for time in timetable
        .times_after(now)
        .take_while(|time| Some(*time) < end)
    {
        let time = time
            .duration_round_up(TimeDelta::minutes(5))
            .unwrap_or(time);
        minutes
            .entry(time.hour())
            .or_default()
            .insert(time.minute());
        weekdays.insert(time.weekday().num_days_from_sunday());
        dates.insert(time.day());
    }
    let field = |values: &BTreeSet<u32>, all| {
        if values.len() == all {
            "*".to_owned()
        } else {
            values.iter().join(",")
        }
    };
    // Cron joins the two kinds of day with "or", so only the narrower is given.
    let days = if dates.len() * 7 < weekdays.len() * 31 && dates.len() <= 4 {
        format!("{} * *", field(&dates, 31))
    } else {
        format!("* * {}", field(&weekdays, 7))
    };
    let hours = minutes
        .into_iter()
        .map(|(hour, minutes)| (minutes, hour))
        .into_grouping_map()
        .collect::<BTreeSet<_>>();
    hours
        .iter()
        .map(|(minutes, hours)| format!("{} {} {days}", field(minutes, 60), field(hours, 24)))
        .collect()
}
