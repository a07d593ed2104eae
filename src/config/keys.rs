//! Every key of a loop: what it takes, and what an editor says of it.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::json;

use super::diagnostic::Read;
use super::output_keys::outputs;
use super::shape::{Keys, Shape, any_text, checked, count, flag, text, word, words_schema};
use super::yaml::{Node, Value};
use super::{BackgroundService, Budget, Loop, Money, Repos, Requirements, Selection, values};
use crate::schedule::{self, Schedule};
use crate::trigger::EventName;
use crate::wording::Mistake;

pub static LOOP_KEYS: LazyLock<Keys<Loop>> =
    LazyLock::new(|| limits(what(when(Keys::new("a key of a loop")))));

pub const ABOUT_TIMEZONE: &str =
    "An IANA timezone, like Europe/Berlin, for schedules, dates, caps and budgets. Default: UTC.";

#[rustfmt::skip]
fn when(keys: Keys<Loop>) -> Keys<Loop> {
    let schedule = checked(|text| text.parse::<Schedule>().map(|_| text.to_owned()))
        .described(json!({"examples": ["every weekday at 9am", "first Monday of the month", "0 6 * * 1"]}));
    let schedules = schedule.list_of_at_most(20).optional().map(Option::unwrap_or_default);
    let date = || checked(schedule::date)
        .described(json!({"type": "string", "pattern": "^[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}$"}))
        .optional();

    keys.key("schedule", "When it runs: plain English or five-field cron, or a list of them.",
            schedules, |it| &mut it.schedule)
        .key("timezone", ABOUT_TIMEZONE,
            checked(schedule::timezone), |it| &mut it.timezone)
        .key("starts", "The first local date on which it may run, as YYYY-MM-DD.",
            date(), |it| &mut it.starts)
        .key("expires", "The last local date on which it may run, as YYYY-MM-DD.",
            date(), |it| &mut it.expires)
        .key("max-runs", "Pause after this many runs have started.",
            count(1..=1_000_000_000).optional(), |it| &mut it.max_runs)
        .key("on", "The events that start it.",
            events(), |it| &mut it.on)
        .key("if", "A filter on the event's subject, written like a GitHub search: label:bug -is:draft.",
            checked(str::parse).optional(), |it| &mut it.filter)
        .key("outsiders", "Whether events from people without write access start it, as restricted runs. Default: false.",
            flag(), |it| &mut it.outsiders)
        .key("trust", "Logins whose events count as a writer's. `loops` admits other loops' outputs.",
            checked(values::login).list(), |it| &mut it.trust)
        .key("overlap", "What to do while the last run is unfinished. Default: skip.",
            word("a value of `overlap`"), |it| &mut it.overlap)
        .key("precheck", "A command before the agent. Exit 0: go on. Exit 1: nothing to do, nothing spent.",
            text().optional(), |it| &mut it.precheck)
        .key("enabled", "false turns the loop off. Default: true.",
            flag(), |it| &mut it.enabled)
}

