//! What is said of a `.loops.yml` that is wrong.

use itertools::Itertools;
use loops::config::{self, Diagnostics, MAX_BYTES, Scope};

use super::{assert_says, file_with, loops_in};

fn errors_in(text: &str) -> Diagnostics {
    config::parse(text, Scope::Repository).expect_err(text)
}

/// Keys of a loop with a `run`, and a part of the message. The schema refuses these too.
pub const WRONG_SHAPES: [(&str, &str); 24] = [
    (
        "shedule: daily",
        "column 5: `shedule` is not a key of a loop; did you mean `schedule`?",
    ),
    ("max_runs: 3", "did you mean `max-runs`?"),
    (
        "on: issues.opened",
        "column 9: `issues.opened` is not an event; did you mean `issue.opened`?",
    ),
    ("on: pull_request.merged", "did you mean `pr.merged`?"),
    ("overlap: queue", "use `skip` or `allow`"),
    ("effort: hihg", "did you mean `high`?"),
    ("enabled: maybe", "write `true` or `false`"),
    ("max-runs: 0", "from 1 to"),
    ("repairs: 1.5", "a whole number"),
    ("starts: 01/02/2027", "YYYY-MM-DD"),
    ("timeout: 30", "with a unit"),
    ("budget: -1", "not an amount"),
    ("budget: 0", "no run could start"),
    ("budget: \"2,50\"", "with no comma"),
    ("budget: {daily: 2}", "`day`"),
    ("prompt: [a, b]", "`prompt` takes text, not a list"),
    ("prompt: \" \"", "`prompt` is empty"),
    (
        "constraints:\n  - Never: do this",
        "put the whole value in quotes",
    ),
    ("env: {1A: x}", "not the name of an environment variable"),
    ("services: {db: {ready: x}}", "has no `run`"),
    ("outputs: [pull-request]", "did you mean `pull-requests`?"),
    (
        "outputs: {comments: {draft: true}}",
        "not an option of `comments`",
    ),
    ("outputs: {messages: {}}", "nowhere to go"),
    ("repos: {each: a, across: b}", "either `each` or `across`"),
];

const WRONG_MEANINGS: [(&str, &str); 34] = [
    (
        "run: y",
        "line 4, column 5: `run` is repeated; it is first on line 3",
    ),
    ("schedule:", "line 4, column 5: `schedule` has no value"),
    ("schedule: */15 * * * *", "put cron and globs in quotes"),
    (
        "schedule: [daily, daily at 9:02]",
        "together these schedules have runs 2 minutes apart",
    ),
    (
        "schedule: every 12 months on the 31st\nstarts: 2027-04-01",
        "never runs",
    ),
    ("timezone: PST", "not an IANA timezone"),
    ("starts: 2027-02-30", "not a date"),
    (
        "starts: 2027-02-02\nexpires: 2027-02-01",
        "before it starts",
    ),
    ("if: no:label", "has no `on`"),
    ("on: issue.matches", "no `if` to match"),
    ("on: issue.opened\nif: check:test", "`check:` never holds"),
    ("on: issue.opened\nif: path:src", "`path:` never holds"),
    ("agent: codex", "cannot have both"),
    ("requirements: auto", "no `prompt`"),
    (
        "runs-on: laptop\nmanaged-by: writers",
        "managed by its owner",
    ),
    ("repos: {each: \"*\"}", "only in an organisation's"),
    ("repos:\n  each:\n    - !legacy", "reads `!legacy` as a tag"),
    ("owner: @acme/core", "in quotes"),
    ("owner: two people", "not a GitHub login"),
    ("prompt: Do this: that", "goes in quotes"),
    ("prompt: \"a\\0b\"", "NUL"),
    ("timeout: 0s", "more than nothing"),
    ("env: {LOOPS_RUN: x}", "choose another name"),
    ("context: ../other", "not inside the repository"),
    ("context: /etc/passwd", "not inside the repository"),
    ("context: run:last", "a run's number"),
    ("cache: ~/../x", "can be cached"),
    ("cache: .git/hooks", "can be cached"),
    ("network: https://example.com", "no `https://`"),
    ("network: example.com:99999", "not a host"),
    ("network: [all, example.com]", "cannot be part of a list"),
    ("outputs: [comments, Comments]", "is repeated"),
    ("outputs: {pull-requests: {base: a..b}}", "a branch's name"),
    ("outputs: {commits: {paths: \"src/{a\"}}", "is not a glob"),
];

#[test]
fn each_mistake_gets_one_error_that_names_it() {
    for (keys, expected) in WRONG_SHAPES.into_iter().chain(WRONG_MEANINGS) {
        let errors = errors_in(&file_with(&format!("run: x\n{keys}")));
        assert_says(&errors, expected);
        assert_eq!(errors.0.len(), 1, "{errors}");
    }
}

