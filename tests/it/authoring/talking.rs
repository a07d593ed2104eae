//! Writing loops by comment, and the preview check.

use insta::assert_snapshot;
use loops::config::Money;
use loops::service::ActionError;
use loops::service::authoring::{Original, Request};
use loops::store::Repository;

use crate::support::github::Fault;
use crate::support::model::Act;
use crate::support::scene::Scene;

const FILE: &str = "# Ours.\r\ntimezone: Europe/Berlin\r\nloops:\r\n    tidy:\r\n        prompt: Tidy up.  # gently\r\n";
const STAMP: &str = "It stamps.\n```yaml\nstamp:\n  schedule: every Tuesday\n  run: date > stamp.txt\n  mcp: none\n  outputs: pull-requests\n```";
const CHECK: &str = "loops / .loops.yml";

async fn merge(scene: &Scene, number: u64) {
    scene.repo.merge("writer", number);
    scene.settle().await;
}

async fn stored_repository(scene: &Scene) -> Repository {
    let mut db = scene.db().await;
    db.repository_named("acme/widgets").await.unwrap().unwrap()
}

fn file_on_main(scene: &Scene) -> String {
    scene.repo.file("main", ".loops.yml").unwrap()
}

fn last_reply(scene: &Scene, issue: u64) -> String {
    scene.repo.replies(issue).pop().unwrap().body
}

