//! A change to the file, in words.

use insta::assert_snapshot;
use loops::authoring::Preview;

use super::{file, now};

fn preview(before: &str, after: &str) -> Preview {
    Preview::new(file(before).loops(), file(after).loops(), now())
}

fn spend(keys: &str) -> String {
    preview("", &format!("loops: {{a: {{{keys}}}}}"))
        .loops
        .remove(0)
        .spend
}

#[test]
fn a_new_loop_shows_its_times_its_cost_and_all_its_rights() {
    let after = "timezone: Europe/Berlin\nloops:\n  flags:\n    schedule: every weekday at 9am\n    prompt: x\n    budget: 2\n    network: registry.npmjs.org\n";
    assert_snapshot!(preview("", after), @r"
    ### Adds `flags`

    - When: every weekday at 09:00 (Europe/Berlin)
    - Next runs:
      - Tue 5 Jan 2027, 09:00 (Europe/Berlin)
      - Wed 6 Jan 2027, 09:00 (Europe/Berlin)
      - Thu 7 Jan 2027, 09:00 (Europe/Berlin)
      - Fri 8 Jan 2027, 09:00 (Europe/Berlin)
      - Mon 11 Jan 2027, 09:00 (Europe/Berlin)
    - Spend: At most $46.00 a month (23 runs, up to $2.00 a run), and more only by Run now
    - New rights:
      - Outputs: publish `pull-requests`, 1 a run and 3 a day
      - Outputs: publish `comments`, 1 a run and 50 a day
      - Outputs: in `pull-requests`, change any file
      - Permissions: publish without approval, except for protected paths (`auto`)
      - Network: reach `registry.npmjs.org`
      - MCP: use every server that the operator offers
    ");
}

#[test]
fn a_changed_loop_shows_only_what_it_gains() {
    let before = "loops:\n  a: {on: issue.opened, prompt: x, network: [a.example], outputs: {pull-requests: {paths: docs/**}}}\n  b: {run: x}\n  same: {run: x}\n";
    let after = "loops:\n  a: {on: issue.opened, prompt: x, network: [a.example, b.example], outsiders: true, permissions: full, outputs: {pull-requests: {per-day: 9, draft: false}, issues: {}}}\n  same: {run: 'x'} # reworded\n";
    let shown = preview(before, after);
    assert_eq!(shown.title(), "Changes a, removes b");
    assert_snapshot!(shown, @r"
    ### Changes `a`

    - What changes:
      - `outsiders` goes from `false` to `true`
      - `permissions` goes from `auto` to `full`
      - `budget.day` is set to `10.0`
      - `network` gains `b.example`
      - `outputs.pull-requests.per-day` goes from `3` to `9`
      - `outputs.pull-requests.draft` goes from `true` to `false`
      - `outputs.pull-requests.paths` loses `docs/**`
      - `outputs.issues` is added
    - When: when an issue is opened
    - Spend: At most $310.00 a month (up to $5.00 a run)
    - New rights:
      - Outputs: publish `pull-requests`, 1 a run and 9 a day (before: 1 and 3)
      - Outputs: publish `issues`, 1 a run and 5 a day
      - Outputs: in `pull-requests`, change any file
      - Outputs: open pull requests that are not drafts
      - Permissions: publish anything and call any tool without approval (`full`)
      - Network: reach `b.example`
      - Outsiders: be started by people without write access

    ### Removes `b`

    It stops as soon as this is merged.
    ");
    assert_eq!(preview(after, before).loops[0].new_rights, [""; 0]);
}

#[test]
fn a_change_of_the_defaults_shows_in_each_loop_that_it_reaches() {
    let loops = "loops: {a: {run: x}, b: {run: x, network: none}}";
    let shown = preview(loops, &format!("defaults: {{network: all}}\n{loops}"));
    assert_eq!(shown.title(), "Changes a");
    assert_eq!(
        shown.loops[0].new_rights,
        ["Network: reach any host on the internet"]
    );
}

#[test]
fn switching_a_loop_on_shows_what_it_may_do() {
    let shown = preview(
        "loops: {a: {run: x, network: all, enabled: false}}",
        "loops: {a: {run: x, network: all}}",
    );
    assert!(
        shown.loops[0]
            .new_rights
            .iter()
            .any(|right| right.starts_with("Network"))
    );
}

#[test]
fn the_monthly_ceiling_is_the_lowest_limit_in_the_dearest_month() {
    for (keys, start) in [
        ("run: x, schedule: hourly", "Nothing"),
        (
            "prompt: x, schedule: weekly",
            "At most $25.00 a month (5 runs",
        ),
        (
            "prompt: x, schedule: monthly",
            "At most $5.00 a month (1 run,",
        ),
        (
            "prompt: x, schedule: '@yearly', starts: 2030-01-01",
            "At most $5.00 a month (1 run,",
        ),
        (
            "prompt: x, schedule: every 5 minutes, budget: 1",
            "At most $8928.00 a month",
        ),
        (
            "prompt: x, schedule: daily, budget: {month: 40}",
            "At most $40.00 a month (up to $5.00",
        ),
        (
            "prompt: x, schedule: weekdays at 9 and 17, budget: {day: 6}",
            "At most $138.00 a month",
        ),
        (
            "prompt: x, schedule: daily, max-runs: 3",
            "At most $15.00 a month",
        ),
        (
            "prompt: x, on: push, budget: {day: 10}",
            "At most $310.00 a month",
        ),
        (
            "prompt: x, on: push, budget: {week: 10}, repos: {each: '*'}",
            "At most $60.00 a month in each repository",
        ),
        ("prompt: x, on: push, schedule: monthly", "No monthly limit"),
        ("prompt: x", "Up to $5.00 each time"),
    ] {
        assert!(spend(keys).starts_with(start), "{keys}: {}", spend(keys));
    }
}

#[test]
fn a_schedule_that_is_over_says_so() {
    let shown = preview(
        "",
        "loops: {a: {run: x, schedule: daily, expires: 2026-01-01}}",
    );
    assert_eq!(
        shown.loops[0].next_runs,
        ["None: its schedule has no time left"]
    );
}

#[test]
fn a_value_stays_inside_its_code_span() {
    let shown = preview("loops: {a: {run: x}}", "loops: {a: {run: \"`y`\\n### z\"}}");
    assert_eq!(
        shown.loops[0].differences,
        ["`run` goes from `x` to `'y' ### z`"]
    );
}