#[rustfmt::skip]
fn what(keys: Keys<Loop>) -> Keys<Loop> {
    let one_line = text().map(|text| text.split_whitespace().join(" "));

    keys.key("description", "One line, for lists.",
            one_line.optional(), |it| &mut it.description)
        .key("prompt", "The agent's instructions.",
            text().optional(), |it| &mut it.prompt)
        .key("run", "A shell command in place of an agent.",
            text().optional(), |it| &mut it.run)
        .key("agent", "The agent that follows the prompt. Default: the operator's.",
            word("an agent").optional(), |it| &mut it.agent)
        .key("model", "provider/model, or a model's name alone. Default: the operator's.",
            checked(values::model).optional(), |it| &mut it.model)
        .key("effort", "How hard the model thinks. Default: the operator's.",
            word("an effort").optional(), |it| &mut it.effort)
        .key("constraints", "Up to 20 sentences that every run is given word for word.",
            text().list_of_at_most(20), |it| &mut it.constraints)
        .key("context", "Files, folders and globs to read first; loop:NAME or run:ID for a report.",
            checked(values::context).list(), |it| &mut it.context)
        .key("memory", "Whether runs get the agent's notes, its last results and what reviewers said. Default: true.",
            flag(), |it| &mut it.memory)
        .key("setup", "Commands before the agent, with the public internet.",
            text().list(), |it| &mut it.setup)
        .key("services", "Background commands, by name, that run beside the agent and verify.",
            service().by_name(values::NAME_PATTERN, values::name), |it| &mut it.services)
        .key("cache", "Paths, in the checkout or under ~/, kept from one setup to the next.",
            checked(values::cache).list(), |it| &mut it.cache)
        .key("env", "Plain environment variables for every step.",
            any_text().by_name(values::VARIABLE_PATTERN, values::own_variable), |it| &mut it.env)
        .key("secrets", "Names of the operator's secrets, which only setup sees.",
            checked(values::own_variable).list(), |it| &mut it.secrets)
        .key("verify", "Commands that each proposed change must pass.",
            text().list(), |it| &mut it.verify)
        .key("requirements", "Sentences that a second model call checks, or auto to derive them from the prompt.",
            text().list().then(requirements), |it| &mut it.requirements)
        .key("repairs", "How often a failed check goes back to the agent. Default: 2.",
            count(0..=100), |it| &mut it.repairs)
}

#[rustfmt::skip]
fn limits(keys: Keys<Loop>) -> Keys<Loop> {
    let (budget_schema, merge_budget) = budget();
    let timeout = checked(values::timeout).described(json!({"type": "string", "pattern": "^[0-9].*[A-Za-z]$"}));

    keys.key("permissions", "plan: only a report. ask: all waits for approval. auto (default): risky things wait. full: nothing waits.",
            word("a mode of `permissions`"), |it| &mut it.permissions)
        .key_that("budget", "US dollars per run, day, week and month. A bare amount is per run. Default: 5 per run.",
            budget_schema, merge_budget)
        .key("timeout", "The longest that a run may take, like 90s or 2h. Default: 30m.",
            timeout, |it| &mut it.timeout)
        .key("report", "public shows the report on a public repository too. Default: private.",
            word("a value of `report`"), |it| &mut it.report)
        .key("network", "The hosts that a run may reach: none (default), all, or a list.",
            selection(values::host), |it| &mut it.network)
        .key("mcp", "The operator's MCP servers that it may use: all (default), none, or names.",
            selection(values::name), |it| &mut it.mcp)
        .key("outputs", "What it may publish: a list, or a map with options. Default: pull-requests and comments.",
            outputs(), |it| &mut it.outputs)
        .key("owner", "The person or \"@org/team\" that is told of failures. Default: whoever merged the loop.",
            checked(values::login_or_team).optional(), |it| &mut it.owner)
        .key("managed-by", "Who may run, pause, approve and edit it. Default: writers.",
            word("a value of `managed-by`"), |it| &mut it.managed_by)
        .key("runs-on", "A connected computer of the owner's. Default: the server.",
            checked(values::computer).optional(), |it| &mut it.runs_on)
        .key("repos", "In an organisation's .loops repository: the repositories that it runs in, or reads.",
            repos().optional(), |it| &mut it.repos)
}

fn events() -> Shape<Vec<EventName>> {
    let fixed = words_schema(&EventName::FIXED.map(|(name, _)| name));
    let dispatch = json!({"pattern": "^[dD][iI][sS][pP][aA][tT][cC][hH]\\..+"});
    let event = checked(str::parse::<EventName>)
        .described(json!({"type": "string", "anyOf": [fixed, dispatch]}));
    event
        .list()
        .optional()
        .map(|events| events.into_iter().flatten().unique().collect())
}

fn requirements(sentences: Vec<String>) -> Result<Requirements, Mistake> {
    match (
        sentences
            .iter()
            .any(|text| text.trim().eq_ignore_ascii_case("auto")),
        sentences.len(),
    ) {
        (false, _) => Ok(Requirements::Written(sentences)),
        (true, 1) => Ok(Requirements::Auto),
        (true, _) => Err(Mistake::new(
            "`auto` cannot stand beside written requirements",
            "keep one or the other",
        )),
    }
}

