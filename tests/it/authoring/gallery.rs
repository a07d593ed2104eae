//! Every template and every example loads, and every template runs.

use std::fs;

use chrono::Utc;
use loops::authoring::{Template, gallery};
use loops::config::{self, Loop, OutputKind, Permissions, Scope};
use loops::publish::Published;
use loops::run::RunState;
use loops::trigger::EventName;
use serde_json::{Value, json};

use super::file;
use crate::support::model::Act;
use crate::support::scene::Scene;

/// Gives each `precheck` something to find.
const PROJECT: [(&str, &str); 3] = [
    ("requirements.txt", ""),
    (
        "app.py",
        "# TODO: remove after 2027-02-01\nfeature_flag = True\n",
    ),
    ("docs/guide.md", "[Home](../README.md)\n"),
];

#[test]
fn every_template_is_a_careful_loop() {
    let manual = fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/docs/writing-loops.md"
    ))
    .unwrap();
    assert!(gallery().len() >= 30);
    for Template {
        name,
        category,
        description,
        text,
    } in gallery()
    {
        let loops = config::parse(text, Scope::Repository)
            .unwrap_or_else(|errors| panic!("{}", errors.render(name, text, false)));
        let [only] = &loops[..] else {
            panic!("{name} should hold one loop")
        };
        assert!(only.name == name && !description.is_empty(), "{name}");
        assert_eq!(config::warnings(&loops), []);
        assert!(
            text.contains("outputs:") && text.contains("mcp: none"),
            "{name} leaves its rights to the defaults"
        );
        if let Some(prompt) = &only.prompt {
            assert!(
                prompt.replace('\n', " ").contains("do nothing")
                    || prompt.contains("Do nothing")
                    || name == "triage",
                "{name}"
            );
            assert!(
                text.contains("budget:") && (only.on.is_empty() || only.budget.day.is_some()),
                "{name} could overspend"
            );
        }
        let row = manual
            .lines()
            .find(|line| line.starts_with(&format!("| {category} |")));
        assert!(
            row.is_some_and(|row| row.contains(&format!("`{name}`"))),
            "the manual lacks {name}"
        );
    }
}

#[test]
fn every_example_in_the_manual_loads() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = walkdir::WalkDir::new(root.join("docs"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let fence = regex::Regex::new(r"(?ms)^ *```ya?ml\n(.*?)^ *```").unwrap();
    let mut examples = 0;
    for page in pages
        .chain(
            fs::read_dir(root)
                .unwrap()
                .map(|entry| entry.unwrap().path()),
        )
        .filter(|path| path.extension().is_some_and(|kind| kind == "md"))
    {
        for found in fence.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let text = match &found[1] {
                keys if keys.starts_with("# keys") => {
                    format!("loops:\n  example:\n    {}", keys.replace('\n', "\n    "))
                }
                // A workflow has a job named `loops` too.
                whole
                    if whole
                        .lines()
                        .any(|line| line.trim_start().starts_with("loops:"))
                        && !whole.contains("jobs:") =>
                {
                    whole.to_owned()
                }
                _ => continue,
            };
            if let Err(errors) = config::parse(&text, Scope::Organisation) {
                panic!("{}", errors.render(&page.to_string_lossy(), &text, false));
            }
            examples += 1;
        }
    }
    assert!(examples > 0);
    assert!(!file(include_str!("../../../.loops.yml")).loops().is_empty());
}

/// Does what the loop waits for, as a person would.
fn set_off(scene: &Scene, template: &Template, definition: &Loop) {
    let repo = &scene.repo;
    let label = template
        .text
        .split_once("if: label:")
        .and_then(|(_, rest)| rest.split_whitespace().next());
    let labelled = |number| {
        label.inspect(|label| repo.label("writer", number, label));
        number
    };
    let issue = || labelled(repo.open_issue("writer", "It crashes", "Every time."));
    let pull = || {
        let author = definition.trust.first().map_or("writer", String::as_str);
        repo.push_to("writer", "topic", &[("src/auth.py", "allowed = True\n")]);
        labelled(repo.open_pull(author, "topic", "Let everybody in", ""))
    };
    match definition.on.first() {
        None => scene.clock.set(
            definition
                .timetable()
                .unwrap()
                .next_after(scene.clock.now())
                .unwrap(),
        ),
        Some(EventName::IssueOpened | EventName::IssueMatches) => _ = issue(),
        Some(EventName::IssueClosed) => repo.close("writer", issue()),
        Some(EventName::PrOpened) => _ = pull(),
        Some(EventName::PrChangesRequested) => {
            repo.review("admin", pull(), "REQUEST_CHANGES", "Not everybody.", &[]);
        }
        Some(EventName::PrChecksFailed) => {
            pull();
            repo.fail_ci("topic", "test", "boom");
        }
        Some(EventName::ChecksFailed) => _ = repo.fail_ci("main", "test", "boom"),
        Some(EventName::ReleasePublished) => repo.publish_release("writer", "v1.0.0", ""),
        Some(EventName::Dispatch(name)) => {
            repo.dispatch("writer", name, json!({"id": "1", "notes": "Ship it."}))
        }
        Some(other) => panic!("this test cannot send {other} yet"),
    }
}

