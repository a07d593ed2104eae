//! The built-in agent's own tools.

use loops::run::Proposal;
use serde_json::{Value, json};

use super::trial::{BUILTIN_CHAT, Trial, text};
use crate::support::model::Act;

/// Makes the calls, and gives what the model was told of each.
async fn call<const N: usize>(
    files: &[(&str, &str)],
    calls: [(&str, Value); N],
) -> (Trial, Proposal, [String; N]) {
    let acts = calls.map(|(name, arguments)| Act::raw(name, arguments));
    let trial = Trial::new(files, [Act::Together(acts.into())]).await;
    let proposal = trial.succeed(BUILTIN_CHAT, "").await;
    let messages = &trial.model.requests()[1].body["messages"];
    let results = std::array::from_fn(|at| messages[3 + at]["content"].as_str().unwrap().into());
    (trial, proposal, results)
}

#[tokio::test]
async fn reading_gives_numbered_pages() {
    let long = "a line of some length\n".repeat(5000);
    let files = [
        ("a", "one\r\ntwo\r\nthree"),
        ("long", &long),
        ("image", "\0"),
    ];
    let read = |path: &str| ("read_file", json!({"path": path}));
    let page = (
        "read_file",
        json!({"path": "/workspace/a", "offset": 2, "limit": 1}),
    );
    let calls = [
        read("a"),
        page,
        read("image"),
        read("/dev/zero"),
        read("none"),
        read("long"),
    ];
    let (_, _, [results @ .., long]) = call(&files, calls).await;
    let expected = [
        "1\tone\n2\ttwo\n3\tthree",
        "2\ttwo\n[3 lines in all; go on with offset 3]",
        "image is a binary file",
        "/dev/zero is not a file; `list_files` shows what a folder holds",
        "reading none: No such file or directory (os error 2)",
    ];
    assert_eq!(results, expected);
    assert!(
        long.ends_with("1152\ta line of some length\n[5000 lines in all; go on with offset 1153]")
    );
}

#[tokio::test]
async fn searching_skips_what_git_ignores() {
    let files = [
        (".gitignore", "built*\n"),
        ("src/a.rs", "fn Main\n"),
        ("b.md", "x\nmain\n"),
    ];
    let calls = [
        ("write_file", json!({"path": "built.rs", "content": "main"})),
        ("list_files", json!({})),
        ("list_files", json!({"glob": "*.rs"})),
        ("grep", json!({"pattern": "(?i)main"})),
        ("grep", json!({"pattern": "main", "path": "src"})),
        ("grep", json!({"pattern": "x", "path": "b.md"})),
    ];
    let (_, _, [_, results @ ..]) = call(&files, calls).await;
    let expected = [
        ".gitignore\nb.md\nsrc/a.rs",
        "src/a.rs",
        "b.md:2:main\nsrc/a.rs:1:fn Main",
        "Nothing found.",
        "b.md:1:x",
    ];
    assert_eq!(results, expected);
}

#[tokio::test]
async fn searching_finds_all_that_is_there_however_the_place_is_named() {
    let files = [
        (".ignore", "*.rs\n"),
        ("src/deep/a.rs", "main\n"),
        ("src/b.md", "main\n"),
        ("wide", "m\0a\0i\0n\0"),
    ];
    let grep = |path: &str, glob: &str| {
        (
            "grep",
            json!({"pattern": "main", "path": path, "glob": glob}),
        )
    };
    let calls = [
        (
            "write_file",
            json!({"path": ".gitignore", "content": "deep"}),
        ),
        grep("wide", ""),
        grep("src/deep/a.rs", "*.rs"),
        grep("src", "src/**/*.rs"),
        grep("./src/", "deep/*"),
        grep("/workspace", "src/deep/*"),
        grep("src", "!src/*.md"),
    ];
    let (_, _, [_, wide, results @ ..]) = call(&files, calls).await;
    assert_eq!(wide, "wide is a binary file");
    assert_eq!(results, ["src/deep/a.rs:1:main"; 5]);
}

