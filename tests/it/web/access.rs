//! Every route, as a visitor, a member of another organisation, a reader, a writer and an admin.

use std::collections::BTreeSet;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::person::{People, Person, Reply};
use crate::support::scene::Scene;

const FILE: &str = "
loops:
  tidy: { run: echo tidy > tidy.txt, permissions: ask, overlap: allow }
  broken: { run: exit 3 }
  guarded: { run: 'true', managed-by: admins }
";

/// The least access that a route needs.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Needs {
    Nothing,
    /// It lists what the person may see, which can be nothing.
    SignIn,
    Read,
    Write,
    Admin,
}
use Needs::*;

/// What it needs, the request, its body, and the status for somebody who may. Runs 1 to 3 wait
/// for approvals 1 to 3, and run 4 has failed. `LOOPS` is the repository's path.
type Row = (Needs, &'static str, &'static str, u16);

const DRAFT: &str = "repository=acme/widgets&key=k&yaml=added: {run: 'true'}";
const PAGES: &[Row] = &[
    (Nothing, "GET /healthz", "", 200),
    (Nothing, "GET /readyz", "", 200),
    (Nothing, "GET /metrics", "", 404),
    (Nothing, "GET /runner", "", 401),
    (Nothing, "GET /schema.json", "", 200),
    (Nothing, "POST /webhook", "", 401),
    (Nothing, "GET /assets/loops.css", "", 200),
    (Nothing, "GET /sign-in", "", 200),
    (Nothing, "GET /sign-in/start", "", 303),
    (Nothing, "GET /sign-in/callback?code=made&state=up", "", 403),
    (Nothing, "GET /setup", "", 403),
    (Nothing, "POST /setup", "", 403),
    (Nothing, "GET /setup/created?code=made&state=up", "", 403),
    (Nothing, "GET /setup/key", "", 403),
    (Nothing, "POST /setup/key", "", 403),
    (Nothing, "GET /setup/install", "", 403),
    (Nothing, "GET /setup/installed", "", 303),
    (Nothing, "POST /setup/finish", "", 403),
    (SignIn, "GET /", "", 200),
    (SignIn, "GET /runs", "", 200),
    (SignIn, "GET /attention", "", 200),
    (SignIn, "GET /upcoming", "", 200),
    (SignIn, "GET /new", "", 200),
    (SignIn, "GET /refresh", "", 303),
    (SignIn, "GET /computers", "", 200),
    (SignIn, "POST /computers/9/repositories", "", 404),
    (SignIn, "POST /computers/9/revoke", "", 404),
    (
        Write,
        "POST /computers",
        "name=laptop&repository=acme/widgets",
        200,
    ),
    (Read, "GET /?repository=acme/widgets", "", 200),
    (Read, "GET /runs?repository=acme/widgets", "", 200),
    (Read, "GET LOOPS/tidy", "", 200),
    (Read, "GET /runs/1", "", 200),
    (Read, "GET /runs/1/live", "", 200),
    (Write, "GET /runs/1/patch", "", 200),
    (Write, "POST /runs/1/permissions", "mode=plan", 303),
    (Write, "POST /runs/1/cancel", "", 303),
    (Write, "POST /approvals/2", "approve=true", 303),
    (Write, "POST /approvals/3", "approve=false&why=no", 303),
    (Write, "POST /runs/4/fix", "", 200),
    (Write, "POST /runs/4/again", "", 303),
    (
        Write,
        "POST /loops",
        "action=pause&loop=acme/widgets/tidy",
        303,
    ),
    (
        Write,
        "POST /loops?only=acme/widgets/tidy",
        "action=resume",
        303,
    ),
    (
        Write,
        "POST /loops?only=acme/widgets/tidy",
        "action=run",
        303,
    ),
    (
        Write,
        "POST /loops?only=acme/widgets/tidy",
        "action=accept",
        422,
    ),
    (Write, "POST LOOPS/tidy/runs", "words=again", 303),
    (Write, "POST LOOPS/tidy/memory", "notes=hello", 303),
    (Write, "GET LOOPS/tidy/edit", "", 200),
    (Write, "POST LOOPS/tidy/delete", "", 200),
    (
        Write,
        "POST /new",
        "repository=acme/widgets&from=scratch",
        200,
    ),
    (Write, "POST /editor", DRAFT, 200),
    (Write, "POST /editor/preview", DRAFT, 200),
    (Write, "POST /editor/save", DRAFT, 200),
    (
        Admin,
        "POST /loops",
        "action=run&loop=acme/widgets/guarded",
        303,
    ),
    (
        Admin,
        "POST /loops?only=acme/widgets/guarded",
        "action=pause",
        303,
    ),
    (Admin, "POST LOOPS/guarded/runs", "", 303),
    (Admin, "POST LOOPS/guarded/memory", "notes=hello", 303),
    (Admin, "GET LOOPS/guarded/edit", "", 200),
    (Admin, "POST LOOPS/guarded/delete", "", 200),
    (
        Admin,
        "POST /editor/save",
        // The digest is that of the loop's line in `FILE`.
        "repository=acme/widgets&key=j&replacing=guarded&digest=8db20a39cadc6698344e7ca7&yaml=guarded: {run: 'false'}",
        200,
    ),
    (SignIn, "POST /sign-out", "", 303),
];

