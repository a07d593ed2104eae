//! Edits of particular files, byte for byte.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{file, snippet};

#[test]
fn the_first_loop_goes_into_any_kind_of_empty_file() {
    let new = "  tidy:\n    run: make\n";
    for (before, after) in [
        ("", format!("loops:\n{new}")),
        ("\u{feff}", format!("\u{feff}loops:\n{new}")),
        ("# Soon", format!("# Soon\nloops:\n{new}")),
        ("---\n", format!("---\nloops:\n{new}")),
        (
            "~ # none\n",
            "loops:\n  tidy:\n    run: make # none\n".to_owned(),
        ),
        ("loops:\n", format!("loops:\n{new}")),
        (
            "loops: {} # none yet\n",
            format!("loops: # none yet\n{new}"),
        ),
        (
            "loops: null\ntimezone: UTC\n",
            format!("loops:\n{new}timezone: UTC\n"),
        ),
        (
            "loops:\n  # old:\n  #   run: x\n",
            format!("loops:\n  # old:\n  #   run: x\n{new}"),
        ),
        (
            "timezone: UTC\r\n",
            format!("timezone: UTC\n\nloops:\n{new}").replace('\n', "\r\n"),
        ),
        ("{}", "{loops: { tidy: { run: make } }}".to_owned()),
        (
            r#"{"loops":{}}"#,
            r#"{loops: { tidy: { run: make } }}"#.to_owned(),
        ),
    ] {
        let added = file(before).add(&snippet("tidy:\n  run: make")).unwrap();
        assert_eq!(added.text(), after, "from {before:?}");
    }
}

#[test]
fn a_new_loop_is_indented_as_the_file_is() {
    let old = file("loops:\n    a:\n        run: make\n");
    let added = old.add(&snippet(
        "b:\n  run: |\n    if x; then\n      y\n    fi\n  on:\n    - push\n",
    ));
    assert_snapshot!(added.unwrap().text(), @r"
    loops:
        a:
            run: make

        b:
            run: |
                if x; then
                  y
                fi
            on:
                - push
    ");
}

#[test]
fn a_revision_keeps_the_comments_that_the_draft_lost() {
    let old = file(
        "loops:\n  a:\n    # Early, on purpose.\n    schedule: daily at 5am\n    run: 'make'   # slow\n    timeout: 2h\n",
    );
    let revised = old.revise(
        "a",
        &snippet("a: {run: make, schedule: daily at 6am, on: push}"),
    );
    assert_snapshot!(revised.unwrap().text(), @r"
    loops:
      a:
        # Early, on purpose.
        schedule: daily at 6am
        run: 'make'   # slow
        on: push
    ");
}

#[test]
fn a_first_constraint_keeps_those_of_the_defaults() {
    let old = file("defaults:\n  constraints: Be brief.\nloops:\n  a:\n    prompt: x\n");
    let new = old.remember("a", "Leave vendor/ alone.").unwrap();
    assert_eq!(
        new.text(),
        format!(
            "{}    constraints:\n      - Be brief.\n      - Leave vendor/ alone.\n",
            old.text()
        )
    );
    assert_eq!(
        new.remember("a", " Be brief.\r\n").unwrap().text(),
        new.text()
    );
}

#[test]
fn an_edit_that_would_reach_another_loop_is_refused() {
    let old = file("loops:\n  a: &a\n    prompt: x\n  b:\n    <<: *a\n");
    assert_snapshot!(old.remember("a", "Be brief.").unwrap_err(), @"that would change `b` too, which shares a part of the file with it; edit the file by hand");
    assert_snapshot!(old.remove("a").unwrap_err(), @"the rest of the file needs `a`, probably for an anchor; move that first");
    assert!(old.replace("b", &snippet("A: {run: x}")).is_err());
}

#[test]
fn mistakes_are_named() {
    let old = file("loops:\n  triage: {prompt: x}\n");
    assert_snapshot!(old.remove("traige").unwrap_err(), @"there is no loop named `traige`; did you mean `triage`?");
    assert_snapshot!(old.add(&snippet("Triage: {run: x}")).unwrap_err(), @"there is a loop named `triage` already");
    let error = old
        .add(&snippet("b: {run: x, shedule: daily}"))
        .unwrap_err()
        .to_string();
    assert!(error.contains("`schedule`"), "{error}");
    for wrong in [
        "",
        "- a",
        "a: {run: x}\nb: {run: y}",
        "a: [",
        &"[".repeat(10_000),
    ] {
        assert!(loops::authoring::Snippet::parse(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn a_form_sets_one_key_at_a_time() {
    let old = snippet("a:\n  # Why.\n  run: make\n  on: push\n");
    let new = old
        .renamed("b")
        .and_then(|it| it.with("on", &Value::Null))
        .and_then(|it| it.with("schedule", &json!("*/5 * * * *")));
    let new = new.unwrap().with("description", &json!("no")).unwrap();
    assert!(
        new.text()
            .starts_with("b:\n  # Why.\n  run: make\n  schedule: "),
        "{}",
        new.text()
    );
    let got = file("")
        .add(&new.with("run", &json!("a\n  b: c\n")).unwrap())
        .unwrap()
        .loops()[0]
        .clone();
    assert_eq!(
        (got.schedule, got.description),
        (vec!["*/5 * * * *".to_owned()], Some("no".to_owned()))
    );
    assert_eq!(got.run.unwrap().trim_end(), "a\n  b: c");
}
