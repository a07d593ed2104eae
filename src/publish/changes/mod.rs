//! Changes to files: pull requests, commits on other pull requests, and what becomes of them.

mod branch;
mod commit;
mod description;
mod fates;
mod pull_request;
mod topic;
mod withdrawal;

use super::Published;
use super::error::Result;
use super::git::Git;
use super::preview::{PreviewedChange, preview_change};
use super::publication::Publication;
use super::review::Inspected;
use crate::policy::topic_key;
use crate::run::Target;

/// One change on its way to a branch.
struct Delivery<'a> {
    /// That of the write.
    key: &'a str,
    git: &'a Git,
    change: &'a Inspected,
    text: PreviewedChange,
}

impl Publication<'_> {
    pub(super) async fn publish_change(
        &self,
        key: &str,
        git: &Git,
        change: &Inspected,
    ) -> Result<Published> {
        let delivery = self.delivery(key, git, change);
        let Target::PullRequest { key: topic, .. } = &change.change.target else {
            return self.commit_to_subject(&delivery).await;
        };
        match self.continue_pull_request(&delivery).await? {
            Some(published) => Ok(published),
            None => self.offer(&delivery, &topic_key(topic)).await,
        }
    }

    /// What `publish_change` would tell, if it would write nothing. This writes nothing either way.
    pub(super) async fn foresee_change(
        &self,
        git: &Git,
        change: &Inspected,
    ) -> Result<Option<Published>> {
        let Target::PullRequest { key: topic, .. } = &change.change.target else {
            return Ok(None);
        };
        let delivery = self.delivery("", git, change);
        let seen = self.look(&delivery, &topic_key(topic)).await?;
        self.obstacle(&delivery, &seen).await
    }

    fn delivery<'a>(&self, key: &'a str, git: &'a Git, change: &'a Inspected) -> Delivery<'a> {
        let text = preview_change(&self.inert, self.run, &change.change);
        Delivery {
            key,
            git,
            change,
            text,
        }
    }
}

fn not_published(why: &str) -> Published {
    Published::held_back(format!("The change was not published: {why}."))
}
