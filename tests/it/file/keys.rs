//! What a valid `.loops.yml` means.

use loops::config::{self, Loop, Scope};
use serde_json::{Value, json};

use super::{EVERY_KEY, assert_says, file_with, loops_in};

fn json_of(text: &str) -> Value {
    json!(loops_in(text)[0])
}

#[test]
fn every_key_is_read_and_survives_storage() {
    let loops = loops_in(EVERY_KEY);
    insta::assert_snapshot!(format!("{:#}", json!(loops)));
    assert_eq!(
        serde_json::from_value::<Vec<Loop>>(json!(loops)).unwrap(),
        loops
    );
}

#[test]
fn a_file_without_loops_is_fine() {
    for text in [
        "",
        "\n",
        "# none yet",
        "---\n",
        "---\n...\n",
        "loops:",
        "loops: {}",
        "\u{feff}",
        "timezone: UTC\ndefaults:\n",
    ] {
        assert_eq!(loops_in(text), [], "{text:?}");
    }
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    let utf_16 = format!("\u{feff}{EVERY_KEY}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        format!("\u{feff}{}", EVERY_KEY.replace('\n', "\r\n")),
        EVERY_KEY.replace('\n', "\r"),
        format!("%YAML 1.2\n---\n{EVERY_KEY}...\n"),
        format!("---\n{EVERY_KEY}---\n"),
        format!("{}{}", "# a comment\n".repeat(2000), EVERY_KEY.trim_end()),
    ];
    for bytes in texts.into_iter().map(String::into_bytes).chain([utf_16]) {
        assert_eq!(
            config::parse_bytes(&bytes, Scope::Organisation).unwrap(),
            loops_in(EVERY_KEY)
        );
    }
}

#[test]
fn values_are_read_as_people_write_them() {
    for (written, at, expected) in [
        ("permissions: PLAN", "/permissions", json!("plan")),
        ("agent: Claude-Code", "/agent", json!("claude-code")),
        (
            "on: [Issue.Opened, issue.opened]",
            "/on",
            json!(["issue.opened"]),
        ),
        ("enabled: no", "/enabled", json!(false)),
        ("memory: \"False\"", "/memory", json!(false)),
        ("schedule: 09:00", "/schedule", json!(["09:00"])),
        ("verify: true", "/verify", json!(["true"])),
        (
            "env: {A: 1.10, B: 0755, C: no}",
            "/env",
            json!({"A": "1.10", "B": "0755", "C": "no"}),
        ),
        ("budget: $2.50", "/budget/run", json!(2.5)),
        ("timeout: 45M", "/timeout", json!("45m")),
        ("timeout: 1.5 hours", "/timeout", json!("1h 30m")),
        ("network: None", "/network", json!("none")),
        ("network: [ALL]", "/network", json!("all")),
        (
            "network: [Example.COM., bücher.example, \"[::1]:80\"]",
            "/network",
            json!(["example.com", "xn--bcher-kva.example", "[::1]:80"]),
        ),
        ("mcp: []", "/mcp", json!("none")),
        ("requirements: Auto", "/requirements", json!("auto")),
        ("constraints:", "/constraints", json!([])),
        (
            "cache: [./target/, $HOME/.cargo]",
            "/cache",
            json!(["target", "~/.cargo"]),
        ),
        (
            "description: >\n  two\n\n  lines",
            "/description",
            json!("two lines"),
        ),
        ("outputs: []", "/outputs", json!({})),
        (
            "outputs: Reviews",
            "/outputs",
            json!({"reviews": {"per-run": 1, "per-day": 50, "max-comments": 10}}),
        ),
        (
            "outputs: [reviews, Comments: {per-run: 2}]",
            "/outputs/comments/per-run",
            json!(2),
        ),
        (
            "outputs:\n  comments:",
            "/outputs/comments/per-day",
            json!(50),
        ),
        ("outsiders: true", "/budget/day", json!(10.0)),
        (
            "outsiders: true\nbudget: {day: 30}",
            "/budget/day",
            json!(30.0),
        ),
        ("runs-on: laptop", "/managed-by", json!("owner")),
    ] {
        let read = json_of(&file_with(&format!("prompt: x\n{written}")));
        assert_eq!(read.pointer(at), Some(&expected), "{written}");
    }
}

#[test]
fn a_loop_replaces_defaults_but_merges_its_budget_and_drops_what_does_not_suit_it() {
    for (defaults, own, at, expected) in [
        (
            "verify: [a, b]",
            "run: x\nverify: c",
            "/verify",
            json!(["c"]),
        ),
        (
            "env: {A: a}",
            "run: x\nenv: {B: b}",
            "/env",
            json!({"B": "b"}),
        ),
        (
            "schedule: daily",
            "run: x\nschedule: null",
            "/schedule",
            json!([]),
        ),
        (
            "budget: {run: 1, day: 3, week: 9}",
            "run: x\nbudget: {day: 4, week: null}",
            "/budget",
            json!({"run": 1.0, "day": 4.0, "week": null, "month": null}),
        ),
        (
            "budget: {month: 40}",
            "run: x\nbudget: 2",
            "/budget/month",
            json!(40.0),
        ),
        ("agent: codex", "run: x", "/agent", json!(null)),
        ("run: x", "agent: codex\nprompt: y", "/run", json!(null)),
        ("if: no:label", "run: x", "/if", json!(null)),
        ("requirements: auto", "run: x", "/requirements", json!([])),
        (
            "managed-by: admins",
            "run: x\nruns-on: laptop",
            "/managed-by",
            json!("owner"),
        ),
        ("prompt: shared", "", "/prompt", json!("shared")),
    ] {
        let read = json_of(&format!("{}defaults:\n  {defaults}", file_with(own)));
        assert_eq!(read.pointer(at), Some(&expected), "{defaults} under {own}");
    }
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let anchors = "x-a: &a {run: a, repairs: 1}\nx-b: &b {run: b, repairs: 3, memory: false}\n";
    let read = &loops_in(&format!("{anchors}{}", file_with("run: own\n<<: [*a, *b]")))[0];
    assert_eq!(
        (read.run.as_deref(), read.repairs, read.memory),
        (Some("own"), 1, false)
    );
}

#[test]
fn a_trigger_is_put_in_words() {
    for (keys, expected) in [
        ("", "only on request"),
        (
            "schedule: 0 6 * * 1\nexpires: 2027-06-30",
            "every Monday at 06:00 (UTC), until 2027-06-30",
        ),
        (
            "on: issue.matches\nif: label:ready",
            "when an issue starts to fit label:ready",
        ),
        (
            "schedule: hourly\non: [pr.opened, pr.merged]\nif: -is:bot",
            "every hour (UTC); when a pull request is opened or a pull request is merged, if -is:bot",
        ),
    ] {
        assert_eq!(
            loops_in(&file_with(&format!("run: x\n{keys}")))[0].trigger_in_words(),
            expected
        );
    }
}

#[test]
fn keys_that_do_nothing_get_a_warning() {
    assert_eq!(config::warnings(&loops_in(EVERY_KEY)), []);
    for (keys, expected) in [
        ("secrets: A", "no `setup`"),
        ("env: {PATH: '$PATH:/x'}", "not expanded, so `PATH`"),
        ("context: loop:b", "not in this file"),
    ] {
        assert_says(
            &config::warnings(&loops_in(&file_with(&format!("run: x\n{keys}"))))[0].1,
            expected,
        );
    }
}