/// `none`, `all`, or items that pass `check`, which must let those two words through.
fn selection(check: fn(&str) -> Result<String, Mistake>) -> Shape<Selection> {
    let items = checked(check)
        .described(json!({"examples": ["none", "all"]}))
        .list();
    items.then(|items| {
        let has = |word: &str| items.iter().any(|item| item.eq_ignore_ascii_case(word));
        match (has("none"), has("all"), items.len()) {
            (_, _, 0) | (true, _, 1) => Ok(Selection::None),
            (_, true, 1) => Ok(Selection::All),
            (false, false, _) => Ok(Selection::Only(items.into_iter().unique().collect())),
            _ => Err(Mistake::new(
                "`none` and `all` cannot be part of a list",
                "give the word alone, or only the list",
            )),
        }
    })
}

fn service() -> Shape<BackgroundService> {
    let keys = Keys::<(Option<String>, Option<String>)>::new("a key of a service")
        .key(
            "run",
            "The command, which keeps running.",
            text().map(Some),
            |it| &mut it.0,
        )
        .key(
            "ready",
            "A command that succeeds once the service answers.",
            text().optional(),
            |it| &mut it.1,
        );
    keys.shape()
        .described(json!({"type": "object", "required": ["run"]}))
        .then(|(run, ready)| {
            let run = run.ok_or_else(|| {
                Mistake::new(
                    "this service has no `run`",
                    "give the command that starts it",
                )
            })?;
            Ok(BackgroundService { run, ready })
        })
}

/// Alone among the keys, it changes only the periods that it names.
fn budget() -> (
    serde_json::Value,
    impl Fn(&mut Loop, &Node, &str) -> Read<()>,
) {
    let amount = || -> Shape<Money> {
        let schema = json!({"type": ["number", "string"], "exclusiveMinimum": 0, "pattern": "^\\$? *[0-9]*\\.?[0-9]+ *\\$?$"});
        checked(values::budget).described(schema)
    };
    let periods = Keys::<Budget>::new("a period of a budget")
        .key("run", "For one run. Default: 5.", amount(), |it| {
            &mut it.run
        })
        .key("day", "For a local day.", amount().optional(), |it| {
            &mut it.day
        })
        .key(
            "week",
            "For a week, from Monday.",
            amount().optional(),
            |it| &mut it.week,
        )
        .key(
            "month",
            "For a calendar month.",
            amount().optional(),
            |it| &mut it.month,
        );
    let (bare, mut by_period) = (amount(), periods.schema());
    by_period["type"] = "object".into();
    let schema = json!({"anyOf": [bare.schema, by_period]});
    (
        schema,
        move |it: &mut Loop, node: &Node, key: &str| match node.value {
            Value::Map(_) | Value::List(_) => periods.apply(&mut it.budget, node, key),
            _ => bare.read(node, key).map(|amount| it.budget.run = amount),
        },
    )
}

fn repos() -> Shape<Repos> {
    let globs = || {
        checked(values::repository_glob)
            .list()
            .then(values::selecting)
            .map(Some)
    };
    let keys = Keys::<(Option<Vec<String>>, Option<Vec<String>>)>::new("a key of `repos`")
        .key(
            "each",
            "A run in each of these repositories. \"!glob\" leaves out.",
            globs(),
            |it| &mut it.0,
        )
        .key(
            "across",
            "One run that reads all of these. \"!glob\" leaves out.",
            globs(),
            |it| &mut it.1,
        );
    keys.shape()
        .described(json!({"minProperties": 1, "maxProperties": 1}))
        .then(|globs| match globs {
            (Some(globs), None) => Ok(Repos::Each(globs)),
            (None, Some(globs)) => Ok(Repos::Across(globs)),
            _ => Err(Mistake::new(
                "`repos` takes either `each` or `across`",
                "keep one of them, as in `repos: {each: [\"api-*\"]}`",
            )),
        })
}