#[tokio::test]
async fn a_file_keeps_its_usual_line_ends_and_its_mark() {
    let files = [("stray", "a\nb\r\nc\n"), ("windows", "\u{feff}one\r\n")];
    let calls = [
        (
            "edit_file",
            json!({"path": "stray", "old": "c", "new": "c\nd"}),
        ),
        (
            "write_file",
            json!({"path": "windows", "content": "one\ntwo\n"}),
        ),
    ];
    let (trial, proposal, [_, wrote]) = call(&files, calls).await;
    assert!(wrote.contains("were kept"), "{wrote}");
    let written = [
        text("stray", "a\nb\r\nc\nd\n"),
        text("windows", "\u{feff}one\r\ntwo\r\n"),
    ];
    assert_eq!(trial.bench.changed(&proposal, 0), written);
}

#[tokio::test]
async fn a_report_that_was_written_before_a_failure_does_not_finish_the_run() {
    let calls = [
        ("edit_file", json!({"path": "none", "old": "a", "new": "b"})),
        ("finish", json!({"outcome": "done", "report": "Edited."})),
    ];
    let (_, proposal, [_, finish]) = call(&[], calls).await;
    assert!(finish.starts_with("not finished"), "{finish}");
    assert_eq!(proposal.report, "Done.");
}

#[tokio::test]
async fn an_edit_must_be_exact_and_keeps_the_files_line_ends() {
    let files = [
        ("a", "x = 1\n\ty = 1\n"),
        ("windows", "\u{feff}one\r\ntwo\r\n"),
    ];
    let edit = |path: &str, old: &str, new: &str| {
        ("edit_file", json!({"path": path, "old": old, "new": new}))
    };
    let calls = [
        edit("a", "= 1", "= 2"),
        edit("a", "    y = 1", "    y = 2"),
        (
            "edit_file",
            json!({"path": "a", "old": "1", "new": "3", "all": true}),
        ),
        edit("windows", "one\ntwo", "one\nand\ntwo"),
    ];
    let (trial, proposal, [twice, missed, ..]) = call(&files, calls).await;
    assert_eq!(
        twice,
        "`old` is there 2 times; add lines around it, or set `all`"
    );
    assert_eq!(missed, "`old` is not in a. From line 2 it reads:\n\ty = 1");
    let edited = [
        text("a", "x = 3\n\ty = 3\n"),
        text("windows", "\u{feff}one\r\nand\r\ntwo\r\n"),
    ];
    assert_eq!(trial.bench.changed(&proposal, 0), edited);
}

#[tokio::test]
async fn the_shell_is_bounded_in_time_and_output() {
    let shell = |command: &str| ("shell", json!({"command": command}));
    let calls = [
        shell("echo out; echo err >&2; exit 3"),
        shell("echo first; echo second > /dev/stderr"),
        shell("(sleep 0.2; seq 100000; touch /tmp/wrote; sleep 1000) & echo $! > /tmp/id"),
        shell(
            "timeout 20 sh -c 'until test -e /tmp/wrote; do sleep 0.1; done' && kill $(cat /tmp/id) && echo it lived on",
        ),
        (
            "shell",
            json!({"command": "sleep 1000 | cat", "timeout": 1}),
        ),
        shell("seq 100000"),
        shell("tail -n1 $(ls -S /tmp/output-* | head -n1)"),
        shell("yes"),
    ];
    let (_, _, [results @ .., long, kept, flood]) = call(&[], calls).await;
    let expected = [
        "out\nerr\n[exit status: 3]",
        "first\nsecond",
        "[no output]",
        "it lived on",
        "[killed after 1 s; `timeout` allows longer]",
    ];
    assert_eq!(results, expected);
    assert!(long.starts_with("1\n2\n") && long.contains("\n100000\n[all of it is in /tmp/"));
    assert_eq!(kept, "100000");
    assert!(flood.ends_with("[killed for writing too much output]"));
    assert!(long.len().max(flood.len()) < 31_000);
}
