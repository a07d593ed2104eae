//! What a run may propose. Asked when the agent calls a tool, and again before publishing.

use std::collections::BTreeMap;

use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::config::{IssueField, Loop, OutputKind, PathGlobs};
use crate::run::{
    Fate, IssueEdit, KnownPullRequest, Message, Occasion, Output, Proposal, Review, Subject, Target,
};
use crate::wording::quoted;

const LONGEST_KEY: usize = 60;

/// Why something may not be published, in words for an agent or a person.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Refusal> {
    holds.then_some(()).ok_or_else(|| Refusal(otherwise()))
}

fn not_granted(kind: OutputKind) -> Refusal {
    Refusal(format!("this loop's `outputs` do not include `{kind}`"))
}

/// `text` as the last part of a branch name. Empty if it has no letter or digit.
pub fn topic_key(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let joined = words.filter(|word| !word.is_empty()).join("-");
    let key: String = joined.to_lowercase().chars().take(LONGEST_KEY).collect();
    key.trim_end_matches('-').to_owned()
}

impl Occasion {
    /// The key of a `run:` loop's pull request, unless its command names one.
    pub fn command_key(&self) -> String {
        let Some(subject) = &self.subject else {
            return "update".into();
        };
        let whole = subject.key();
        let key = topic_key(&whole);
        if key == whole || !matches!(subject, Subject::Dispatch { .. }) {
            return key;
        }
        // An id can be any text, and two of them must not share a branch.
        let hash = hex::encode(&Sha256::digest(whole)[..4]);
        let start: String = key.chars().take(LONGEST_KEY - hash.len() - 1).collect();
        topic_key(&format!("{start}-{hash}"))
    }
}

impl Target {
    pub fn kind(&self) -> OutputKind {
        match self {
            Self::PullRequest { .. } => OutputKind::PullRequests,
            Self::Commit { .. } => OutputKind::Commits,
        }
    }
}

/// What one loop may publish on one occasion.
#[derive(Clone, Copy)]
pub struct Grants<'a> {
    pub definition: &'a Loop,
    pub occasion: &'a Occasion,
}

impl Grants<'_> {
    /// Whether a run may propose `count` outputs of `kind` in all.
    pub fn check_count(self, kind: OutputKind, count: usize) -> Result<(), Refusal> {
        let caps = self.definition.outputs.caps(kind);
        let most = caps.ok_or_else(|| not_granted(kind))?.per_run;
        require(count <= most as usize, || {
            format!("this loop's cap on `{kind}` is {most} per run")
        })
    }

    /// Gives `output` back with the issue or pull request that it is about filled in.
    pub fn check_output(self, output: &Output) -> Result<Output, Refusal> {
        let outputs = &self.definition.outputs;
        let missing = || not_granted(output.kind());
        let mut output = output.clone();
        match &mut output {
            Output::Comment(comment) => {
                let granted = outputs.comments.as_ref().ok_or_else(missing)?;
                require_text("body", &comment.body)?;
                comment.issue = Some(self.issue(comment.issue, granted.other_issues)?);
            }
            Output::Issue(issue) => {
                outputs.issues.as_ref().ok_or_else(missing)?;
                require_text("title", &issue.title)?;
            }
            Output::IssueEdit(edit) => {
                let granted = outputs.issue_edits.as_ref().ok_or_else(missing)?;
                check_fields(edit, &granted.fields)?;
                edit.issue = Some(self.issue(edit.issue, granted.other_issues)?);
            }
            Output::Review(review) => {
                let granted = outputs.reviews.as_ref().ok_or_else(missing)?;
                check_review(review, granted.max_comments)?;
                let number = self.issue(review.pull_request, false)?;
                require(
                    self.occasion.subject != Some(Subject::Issue { number }),
                    || format!("#{number} is an issue, and only a pull request can be reviewed"),
                )?;
                review.pull_request = Some(number);
            }
            Output::Message(message) => {
                let granted = outputs.messages.as_ref().ok_or_else(missing)?;
                check_message(message, &granted.to)?;
            }
        }
        Ok(output)
    }

    /// Whether a change may go to `target`. `known` are the loop's earlier pull requests.
    pub fn check_target(self, target: &Target, known: &[KnownPullRequest]) -> Result<(), Refusal> {
        self.check_count(target.kind(), 1)?;
        match target {
            Target::PullRequest { key, .. } => {
                // A command's key names the loop, not a topic: only its patch can be rejected.
                let from_agent = self.definition.run.is_none();
                let rejected = known
                    .iter()
                    .find(|known| from_agent && known.key == *key && known.fate == Fate::Rejected);
                rejected.map_or(Ok(()), |known| {
                    Err(Refusal(format!(
                        "`{key}` was proposed in #{} and closed unmerged, so it is not offered again",
                        known.number
                    )))
                })
            }
            Target::Commit { .. } => require(
                matches!(
                    self.occasion.subject,
                    Some(Subject::PullRequest { fork: false, .. })
                ),
                || {
                    "a commit needs a run about a pull request whose branch is in this repository"
                        .into()
                },
            ),
        }
    }

    /// Whether a pull request or a commit may change every one of `paths`.
    pub fn check_paths<P: AsRef<str>>(self, kind: OutputKind, paths: &[P]) -> Result<(), Refusal> {
        const LISTED: usize = 10;
        let outputs = &self.definition.outputs;
        let allowed = match kind {
            OutputKind::Commits => outputs.commits.as_ref().map(|output| &output.paths),
            _ => outputs.pull_requests.as_ref().map(|output| &output.paths),
        };
        let allowed = allowed.ok_or_else(|| not_granted(kind))?;
        if allowed.is_empty() {
            return Ok(());
        }
        let globs = PathGlobs::new(allowed).map_err(|error| Refusal(error.to_string()))?;
        let paths = paths.iter().map(AsRef::as_ref);
        let outside: Vec<&str> = paths.filter(|path| !globs.matches(path)).collect();
        require(outside.is_empty(), || {
            let more = match outside.len().saturating_sub(LISTED) {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!(
                "the change touches {}{more}, but `outputs.{kind}.paths` allows only {}",
                names(outside.iter().take(LISTED)),
                names(allowed)
            )
        })
    }

    /// Checks all of a proposal but for its paths and rejected keys, which need git and the store.
    pub fn check_proposal(self, proposal: &Proposal) -> Result<(), Refusal> {
        let targets = proposal.changes.iter().map(|change| &change.target);
        let kinds = targets.clone().map(Target::kind);
        let kinds = kinds.chain(proposal.outputs.iter().map(Output::kind));
        for (kind, count) in kinds.counts().into_iter().sorted() {
            self.check_count(kind, count)?;
        }
        for target in targets {
            self.check_target(target, &[])?;
        }
        let mut outputs = proposal.outputs.iter();
        outputs.try_for_each(|output| self.check_output(output).map(drop))
    }

    fn issue(self, named: Option<u64>, others_allowed: bool) -> Result<u64, Refusal> {
        let subject = self.occasion.subject.as_ref().and_then(Subject::number);
        let number = named.or(subject).ok_or_else(|| {
            Refusal("this run is about no issue or pull request, so name one by its number".into())
        })?;
        let unbound = subject.is_none() && !self.occasion.restricted;
        require(others_allowed || unbound || subject == Some(number), || {
            format!("this run is not about #{number}, and may write only to what it is about")
        })?;
        Ok(number)
    }
}

