//! Webhooks: their signature, and what each one means to Loops.

mod facts;
mod lookups;
mod payload;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

pub use payload::{Id, Item, Payload, Remark};

use crate::config::FILE_NAMES;
use crate::run::{Asked, Place};
use crate::trigger::{Command, EventName, commands_in};

/// Whether `signature` is GitHub's for `body`. The comparison takes constant time.
pub fn is_signed(secret: &[u8], body: &[u8], signature: &str) -> bool {
    let tag = signature
        .strip_prefix("sha256=")
        .and_then(|tag| hex::decode(tag).ok());
    let (Some(tag), Ok(mac)) = (tag, Hmac::<Sha256>::new_from_slice(secret)) else {
        return false;
    };
    mac.chain_update(body).verify_slice(&tag).is_ok()
}

/// One webhook, as it is kept in the inbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hook {
    /// GitHub's name for it: `issues`, `push`.
    pub event: String,
    pub payload: Payload,
}

/// One of the things that a webhook can mean.
#[derive(Debug, PartialEq)]
pub enum Concern {
    /// The installation, or one of its repositories, was added, changed or removed.
    Installation,
    /// Somebody may have lost access.
    People,
    /// A push to the default branch may have changed `.loops.yml`.
    File,
    Commands(Asked, Vec<Command>),
    /// A button on one of our check runs, by its identifier.
    Button(String),
    /// A pull request from a branch of Loops was closed or reopened.
    OwnPullRequest,
    /// A pull request has new commits, which may touch `.loops.yml`.
    Preview,
    /// It is each of these events, unless GitHub has more to say of its subject.
    Events(Vec<EventName>),
}

impl Hook {
    /// Whether a webhook of this name can mean anything, so that its body is worth reading.
    pub fn is_known(event: &str) -> bool {
        const OTHERS: [&str; 12] = [
            "push",
            "issues",
            "sub_issues",
            "issue_comment",
            "pull_request",
            "pull_request_review",
            "pull_request_review_comment",
            "check_run",
            "check_suite",
            "release",
            "repository_dispatch",
            "projects_v2_item",
        ];
        [&OTHERS[..], &ON_INSTALLATION, &ON_PEOPLE]
            .iter()
            .any(|names| names.contains(&event))
    }

    /// `app` is our own App's id, whose check suites are nobody's failed checks.
    pub fn concerns(&self, app: Option<i64>) -> Vec<Concern> {
        let Self { event, payload } = self;
        if ON_INSTALLATION.contains(&event.as_str()) {
            return vec![Concern::Installation];
        }
        if ON_PEOPLE.contains(&event.as_str()) {
            let lost = [
                "removed",
                "edited",
                "member_removed",
                "deleted",
                "removed_from_repository",
            ];
            return lost
                .contains(&&*payload.action)
                .then_some(Concern::People)
                .into_iter()
                .collect();
        }
        if let Some(commands) = self.commands() {
            return vec![commands];
        }
        let from_our_branch = |item: &Item| {
            item.head.as_ref().is_some_and(|head| {
                ["loops/", "loops-file/"]
                    .iter()
                    .any(|ours| head.name.starts_with(ours))
            })
        };
        let touches_file = || {
            payload.hides_paths()
                || payload
                    .pushed_paths()
                    .any(|path| FILE_NAMES.contains(&&**path))
        };
        let first = match (&**event, &*payload.action) {
            ("push", _) if self.is_on_default_branch() && (payload.deleted || touches_file()) => {
                Some(Concern::File)
            }
            ("check_run", "requested_action") => {
                Some(Concern::Button(payload.requested_action.identifier.clone()))
            }
            ("check_run", "rerequested") => Some(Concern::Button("run-again".into())),
            ("pull_request", "closed" | "reopened")
                if payload.item().is_some_and(from_our_branch) =>
            {
                Some(Concern::OwnPullRequest)
            }
            ("pull_request", "opened" | "synchronize") => Some(Concern::Preview),
            _ => None,
        };
        let names = self.event_names(app);
        first
            .into_iter()
            .chain((!names.is_empty()).then_some(Concern::Events(names)))
            .collect()
    }

    /// Whether the payload says enough for a filter to turn it down.
    pub fn holds_its_subject(&self) -> bool {
        let lacks_branches = self
            .payload
            .item()
            .is_some_and(|item| item.is_pull_request() && item.head.is_none());
        !lacks_branches
            && !["check_suite", "projects_v2_item", "sub_issues"].contains(&&*self.event)
    }

