//! What a loop's keys mean together: what one implies of another, and what cannot go with what.
//!
//! A key from `defaults` that does not suit a loop is dropped. On the loop itself it is an error.

use super::diagnostic::{Findings, Place, Read};
use super::yaml::{Entry, Node};
use super::{Loop, ManagedBy, Money, Requirements, Scope};
use crate::trigger::EventName;
use crate::wording::Mistake;

const OUTSIDERS_DAILY_BUDGET: Money = Money::dollars(10);

/// Where a loop's keys were written.
pub struct Written<'a> {
    pub own: &'a Entry,
    pub defaults: Option<&'a Node>,
}

impl Written<'_> {
    fn owns(&self, key: &str) -> bool {
        self.own.node.entry(key).is_some()
    }

    fn place(&self, key: &str) -> Place {
        let entry = self
            .own
            .node
            .entry(key)
            .or_else(|| self.defaults?.entry(key));
        entry.unwrap_or(self.own).place
    }
}

pub fn settle(mut it: Loop, written: &Written, scope: Scope) -> Read<Loop> {
    let mut findings = Findings::default();
    for (key, mistake) in [
        work(&mut it, written),
        triggers(&mut it, written),
        rights(&mut it, written, scope),
    ]
    .concat()
    {
        findings.add(written.place(key).blame(mistake));
    }
    findings.finish(it)
}

/// Each with the key to point at.
type Mistakes = Vec<(&'static str, Mistake)>;

fn work(it: &mut Loop, written: &Written) -> Mistakes {
    let mut mistakes = Vec::new();
    if it.agent.is_some() && it.run.is_some() {
        match (written.owns("agent"), written.owns("run")) {
            (true, false) => it.run = None,
            (false, true) => it.agent = None,
            _ => {
                let help =
                    "remove `agent` to run the command, or `run` to give the prompt to the agent";
                mistakes.push((
                    "agent",
                    Mistake::new(
                        "`run` takes the place of `agent`, so a loop cannot have both",
                        help,
                    ),
                ));
            }
        }
    }
    if it.prompt.is_none() && it.run.is_none() {
        let message = format!("the loop `{}` has neither `prompt` nor `run`", it.name);
        mistakes.push((
            "prompt",
            Mistake::new(
                message,
                "add `prompt` with instructions for an agent, or `run` with a shell command",
            ),
        ));
    } else if it.requirements == Requirements::Auto && it.prompt.is_none() {
        it.requirements = Requirements::Written(Vec::new());
        if written.owns("requirements") {
            let message = "`requirements: auto` has no `prompt` to derive them from";
            mistakes.push((
                "requirements",
                Mistake::new(message, "write the requirements out as a list"),
            ));
        }
    }
    mistakes
}

fn triggers(it: &mut Loop, written: &Written) -> Mistakes {
    let mut mistakes = Vec::new();
    if it.on.is_empty() && it.filter.take().is_some() && written.owns("if") {
        let help = "add `on` with an event, or use `precheck` to skip a scheduled run";
        mistakes.push((
            "if",
            Mistake::new("`if` filters events, and this loop has no `on`", help),
        ));
    }
    match &it.filter {
        Some(filter) => mistakes.extend(
            filter
                .check_against(&it.on)
                .err()
                .map(|mistake| ("if", mistake)),
        ),
        None if it.on.contains(&EventName::IssueMatches) => {
            mistakes.push((
                "on",
                Mistake::new(
                    "`issue.matches` has no `if` to match",
                    "add a filter, like `if: label:ready`",
                ),
            ));
        }
        None => {}
    }
    if let (Some(starts), Some(expires)) = (it.starts, it.expires)
        && expires < starts
    {
        let message = format!("the loop expires on {expires}, before it starts on {starts}");
        mistakes.push(("expires", Mistake::new(message, "change one of the dates")));
    }
    mistakes.extend(
        it.timetable()
            .and_then(|timetable| timetable.check())
            .err()
            .map(|mistake| ("schedule", mistake)),
    );
    mistakes
}

fn rights(it: &mut Loop, written: &Written, scope: Scope) -> Mistakes {
    let mut mistakes = Vec::new();
    if it.outsiders {
        it.budget.day.get_or_insert(OUTSIDERS_DAILY_BUDGET);
    }
    if it.runs_on.is_some() {
        if it.managed_by != ManagedBy::Owner && written.owns("managed-by") {
            let message = "a loop with `runs-on` is managed by its owner, whose computer it uses";
            mistakes.push((
                "managed-by",
                Mistake::new(message, "remove `managed-by`, or set it to `owner`"),
            ));
        }
        it.managed_by = ManagedBy::Owner;
    }
    if it.repos.is_some() && scope == Scope::Repository {
        let message = "`repos` works only in an organisation's `.loops` repository";
        mistakes.push((
            "repos",
            Mistake::new(
                message,
                "move the loop there, or remove `repos` to run it in this one",
            ),
        ));
    }
    mistakes
}