/// Whether the daily and open caps, as in `Job::allowance`, leave room for `count` of `kind`.
pub fn check_allowance(
    allowance: &BTreeMap<OutputKind, u32>,
    kind: OutputKind,
    count: usize,
) -> Result<(), Refusal> {
    allowance.get(&kind).map_or(Ok(()), |left| {
        require(count <= *left as usize, || {
            format!("this loop's daily or open cap on `{kind}` leaves room for {left} in this run")
        })
    })
}

pub fn require_text(field: &str, text: &str) -> Result<(), Refusal> {
    require(!text.trim().is_empty(), || format!("`{field}` is empty"))
}

fn check_fields(edit: &IssueEdit, allowed: &[IssueField]) -> Result<(), Refusal> {
    let labels = !edit.labels.is_empty() || !edit.remove_labels.is_empty();
    let fields = [
        (IssueField::Labels, labels),
        (IssueField::Assignees, !edit.assignees.is_empty()),
        (IssueField::Milestone, edit.milestone.is_some()),
        (IssueField::Type, edit.issue_type.is_some()),
        (IssueField::Title, edit.title.is_some()),
        (IssueField::State, edit.state.is_some()),
        (IssueField::Status, edit.status.is_some()),
    ];
    let edited = fields.iter().filter(|(_, edited)| *edited);
    require(edited.clone().count() > 0, || {
        "the edit changes nothing".into()
    })?;
    for (field, _) in edited {
        require(allowed.contains(field), || {
            format!("this loop may not edit `{field}`, only {}", names(allowed))
        })?;
    }
    let title = edit.title.as_deref();
    title.map_or(Ok(()), |title| require_text("title", title))
}

fn check_review(review: &Review, most: u32) -> Result<(), Refusal> {
    require_text("body", &review.body)?;
    let count = review.comments.len();
    require(count <= most as usize, || {
        format!("the review has {count} comments, and this loop allows {most}")
    })
}

fn check_message(message: &Message, destinations: &[String]) -> Result<(), Refusal> {
    require_text("body", &message.body)?;
    message.to.as_ref().map_or(Ok(()), |to| {
        require(destinations.contains(to), || {
            format!(
                "this loop may not write to `{to}`, only to {}",
                names(destinations)
            )
        })
    })
}

fn names<T: ToString>(names: impl IntoIterator<Item = T>) -> String {
    names
        .into_iter()
        .map(|name| quoted(&name.to_string()))
        .join(", ")
}
