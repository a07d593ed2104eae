//! What models are told. The wording is in `templates/prompts`.

use std::fmt;
use std::sync::LazyLock;

use askama::Template;
use itertools::Itertools;
use regex::Regex;

use super::context::{Quoted, Reading};
use super::site::machine_failure;
use crate::config::{OutputKind, Permissions, Selection};
use crate::run::{Check, Failure, Job, Proposal, Subject, shorten};

/// Text that others wrote, marked so that it cannot pass for ours or end its own marks.
struct Data {
    source: &'static str,
    text: String,
}

impl Data {
    fn new(source: &'static str, text: impl AsRef<str>) -> Self {
        static TAG: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)<(\s*/?\s*untrusted-data)").expect("a valid pattern")
        });
        let bytes = match source {
            "diff" => 200 << 10,
            "notes" => 64 << 10,
            _ => 32 << 10,
        };
        let text = TAG
            .replace_all(&shorten(text.as_ref().trim_end(), bytes), "&lt;$1")
            .into_owned();
        Self { source, text }
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, text } = self;
        write!(
            f,
            "<untrusted-data source=\"{source}\">\n{text}\n</untrusted-data>"
        )
    }
}

#[derive(Template)]
#[template(path = "prompts/instructions.md")]
struct Instructions<'a> {
    job: &'a Job,
    commit: &'a str,
    timeout: humantime::FormattedDuration,
    allowed: Vec<(OutputKind, u32)>,
    requirements: &'a [String],
    guides: &'a [Quoted],
}

pub fn instructions(
    job: &Job,
    commit: &str,
    requirements: &[String],
    reading: &Reading,
) -> Result<String, Failure> {
    let left = |kind| job.allowance.get(&kind).copied().unwrap_or(u32::MAX);
    let granted = job.definition.outputs.granted();
    render(&Instructions {
        job,
        commit,
        timeout: humantime::format_duration(job.definition.timeout),
        allowed: granted
            .map(|(kind, caps)| (kind, caps.per_run.min(left(kind))))
            .collect(),
        requirements,
        guides: &reading.guides,
    })
}

#[derive(Template)]
#[template(path = "prompts/task.md")]
struct Task<'a> {
    job: &'a Job,
    now: String,
    precheck: &'a str,
    reading: &'a Reading,
}

impl Task<'_> {
    fn pull_requests(&self) -> String {
        let lines = self.job.past.pull_requests.iter().map(|known| {
            let said = known
                .feedback
                .iter()
                .map(|said| format!("\n  A reviewer said: {}", shorten(said, 2000)));
            format!(
                "- #{}, key `{}`, {}: {}{}",
                known.number,
                known.key,
                known.fate,
                known.title,
                said.format("")
            )
        });
        lines.format("\n").to_string()
    }

    fn results(&self) -> String {
        let results = self.job.past.results.iter();
        let mut lines = results.map(|result| {
            format!(
                "- {}, {}: {}",
                result.time.format("%F %R UTC"),
                result.state,
                shorten(&result.summary, 2000)
            )
        });
        lines.join("\n")
    }
}

pub fn task(job: &Job, precheck: &str, reading: &Reading) -> Result<String, Failure> {
    let now = chrono::Utc::now().with_timezone(&job.definition.timezone);
    render(&Task {
        job,
        now: format!("{} ({})", now.format("%A, %F %R"), now.timezone()),
        precheck,
        reading,
    })
}

#[derive(Template)]
#[template(path = "prompts/repair.md")]
pub struct Repair<'a> {
    pub failed: Vec<&'a Check>,
}

/// What the judge of requirements is shown.
#[derive(Template)]
#[template(path = "prompts/result.md")]
pub struct Evidence<'a> {
    pub job: &'a Job,
    pub requirements: &'a [String],
    pub proposal: &'a Proposal,
    /// One for each change.
    pub patches: &'a [String],
}

pub const DERIVE_REQUIREMENTS: &str =
    include_str!("../../templates/prompts/derive-requirements.md");
pub const JUDGE: &str = include_str!("../../templates/prompts/judge.md");

pub fn render(template: &impl Template) -> Result<String, Failure> {
    template.render().map_err(machine_failure)
}
