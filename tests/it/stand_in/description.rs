//! Each answer and each webhook fits GitHub's description, and a request that does not is caught.

use serde_json::{Value, json};

use super::Client;
use crate::support::scene::Port;

/// One of everything. Gives the numbers of an issue and of a pull request.
fn populate(client: &Client) -> (u64, u64) {
    let repo = &client.repo;
    repo.push("writer", &[("src/lib.rs", "one\ntwo\n")]);
    let milestone = repo.create_milestone("v1");
    let sorted = json!({"title": "Crash", "labels": ["bug"], "assignees": ["writer"], "milestone": milestone, "type": "Bug"});
    let issue = repo.open_issue_with("stranger", sorted);
    repo.comment("reader", issue, "Here too.");
    repo.push_to("writer", "fix", &[("src/lib.rs", "one\n2\n")]);
    let pull = repo.open_draft("writer", "fix", "Fix the crash", &format!("Fixes #{issue}"));
    repo.review(
        "admin",
        pull,
        "COMMENT",
        "Nearly.",
        &[("src/lib.rs", 2, "Why?")],
    );
    repo.open_pull_from_fork("stranger", "A typo", &[("README.md", "# Widgets\n")]);
    repo.publish_release("admin", "v1", "The first.");
    client.github.join_team("acme/core", "writer");
    (issue, pull)
}

#[tokio::test]
async fn every_answer_fits() {
    let client = Client::start();
    let port = Port::reserve();
    client.github.send_webhooks_to(&port.url());
    let (issue, pull) = populate(&client);
    let repo = &client.repo;
    let job = repo.fail_ci("fix", "test", "it failed\n");
    let (suite, sha) = (repo.check_run(job).suite, repo.sha("fix").unwrap());
    let (comment, review) = (repo.comments(issue)[0].id, repo.reviews(pull).remove(0));
    let (inline, review, id) = (review.comments[0].id, review.id, repo.id);

    let paths = format!(
        "/repos/acme/widgets /repositories/{id} branches branches/main releases releases/latest \
         contents/ contents/src contents/src/lib.rs?ref=fix commits commits/fix compare/main...fix \
         commits/{sha}/pulls commits/fix/check-runs commits/fix/check-suites check-suites/{suite} \
         check-suites/{suite}/check-runs check-runs/{job} check-runs/{job}/annotations actions/jobs/{job} \
         git/commits/{sha} git/trees/{sha}?recursive=1 git/ref/heads/fix git/matching-refs/heads \
         issues issues/{issue} issues/{pull} issues/{issue}/comments issues/comments issues/comments/{comment} \
         issues/{issue}/labels labels labels/bug milestones assignees assignees/writer issue-types \
         pulls pulls/{pull} pulls/3 pulls/{pull}/files pulls/{pull}/commits pulls/{pull}/reviews \
         pulls/{pull}/reviews/{review} pulls/{pull}/reviews/{review}/comments pulls/{pull}/comments \
         pulls/comments/{inline} pulls/{pull}/requested_reviewers collaborators/writer/permission \
         /search/issues?q=crash /installation/repositories /users/writer /orgs/acme/members/writer \
         /orgs/acme/memberships/writer /orgs/acme/teams/core/members /orgs/acme/teams/core/memberships/writer"
    );
    for path in paths.split_whitespace() {
        client.get(path).await;
    }

    let note = json!({"path": "a", "start_line": 1, "end_line": 1, "annotation_level": "notice", "message": "m"});
    let output = json!({"title": "t", "summary": "s", "annotations": [note]});
    let run = client
        .call(
            "POST check-runs",
            json!({"name": "n", "head_sha": sha, "output": output}),
        )
        .await;
    let line = json!({"body": "b", "commit_id": sha, "path": "src/lib.rs", "line": 1});
    for (request, body) in [
        (
            format!("PATCH check-runs/{}", run["id"]),
            json!({"conclusion": "success"}),
        ),
        (
            format!("GET check-runs/{}/annotations", run["id"]),
            Value::Null,
        ),
        (
            "POST issues".to_owned(),
            json!({"title": "t", "labels": ["new"]}),
        ),
        (
            format!("PATCH issues/{issue}"),
            json!({"title": "t", "type": "Task", "milestone": null}),
        ),
        (
            format!("POST issues/{issue}/labels"),
            json!({"labels": ["more"]}),
        ),
        (format!("DELETE issues/{issue}/labels/more"), Value::Null),
        (
            format!("POST issues/{issue}/assignees"),
            json!({"assignees": ["admin"]}),
        ),
        (format!("POST issues/{pull}/comments"), json!({"body": "b"})),
        (
            format!("PATCH issues/comments/{comment}"),
            json!({"body": "b"}),
        ),
        (
            format!("POST issues/comments/{comment}/reactions"),
            json!({"content": "eyes"}),
        ),
        (
            format!("POST pulls/comments/{inline}/reactions"),
            json!({"content": "eyes"}),
        ),
        (format!("POST pulls/{pull}/comments"), line),
        (
            format!("POST pulls/{pull}/comments/{inline}/replies"),
            json!({"body": "b"}),
        ),
        (
            format!("POST pulls/{pull}/reviews"),
            json!({"event": "COMMENT", "body": "b"}),
        ),
        (
            format!("POST pulls/{pull}/requested_reviewers"),
            json!({"reviewers": ["admin"], "team_reviewers": ["core"]}),
        ),
        (format!("PATCH pulls/{pull}"), json!({"body": "b"})),
        (
            "PUT contents/new.txt".to_owned(),
            json!({"message": "m", "content": "aGk="}),
        ),
    ] {
        client.call(&request, body).await;
    }

    client.github.delivered().await;
    let (installation, delivery) = (
        client.github.install("acme"),
        client.github.deliveries()[0].id,
    );
    let app = client.as_app(540);
    for path in [
        "/app",
        "/app/installations",
        "/app/hook/config",
        "/app/hook/deliveries",
        "installation",
    ] {
        app.get(path).await;
    }
    app.get(&format!("/app/hook/deliveries/{delivery}")).await;
    app.call(
        &format!("POST /app/hook/deliveries/{delivery}/attempts"),
        Value::Null,
    )
    .await;
    let person = client.with_token(&client.github.user_token("writer"));
    for path in ["/user", "/user/repos", "/user/installations"] {
        person.get(path).await;
    }
    person
        .get(&format!("/user/installations/{installation}/repositories"))
        .await;
    client.github.delivered().await;
    assert_eq!(client.github.take_violations(), [""; 0]);
}