    fn is_on_default_branch(&self) -> bool {
        let branch = self.payload.reference.strip_prefix("refs/heads/");
        self.payload
            .repository
            .as_ref()
            .is_some_and(|place| Some(&*place.default_branch) == branch)
    }

    fn commands(&self) -> Option<Concern> {
        let payload = &self.payload;
        let (place, remark) = match (&*self.event, &*payload.action) {
            ("issue_comment", "created") => (Place::Comment, &payload.comment),
            ("pull_request_review_comment", "created") => (Place::ReviewComment, &payload.comment),
            ("pull_request_review", "submitted") => (Place::Review, &payload.review),
            _ => return None,
        };
        let remark = remark
            .as_ref()
            .filter(|_| !payload.sender.is_bot() && !payload.sender.login.is_empty())?;
        let asked = Asked {
            issue: payload.item()?.number,
            place,
            id: remark.id,
            login: payload.sender.login.clone(),
        };
        let commands = commands_in(&remark.body);
        (!commands.is_empty()).then_some(Concern::Commands(asked, commands))
    }

    fn event_names(&self, app: Option<i64>) -> Vec<EventName> {
        use EventName::*;
        let payload = &self.payload;
        let item = payload.item();
        let review = payload
            .review
            .as_ref()
            .map(|review| review.state.to_lowercase());
        match (&*self.event, &*payload.action) {
            (
                "issues"
                | "issue_comment"
                | "pull_request"
                | "pull_request_review"
                | "pull_request_review_comment",
                _,
            ) if item.is_none() => vec![],
            ("issues", "opened") => vec![IssueOpened, IssueMatches],
            ("issues", "closed") => vec![IssueClosed, IssueMatches],
            ("issues", "reopened") => vec![IssueChanged, IssueMatches],
            ("issues", _) if !payload.changed().is_empty() => vec![IssueChanged, IssueMatches],
            ("sub_issues", _) => vec![IssueChanged],
            ("projects_v2_item", "edited") if !payload.changed().is_empty() => {
                let is_issue = payload
                    .projects_v2_item
                    .as_ref()
                    .is_some_and(|item| item.content_type == "Issue");
                if is_issue {
                    vec![IssueChanged, IssueMatches]
                } else {
                    vec![]
                }
            }
            ("issue_comment", "created") if item.is_some_and(Item::is_pull_request) => {
                vec![PrCommented]
            }
            ("issue_comment", "created") => vec![IssueCommented],
            ("pull_request", "opened") if item.is_some_and(|item| item.draft) => vec![PrOpened],
            ("pull_request", "opened") => vec![PrOpened, PrReady],
            ("pull_request", "synchronize" | "reopened") => vec![PrUpdated],
            ("pull_request", "ready_for_review") => vec![PrReady],
            ("pull_request", "review_requested") => vec![PrReviewRequested],
            ("pull_request", "closed") if item.is_some_and(|item| item.merged) => vec![PrMerged],
            ("pull_request_review_comment", "created") => vec![PrCommented],
            ("pull_request_review", "submitted") => match review.as_deref() {
                Some("approved") => vec![PrApproved],
                Some("changes_requested") => vec![PrChangesRequested],
                _ if payload
                    .review
                    .as_ref()
                    .is_some_and(|review| !review.body.is_empty()) =>
                {
                    vec![PrCommented]
                }
                _ => vec![],
            },
            ("check_suite", "completed") => {
                let failed = payload
                    .check_suite
                    .as_ref()
                    .filter(|suite| is_failure(&suite.conclusion) && Some(suite.app.id) != app);
                match (failed, &payload.repository) {
                    // A fork's branch can have the default branch's name, so it may be either.
                    (Some(suite), Some(place)) if suite.head_branch == place.default_branch => {
                        vec![ChecksFailed, PrChecksFailed]
                    }
                    (Some(_), _) => vec![PrChecksFailed],
                    _ => vec![],
                }
            }
            ("push", _) if self.is_on_default_branch() && !payload.deleted => vec![Push],
            ("release", "published") if payload.release.is_some() => vec![ReleasePublished],
            ("repository_dispatch", name) => vec![Dispatch(name.to_lowercase())],
            _ => vec![],
        }
    }
}

fn is_failure(conclusion: &str) -> bool {
    ["failure", "timed_out"].contains(&conclusion)
}

const ON_INSTALLATION: [&str; 4] = [
    "installation",
    "installation_repositories",
    "installation_target",
    "repository",
];
const ON_PEOPLE: [&str; 4] = ["member", "organization", "membership", "team"];
