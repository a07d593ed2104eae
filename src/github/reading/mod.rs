//! Answers the agent's reading tools, a bounded page at a time.

mod checks;
mod log;
mod search;
mod whole;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use futures_util::try_join;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::checks::check_outline;
use self::whole::Whole;
use super::checks::check_runs_path;
use super::{
    Access, Comment, Issue, Label, LineComment, Optional, Pull, PullFile, Repo, Review, Text, query,
};
use crate::run::{GitHubRead, ReadTool, Reading, shorten};

const PAGE: usize = 30;
/// Bytes of an issue's own body, of one item in a list, and of all the patches on a page.
const LONG_TEXT: usize = 16_000;
const SHORT_TEXT: usize = 2_000;
const PATCHES: usize = 60_000;
/// With more authors than this on a page, one of them is taken to be an outsider.
const MOST_LOOKUPS: usize = 12;

/// One page being read, and who wrote what is on it.
struct Reader<'a> {
    repo: &'a Repo,
    page: u32,
    more: parking_lot::Mutex<bool>,
    authors: parking_lot::Mutex<Vec<String>>,
}

impl Repo {
    /// `commit` is the one that the run checked out. `read.repository` is the caller's to resolve.
    pub async fn read(&self, read: &GitHubRead, commit: &str) -> Result<Reading> {
        let reader = Reader {
            repo: self,
            page: read.page.unwrap_or(1).max(1),
            more: false.into(),
            authors: Vec::new().into(),
        };
        let mut data = match &read.tool {
            ReadTool::Search { query } => reader.search(query).await,
            ReadTool::GetIssue { number } => reader.issue(*number).await,
            ReadTool::GetPullRequest { number } => reader.pull(*number).await,
            ReadTool::ListCheckRuns { commit: named } => {
                reader.check_runs(named.as_deref().unwrap_or(commit)).await
            }
            ReadTool::GetCheckLogs { id } => reader.logs(*id).await,
            ReadTool::ListLabels {} => reader.labels().await,
            ReadTool::ListReleases {} => reader.releases().await,
        }?;
        if *reader.more.lock() {
            data["next_page"] = json!(reader.page.saturating_add(1));
        }
        let (writers, is_all) = reader.writers().await.unwrap_or_default();
        // `author_association` hides a member whose membership is private.
        if !writers.is_empty() {
            data["authors_with_write_access"] = json!(writers);
        }
        Ok(Reading {
            data,
            from_outsider: !is_all,
        })
    }

    /// Those of `logins` who have write access, in lower case.
    pub async fn writers_among(&self, logins: &[String]) -> super::Result<Vec<String>> {
        let logins: Vec<_> = logins
            .iter()
            .map(|login| login.to_lowercase())
            .unique()
            .collect();
        let access = try_join_all(logins.iter().map(|login| self.access(login))).await?;
        let writers = logins
            .into_iter()
            .zip(access)
            .filter(|(_, access)| *access >= Access::Write);
        Ok(writers.map(|(login, _)| login).collect())
    }
}