const API: &[Row] = &[
    (Nothing, "GET /openapi.json", "", 200),
    (SignIn, "GET /loops", "", 200),
    (SignIn, "GET /runs", "", 200),
    (SignIn, "GET /approvals", "", 200),
    (Read, "GET /loops?repository=acme/widgets", "", 200),
    (Read, "GET /runs?repository=acme/widgets&loop=tidy", "", 200),
    (Read, "GET LOOPS/tidy", "", 200),
    (Read, "GET /runs/1", "", 200),
    (Write, "GET /runs/1/steps", "", 200),
    (Write, "GET /runs/1/patch", "", 200),
    (Write, "PUT /runs/1/permissions", r#"{"mode": "plan"}"#, 200),
    (Write, "POST /runs/1/cancel", "", 200),
    (Write, "POST /approvals/2/approve", "", 200),
    (Write, "POST /approvals/3/deny", r#"{"why": "no"}"#, 200),
    (Write, "POST /runs/4/again", "", 200),
    (Write, "POST LOOPS/tidy/pause", "", 200),
    (Write, "POST LOOPS/tidy/resume", "", 200),
    (Write, "POST LOOPS/tidy/accept", "", 422),
    (Write, "POST LOOPS/tidy/runs", "", 200),
    (Write, "PUT LOOPS/tidy/memory", r#"{"notes": "hello"}"#, 200),
    (Write, "GET LOOPS/tidy/memory", "", 200),
    (Admin, "POST LOOPS/guarded/runs", "", 200),
    (Admin, "POST LOOPS/guarded/pause", "", 200),
    (Admin, "POST LOOPS/guarded/resume", "", 200),
    (
        Admin,
        "PUT LOOPS/guarded/memory",
        r#"{"notes": "hello"}"#,
        200,
    ),
];

fn spelt_out(request: &str) -> String {
    request.replace("LOOPS", "/loops/acme/widgets")
}

async fn send(person: &mut Person, is_api: bool, request: &str, body: &str) -> Reply {
    let request = spelt_out(request);
    match request.split_once(' ').unwrap() {
        _ if is_api => {
            person
                .api(&request, body.parse().unwrap_or(Value::Null))
                .await
        }
        ("GET", path) => person.get(path).await,
        (_, path) => {
            person
                .post(
                    path,
                    &body
                        .split('&')
                        .filter_map(|pair| pair.split_once('='))
                        .collect_vec(),
                )
                .await
        }
    }
}

/// Those who may change nothing go first, so that all meet the same runs.
async fn try_every_route(table: &[Row], last: (&str, Needs)) {
    let is_api = table == API;
    let scene = Scene::start(FILE).await;
    for name in ["tidy", "tidy", "tidy", "broken"] {
        scene.run(name).await;
    }
    scene.github.create_organization("other", &["stranger"]);
    scene.github.create_repo("other/things");
    scene.github.install("other");
    scene.settle().await;
    let mut watcher = scene.person("admin").await;
    let before = (
        watcher.read("/loops").await,
        watcher.read("/runs").await,
        scene.repo.show_all(),
    );

    for (login, has) in [("", Nothing), ("stranger", SignIn), ("reader", Read), last] {
        if has >= Write {
            let now = (
                watcher.read("/loops").await,
                watcher.read("/runs").await,
                scene.repo.show_all(),
            );
            assert_eq!(
                now, before,
                "somebody without write access changed something"
            );
        }
        let mut person = if has == Nothing {
            scene.visitor()
        } else {
            scene.person(login).await
        };
        for &(needs, request, body, allowed) in table {
            let reply = send(&mut person, is_api, request, body).await;
            let expected = match has {
                _ if has >= needs => allowed,
                Nothing if !is_api && request.starts_with("GET") => 303,
                Nothing => 401,
                SignIn => 404,
                _ => 403,
            };
            assert_eq!(
                reply.status, expected,
                "{request} {body} as {login:?}: {}",
                reply.text
            );
            if has == Nothing && needs > Nothing && expected == 303 {
                assert!(
                    reply.header("location").starts_with("/sign-in?"),
                    "{request}"
                );
            }
            if has < Read && needs <= SignIn {
                reply.lacks("widgets");
            }
        }
    }
}

#[tokio::test]
async fn pages_give_a_writer_and_those_below_what_github_gives_them() {
    try_every_route(PAGES, ("writer", Write)).await;
}

#[tokio::test]
async fn pages_give_an_admin_everything() {
    try_every_route(PAGES, ("admin", Admin)).await;
}

#[tokio::test]
async fn the_api_gives_a_writer_and_those_below_what_github_gives_them() {
    try_every_route(API, ("writer", Write)).await;
}

#[tokio::test]
async fn the_api_gives_an_admin_everything() {
    try_every_route(API, ("admin", Admin)).await;
}

#[tokio::test]
async fn no_form_works_without_its_token() {
    let scene = Scene::start(FILE).await;
    let mut admin = scene.person("admin").await;
    for token in [String::new(), scene.person("admin").await.csrf] {
        admin.csrf = token;
        for &(_, request, body, _) in PAGES
            .iter()
            .filter(|row| row.0 > Nothing && row.1.starts_with("POST"))
        {
            send(&mut admin, false, request, body)
                .await
                .is(403)
                .has("another site");
        }
    }
    admin.token = None;
    admin.api("GET /loops", Value::Null).await.is(401);
}

#[test]
fn the_tables_leave_out_no_route() {
    let declared = Regex::new(r#"(?:route|get|post|put)\(\s*"(/[^"]*)""#).unwrap();
    let files = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/web"));
    let sources = files
        .into_iter()
        .filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok())
        .join("\n");
    let routes: BTreeSet<_> = declared
        .captures_iter(&sources)
        .map(|found| found[1].to_owned())
        .collect();
    assert!(routes.len() > 30, "{routes:?}");

    let tried = PAGES
        .iter()
        .chain(API)
        .map(|row| spelt_out(row.1))
        .collect_vec();
    let parameter = Regex::new(r"\{\w+\}").unwrap();
    for route in routes {
        let shape = parameter.replace_all(&route, "[^/?]+");
        let shape = Regex::new(&format!(r" {shape}(\?|$)")).unwrap();
        assert!(
            tried.iter().any(|request| shape.is_match(request)),
            "add {route} to a table"
        );
    }
}
