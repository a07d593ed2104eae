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

fn run_in(bench: &Bench, folder: &str, name: &str) -> (i32, String, String) {
    let folder = bench.folder.path().join(folder);
    parts(
        loops_run(bench, &[name])
            .current_dir(folder)
            .output()
            .unwrap(),
    )
}

/// Runs `line` in bash, with the program as `$0`.
fn in_bash(bench: &Bench, line: &str) -> (i32, String, String) {
    let mut bash = command(bench, "bash");
    parts(
        bash.args(["-c", line, env!("CARGO_BIN_EXE_loops")])
            .output()
            .unwrap(),
    )
}

#[test]
fn a_checkout_whose_git_folder_is_in_another_repository_runs_on_its_own_head() {
    let bench = bench();
    let outer = "git clone -q repository outer; git -C repository init -q --separate-git-dir=../outer/inner.git";
    shell(bench.folder.path(), outer);
    let head = bench.commit(&[("a", "0\n")]);
    let (code, _, errors) = run_in(&bench, "repository/sub", "count");
    assert_eq!(code, 0, "{errors}");
    assert_eq!(bench.git(&["rev-parse", "loops/count/update^"]), head);
}

#[test]
fn a_branch_that_is_being_rebased_or_bisected_stays_where_it_is() {
    let git = "git -c user.name=writer -c user.email=writer@example.com";
    for begin in [
        format!("{git} rebase -x false HEAD^ || true"),
        format!("{git} rebase --apply main || true"),
        "git bisect start; git checkout -q --detach".to_owned(),
    ] {
        let bench = bench();
        run(&bench, &["count"]);
        let tip = bench.git(&["rev-parse", "loops/count/update"]);
        bench.commit(&[("a", "0\n")]);
        bench.git(&["worktree", "add", "-q", "../linked", "loops/count/update"]);
        let detached = format!("{begin}; test -z \"$(git branch --show-current)\"");
        shell(&bench.folder.path().join("linked"), &detached);
        assert_holds(&run(&bench, &["count"]).1, "branch: loops/count/update-2 ");
        assert_eq!(bench.git(&["rev-parse", "loops/count/update"]), tip);
    }
}

#[test]
fn a_branch_in_the_way_gets_the_change_another_name() {
    for (theirs, ours) in [
        ("loops", "loops-count-update"),
        ("loops/count", "loops-count-update"),
        ("loops/count/update/mine", "loops/count/update-2"),
    ] {
        let bench = bench();
        bench.git(&["branch", theirs]);
        assert_holds(&run(&bench, &["count"]).1, &format!("branch: {ours} "));
        assert_eq!(bench.git(&["show", &format!("{ours}:a")]), "2");
    }
}

#[test]
fn a_branch_that_cannot_be_written_is_named_and_leaves_a_patch() {
    let bench = bench();
    let lock = "cd .git/refs/heads; mkdir -p loops/count; touch loops/count/update.lock";
    shell(&bench.repository, lock);
    let (_, words, errors) = run(&bench, &["count"]);
    assert_holds(&errors, "cannot write the branch loops/count/update");
    assert_holds(&words, "patch: ");
}

#[tokio::test]
async fn the_cause_of_an_internal_error_is_shown() {
    use sqlx::Connection;
    let bench = bench();
    run(&bench, &["idle"]);
    let file = bench.settings.data_dir.join("local.sqlite");
    let mut database = sqlx::SqliteConnection::connect(file.to_str().unwrap())
        .await
        .unwrap();
    let fault = "CREATE TRIGGER fault BEFORE INSERT ON proposals BEGIN SELECT RAISE(ABORT, 'out of order'); END";
    sqlx::query(fault).execute(&mut database).await.unwrap();
    database.close().await.unwrap();
    let (code, _, errors) = run(&bench, &["idle"]);
    assert_holds(&errors, "out of order");
    assert_eq!(code, 1);
}

