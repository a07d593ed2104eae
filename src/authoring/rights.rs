//! What a loop may do that it could not do before, in words.

use itertools::Itertools;

use crate::config::{
    Loop, ManagedBy, OutputKind, Outputs, Permissions, Repos, Selection, Visibility,
};
use crate::wording::quoted;

/// `before` is `None` for a loop that could do nothing.
pub fn new_rights(before: Option<&Loop>, after: &Loop) -> Vec<String> {
    let nothing = Loop {
        permissions: Permissions::Plan,
        mcp: Selection::None,
        outputs: Outputs::default(),
        managed_by: after.managed_by,
        ..Loop::default()
    };
    let old = before.unwrap_or(&nothing);
    let mut rights = Rights::default();
    rights.outputs(&old.outputs, &after.outputs);
    if after.permissions > old.permissions {
        rights
            .0
            .push(permissions_in_words(after.permissions).to_owned());
    }
    rights.selection(
        "Network: reach",
        "any host on the internet",
        &old.network,
        &after.network,
    );
    rights.gained(
        !old.setup.is_empty(),
        !after.setup.is_empty(),
        "Network: reach the internet during `setup`",
    );
    rights.items("Secrets: give `setup`", &old.secrets, &after.secrets);
    rights.selection(
        "MCP: use",
        "every server that the operator offers",
        &old.mcp,
        &after.mcp,
    );
    rights.gained(
        old.outsiders,
        after.outsiders,
        "Outsiders: be started by people without write access",
    );
    rights.items("Outsiders: count as writers", &old.trust, &after.trust);
    let public = |of: &Loop| of.report == Visibility::Public;
    rights.gained(
        public(old),
        public(after),
        "Report: show it to everybody, if the repository is public",
    );
    rights.items(
        "Computer: run on",
        old.runs_on.as_slice(),
        after.runs_on.as_slice(),
    );
    if after.managed_by != old.managed_by && after.managed_by != ManagedBy::Owner {
        rights.0.push(format!(
            "Management: be run, paused and edited by {}",
            after.managed_by
        ));
    }
    match &after.repos {
        _ if after.repos == old.repos => {}
        Some(Repos::Each(globs)) => rights.items("Repositories: run in", &[], globs),
        Some(Repos::Across(globs)) => rights.items("Repositories: read", &[], globs),
        None => {}
    }
    rights.0
}

fn permissions_in_words(mode: Permissions) -> &'static str {
    match mode {
        Permissions::Plan => "Permissions: only report (`plan`)",
        Permissions::Ask => "Permissions: publish what a person approves (`ask`)",
        Permissions::Auto => {
            "Permissions: publish without approval, except for protected paths (`auto`)"
        }
        Permissions::Full => {
            "Permissions: publish anything and call any tool without approval (`full`)"
        }
    }
}

#[derive(Default)]
struct Rights(Vec<String>);

impl Rights {
    fn gained(&mut self, before: bool, after: bool, right: &str) {
        if after && !before {
            self.0.push(right.to_owned());
        }
    }

    fn items<T: PartialEq + ToString>(&mut self, right: &str, before: &[T], after: &[T]) {
        let new = after.iter().filter(|item| !before.contains(item));
        let new = new.map(|item| quoted(&item.to_string())).join(", ");
        if !new.is_empty() {
            self.0.push(format!("{right} {new}"));
        }
    }

    fn selection(&mut self, right: &str, all: &str, before: &Selection, after: &Selection) {
        match (before, after) {
            (Selection::All, _) | (_, Selection::None) => {}
            (_, Selection::All) => self.0.push(format!("{right} {all}")),
            (Selection::None, Selection::Only(new)) => self.items(right, &[], new),
            (Selection::Only(old), Selection::Only(new)) => self.items(right, old, new),
        }
    }

    /// No globs at all means any path.
    fn paths(&mut self, kind: OutputKind, before: Option<&Vec<String>>, after: &[String]) {
        let select = |globs: &[String]| {
            if globs.is_empty() {
                Selection::All
            } else {
                Selection::Only(globs.to_vec())
            }
        };
        let before = before.map_or(Selection::None, |globs| select(globs));
        self.selection(
            &format!("Outputs: in `{kind}`, change"),
            "any file",
            &before,
            &select(after),
        );
    }

    fn outputs(&mut self, old: &Outputs, new: &Outputs) {
        for (kind, caps) in new.granted() {
            let before = old.caps(kind);
            if before
                .is_none_or(|before| caps.per_run > before.per_run || caps.per_day > before.per_day)
            {
                let was = before
                    .map(|before| format!(" (before: {} and {})", before.per_run, before.per_day));
                let (run, day, was) = (caps.per_run, caps.per_day, was.unwrap_or_default());
                self.0.push(format!(
                    "Outputs: publish `{kind}`, {run} a run and {day} a day{was}"
                ));
            }
        }
        if let Some(after) = &new.pull_requests {
            let before = old.pull_requests.as_ref();
            self.paths(
                OutputKind::PullRequests,
                before.map(|it| &it.paths),
                &after.paths,
            );
            self.gained(
                before.is_some_and(|it| !it.draft),
                !after.draft,
                "Outputs: open pull requests that are not drafts",
            );
            if let Some(before) = before.filter(|before| after.open > before.open) {
                self.0.push(format!(
                    "Outputs: keep {} pull requests open (before: {})",
                    after.open, before.open
                ));
            }
            let base = before.map_or(&[][..], |it| it.base.as_slice());
            self.items(
                "Outputs: open pull requests against",
                base,
                after.base.as_slice(),
            );
        }
        if let Some(after) = &new.commits {
            self.paths(
                OutputKind::Commits,
                old.commits.as_ref().map(|it| &it.paths),
                &after.paths,
            );
        }
        let elsewhere = |of: &Outputs| of.comments.as_ref().is_some_and(|it| it.other_issues);
        self.gained(
            elsewhere(old),
            elsewhere(new),
            "Outputs: comment on issues other than its subject",
        );
        let closes = |of: &Outputs| of.issues.as_ref().is_some_and(|it| it.close_older);
        self.gained(
            closes(old),
            closes(new),
            "Outputs: close its own older issues",
        );
        let elsewhere = |of: &Outputs| of.issue_edits.as_ref().is_some_and(|it| it.other_issues);
        self.gained(
            elsewhere(old),
            elsewhere(new),
            "Outputs: edit issues other than its subject",
        );
        let fields = |of: &Outputs| {
            of.issue_edits
                .clone()
                .map(|it| it.fields)
                .unwrap_or_default()
        };
        self.items("Outputs: edit an issue's", &fields(old), &fields(new));
        let to = |of: &Outputs| of.messages.clone().map(|it| it.to).unwrap_or_default();
        self.items("Outputs: send messages to", &to(old), &to(new));
    }
}