#[test]
fn mistakes_in_the_whole_file_are_named() {
    for (text, expected) in [
        ("loop:\n  a: {run: x}", "did you mean `loops`?"),
        ("docs: {run: x}", "a loop goes under `loops`"),
        ("agent: codex", "put it under `defaults`"),
        ("- a", "takes keys and values, not a list"),
        ("loops:\n  - name: a", "without `-`"),
        (
            "loops:\n  a:\n    schedule: daily",
            "line 2, column 3: the loop `a` has neither `prompt` nor `run`",
        ),
        ("loops:\n  my loop: {run: x}", "not a valid name"),
        (
            "loops:\n  a: {run: x}\n  A: {run: y}",
            "without letter case",
        ),
        ("loops:\n\ta: {run: x}", "not tabs"),
        ("loops: {}\n---\nloops: {}", "second YAML document"),
        ("x-a: &a [*a]", "inside its own anchor"),
        ("loops: {}\0x", "NUL"),
        ("```yaml\nloops: {}\n```", "lines of backticks"),
        ("loops:\n\u{a0}\u{a0}a: {run: x}", "no-break spaces"),
        ("loops:\n  a:\n    run:\u{a0}x", "no-break spaces"),
        (
            "loops:\n  a:\n    run:\u{a0}x\n    memory: no",
            "no-break spaces",
        ),
        (
            "loops:\n  a:\n    memory: no\n    run:\u{a0}x\n    on: push",
            "no-break spaces",
        ),
        (
            "loops:\n  a:\n    prompt: Fix issue #12 first",
            "line 3, column 23: YAML takes the rest of this line for a comment",
        ),
    ] {
        assert_says(errors_in(text), expected);
    }
    let latin_1 = config::parse_bytes(b"loops:\n  a: {run: caf\xe9}", Scope::Repository);
    assert_says(
        latin_1.unwrap_err(),
        "line 2, column 15: the file is not UTF-8",
    );
}

#[test]
fn all_errors_are_shown_at_once_in_their_lines() {
    let text = "\u{feff}timezone: Europe/Berln\r\nloops:\r\n  größe:\r\n    on: [\"ünknown\", pr.opend]\r\n    promt: Tidy up.\r\n";
    insta::assert_snapshot!(errors_in(text).render(".loops.yml", text, false));
}

#[test]
fn limits_hold_exactly() {
    let loops = |count, enabled| {
        (0..count)
            .map(|n| format!("  l{enabled}{n}: {{run: x, enabled: {enabled}}}\n"))
            .join("")
    };
    assert_eq!(
        loops_in(&format!("loops:\n{}{}", loops(50, true), loops(150, false))).len(),
        200
    );
    assert_says(
        errors_in(&format!("loops:\n{}", loops(51, true))),
        "line 52, column 3: the file has more than 50 enabled loops",
    );
    assert_says(
        errors_in(&format!("loops:\n{}", loops(201, false))),
        "more than 200 loops",
    );

    let constraints = |count| file_with(&format!("run: x\nconstraints: [{}]", "a, ".repeat(count)));
    assert_eq!(loops_in(&constraints(20))[0].constraints.len(), 20);
    assert_says(errors_in(&constraints(21)), "more than 20 items");

    assert_eq!(loops_in(&"#".repeat(MAX_BYTES)), []);
    assert_says(errors_in(&"#".repeat(MAX_BYTES + 1)), "larger than 256 KiB");
    assert_eq!(
        errors_in(&(0..5000).map(|n| format!("k{n}: 1\n")).join(""))
            .0
            .len(),
        50
    );
}

#[test]
fn nesting_and_aliases_are_bounded() {
    assert_says(
        errors_in(&format!("x-a: {}", "[".repeat(100_000))),
        "nested",
    );
    assert_says(errors_in(&"- ".repeat(100_000)), "nested");
    let laughs = (1..30)
        .map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)))
        .join("");
    assert_says(
        errors_in(&format!("x-0: &a0 x\n{laughs}")),
        "aliases written out",
    );
    let wide = format!(
        "x-a: &a {}\nx-b: [{}]",
        "x".repeat(100_000),
        "*a, ".repeat(2000)
    );
    assert_says(errors_in(&wide), "aliases written out");
    let heirs = (0..50).map(|n| format!("  l{n}:\n")).join("");
    let inherited = format!(
        "x-a: &a {}\ndefaults: {{run: x, setup: [*a, *a, *a, *a]}}\nloops:\n{heirs}",
        "x".repeat(100_000)
    );
    assert_says(errors_in(&inherited), "written out for every loop");
}
