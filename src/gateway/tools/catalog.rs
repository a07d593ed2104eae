//! The built-in tools: their names, what a model is told of them, and which a run gets.

use std::sync::Arc;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use strum::{Display, EnumIter, EnumString};

use super::proposed::{Finish, ProposedCommit, ProposedPullRequest, Remember};
use crate::config::{OutputKind, Outputs};
use crate::policy::{Grants, Refusal};
use crate::run::{Comment, IssueEdit, Job, Message, NewIssue, Review, Target};

#[derive(Clone, Copy, Debug, PartialEq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum BuiltIn {
    Search,
    GetIssue,
    GetPullRequest,
    ListCheckRuns,
    GetCheckLogs,
    ListLabels,
    ListReleases,
    ProposePullRequest,
    ProposeCommit,
    ProposeComment,
    ProposeIssue,
    ProposeIssueEdit,
    ProposeReview,
    ProposeMessage,
    Remember,
    Finish,
}

impl BuiltIn {
    pub fn output(self) -> Option<OutputKind> {
        Some(match self {
            Self::ProposePullRequest => OutputKind::PullRequests,
            Self::ProposeCommit => OutputKind::Commits,
            Self::ProposeComment => OutputKind::Comments,
            Self::ProposeIssue => OutputKind::Issues,
            Self::ProposeIssueEdit => OutputKind::IssueEdits,
            Self::ProposeReview => OutputKind::Reviews,
            Self::ProposeMessage => OutputKind::Messages,
            _ => return None,
        })
    }

    pub fn check_offered(self, grants: Grants) -> Result<(), Refusal> {
        match (self, self.output()) {
            (Self::Remember, _) if !grants.definition.memory || grants.occasion.restricted => {
                Err(Refusal("this run has no memory".into()))
            }
            (Self::ProposeCommit, _) => grants.check_target(
                &Target::Commit {
                    message: String::new(),
                },
                &[],
            ),
            (_, Some(kind)) => grants.check_count(kind, 1),
            (_, None) => Ok(()),
        }
    }

    pub fn describe(self, job: &Job) -> Tool {
        let reading = |required: &[&str], fields| reading_schema(job, required, fields);
        let number = || json!({"number": {"type": "integer"}});
        let (purpose, schema) = match self {
            Self::Search => (
                "Search the repository's issues and pull requests.",
                reading(
                    &["query"],
                    json!({"query": {"type": "string", "description": "GitHub's search syntax, such as `is:issue is:open label:bug crash`."}}),
                ),
            ),
            Self::GetIssue => (
                "Read an issue and its comments.",
                reading(&["number"], number()),
            ),
            Self::GetPullRequest => (
                "Read a pull request with its diff, reviews and checks.",
                reading(&["number"], number()),
            ),
            Self::ListCheckRuns => (
                "List the CI checks of a commit.",
                reading(
                    &[],
                    json!({"commit": {"type": "string", "description": "A hash or a branch. Default: the commit that is checked out."}}),
                ),
            ),
            Self::GetCheckLogs => (
                "Read the failing part of a check's log.",
                reading(
                    &["id"],
                    json!({"id": {"type": "integer", "description": "From `list_check_runs`."}}),
                ),
            ),
            Self::ListLabels => ("List the repository's labels.", reading(&[], json!({}))),
            Self::ListReleases => (
                "List the repository's releases, the newest first.",
                reading(&[], json!({})),
            ),
            Self::ProposePullRequest => (
                "Propose your changes to the files as a pull request. Loops makes the commit and the branch when you have finished. Proposing a key again replaces that proposal.",
                schema::<ProposedPullRequest>(),
            ),
            Self::ProposeCommit => (
                "Propose your changes to the files as a commit on the pull request that this run is about.",
                schema::<ProposedCommit>(),
            ),
            Self::ProposeComment => (
                "Propose a comment on an issue or a pull request.",
                schema::<Comment>(),
            ),
            Self::ProposeIssue => ("Propose a new issue.", schema::<NewIssue>()),
            Self::ProposeIssueEdit => (
                "Propose an edit of an issue or a pull request.",
                schema::<IssueEdit>(),
            ),
            Self::ProposeReview => (
                "Propose a review of a pull request, with comments on lines of its diff. It neither approves nor blocks.",
                schema::<Review>(),
            ),
            Self::ProposeMessage => (
                "Propose a message to a chat or a webhook.",
                schema::<Message>(),
            ),
            Self::Remember => (
                "Keep notes for this loop's later runs: what you learned, and what is not worth trying again.",
                schema::<Remember>(),
            ),
            Self::Finish => (
                "End the run with its outcome and your report. Call it last.",
                schema::<Finish>(),
            ),
        };
        let limits = self
            .output()
            .map(|kind| limits(kind, &job.definition.outputs));
        let description = format!("{purpose}{}", limits.unwrap_or_default());
        let only_reads = self.output().is_none() && !matches!(self, Self::Remember | Self::Finish);
        Tool::new(self.to_string(), description, schema).annotate(
            ToolAnnotations::new()
                .read_only(only_reads)
                .destructive(false),
        )
    }
}

/// What this loop allows, so that the agent need not find out by being refused.
fn limits(kind: OutputKind, outputs: &Outputs) -> String {
    fn listed<T: ToString>(start: &str, items: &[T]) -> Option<String> {
        let items: Vec<_> = items.iter().map(T::to_string).collect();
        (!items.is_empty()).then(|| format!(" {start}: {}.", items.join(", ")))
    }
    let more = match kind {
        OutputKind::PullRequests => outputs
            .pull_requests
            .as_ref()
            .and_then(|output| listed("It may change only", &output.paths)),
        OutputKind::Commits => outputs
            .commits
            .as_ref()
            .and_then(|output| listed("It may change only", &output.paths)),
        OutputKind::IssueEdits => outputs
            .issue_edits
            .as_ref()
            .and_then(|output| listed("It may set only", &output.fields)),
        OutputKind::Messages => outputs
            .messages
            .as_ref()
            .and_then(|output| listed("Destinations", &output.to)),
        OutputKind::Reviews => outputs
            .reviews
            .as_ref()
            .map(|output| format!(" Up to {} comments on lines.", output.max_comments)),
        OutputKind::Comments | OutputKind::Issues => None,
    };
    let most = outputs.caps(kind).map_or(0, |caps| caps.per_run);
    format!(" At most {most} in a run.{}", more.unwrap_or_default())
}

fn reading_schema(job: &Job, required: &[&str], mut fields: Value) -> Arc<JsonObject> {
    fields["page"] =
        json!({"type": "integer", "minimum": 1, "description": "For more of a long result."});
    if !job.across.is_empty() {
        fields["repository"] = json!({"type": "string", "description": "`owner/name` of one of the repositories that this run reads."});
    }
    object(json!({"type": "object", "properties": fields, "required": required}))
}

/// Whole and without references, which not every provider follows.
fn schema<T: JsonSchema>() -> Arc<JsonObject> {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    object(schema.to_value())
}

pub fn object(schema: Value) -> Arc<JsonObject> {
    Arc::new(rmcp::model::object(schema))
}
