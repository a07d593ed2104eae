//! Text that we post notifies nobody, closes nothing, loads nothing and hides nothing.

use std::sync::LazyLock;

use loops::publish::text::{BODY, Inert};
use loops::settings::Settings;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::Regex;

const SECRET: &str = "hunter2-hunter2";

fn inert() -> Inert {
    let mut settings = Settings::new("unused".into());
    settings.metrics_token = Some(SECRET.into());
    Inert::new(&settings)
        .mentioning(["Writer", "@acme/core"])
        .closing(7)
}

/// With the unseen gap made visible.
fn posted(text: &str) -> String {
    inert().markdown(text, BODY).replace('\u{200b}', "·")
}

#[test]
fn harmless_text_is_posted_as_it_is() {
    for text in [
        "# Title\n\n* one_two! #12\n* [x] done\n\n| a | b |\n|---|---|\n| 1 < 2 | `a \\| b` |",
        "Thanks @writer and @ACME/core. Fixes #7.",
        "Write to someone@example.com, or see https://example.com/@scope/name and <https://example.com>.",
        "`@everyone <b>` and\n\n```html\n<img src=x> @everyone\n/loops run\n```",
        "/usr/bin is a folder. The prefixes #1 and #2 differ.",
        "日本語 👩‍💻 ünï",
    ] {
        assert_eq!(posted(text), text);
    }
}

#[test]
fn what_would_act_is_defused_and_the_rest_stays() {
    for (text, expected) in [
        (
            "Hi @everyone, @writer-2 and @acme/other",
            "Hi @·everyone, @·writer-2 and @·acme/other",
        ),
        (
            "_@stranger_ **@stranger** \\@stranger",
            "_@·stranger_ **@·stranger** \\@·stranger",
        ),
        (
            "&#64;stranger &commat;stranger",
            "&amp;#64;stranger &amp;commat;stranger",
        ),
        ("@<!-- -->stranger", "@·stranger"),
        (
            "@\u{202e}stranger \x1b[31mred\x1b[0m\u{e0041}",
            "@·stranger red",
        ),
        (
            "Fixes #1, closes: #7, RESOLVED acme/other#7",
            "Fixes issue #1, closes: #7, RESOLVED issue acme/other#7",
        ),
        (
            "**Fix** GH-2 and fixed https://github.com/a/b/issues/3",
            "**Fix issue** GH-2 and fixed issue https://github.com/a/b/issues/3",
        ),
        (
            "![chart](https://example.com/a.png?q=data)",
            "[chart](https://example.com/a.png?q=data)",
        ),
        (
            "![a][b]\n\n[b]: https://example.com/a.png",
            "[a][b]\n\n[b]\\: https://example.com/a.png",
        ),
        ("[//]: # (unseen)", "[//]\\: # (unseen)"),
        (
            "<img src=x> Vec<String> `<i>`",
            "\\<img src=x> Vec\\<String> `<i>`",
        ),
        (
            "<details><summary>Log</summary>\n\nall<br>fine\n</details>",
            "Log\n\nall fine\n",
        ),
        ("ours\n\n<!-- loops:status -->", "ours\n\n"),
        ("<!-- never closed\nrest", "\\<!-- never closed\nrest"),
        (
            "/loops approve 1\r\n  /lgtm\r\n`x` /y",
            "·/loops approve 1\n  ·/lgtm\n`x` /y",
        ),
        ("~~~~rust\nleft open", "~~~~rust\nleft open\n~~~~"),
        (
            "hunter2-hunter2 hunter2\u{feff}-hunter2 hunter2<b>-hunter2",
            "*** *** ***",
        ),
    ] {
        assert_eq!(posted(text), expected, "{text:?}");
    }
}

#[test]
fn what_cannot_be_defused_becomes_a_code_block() {
    assert_eq!(posted("@writer\\-2 ```"), "````text\n@writer\\-2 ```\n````");
}

#[test]
fn titles_and_commit_messages_are_defused_outside_markdown() {
    let title = inert().title("`Fixes #1`\n for @stranger [skip ci]");
    assert_eq!(title, "`Fixes issue #1` for @\u{200b}stranger (skip ci)");
    let long = inert().title(&"é".repeat(300));
    assert!((250..=256).contains(&long.chars().count()) && long.ends_with('…'));
    assert_eq!(inert().description("`fixes #1`", BODY), "`fixes issue #1`");
}

#[test]
fn long_text_is_cut_between_characters_and_leaves_no_block_open() {
    let text = inert().markdown(&format!("```\n{}", "語".repeat(200_000)), BODY);
    assert!((BODY - 200..=BODY).contains(&text.len()));
    assert!(text.ends_with("語\n```\n\n*The rest was cut off.*"));
}

#[test]
fn deep_and_repetitive_text_stays_within_the_limit() {
    for piece in [
        ">",
        "[",
        "<a ",
        "*a ",
        "`",
        "- ",
        "@a ",
        "<!--",
        "fixes ",
        "fix http://",
        "|a\n|-\n",
        "\\",
    ] {
        assert!(inert().markdown(&piece.repeat(200_000), BODY).len() <= BODY);
    }
}

const PIECES: &[&str] = &[
    "@",
    "stranger",
    "writer",
    "-",
    "_",
    "*",
    "\\",
    "`",
    "```",
    "~~~",
    "\n",
    "\n\n",
    "\r",
    " ",
    "    ",
    "> ",
    "- ",
    "|",
    "|-|\n",
    "!",
    "[",
    "]",
    "(",
    ")",
    ":",
    "^",
    "<",
    ">",
    "<img src=x>",
    "<!--",
    "-->",
    "<b>",
    "&#64;",
    "&",
    "#",
    "1",
    "Fixes ",
    "https://example.com/",
    "/loops run",
    "é",
    "\t",
    "hunter2",
    "-hunter2",
];

static CODE_OR_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)<code.*?</code>|<a href="[^"]*">(https:[^<]*|[^<]+@[^<]+)</a>|<a [^>]*>"#)
        .unwrap()
});
static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[^a-zA-Z0-9]@stranger|<img|raw HTML omitted|(?-u:\b)Fixes:? +#1").unwrap()
});

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_mix_of_markup_gets_through(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24), bytes in 60..200_usize) {
        let text = inert().markdown(&pieces.concat(), bytes);
        prop_assert!(text.len() <= bytes);
        prop_assert!(!text.contains(SECRET));
        prop_assert_eq!(loops::trigger::commands_in(&text), []);

        let mut options = comrak::Options::default();
        (options.extension.table, options.extension.autolink, options.extension.strikethrough) = (true, true, true);
        let html = comrak::markdown_to_html(&format!("{text}\n\nour own line"), &options);
        prop_assert!(html.ends_with("<p>our own line</p>\n"), "{html}");
        prop_assert!(!ACTIVE.is_match(&CODE_OR_ADDRESS.replace_all(&html, "<>")), "{html}");
    }
}

#[test]
fn every_spelling_that_is_read_as_a_command_is_defused() {
    for text in [
        "/loop! run",
        "/LOOPS, run",
        "/loops? run",
        "\u{a0}/loops run",
        "\u{3000}/loop run",
    ] {
        assert_eq!(loops::trigger::commands_in(text).len(), 1, "{text}");
        assert_eq!(posted(text), text.replace('/', "·/"));
    }
}