#[tokio::test]
async fn every_webhook_fits() {
    let client = Client::start();
    let (github, repo, port) = (&client.github, &client.repo, Port::reserve());
    github.send_webhooks_to(&port.url());
    let (issue, pull) = populate(&client);
    let comment = repo.comment("writer", pull, "Soon.");
    repo.edit_comment("writer", comment, "Now.");
    repo.delete_comment("writer", comment);
    repo.edit(
        "writer",
        issue,
        json!({"title": "A crash", "assignees": [], "milestone": null, "type": null}),
    );
    repo.unlabel("writer", issue, "bug");
    repo.set_field("writer", issue, "Status", "Todo");
    repo.label("writer", pull, "bug");
    repo.assign("writer", pull, "admin");
    repo.edit(
        "writer",
        pull,
        json!({"title": "Mend the crash", "milestone": 1}),
    );
    repo.request_review("writer", pull, "admin");
    repo.review("admin", pull, "APPROVE", "", &[]);
    repo.push_to("writer", "fix", &[("more.txt", "")]);
    repo.fail_ci("fix", "test", "");
    repo.fail_ci("stranger:patch", "test", "");
    let button = json!({"label": "Again", "identifier": "again", "description": "d"});
    let run = json!({"name": "n", "head_sha": repo.sha("fix"), "conclusion": "neutral", "actions": [button]});
    let run = client.call("POST check-runs", run).await["id"]
        .as_u64()
        .unwrap();
    repo.click("writer", run, "Again");
    repo.rerun("writer", run);
    repo.rerun_suite("writer", run);
    repo.merge("admin", pull);
    assert_eq!(repo.issue(issue).state(), "closed");
    repo.delete_branch("admin", "fix");
    repo.reopen("admin", issue);
    repo.delete_issue("admin", issue);
    repo.close("stranger", 3);
    repo.reopen("stranger", 3);
    repo.delete_fork("stranger");
    repo.close("stranger", 3);
    repo.dispatch("writer", "meeting", json!({"id": 1}));
    for role in ["read", "write", "none"] {
        repo.set_permission("stranger", role);
    }
    repo.set_default_branch("trunk");
    repo.make_public();
    repo.make_private();
    repo.archive();
    repo.unarchive();
    repo.rename("gadgets");
    repo.remove_from_installation();
    repo.add_to_installation();
    github.grant("acme", "workflows", "write");
    github.suspend("acme");
    github.unsuspend("acme");
    github.remove_member("acme", "reader");
    github.last_event("organization");
    github.revoke_authorization("writer");
    github.install("admin");
    repo.transfer("admin");
    repo.delete();
    github.rename_account("acme", "apex");
    github.uninstall("apex");

    github.delivered().await;
    assert_eq!(github.take_violations(), [""; 0]);
    let kinds: std::collections::BTreeSet<_> =
        github.deliveries().into_iter().map(|it| it.event).collect();
    assert!(kinds.len() > 50, "{kinds:?}");
}

#[tokio::test]
async fn a_request_outside_the_description_is_a_violation() {
    let client = Client::start();
    let run = json!({"name": "n", "head_sha": client.repo.sha("main"), "output": {"title": "t", "summary": "s", "txet": ""}});
    for (request, body, named) in [
        ("POST issues", json!({"title": "t", "lables": []}), "lables"),
        ("POST issues", json!({"body": "b"}), "title"),
        ("POST check-runs", run, "txet"),
        ("GET issues?status=open", Value::Null, "status"),
        ("GET issues?state=opened", Value::Null, "opened"),
        ("GET isues", Value::Null, "no such route"),
    ] {
        assert!(client.status(request, body).await >= 400);
        let violations = client.github.take_violations();
        assert!(violations[0].contains(named), "{violations:?}");
    }
}

#[tokio::test]
#[should_panic(expected = "does not allow")]
async fn a_violation_fails_the_test() {
    Client::start().status("POST issues", json!({})).await;
}