#[test]
fn a_partial_clone_that_lacks_objects_is_told_how_to_get_them() {
    let history = "loops: {log: {run: git log -p > /dev/null}}";
    for options in [
        "--filter=blob:none --sparse",
        "--filter=blob:none",
        "--filter=tree:0",
    ] {
        let bench = bench();
        bench.commit(&[("sub/b", "new\n"), (".loops.yml", history)]);
        bench.git(&["config", "uploadpack.allowFilter", "true"]);
        let clone = format!("git clone -q {options} file://$PWD/repository partial");
        shell(bench.folder.path(), &clone);
        let (code, words, errors) = run_in(&bench, "partial", "log");
        assert_eq!(code, 1, "{options}");
        let said = words + &errors;
        assert_holds(&said, "this is a partial clone");
        assert!(!said.contains("class=Odb"), "{said}");
        let fix = said.split('`').find(|part| part.contains("--refetch"));
        shell(&bench.folder.path().join("partial"), fix.unwrap());
        assert_eq!(run_in(&bench, "partial", "log").0, 0, "{options}");
    }
}

#[test]
fn every_command_uses_the_file_at_the_root() {
    let bench = bench();
    bench.commit(&[("Cargo.toml", "[package]\n")]);
    let (code, words, errors) = in_bash(&bench, "cd sub; $0 init add-tests --action && $0 check");
    assert_eq!(code, 0, "{errors}");
    assert_holds(&words, "count  Count on");
    assert_holds(&words, "the usual ones for Rust");
    assert_eq!(bench.git(&["status", "-s"]), "M .loops.yml\n?? .github/");
    bench.commit(&[("sub/.loops.yml", "loops: {idle: {run: echo Other}}")]);
    assert_holds(&run_in(&bench, "repository/sub", "idle").1, "All well");
}

#[test]
fn closed_or_full_output_ends_quietly_and_loses_no_run() {
    let bench = bench();
    let unread = || {
        let (_, writer) = std::io::pipe().unwrap();
        writer
    };
    for (line, expected) in [
        ("schema", 0),
        ("check", 0),
        ("next daily", 0),
        ("templates", 0),
        ("completions bash", 0),
        ("init triage --action", 0),
        ("run count", 0),
        ("run broken", 1),
        ("next never", 1),
    ] {
        let mut loops = command(&bench, env!("CARGO_BIN_EXE_loops"));
        loops
            .args(line.split(' '))
            .stdout(unread())
            .stderr(unread());
        assert_eq!(loops.status().unwrap().code(), Some(expected), "{line}");
    }
    assert_eq!(bench.git(&["show", "loops/count/update:a"]), "2");
    assert_eq!(in_bash(&bench, "$0 next never 2> /dev/full").0, 1);
    let (code, _, errors) = in_bash(&bench, "$0 schema > /dev/full");
    assert_holds(&errors, "No space left");
    assert_eq!(code, 1);
}

#[test]
fn a_hangup_cancels_a_run_unless_it_is_ignored() {
    let file = "loops: {wait: {run: 'touch half; until [ -e /tmp/go ]; do sleep 0.1; done'}}";
    for (launcher, state) in [
        ("env --default-signal=HUP", "cancelled"),
        ("nohup", "succeeded"),
    ] {
        let bench = Bench::new(&[(".loops.yml", file)]);
        let line = format!(
            "{launcher} $0 run & \
             for _ in {{1..600}}; do [ -n \"$(find $LOOPS_DATA_DIR -name half)\" ] && break; sleep 0.1; done; \
             kill -HUP $!; \
             [ '{launcher}' = nohup ] && for tmp in $(find $LOOPS_DATA_DIR/runs -name tmp); do touch $tmp/go; done; \
             wait $!"
        );
        let (_, words, errors) = in_bash(&bench, &line);
        assert!(
            words.ends_with(&format!("wait: {state}\n")),
            "{words}{errors}"
        );
        assert_eq!(words.contains("patch: "), state == "cancelled");
        assert!(loops::workspace::folders_in(&bench.settings.data_dir.join("runs")).is_empty());
    }
}

#[test]
fn json_is_printed_for_an_error_before_the_run() {
    let bench = bench();
    let json = |name| serde_json::from_str::<Value>(&run(&bench, &[name, "--json"]).1).unwrap();
    let fields = |json: &Value| Vec::from_iter(json.as_object().unwrap().keys().cloned());
    let refused = json("cuont");
    assert_eq!(refused["state"], "failed");
    assert_holds(refused["reason"].as_str().unwrap(), "did you mean `count`?");
    assert_eq!(fields(&refused), fields(&json("idle")));
}
