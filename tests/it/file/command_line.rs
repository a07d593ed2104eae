//! `loops check`, `next` and `schema`, as a person runs them.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{EVERY_KEY, assert_says, file_with, loops_in};

/// Both the working folder and the home folder.
struct Folder(TempDir);

struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_loops"));
        command
            .args(arguments)
            .current_dir(&self.0)
            .env_clear()
            .env("HOME", self.0.path());
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    #[track_caller]
    fn failed(&self, code: i32, expected: &str) {
        assert_says(&self.err, expected);
        assert_eq!(self.code, code);
    }
}

#[test]
fn check_shows_each_loop_in_words_or_as_json() {
    let text = EVERY_KEY.replace("starts: 2027", "starts: 2099");
    let folder = Folder::with(&[(".loops.yaml", &text)]);
    let ran = folder.run(&["check"]);
    assert_eq!(ran.code, 0, "{}", ran.err);
    insta::assert_snapshot!(ran.out);
    assert_eq!(
        folder.run(&["check", ".loops.yaml", "--json"]).json(),
        json!({"loops": loops_in(&text)})
    );
}

#[test]
fn check_fails_on_a_wrong_missing_or_doubled_file() {
    let wrong = Folder::with(&[(".loops.yml", &file_with("promt: x"))]);
    wrong.run(&["check"]).failed(1, ".loops.yml:3:5");
    assert_eq!(wrong.run(&["check"]).out, "");
    assert_eq!(
        wrong.run(&["check", "--json"]).json()["errors"][0]["line"],
        3
    );
    wrong
        .run(&["check", "other.yml"])
        .failed(1, "cannot read other.yml");
    wrong.run(&["check", "--jsno"]).failed(2, "--json");
    Folder::with(&[]).run(&["check"]).failed(1, "`loops init`");
    Folder::with(&[(".loops.yml", ""), (".loops.yaml", "")])
        .run(&["check"])
        .failed(1, "both");
}

#[test]
fn check_knows_what_is_offered_only_where_there_are_settings() {
    let file = (".loops.yml", &*file_with("prompt: x\nmcp: tracker"));
    let in_the_repository = ("loops.toml", "not read from here");
    assert_eq!(
        Folder::with(&[file, in_the_repository])
            .run(&["check"])
            .code,
        0
    );
    for settings in [".config/loops.toml", ".config/loops/loops.toml"] {
        Folder::with(&[file, (settings, "")])
            .run(&["check"])
            .failed(1, "a: No MCP server `tracker` is offered");
    }
}

#[test]
fn check_allows_repos_in_a_checkout_of_the_organisations_repository_alone() {
    let check_in = |origin| {
        let folder = Folder::with(&[(".loops.yml", &file_with("run: x\nrepos: {each: api}"))]);
        git2::Repository::init(&folder.0)
            .unwrap()
            .remote("origin", origin)
            .unwrap();
        folder.run(&["check"])
    };
    assert_eq!(check_in("git@github.com:acme/.loops.git").code, 0);
    check_in("https://github.com/acme/widgets").failed(1, "only in an organisation's");
}

#[test]
fn next_prints_local_times_or_json() {
    let folder = Folder::with(&[]);
    let next = [
        "next",
        "weekdays at 9am",
        "--timezone",
        "Europe/Berlin",
        "--after",
        "2027-01-04T09:00:00+01:00",
        "-n",
        "2",
    ];
    let expected = "every weekday at 09:00 (Europe/Berlin)\n  Tue 2027-01-05 09:00 CET\n  Wed 2027-01-06 09:00 CET\n";
    assert_eq!(folder.run(&next).out, expected);
    let later = folder.run(&[&next[..], &["--starts", "2027-01-08", "--json"]].concat());
    assert_eq!(
        later.json(),
        json!(["2027-01-08T08:00:00Z", "2027-01-11T08:00:00Z"])
    );
    folder.run(&["next", "biweekly"]).failed(1, "every 2 weeks");
    folder
        .run(&["next", "daily", "--timezone", "PST"])
        .failed(1, "IANA");
    folder.run(&["next"]).failed(2, "SCHEDULE");
    folder
        .run(&["next", "daily", "--after", "2027-01-01"])
        .failed(2, "like 2027-01-05T08:00:00Z");
    let refused = folder.run(&["next", "biweekly", "--json"]).json();
    assert_says(&refused["errors"][0]["message"], "every 2 weeks");
}

#[test]
fn a_wrong_name_or_backup_gets_one_plain_error() {
    let folder = Folder::with(&[("notes.txt", "Not a database.\n"), ("empty", "")]);
    assert_eq!(
        folder.run(&["init", "format", "--name", "a b"]).err,
        "error: `a b` is not a valid name; use up to 50 letters, digits, `-` and `_`\n"
    );
    for file in ["notes.txt", "empty"] {
        assert_eq!(
            folder.run(&["backup", "--restore", file]).err,
            format!("error: {file} is not a Loops backup or database\n")
        );
    }
}

#[test]
fn schema_prints_the_schema() {
    assert_eq!(
        Folder::with(&[]).run(&["schema"]).json(),
        loops::config::schema()
    );
}
