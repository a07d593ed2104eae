//! The `outputs` of a loop, and the options of each.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::{Map, json};
use strum::VariantNames;

use super::diagnostic::{Place, Read, all};
use super::outputs::*;
use super::shape::{Keys, Shape, checked, count, flag, in_any_case, word};
use super::values;
use super::yaml::{Node, Value};
use crate::wording::{self, Mistake};

const AN_OUTPUT: &str = "an output";

/// A list of names, a map of names to options, or a list that holds both.
pub fn outputs() -> Shape<Outputs> {
    let (kinds, name) = (kinds(), word::<OutputKind>(AN_OUTPUT));
    let mut with_options = kinds.schema();
    let in_other_cases: Map<_, _> = OutputKind::VARIANTS
        .iter()
        .map(|kind| {
            (
                in_any_case(&[kind]),
                with_options["properties"][kind].clone(),
            )
        })
        .collect();
    with_options["patternProperties"] = in_other_cases.into();
    with_options["type"] = "object".into();
    let item = json!({"anyOf": [name.schema, with_options]});
    let schema = json!({"anyOf": [{"type": "array", "items": item}, item]});

    Shape::new(schema, move |node, key| {
        if matches!(node.value, Value::Blank | Value::Null) {
            return Err(node.place.error(
                "`outputs` has no value",
                "list what the loop may publish; `[]` is nothing but its report",
            ));
        }
        let (mut outputs, mut given) = (Outputs::default(), HashSet::new());
        let mut grant = |kind: OutputKind, place: Place, options: &Node| -> Read<()> {
            if !given.insert(kind) {
                return Err(place.error(format!("`{kind}` is repeated"), "keep one of them"));
            }
            kinds
                .set(&mut outputs, &kind.to_string(), options)
                .unwrap_or(Ok(()))
        };
        all(node.items().iter().map(|item| match &item.value {
            Value::Map(entries) => all(entries.iter().map(|entry| {
                let kind = wording::word(&entry.key, AN_OUTPUT)
                    .map_err(|mistake| entry.place.blame(mistake))?;
                grant(kind, entry.place, &entry.node)
            }))
            .map(drop),
            _ => grant(
                name.read(item, key)?,
                item.place,
                &Node {
                    value: Value::Blank,
                    place: item.place,
                },
            ),
        }))?;
        Ok(outputs)
    })
}

fn kinds() -> Keys<Outputs> {
    Keys::<Outputs>::new(AN_OUTPUT)
        .key(
            "pull-requests",
            "Pull requests from the loop's own branches.",
            pull_requests().map(Some),
            |it| &mut it.pull_requests,
        )
        .key(
            "commits",
            "Commits on the pull request that is the run's subject.",
            commits().map(Some),
            |it| &mut it.commits,
        )
        .key(
            "comments",
            "Comments on issues and pull requests.",
            comments().map(Some),
            |it| &mut it.comments,
        )
        .key("issues", "New issues.", issues().map(Some), |it| {
            &mut it.issues
        })
        .key(
            "issue-edits",
            "Changes to issues' labels, assignees and other fields.",
            issue_edits().map(Some),
            |it| &mut it.issue_edits,
        )
        .key(
            "reviews",
            "Reviews that comment, and never approve.",
            reviews().map(Some),
            |it| &mut it.reviews,
        )
        .key(
            "messages",
            "Messages to the operator's destinations.",
            messages().map(Some),
            |it| &mut it.messages,
        )
}

fn cap() -> Shape<u32> {
    count(1..=1_000_000)
}

/// The two options that every output has.
macro_rules! capped {
    ($output:ty, $name:literal) => {{
        let Caps { per_run, per_day } = <$output>::default().caps;
        Keys::<$output>::new(concat!("an option of `", $name, "`"))
            .key(
                "per-run",
                &format!("The most in one run. Default: {per_run}."),
                cap(),
                |it| &mut it.caps.per_run,
            )
            .key(
                "per-day",
                &format!("The most in one local day. Default: {per_day}."),
                cap(),
                |it| &mut it.caps.per_day,
            )
    }};
}

