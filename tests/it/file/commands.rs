//! Slash commands in comments.

use loops::trigger::{Command, commands_in};

use super::assert_says;

fn run(name: Option<&str>, issues: &[u64], words: Option<&str>) -> Command {
    Command::Run {
        name: name.map(Into::into),
        issues: issues.to_vec(),
        words: words.map(Into::into),
    }
}

#[test]
fn every_command_is_read() {
    let name = || "docs".to_owned();
    for (line, expected) in [
        ("run", run(None, &[], None)),
        ("run #12, #13 and #12", run(None, &[12, 13], None)),
        (
            "run docs #7 and be brief, see #8.",
            run(Some("docs"), &[7], Some("and be brief, see #8.")),
        ),
        ("run #7 be brief", run(None, &[7], Some("be brief"))),
        ("", Command::Help),
        ("help", Command::Help),
        ("list", Command::List),
        ("status `docs`", Command::Status { name: name() }),
        ("pause docs for now", Command::Pause { name: name() }),
        ("resume docs", Command::Resume { name: name() }),
        ("accept docs", Command::Accept { name: name() }),
        ("delete docs", Command::Delete { name: name() }),
        ("cancel.", Command::Cancel { run: None }),
        ("cancel #4", Command::Cancel { run: Some(4) }),
        ("approve 5.", Command::Approve { id: 5 }),
        (
            "deny 5, too risky",
            Command::Deny {
                id: 5,
                why: Some("too risky".into()),
            },
        ),
        (
            "permissions 4 PLAN",
            Command::Permissions {
                run: 4,
                mode: "plan".into(),
            },
        ),
        ("fix 4", Command::Fix { run: 4 }),
        (
            "new Tidy up\non Fridays.",
            Command::New {
                text: "Tidy up\non Fridays.".into(),
            },
        ),
        (
            "edit docs: run weekly",
            Command::Edit {
                name: name(),
                text: "run weekly".into(),
            },
        ),
        (
            "remember docs Keep it\nshort.\n\nThanks",
            Command::Remember {
                name: name(),
                text: "Keep it short.".into(),
            },
        ),
        (
            "revise\n\n```\n/loops list\n-- \n```",
            Command::Revise {
                text: "```\n/loops list\n-- \n```".into(),
            },
        ),
    ] {
        assert_eq!(commands_in(&format!("/loops {line}")), [expected], "{line}");
    }
}

#[test]
fn a_command_works_however_it_was_typed_or_sent() {
    for comment in [
        "/loop run docs",
        "/Loops RUN docs.",
        "\u{feff} /loops\u{a0}run\tdocs !",
        "Please:\r\n/loops run docs\r\nThanks",
        "> /loops list\n\n/loops run docs",
        "```\ncode\n```\n/loops run docs",
        "    code\n\n/loops run docs",
        "- a point\n/loops run docs",
        "<blockquote>\n\nquoted\n\n</blockquote>\n\n/loops run docs",
        "/loops run docs\n-- \nA signature",
        "/loops run docs\r\n\r\nOn Mon, 4 Jan 2027, loops[bot] wrote:\r\n> /loops pause docs",
        "/loops run docs\n\n________________________________\nFrom: writer\nSent: Monday\n\n/loops pause docs",
        "/loops run docs\n\n-----Original Message-----\n/loops pause docs",
    ] {
        assert_eq!(
            commands_in(comment),
            [run(Some("docs"), &[], None)],
            "{comment:?}"
        );
    }
}

#[test]
fn a_command_that_is_only_shown_does_nothing() {
    for comment in [
        "> /loops run",
        "> They wrote\n/loops run",
        "```\n/loops run\n```",
        "~~~\n/loops run",
        "    /loops run",
        "- item\n  ```\n  /loops run\n  ```",
        "`/loops run`",
        "Try `this or\n/loops run` maybe",
        "<!--\n/loops run\n-->",
        "Hidden <!--\n/loops run\n--> here",
        "<pre>\n\n/loops run\n</pre>",
        "<blockquote>\n\n/loops run\n\n</blockquote>",
        "Just say /loops run",
        "/loopsy run",
        "/loops/run",
    ] {
        assert_eq!(commands_in(comment), [], "{comment:?}");
    }
}

#[test]
fn text_ends_at_the_next_command_or_the_mail_below() {
    let new = Command::New {
        text: "Tidy up\n\nevery Friday".into(),
    };
    let start = "/loops new Tidy up\r\n\r\nevery Friday\r\n";
    assert_eq!(
        commands_in(&format!("{start}/loops list")),
        [new.clone(), Command::List]
    );
    for footer in [
        "\r\nOn Monday, writer <\r\nw@example.com> wrote:\r\n> old",
        "-- \r\nWriter",
        "\r\nSent from my phone",
    ] {
        assert_eq!(
            commands_in(&format!("{start}{footer}")),
            std::slice::from_ref(&new)
        );
    }
}

#[test]
fn a_slip_gets_the_nearest_command_and_does_nothing_else() {
    for (comment, expected) in [
        ("/loops puase docs", "Did you mean `/loops pause NAME`?"),
        ("/loops rnu", "Did you mean `/loops run "),
        ("/loops dance", "`/loops "),
        ("/loops xyzzy", "`/loops help` lists them"),
        ("/loops pause\ndocs", "`/loops pause NAME`"),
        ("/loops approve all", "`/loops approve ID`"),
        ("/loops approve 1 2", "`/loops approve ID`"),
        ("/loops cancel docs", "`/loops cancel [RUN]`"),
        ("/loops edit docs", "`/loops edit NAME TEXT`"),
        (&"/loops run\n".repeat(11), "10 commands at most"),
    ] {
        match &commands_in(comment)[..] {
            [Command::Mistyped { problem }] => assert_says(problem, expected),
            other => panic!("{comment:?} gave {other:?}"),
        }
    }
}