#[tokio::test]
async fn a_sentence_becomes_a_merged_loop_that_runs() {
    let scene = Scene::start(FILE).await;
    scene.model.then([
        Act::say(STAMP.replace("schedule", "shedule")),
        Act::say(STAMP),
    ]);
    let issue = scene
        .ask("/loops new Write the date to stamp.txt on Tuesdays")
        .await;
    assert_snapshot!(scene.tidy(&format!("{}\n{}", scene.repo.show(issue), scene.repo.show(2))).replace('\r', ""), @r"
    issue #1 by writer, open: Chores

    comment by writer :eyes:
    | /loops new Write the date to stamp.txt on Tuesdays

    comment by loops[bot]
    | It stamps.
    |
    | Opened https://github.test/acme/widgets/pull/2. It says what will change, and merging it confirms that.

    pull request #2 by loops[bot], open: Adds stamp in .loops.yml
    loops-file/comment-[id]-0-62f406 into main
    | > Write the date to stamp.txt on Tuesdays
    |
    | It stamps.
    |
    | ### Adds `stamp`
    |
    | - When: every Tuesday at 09:00 (Europe/Berlin)
    | - Next runs:
    |   - Tue 5 Jan 2027, 09:00 (Europe/Berlin)
    |   - Tue 12 Jan 2027, 09:00 (Europe/Berlin)
    |   - Tue 19 Jan 2027, 09:00 (Europe/Berlin)
    |   - Tue 26 Jan 2027, 09:00 (Europe/Berlin)
    |   - Tue 2 Feb 2027, 09:00 (Europe/Berlin)
    | - Spend: Nothing: it uses no model
    | - New rights:
    |   - Outputs: publish `pull-requests`, 1 a run and 3 a day
    |   - Outputs: in `pull-requests`, change any file
    |   - Permissions: publish without approval, except for protected paths (`auto`)
    |
    | <sub>Asked for by @writer</sub>
    diff --git a/.loops.yml b/.loops.yml
    --- a/.loops.yml
    +++ b/.loops.yml
    @@ -3,3 +3,9 @@ timezone: Europe/Berlin
     loops:
         tidy:
             prompt: Tidy up.  # gently
    +
    +    stamp:
    +        schedule: every Tuesday
    +        run: date > stamp.txt
    +        mcp: none
    +        outputs: pull-requests
    ");
    assert!(
        scene
            .repo
            .check(CHECK)
            .summary
            .contains("Tue 5 Jan 2027, 09:00 (Europe/Berlin)")
    );
    assert_eq!(file_on_main(&scene), FILE);

    merge(&scene, 2).await;
    assert!(file_on_main(&scene).starts_with(&format!("{FILE}\r\n    stamp:\r\n        schedule")));
    scene.advance_to("2027-01-05T08:00:00Z").await;
    assert_eq!(scene.history().await, "stamp succeeded");
    assert_eq!(scene.repo.pull(3).files, ["stamp.txt"]);
}

#[tokio::test]
async fn the_first_loop_makes_the_file() {
    let scene = Scene::start_with(&[], |_| {}).await;
    scene.model.then([Act::say(STAMP)]);
    scene.ask("/loops new Stamp on Tuesdays").await;
    merge(&scene, 2).await;
    assert!(file_on_main(&scene).starts_with("loops:\n  stamp:\n"));
}

#[tokio::test]
async fn a_constraint_added_by_comment_reaches_the_next_prompt() {
    let scene = Scene::start(FILE).await;
    let rule = "Never touch vendor/: it's \"theirs\" # really.";
    let issue = scene.ask(&format!("/loops remember tidy {rule}")).await;
    assert_eq!(scene.model.requests().len(), 0);
    scene.say(issue, "/loops run tidy").await;
    assert!(
        !scene.model.requests()[0].mentions(rule),
        "not before the merge"
    );

    merge(&scene, 2).await;
    scene.say(issue, "/loops run tidy").await;
    assert!(scene.model.requests().last().unwrap().mentions(rule));
    assert!(
        scene
            .say(issue, &format!("/loops remember tidy {rule}"))
            .await
            .contains("says that already")
    );
}

#[tokio::test]
async fn an_edit_keeps_the_rest_and_a_deletion_purges_the_history() {
    let scene = Scene::start(FILE).await;
    scene.model.then([Act::say(
        "```yaml\ntidy:\n  prompt: Tidy up.\n  schedule: daily\n```",
    )]);
    let issue = scene.ask("/loops edit tidy Run it daily").await;
    merge(&scene, 2).await;
    assert_eq!(
        file_on_main(&scene),
        format!("{FILE}        schedule: daily\r\n")
    );

    scene.say(issue, "/loops run tidy").await;
    let run = scene.last_run().await.id;
    scene.say(issue, "/loops delete tidy").await;
    merge(&scene, 3).await;
    assert_eq!(
        file_on_main(&scene),
        "# Ours.\r\ntimezone: Europe/Berlin\r\nloops:\r\n"
    );
    assert!(scene.db().await.run(run).await.unwrap().is_none());
}

#[tokio::test]
async fn a_vague_wish_or_a_hopeless_draft_changes_nothing() {
    let scene = Scene::start(FILE).await;
    scene.model.then([
        Act::say("How often?"),
        Act::say("x: {schedule: biweekly, run: make}").forever(),
    ]);
    let issue = scene.ask("/loops new Tidy now and then").await;
    scene.say(issue, "/loops new Tidy biweekly").await;
    assert_snapshot!(scene.tidy(&scene.repo.show(issue)), @r"
    issue #1 by writer, open: Chores

    comment by writer :eyes:
    | /loops new Tidy now and then

    comment by loops[bot]
    | How often?
    |
    | Nothing was changed. Write the command again, with the answer in it.

    comment by writer :eyes:
    | /loops new Tidy biweekly

    comment by loops[bot]
    | The draft was still wrong after 2 repairs, so nothing was changed:
    |
    | ```text
    | error: `biweekly` can mean more than one schedule
    |  --> .loops.yml:6:19
    |   |
    | 6 |     x: {schedule: biweekly, run: make}
    |   |                   ^^^^^^^^
    |   |
    |   = help: write `every 2 weeks`, or name the days: `Mondays and Thursdays`
    | ```
    ");
    assert_eq!(
        (scene.repo.branches().len(), scene.model.requests().len()),
        (1, 4)
    );
}

#[tokio::test]
async fn fix_explains_and_proposes_an_edit_where_the_loop_is_the_cause() {
    let scene =
        Scene::start("loops:\n  gen:\n    run: 'echo no such target $((6 * 7)) >&2; exit 2'\n")
            .await;
    let issue = scene.ask("/loops run gen").await;
    let fix = format!("/loops fix {}", scene.last_run().await.id);
    scene.model.then([
        Act::say("The machine is at fault."),
        Act::say("The command is wrong.\n```yaml\ngen: {run: make}\n```"),
    ]);
    assert!(
        scene
            .say(issue, &fix)
            .await
            .starts_with("The machine is at fault.")
    );
    assert!(
        scene.model.requests()[0].mentions("no such target 42") && scene.repo.pulls().is_empty()
    );

    scene.repo.make_public();
    scene.settle().await;
    assert!(
        scene
            .say(issue, &fix)
            .await
            .starts_with("The command is wrong.")
    );
    assert!(
        !scene.model.requests()[1].mentions("no such target 42"),
        "a public answer must not draw on a private report"
    );
    assert!(scene.repo.pulls()[0].diff.contains("+    run: make"));
}

#[tokio::test]
async fn only_those_who_manage_a_loop_may_edit_it() {
    let scene = Scene::start("loops:\n  held:\n    prompt: x\n    managed-by: admins\n").await;
    let issue = scene.ask("/loops edit held Daily").await;
    scene.say(issue, "/loops remember held Be brief.").await;
    scene.say(issue, "/loops delete held").await;
    scene
        .repo
        .comment("reader", issue, "/loops new Stamp on Tuesdays");
    scene.settle().await;
    assert_eq!(
        (scene.repo.pulls().len(), scene.model.requests().len()),
        (0, 0)
    );

    scene
        .repo
        .comment("admin", issue, "/loops remember held Be brief.");
    scene.settle().await;
    assert!(
        scene
            .repo
            .check(CHECK)
            .summary
            .contains("Unless an admin merges this")
    );
}

#[tokio::test]
async fn drafting_counts_against_the_daily_ceiling() {
    let scene = Scene::start(FILE).await;
    scene.model.then([Act::say("How often?")]);
    let issue = scene.ask("/loops new Tidy").await;
    let service = scene.service();
    let repository = stored_repository(&scene).await;
    let used = service
        .store
        .read()
        .await
        .unwrap()
        .installation_spend(repository.installation_id, scene.clock.now())
        .await
        .unwrap();
    assert!(
        used.spent > Money::ZERO && used.held == Money::ZERO,
        "{used:?}"
    );

    let all = scene.settings.dollars_per_day;
    service
        .store
        .reserve_side_spend(&repository, all, all, scene.clock.now())
        .await
        .unwrap();
    assert!(
        scene
            .say(issue, "/loops new Tidy daily")
            .await
            .contains("ceiling of $100.00 a day")
    );
    assert_eq!(scene.model.requests().len(), 1);
}

#[tokio::test]
async fn a_lost_answer_from_github_opens_no_second_pull_request() {
    let scene = Scene::start(FILE).await;
    scene
        .github
        .on("POST */pulls")
        .after_effect()
        .fail(Fault::Status(502));
    let issue = scene.ask("/loops delete tidy").await;
    scene
        .advance_until(chrono::TimeDelta::seconds(5), async || {
            !scene.repo.replies(issue).is_empty()
        })
        .await;
    assert_eq!(scene.repo.pulls().len(), 1);
    assert!(last_reply(&scene, issue).contains("/pull/2"));
}

#[tokio::test]
async fn any_pull_request_on_the_file_is_previewed_against_where_it_branched() {
    let scene = Scene::start(FILE).await;
    let repo = &scene.repo;
    repo.push_to("writer", "other", &[("notes.txt", "x")]);
    repo.open_pull("writer", "other", "Notes", "");
    scene.settle().await;
    assert_eq!(repo.check_runs().len(), 0);

    repo.push_to(
        "writer",
        "wider",
        &[(
            ".loops.yml",
            &format!("{FILE}        network: all\r\n        mcp: tracker\r\n"),
        )],
    );
    repo.push(
        "writer",
        &[(
            ".loops.yml",
            &FILE.replace("loops:", "loops:\r\n    later: {run: make}"),
        )],
    );
    repo.open_pull("writer", "wider", "Wider", "");
    scene.settle().await;
    assert_snapshot!(scene.tidy(&repo.check(CHECK).summary), @r#"
    ### Changes `tidy`

    - What changes:
      - `network` goes from `none` to `all`
      - `mcp` goes from `all` to `["tracker"]`
    - When: only on request
    - Spend: Up to $5.00 each time that somebody runs it
    - New rights:
      - Network: reach any host on the internet

    `tidy` cannot run yet: No MCP server `tracker` is offered to acme/widgets. The operator can add it in loops.toml.
    "#);

    repo.push_to(
        "writer",
        "wider",
        &[(".loops.yml", &format!("{FILE}        netwrok: all\r\n"))],
    );
    scene.settle().await;
    let check = repo.check(CHECK);
    assert_eq!(
        (
            check.conclusion.as_deref(),
            &check.annotations[0]["start_line"]
        ),
        (Some("failure"), &6.into())
    );
}

#[tokio::test]
async fn a_broken_file_is_not_edited() {
    let scene = Scene::start(FILE).await;
    scene.repo.push(
        "writer",
        &[(".loops.yml", &format!("{FILE}        netwrok: all\r\n"))],
    );
    let issue = scene.ask("/loops remember tidy Be brief.").await;
    assert!(last_reply(&scene, issue).contains("correct `.loops.yml` first"));
    assert_eq!(scene.repo.pulls().len(), 0);
}

#[tokio::test]
async fn the_dashboard_drafts_and_previews_before_it_saves() {
    let scene = Scene::start(FILE).await;
    let service = scene.service();
    let repository = stored_repository(&scene).await;
    let writer = service.asker(&repository, "writer").await.unwrap();
    scene.model.then([Act::say(STAMP)]);
    let draft = service
        .suggest(
            &writer,
            &repository,
            Request::New {
                text: "Stamp".into(),
            },
        )
        .await
        .unwrap();
    let (stamp, preview) = service
        .preview_yaml(&repository, None, &draft.yaml.unwrap())
        .await
        .unwrap();
    assert_eq!(
        (
            stamp.timezone.name(),
            preview.title(),
            scene.github.writes().len()
        ),
        ("Europe/Berlin", "Adds stamp".into(), 0)
    );

    let yaml = service.loop_yaml(&repository, "TIDY").await.unwrap();
    let original = Original::new("tidy", &yaml);
    let yaml = yaml.replace("gently", "firmly");
    let reader = service.asker(&repository, "reader").await.unwrap();
    assert!(matches!(
        service
            .propose_yaml(&reader, &repository, Some(&original), &yaml, "a")
            .await,
        Err(ActionError::Forbidden(_))
    ));
    service
        .propose_yaml(&writer, &repository, Some(&original), &yaml, "b")
        .await
        .unwrap();
    merge(&scene, 1).await;
    assert_eq!(file_on_main(&scene), FILE.replace("gently", "firmly"));
}

#[tokio::test]
async fn a_retry_with_a_fresh_draft_proposes_what_it_previews() {
    let scene = Scene::start(FILE).await;
    let (service, repository) = (scene.service(), stored_repository(&scene).await);
    let writer = service.asker(&repository, "writer").await.unwrap();
    scene.model.then([
        Act::say(STAMP),
        Act::say(STAMP.replace("Tuesday", "Friday")),
    ]);
    scene.github.on("POST */pulls").fail(Fault::Status(502));
    let request = Request::New {
        text: "Stamp".into(),
    };
    let attempt = || service.author(&writer, &repository, request.clone(), "one");
    assert!(attempt().await.is_err());
    attempt().await.unwrap();

    let pull = scene.repo.pull(1);
    let file = scene.repo.file(&pull.head_sha, ".loops.yml").unwrap();
    assert!(
        pull.body.contains("every Friday") && file.contains("every Friday"),
        "{file}"
    );
}
