//! The `if` filter, and globs over paths.

use loops::config::PathGlobs;
use loops::trigger::{Facts, Filter, Fit, Lookup};
use serde_json::json;

use super::assert_says;

fn facts() -> Facts {
    let facts = json!({
        "title": "Crash on Start-up", "author": "dependabot[bot]", "bot": true, "draft": true,
        "labels": ["Bug", "good first issue", "area:ui", "a,b"], "assignees": ["Writer"], "issue_type": "Task",
        "base": "release/2.x", "head": "fix", "changed": ["labels"], "added": ["Bug"],
        "paths": ["docs/guide/start.md", "Cargo.toml"], "checks": ["test (ubuntu, 1.95)"],
        "fields": {"Status": ["In Progress"], "Story points": ["3"]},
    });
    serde_json::from_value(facts).unwrap()
}

fn test(filter: &str, facts: &Facts) -> Fit {
    filter.parse::<Filter>().unwrap().test(facts)
}

#[test]
fn each_term_holds_or_not_and_a_minus_turns_it_round() {
    let holding = [
        "LABEL:bug",
        "label:nope,BUG",
        "label:\"good first issue\"",
        "label:“good first issue”",
        "label:area:ui",
        "label:\"a,b\"",
        "author:app/dependabot",
        "author:dependabot[bot]",
        "assignee:@writer",
        "type:task",
        "status:\"in progress\"",
        "field:\"story points\"=2,3",
        "title:start-up",
        "base:release/*",
        "head:fix",
        "path:docs",
        "path:**/*.md",
        "path:*.toml",
        "check:test*",
        "check:\"test (ubuntu, 1.95)\"",
        "no:milestone",
        "is:open",
        "is:draft,fork",
        "is:bot",
        "changed:title,labels",
        "added:bug",
    ];
    let failing = [
        "label:good",
        "author:dependabot",
        "assignee:reader",
        "milestone:v1",
        "type:bug",
        "status:done",
        "field:Priority=3",
        "title:hang",
        "base:release",
        "path:*.md",
        "path:cargo.toml",
        "check:test",
        "no:label",
        "no:assignee",
        "is:closed",
        "is:fork",
        "changed:body",
        "added:area:ui",
    ];
    for (terms, plain, negated) in [
        (&holding[..], Fit::Yes, Fit::No),
        (&failing[..], Fit::No, Fit::Yes),
    ] {
        for term in terms {
            assert_eq!(test(term, &facts()), plain, "{term}");
            assert_eq!(test(&format!("-{term}"), &facts()), negated, "-{term}");
        }
    }
    assert_eq!(test(&holding.join("\n "), &facts()), Fit::Yes);
    assert_eq!(test("label:bug no:label", &facts()), Fit::No);
}

#[test]
fn a_lookup_is_asked_for_only_when_all_else_holds() {
    let known = Facts {
        paths: None,
        checks: None,
        fields: None,
        ..facts()
    };
    assert_eq!(test("path:docs is:closed", &known), Fit::No);
    assert_eq!(
        test("-path:docs status:done is:open", &known),
        Fit::Needs(Lookup::Paths)
    );
    assert_eq!(test("status:done", &known), Fit::Needs(Lookup::Fields));
    assert_eq!(test("check:test", &known), Fit::Needs(Lookup::Checks));
}

#[test]
fn a_wrong_filter_gets_the_nearest_term() {
    for (filter, expected) in [
        ("lable:bug", "did you mean `label`?"),
        ("no:labels", "did you mean `label`?"),
        ("changed:label", "did you mean `labels`?"),
        ("is:merged", "`open`, `closed`, `draft`, `fork` or `bot`"),
        ("label:a OR label:b", "a comma means"),
        ("label:a, b", "no space after"),
        ("label:\"a b", "not closed"),
        ("field:Priority", "field:Priority=High"),
        ("path:src/[", "is not a glob"),
        ("author:@me", "write the login"),
        (&"label:a ".repeat(300), "2000 characters"),
    ] {
        assert_says(filter.parse::<Filter>().expect_err(filter), expected);
    }
}

#[test]
fn a_folder_covers_its_files_and_an_exclusion_wins() {
    let matching = |globs: &[&str]| {
        let globs = PathGlobs::new(globs).unwrap();
        let paths = ["README.md", "docs/a.md", "docs/api/b.md", "docs.rs"];
        paths
            .into_iter()
            .filter(|path| globs.matches(path))
            .collect::<Vec<_>>()
    };
    for docs in ["docs", "docs/", "./docs", "/docs/**"] {
        assert_eq!(matching(&[docs]), ["docs/a.md", "docs/api/b.md"]);
    }
    assert_eq!(
        matching(&["**/*.md", "!docs/api"]),
        ["README.md", "docs/a.md"]
    );
    assert_eq!(matching(&["!docs"]), ["README.md", "docs.rs"]);
    assert!(matching(&[]).is_empty());
}
