//! Searching issues and pull requests.

use std::cmp::Ordering;

use super::Issue;
use super::prelude::*;
use crate::support::github::call::Content;

pub const ROUTES: &[Route] = &[plain("GET /search/issues", search)];

/// Split at the spaces outside quotes, in lower case.
fn terms(query: &str) -> Vec<String> {
    let mut quoted = false;
    let terms = query.split(|letter| {
        quoted ^= letter == '"';
        letter == ' ' && !quoted
    });
    terms
        .filter(|it| !it.is_empty())
        .map(|it| it.replace('"', "").to_lowercase())
        .collect()
}

fn fits(repository: &Repository, issue: &Issue, term: &str) -> bool {
    let among = |names: &[String], list: &str| {
        list.split(',')
            .any(|it| names.iter().any(|name| name.to_lowercase() == it))
    };
    let is_within = |time: Option<Time>, bound: &str| {
        let (time, wanted) = (
            time.map(stamp).unwrap_or_default(),
            bound.trim_start_matches(['<', '>', '=']),
        );
        let order = time
            .get(..wanted.len())
            .map(|it| it.to_lowercase().as_str().cmp(wanted));
        order.is_some_and(|order| match order {
            Ordering::Less => bound.starts_with('<'),
            Ordering::Equal => bound == wanted || bound.contains('='),
            Ordering::Greater => bound.starts_with('>'),
        })
    };
    let merged = issue
        .pull
        .as_ref()
        .is_some_and(|pull| pull.merged_by.is_some());
    match term.split_once(':') {
        _ if term.starts_with('-') => !fits(repository, issue, &term[1..]),
        Some(("is" | "type", "issue")) => issue.pull.is_none(),
        Some(("is" | "type", "pr" | "pull-request")) => issue.pull.is_some(),
        Some(("is", "merged")) => merged,
        Some(("is", "unmerged")) => issue.pull.is_some() && !merged,
        Some(("is", "draft")) => issue.pull.as_ref().is_some_and(|pull| pull.draft),
        Some(("is" | "state", state)) => state == issue.state(),
        Some(("author", login)) => issue.author.to_lowercase() == login,
        Some(("label", labels)) => among(&issue.labels, labels),
        Some(("assignee", login)) => among(&issue.assignees, login),
        Some(("milestone", title)) => among(issue.milestone.as_slice(), title),
        Some(("no", "label")) => issue.labels.is_empty(),
        Some(("no", "assignee")) => issue.assignees.is_empty(),
        Some(("no", "milestone")) => issue.milestone.is_none(),
        Some(("created", bound)) => is_within(Some(issue.created_at), bound),
        Some(("updated", bound)) => is_within(Some(issue.updated_at), bound),
        Some(("closed", bound)) => is_within(issue.closed_at, bound),
        Some(("merged", bound)) => is_within(issue.closed_at.filter(|_| merged), bound),
        Some(("repo" | "org" | "user" | "in" | "sort", _)) => true,
        _ => {
            let comments = repository
                .comments
                .values()
                .filter(|it| it.number == issue.number);
            let mut texts = [&issue.title, &issue.body]
                .into_iter()
                .chain(comments.map(|it| &it.body));
            texts.any(|text| text.to_lowercase().contains(term))
        }
    }
}

fn search(world: &mut World, call: &Call) -> Answer {
    let terms = terms(call.query("q").unwrap_or_default());
    if terms.is_empty() {
        return Err(Reply::invalid("The search needs a query"));
    }
    // Several places add up, so a second `repo:` widens a search.
    let places: Vec<_> = terms
        .iter()
        .filter_map(|term| term.split_once(':'))
        .filter(|it| matches!(it.0, "repo" | "org" | "user"))
        .collect();
    let searched = world.repositories.values().filter(|it| {
        let named = |(_, name): &(&str, &str)| {
            [it.full_name(), it.owner.login.clone()]
                .iter()
                .any(|it| it.to_lowercase() == *name)
        };
        (!it.private || auth::reaches(world, &call.caller, it))
            && (places.is_empty() || places.iter().any(named))
    });
    let mut items = Vec::new();
    for repository in searched {
        let found = repository
            .issues
            .values()
            .rev()
            .filter(|issue| terms.iter().all(|term| fits(repository, issue, term)));
        items.extend(found.map(|issue| repository.issue_json(issue)));
    }
    let mut reply = call.counted_page("items", items)?;
    if let Content::Json(body) = &mut reply.content {
        body["incomplete_results"] = false.into();
    }
    Ok(reply)
}
