//! `loops run`, as a user starts it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use super::*;
use crate::support::model::{Act, Model};

const LOOPS: &str = r#"
loops:
  count:
    description: Count on
    run: echo 2 > a; echo Counted; loops tool propose_comment '{"issue":3,"body":"Hello @everyone"}' > /dev/null
    verify: grep 2 a
  idle:
    run: printf 'All \e[31mwell\e[0m\e[2J'
  broken:
    run: echo 3 > a
    verify: grep 2 a
  careful:
    run: echo 4 > a
    permissions: ask
  slow:
    run: touch half; echo started; sleep infinity
  agent:
    prompt: Count on.
  node:
    run: node -p process.execPath
"#;

fn bench() -> Bench {
    Bench::new(&[("a", "1\n"), ("sub/b", ""), (".loops.yml", LOOPS)])
}

fn command(bench: &Bench, program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(&bench.repository)
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .env("HOME", bench.folder.path().join("home"))
        .env("LOOPS_DATA_DIR", &bench.settings.data_dir);
    command
}

fn loops_run(bench: &Bench, arguments: &[&str]) -> Command {
    let mut command = command(bench, env!("CARGO_BIN_EXE_loops"));
    command.arg("run").args(arguments);
    command
}

/// The exit code, the standard output and the standard error.
fn parts(output: Output) -> (i32, String, String) {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

fn run(bench: &Bench, arguments: &[&str]) -> (i32, String, String) {
    parts(loops_run(bench, arguments).output().unwrap())
}

/// `loops run NAME` on a pseudo-terminal.
fn at_a_terminal(bench: &Bench, name: &str) -> std::process::Child {
    let line = format!("exec '{}' run {name}", env!("CARGO_BIN_EXE_loops"));
    let mut script = command(bench, "script");
    script
        .args(["-qec", &line, "/dev/null"])
        .env("NO_COLOR", "1");
    script
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Types `keys` once a line holds `cue`, and gives the exit code and all that was shown.
fn answer(mut child: std::process::Child, cue: &str, keys: &str) -> (i32, String) {
    let mut shown = String::new();
    for line in BufReader::new(child.stdout.take().unwrap()).lines() {
        let line = line.unwrap();
        if line.contains(cue) && !shown.contains(cue) {
            child
                .stdin
                .as_ref()
                .unwrap()
                .write_all(keys.as_bytes())
                .unwrap();
        }
        shown += &format!("{line}\n");
    }
    (child.wait().unwrap().code().unwrap(), shown)
}

#[test]
fn a_change_becomes_a_branch_and_the_users_files_stay() {
    let bench = bench();
    shell(
        &bench.repository,
        "echo dirty > a; touch staged; git add staged",
    );
    let status = bench.git(&["status", "-sb"]);
    let mut from_below = loops_run(&bench, &["count", "--json"]);
    let (code, json, errors) = parts(
        from_below
            .current_dir(bench.repository.join("sub"))
            .output()
            .unwrap(),
    );
    assert_eq!((code, errors.as_str()), (0, ""));
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(
        [&json["state"], &json["report"], &json["cost_usd"]],
        [&json!("succeeded"), &json!("Counted"), &json!(0.0)]
    );
    let commit = bench.git(&["rev-parse", "loops/count/update"]);
    let made = &json["pull_requests"][0];
    assert_eq!(
        [&made["title"], &made["branch"], &made["commit"]],
        ["Count on", "loops/count/update", &commit]
    );
    assert_eq!(json["outputs"][0]["kind"], "comment");
    assert!(
        !json["outputs"][0]["body"]
            .as_str()
            .unwrap()
            .contains(" @everyone")
    );
    assert_eq!(bench.git(&["show", "loops/count/update:a"]), "2");
    assert_eq!(bench.git(&["status", "-sb"]), status);

    let (_, words, _) = run(&bench, &["COUNT"]);
    assert_holds(&words, "Counted\n\n--- comment, issue 3\nHello");
    assert_holds(
        &words,
        &format!(
            "passed: grep 2 a\nbranch: loops/count/update ({commit:.12} Count on)\ncount: succeeded\n"
        ),
    );
    assert!(loops::workspace::folders_in(&bench.settings.data_dir.join("runs")).is_empty());
}

#[test]
fn a_runs_text_cannot_steer_the_terminal() {
    let (code, words, _) = run(&bench(), &["idle"]);
    assert_eq!(
        (code, words.as_str()),
        (0, "All well\n\nidle: nothing-to-do\n")
    );
}

#[test]
fn a_failed_run_leaves_a_patch_and_no_branch() {
    let bench = bench();
    let (code, words, errors) = run(&bench, &["broken"]);
    assert_eq!(code, 1);
    assert_holds(&errors, "`grep 2 a` fails");
    assert_eq!(bench.git(&["branch", "--list", "loops/*"]), "");
    let patch = words
        .lines()
        .find_map(|line| line.strip_prefix("patch: "))
        .unwrap();
    bench.git(&["apply", patch]);
    assert_eq!(
        fs::read_to_string(bench.repository.join("a")).unwrap(),
        "3\n"
    );
}

#[test]
fn mistakes_are_named() {
    let bench = bench();
    let cases: [(&[&str], _, _); 5] = [
        (&[], 1, "say which loop"),
        (&["cuont"], 1, "did you mean `count`?"),
        (&["count", "--publish"], 1, "GITHUB_TOKEN"),
        (&["agent"], 1, "ANTHROPIC_API_KEY"),
        (&["count", "--issue", "x"], 2, "give its number"),
    ];
    for (arguments, expected, words) in cases {
        let (code, _, errors) = run(&bench, arguments);
        assert_holds(&errors, words);
        assert_eq!(code, expected, "{arguments:?}");
    }
}

#[test]
fn approval_is_asked_at_a_terminal_and_denied_without_one() {
    let bench = bench();
    let (code, _, errors) = run(&bench, &["careful"]);
    assert_eq!(code, 1);
    assert_holds(&errors, "no terminal");
    assert_eq!(answer(at_a_terminal(&bench, "careful"), "+4", "\n").0, 1);
    assert_eq!(bench.git(&["branch", "--list", "loops/*"]), "");

    let (code, shown) = answer(at_a_terminal(&bench, "careful"), "+4", "y\n");
    assert_holds(&shown, "agent\n  $ echo 4 > a\n");
    assert_eq!(
        (
            code,
            bench.git(&["show", "loops/careful/update:a"]).as_str()
        ),
        (0, "4")
    );
}

#[test]
fn ctrl_c_cancels_a_run_and_a_question() {
    let (code, shown) = answer(at_a_terminal(&bench(), "careful"), "+4", "\x03");
    assert_holds(&shown, "careful: cancelled");
    assert_eq!(code, 1);

    let (code, shown) = answer(at_a_terminal(&bench(), "slow"), "    started", "\x03");
    assert_holds(&shown, "patch: ");
    assert_holds(&shown, "slow: cancelled");
    assert_eq!(code, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agents_run_is_metered() {
    let script = [
        Act::shell("echo 2 > a"),
        Act::propose_pull_request("Two!", "Count to two", "Why"),
        Act::finish("done", "Counted"),
    ];
    let (bench, model) = (bench(), Model::start(script).await);
    let (code, json, errors) = parts(
        loops_run(&bench, &["agent", "--json"])
            .envs(model.env())
            .output()
            .unwrap(),
    );
    assert_eq!(code, 0, "{errors}");
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["pull_requests"][0]["branch"], "loops/agent/two");
    assert!(json["cost_usd"].as_f64().unwrap() > 0.0);
}

#[test]
fn node_is_found_where_nvm_keeps_it() {
    let bench = bench();
    let install = "bin=home/.nvm/versions/node/v22.0.0/bin; mkdir -p $bin; cp $(node -p process.execPath) $bin";
    shell(bench.folder.path(), install);
    let (_, words, errors) = run(&bench, &["node"]);
    assert_holds(
        &format!("{words}{errors}"),
        "home/.nvm/versions/node/v22.0.0/bin/node\n",
    );
}
