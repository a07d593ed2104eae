//! A pull request's body, and what its marker tells a database that has never seen it.

use askama::Template;
use itertools::Itertools;

use super::Delivery;
use crate::github::Pull;
use crate::publish::error::Result;
use crate::publish::publication::Publication;
use crate::publish::text::marker::{marked, unmarked};
use crate::publish::text::{code, cut, digest, one_line, short_hash};
use crate::run::{Check, Money};

const LISTED_CHECKS: usize = 20;
const CHECK_NAME: usize = 250;

#[derive(Template)]
#[template(path = "github/pull_request.md")]
struct Body<'a> {
    text: &'a str,
    name: &'a str,
    run: String,
    occasion: String,
    cost: Money,
    commit: &'a str,
    checks: Vec<String>,
}

pub(super) struct Stamp<'a> {
    /// That of the write.
    pub key: &'a str,
    pub commit: &'a str,
    pub patch_id: &'a str,
    /// Nobody has changed the title or the body since.
    pub unedited: bool,
}

impl<'a> Stamp<'a> {
    pub fn on(pull: &'a Pull) -> Option<Self> {
        let (text, marker) = unmarked(pull.issue.text.body())?;
        let (key, commit, patch_id, wording) = marker.split(' ').collect_tuple()?;
        Some(Self {
            key,
            commit,
            patch_id,
            unedited: wording == wording_of(&pull.issue.title, text),
        })
    }
}

fn wording_of(title: &str, text: &str) -> String {
    digest(&format!("{title}\n{}", text.trim()))
}

impl Publication<'_> {
    pub(super) fn description(&self, delivery: &Delivery<'_>, commit: &str) -> Result<String> {
        let checks = self.proposal.checks.iter();
        let checks = checks.filter(|check| {
            check
                .tree
                .as_ref()
                .is_none_or(|tree| *tree == delivery.text.tree)
        });
        let body = Body {
            text: &delivery.text.body,
            name: &self.run.definition.name,
            run: self.run_link(self.run.id),
            occasion: self.remark(&self.run.request.occasion.summary),
            cost: self.run.cost,
            commit: short_hash(commit),
            checks: checks
                .take(LISTED_CHECKS)
                .map(|check| self.check_name(check))
                .collect(),
        };
        let body = body.render()?;
        let wording = wording_of(&delivery.text.title, &body);
        let marker = [delivery.key, commit, &delivery.change.patch_id, &wording].join(" ");
        Ok(marked(body.trim_start_matches('\n'), &marker))
    }

    fn check_name(&self, check: &Check) -> String {
        match check.tree {
            Some(_) => code(&cut(&self.inert.plain(&check.name), CHECK_NAME)),
            None => self.remark(&check.name),
        }
    }

    fn remark(&self, text: &str) -> String {
        one_line(&self.inert.description(&one_line(text), CHECK_NAME))
    }
}