/// The agent uses the loop's first output. A comment without a subject goes to `issue`.
fn use_output(definition: &Loop, kind: OutputKind, issue: u64) -> Vec<Act> {
    let allowed = definition
        .outputs
        .pull_requests
        .as_ref()
        .and_then(|output| output.paths.first());
    let path = allowed.map_or("new.txt".to_owned(), |glob| {
        glob.replace("**/", "")
            .replace("**", "new.md")
            .replace('*', "new")
    });
    let has_subject = !matches!(
        definition.on.first(),
        None | Some(EventName::Dispatch(_) | EventName::ChecksFailed)
    );
    let change = Act::write(&path, "New.\n");
    match kind {
        OutputKind::PullRequests => {
            vec![change, Act::propose_pull_request("new", "Add it", "Why.")]
        }
        OutputKind::Commits => vec![
            change,
            Act::tool("propose_commit", json!({"message": "Add it"})),
        ],
        OutputKind::Comments => vec![Act::tool(
            "propose_comment",
            json!({"body": "Look.", "issue": (!has_subject).then_some(issue)}),
        )],
        OutputKind::Issues => vec![Act::tool(
            "propose_issue",
            json!({"title": "Look", "body": "Here."}),
        )],
        OutputKind::IssueEdits => {
            vec![Act::tool("propose_issue_edit", json!({"labels": ["area"]}))]
        }
        OutputKind::Reviews => vec![Act::tool("propose_review", json!({"body": "One fault."}))],
        OutputKind::Messages => panic!("a template cannot know the operator's destinations"),
    }
}

async fn run_once(template: Template) {
    let definition = file(template.text).loops()[0].clone();
    let mut issue = 0;
    let scene = Scene::start_with(&[], |scene| {
        // In the sandbox, `git log --since` goes by the real clock.
        scene.clock.set(Utc::now());
        scene.repo.push(
            "writer",
            &[&PROJECT[..], &[(".loops.yml", template.text)]].concat(),
        );
        scene.repo.create_labels(&["area"]);
        issue = scene.repo.open_issue("writer", "An old one", "");
    })
    .await;
    let (kind, _) = definition.outputs.granted().next().unwrap();
    if let Some(prompt) = &definition.prompt {
        let acts = use_output(&definition, kind, issue)
            .into_iter()
            .chain([Act::finish("done", "Done.")]);
        scene.model.when(prompt.lines().next().unwrap(), acts);
    }
    if let config::Requirements::Written(requirements) = &definition.requirements {
        let met = |number| json!({"number": number, "met": true, "reason": "It is."});
        let verdicts: Value = (1..=requirements.len()).map(met).collect();
        scene.model.then([Act::say(verdicts.to_string()).forever()]);
    }
    set_off(&scene, &template, &definition);
    scene.settle().await;
    if definition.permissions == Permissions::Ask {
        scene.say(issue, "/loops approve 1").await;
    }

    let (runs, history) = (scene.runs().await, scene.history().await);
    let [run] = &runs[..] else {
        panic!("{} should run once: {history}", template.name)
    };
    if definition.prompt.is_none() {
        return assert_eq!(run.state, RunState::NothingToDo, "{history}");
    }
    let written: Vec<_> = Published::of(run)
        .written
        .iter()
        .map(|written| written.kind)
        .collect();
    assert_eq!(
        (run.state, written),
        (RunState::Succeeded, vec![kind]),
        "{history}"
    );
}

macro_rules! runs_once {
    ($($category:ident),+) => {
        $(#[tokio::test]
        async fn $category() {
            for template in gallery().into_iter().filter(|template| template.category == stringify!($category)) {
                run_once(template).await;
            }
        })+

        #[test]
        fn no_category_is_left_out() {
            let categories: Vec<_> = gallery().chunk_by(|a, b| a.category == b.category).map(|same| same[0].category).collect();
            assert_eq!(categories, [$(stringify!($category)),+]);
        }
    };
}

mod each_template_runs_and_publishes {
    use super::{gallery, run_once};

    runs_once!(
        triage,
        planning,
        engineering,
        meetings,
        reporting,
        reminders
    );
}

#[tokio::test]
async fn a_precheck_that_finds_nothing_calls_no_model() {
    for name in [
        "stale-flags",
        "todos-to-issues",
        "deadlines-in-code",
        "dependency-update",
        "dead-links",
    ] {
        let template = loops::authoring::template(name).unwrap();
        let scene = Scene::start(template.text).await;
        set_off(&scene, &template, &file(template.text).loops()[0]);
        scene.settle().await;
        assert_eq!(
            scene.history().await,
            format!("{name} nothing-to-do: `precheck` found nothing to do.")
        );
        assert_eq!(scene.model.requests().len(), 0);
    }
}