impl Reader<'_> {
    async fn list<T: DeserializeOwned>(&self, path: &str, size: usize) -> super::Result<Vec<T>> {
        let (size, page) = (size.to_string(), self.page.to_string());
        let path = query(path, &[("per_page", &size), ("page", &page)]);
        let page = self.repo.page(&path).await?;
        *self.more.lock() |= page.next.is_some();
        Ok(page.items)
    }

    /// The page's authors who have write access, and whether that is all of them. `None` if it is not known.
    async fn writers(&self) -> Option<(Vec<String>, bool)> {
        let mut authors = std::mem::take(&mut *self.authors.lock());
        if authors.is_empty() {
            return Some((Vec::new(), true));
        }
        let us = self.repo.bot_login().await.unwrap_or_default();
        authors.retain(|author| !author.eq_ignore_ascii_case(&us));
        let authors: Vec<_> = authors.into_iter().unique().collect();
        if authors.len() > MOST_LOOKUPS {
            return None;
        }
        let writers = self.repo.writers_among(&authors).await.ok()?;
        let is_all = writers.len() == authors.len();
        Some((writers, is_all))
    }

    /// `details` with the author and the body of `text`, which was read from `raw`.
    fn written(&self, text: &Text, raw: &Value, bytes: usize, mut details: Value) -> Value {
        self.authors.lock().push(text.author().to_lowercase());
        details["author"] = json!(text.author());
        details["author_association"] = raw["author_association"].clone();
        details["body"] = json!(shorten(text.body(), bytes));
        details
    }

    fn outline(&self, issue: &Issue, raw: &Value, bytes: usize) -> Value {
        let details = json!({
            "number": issue.number,
            "title": issue.title,
            "url": issue.text.html_url,
            "state": issue.state,
            "state_reason": issue.state_reason,
            "is_pull_request": issue.pull_request.is_some(),
            "draft": raw["draft"],
            "merged_at": raw["pull_request"]["merged_at"],
            "labels": issue.labels.iter().map(|label| &label.name).collect_vec(),
            "assignees": issue.assignees().collect_vec(),
            "milestone": issue.milestone.as_ref().map(|milestone| &milestone.title),
            "milestone_state": raw["milestone"]["state"],
            "milestone_due_on": raw["milestone"]["due_on"],
            "comment_count": raw["comments"],
            "thumbs_up": raw["reactions"]["+1"],
            "type": issue.issue_type.as_ref().map(|kind| &kind.name),
            "created_at": issue.created_at,
            "updated_at": issue.updated_at,
            "closed_at": issue.closed_at,
        });
        self.written(&issue.text, raw, bytes, details)
    }

    async fn comments(&self, number: u64) -> super::Result<Vec<Value>> {
        let comments: Vec<Whole<Comment>> = self
            .list(&format!("issues/{number}/comments"), PAGE)
            .await?;
        let comments = comments.iter().map(|comment| {
            self.written(
                &comment.text,
                &comment.raw,
                SHORT_TEXT,
                json!({"created_at": comment.created_at}),
            )
        });
        Ok(comments.collect())
    }

    async fn search(&self, words: &str) -> Result<Value> {
        let name = self.repo.full_name();
        let words = search::within(name, words)?;
        let ask = |kind: &str| {
            let path = query("/search/issues", &[("q", &format!("{words}{kind}"))]);
            async move { self.list::<Whole<search::Found>>(&path, PAGE).await }
        };
        let found = match ask("").await {
            // Some tokens can search only one kind at a time.
            Err(error) if error.says(422, "is:issue") => {
                let (mut issues, pulls) = try_join!(ask(" is:issue"), ask(" is:pull-request"))?;
                issues.extend(pulls);
                issues
            }
            found => found?,
        };
        let ours = found.iter().filter(|found| found.is_in(name));
        let results = ours.map(|found| self.outline(&found.issue, &found.raw, SHORT_TEXT / 4));
        Ok(json!({"results": results.collect_vec()}))
    }

    async fn issue(&self, number: u64) -> Result<Value> {
        let path = format!("issues/{number}");
        let read = try_join!(self.repo.get::<Whole<Issue>>(&path), self.comments(number));
        let (issue, comments) = read
            .optional()?
            .with_context(|| format!("there is no issue #{number}"))?;
        let mut data = self.outline(&issue, &issue.raw, LONG_TEXT);
        data["comments"] = json!(comments);
        Ok(data)
    }

    async fn pull(&self, number: u64) -> Result<Value> {
        let [pull, files, reviews, lines] =
            ["", "/files", "/reviews", "/comments"].map(|part| format!("pulls/{number}{part}"));
        let read = try_join!(
            self.repo.get::<Whole<Pull>>(&pull),
            self.comments(number),
            self.list::<PullFile>(&files, PAGE),
            self.list::<Whole<Review>>(&reviews, PAGE),
            self.list::<Whole<LineComment>>(&lines, PAGE),
        );
        let (pull, comments, mut files, reviews, lines) = read
            .optional()?
            .with_context(|| format!("there is no pull request #{number}"))?;
        let checks = self
            .repo
            .list(&check_runs_path(&pull.head.sha), 100)
            .await?;
        share_out(
            files.iter_mut().filter_map(|file| file.patch.as_mut()),
            PATCHES,
        );
        let reviews = reviews.iter().map(|review| {
            let details = json!({
                "id": review.text.id,
                "state": review.state,
                "submitted_at": review.submitted_at,
                "commit": review.raw["commit_id"],
            });
            self.written(&review.text, &review.raw, SHORT_TEXT, details)
        });
        let lines = lines.iter().map(|on| {
            let details = json!({
                "id": on.text.id,
                "review_id": on.raw["pull_request_review_id"],
                "in_reply_to_id": on.raw["in_reply_to_id"],
                "created_at": on.created_at,
                "path": on.path,
                "line": on.line,
            });
            self.written(&on.text, &on.raw, SHORT_TEXT, details)
        });
        let requested = |list: &str, name: &str| -> Value {
            let list = pull.raw[list].as_array().into_iter().flatten();
            list.map(|asked| asked[name].clone()).collect()
        };

        let mut data = self.outline(&pull.issue, &pull.raw, LONG_TEXT);
        data["is_pull_request"] = json!(true);
        data["draft"] = json!(pull.draft);
        data["merged_at"] = json!(pull.merged_at);
        data["mergeable"] = json!(pull.mergeable);
        data["base"] = json!(pull.base.branch);
        data["head"] = json!({"branch": pull.head.branch, "commit": pull.head.sha, "fork": pull.is_from_fork()});
        data["requested_reviewers"] = requested("requested_reviewers", "login");
        data["requested_teams"] = requested("requested_teams", "slug");
        data["files"] = json!(files);
        data["comments"] = json!(comments);
        data["reviews"] = reviews.collect();
        data["review_comments"] = lines.collect();
        data["checks"] = checks.iter().map(check_outline).collect();
        Ok(data)
    }

    async fn labels(&self) -> Result<Value> {
        Ok(json!({"labels": self.list::<Label>("labels", 100).await?}))
    }

    /// Only writers can make a release. Drafts are left out, since a run's output may be public.
    async fn releases(&self) -> Result<Value> {
        #[derive(Deserialize)]
        struct Release {
            #[serde(flatten)]
            text: Text,
            tag_name: String,
            name: Option<String>,
            draft: bool,
            prerelease: bool,
            published_at: Option<String>,
        }
        let releases: Vec<Release> = self.list("releases", 10).await?;
        let releases = releases
            .iter()
            .filter(|release| !release.draft)
            .map(|release| {
                json!({
                    "tag": release.tag_name,
                    "name": release.name,
                    "url": release.text.html_url,
                    "prerelease": release.prerelease,
                    "published_at": release.published_at,
                    "body": shorten(release.text.body(), 2 * SHORT_TEXT),
                })
            });
        Ok(json!({"releases": releases.collect_vec()}))
    }
}

/// Shortens `texts` to about `bytes` in all. What the short ones do not need goes to the long ones.
fn share_out<'a>(texts: impl Iterator<Item = &'a mut String>, mut bytes: usize) {
    let texts = texts.sorted_by_key(|text| text.len()).collect_vec();
    let count = texts.len();
    for (done, text) in texts.into_iter().enumerate() {
        let share = bytes / (count - done);
        bytes -= share.min(text.len());
        *text = shorten(text, share);
    }
}