const ABOUT_PATHS: &str =
    "Globs that it may change; any other change fails the run. Default: any path.";
const ABOUT_LABELS: &str = "Labels to add.";
const ABOUT_OTHER_ISSUES: &str =
    "Whether a run with a subject may write to others too. Default: false.";

fn paths() -> Shape<Vec<String>> {
    checked(values::path_glob)
        .list()
        .optional()
        .map(Option::unwrap_or_default)
}

#[rustfmt::skip]
fn pull_requests() -> Shape<PullRequestsOutput> {
    capped!(PullRequestsOutput, "pull-requests")
        .key("open", "The most that may be open at once. Default: 5.", cap(), |it| &mut it.open)
        .key("draft", "Whether they are drafts. Default: true.", flag(), |it| &mut it.draft)
        .key("base", "The branch to merge into. Default: the default branch.",
            checked(values::branch).optional(), |it| &mut it.base)
        .key("labels", ABOUT_LABELS, checked(values::label).list(), |it| &mut it.labels)
        .key("reviewers", "People or \"@org/team\" to ask for a review.",
            checked(values::login_or_team).list(), |it| &mut it.reviewers)
        .key("paths", ABOUT_PATHS, paths(), |it| &mut it.paths)
        .key("single", "true keeps one standing pull request, which each run builds on. Default: false.",
            flag(), |it| &mut it.single)
        .shape()
}

fn commits() -> Shape<CommitsOutput> {
    capped!(CommitsOutput, "commits")
        .key("paths", ABOUT_PATHS, paths(), |it| &mut it.paths)
        .shape()
}

fn comments() -> Shape<CommentsOutput> {
    capped!(CommentsOutput, "comments")
        .key("other-issues", ABOUT_OTHER_ISSUES, flag(), |it| {
            &mut it.other_issues
        })
        .shape()
}

#[rustfmt::skip]
fn issues() -> Shape<IssuesOutput> {
    capped!(IssuesOutput, "issues")
        .key("labels", ABOUT_LABELS, checked(values::label).list(), |it| &mut it.labels)
        .key("assignees", "People to assign.", checked(values::login).list(), |it| &mut it.assignees)
        .key("close-older", "Whether a new issue closes the loop's earlier ones. Default: false.",
            flag(), |it| &mut it.close_older)
        .shape()
}

fn issue_edits() -> Shape<IssueEditsOutput> {
    let fields = word::<IssueField>("a field of an issue")
        .list()
        .then(|fields| match fields.as_slice() {
            [] => Err(Mistake::new(
                "with no `fields`, nothing could be edited",
                "name some, or remove `fields` for the usual ones",
            )),
            _ => Ok(fields.into_iter().unique().collect()),
        });
    capped!(IssueEditsOutput, "issue-edits")
        .key("other-issues", ABOUT_OTHER_ISSUES, flag(), |it| {
            &mut it.other_issues
        })
        .key(
            "fields",
            "What it may change. Default: labels, assignees, milestone and type.",
            fields,
            |it| &mut it.fields,
        )
        .shape()
}

fn reviews() -> Shape<ReviewsOutput> {
    capped!(ReviewsOutput, "reviews")
        .key(
            "max-comments",
            "The most inline comments in a review. Default: 10.",
            count(0..=1000),
            |it| &mut it.max_comments,
        )
        .shape()
}

fn messages() -> Shape<MessagesOutput> {
    let keys = capped!(MessagesOutput, "messages").key(
        "to",
        "Names of the operator's destinations.",
        checked(values::name).list(),
        |it| &mut it.to,
    );
    keys.shape()
        .described(json!({"type": "object", "required": ["to"]}))
        .then(|messages| match messages.to.as_slice() {
            [] => Err(Mistake::new(
                "`messages` has nowhere to go",
                "name the operator's destinations, as in `messages: {to: [team-chat]}`",
            )),
            _ => Ok(messages),
        })
}
