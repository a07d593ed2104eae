//! A proposal's texts as they would be posted.

use super::review::grants;
use super::text::{BODY, Inert, REMARK, cut};
use crate::policy::topic_key;
use crate::run::{Change, Output, Proposal, Target};
use crate::settings::Settings;
use crate::store::Run;

/// Bytes of one comment on a line.
const LINE_COMMENT: usize = 8_000;

/// Without the lines about the run that go under each text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preview {
    pub changes: Vec<PreviewedChange>,
    pub outputs: Vec<Output>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PreviewedChange {
    pub title: String,
    pub body: String,
    /// `None` for a commit on the subject's own branch.
    pub branch: Option<String>,
    /// The commit's.
    pub message: String,
    pub tree: String,
}

pub fn preview(settings: &Settings, run: &Run, proposal: &Proposal) -> Preview {
    let inert = Inert::for_run(settings, run);
    Preview {
        changes: proposal
            .changes
            .iter()
            .map(|change| preview_change(&inert, run, change))
            .collect(),
        outputs: proposal
            .outputs
            .iter()
            .map(|output| preview_output(&inert, run, output))
            .collect(),
    }
}

pub(super) fn preview_change(inert: &Inert, run: &Run, change: &Change) -> PreviewedChange {
    let name = &run.definition.name;
    let (title, body, branch) = match &change.target {
        Target::PullRequest { key, title, body } => (
            title.as_str(),
            body.as_str(),
            Some(format!("loops/{name}/{}", topic_key(key))),
        ),
        Target::Commit { message } => {
            let (title, body) = message.trim().split_once('\n').unwrap_or((message, ""));
            (title, body, None)
        }
    };
    let title = Some(inert.title(title)).filter(|title| !title.is_empty());
    let title = title.unwrap_or_else(|| format!("Changes by the loop {name}"));
    let explanation = inert.plain(body);
    // A title is often the report's first line.
    let explanation = match explanation.split_once('\n').unwrap_or((&explanation, "")) {
        (first, rest) if first.trim_matches(['#', '*', '.', ':', ' ']) == title => rest.trim(),
        _ => &explanation,
    };
    let signature = format!("Made by the loop {name} in run {}.", run.id);
    let paragraphs = [title.as_str(), &cut(explanation, REMARK), &signature];
    let message = itertools::join(paragraphs.iter().filter(|text| !text.is_empty()), "\n\n");
    PreviewedChange {
        body: inert.description(body, BODY),
        title,
        branch,
        message,
        tree: change.tree.clone(),
    }
}

pub(super) fn preview_output(inert: &Inert, run: &Run, output: &Output) -> Output {
    let mut output = grants(run)
        .check_output(output)
        .unwrap_or_else(|_| output.clone());
    match &mut output {
        Output::Comment(comment) => comment.body = inert.markdown(&comment.body, BODY),
        Output::Issue(issue) => {
            issue.title = inert.title(&issue.title);
            issue.body = inert.markdown(&issue.body, BODY);
            if let Some(always) = &run.definition.outputs.issues {
                issue.labels.extend_from_slice(&always.labels);
                issue.assignees.extend_from_slice(&always.assignees);
            }
        }
        Output::IssueEdit(edit) => {
            edit.title = edit.title.as_deref().map(|title| inert.title(title))
        }
        Output::Review(review) => {
            review.body = inert.markdown(&review.body, BODY);
            for comment in &mut review.comments {
                comment.body = inert.markdown(&comment.body, LINE_COMMENT);
            }
        }
        Output::Message(message) => {
            message.body = cut(&inert.chat(&message.body), BODY).into_owned()
        }
    }
    output
}
