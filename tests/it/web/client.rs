//! The GitHub client against the stand-in: credentials, limits, retries and addresses.

use std::time::Duration;

use chrono::TimeDelta;
use loops::clock::Clock;
use loops::github::{self, Access, Error, FileAt, query, segment, segments};
use loops::settings::Settings;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::support::github::{Fault, GitHub, Options, Repo};

struct Wire {
    github: GitHub,
    widgets: Repo,
    clock: Clock,
    app: github::GitHub,
    client: github::Repo,
}

impl Wire {
    fn new() -> Self {
        Self::with(Options::default(), Duration::ZERO)
    }

    fn with(options: Options, write_interval: Duration) -> Self {
        let clock = options.clock.clone();
        let github = GitHub::with(options);
        let widgets = github.create_repo("acme/widgets");
        let installation = github.install("acme");
        let mut settings = Settings::new("unused".into());
        github.configure(&mut settings);
        settings.write_interval = write_interval;
        let app = github::GitHub::anonymous(&settings, clock.clone())
            .as_app(&github.credentials())
            .unwrap();
        let client = app.repo(installation as i64, widgets.id as i64, "acme/widgets");
        Self {
            github,
            widgets,
            clock,
            app,
            client,
        }
    }

    async fn open_issue(&self) -> github::Result<Value> {
        self.client.post("issues", &json!({"title": "Hello"})).await
    }

    fn calls(&self, part: &str) -> usize {
        self.github
            .requests()
            .iter()
            .filter(|request| request.path.contains(part))
            .count()
    }
}

#[tokio::test]
async fn one_token_serves_until_it_nears_its_end_or_is_refused() {
    let wire = Wire::new();
    tokio::try_join!(
        wire.client.details(),
        wire.client.details(),
        wire.client.details()
    )
    .unwrap();
    assert_eq!(wire.calls("access_tokens"), 1);

    wire.clock.advance(TimeDelta::minutes(55));
    wire.client.details().await.unwrap();
    assert_eq!(wire.calls("access_tokens"), 2);

    wire.github.expire_tokens();
    wire.open_issue().await.unwrap();
    assert_eq!(
        (wire.calls("access_tokens"), wire.widgets.issues().len()),
        (3, 1)
    );
}

#[tokio::test]
async fn a_new_token_that_is_refused_at_first_is_waited_for() {
    let wire = Wire::new();
    wire.github.set(|it| it.token_refusals = 2);
    assert_eq!(
        wire.client.details().await.unwrap().full_name,
        "acme/widgets"
    );
}

#[tokio::test]
async fn a_token_reaches_one_repository_and_the_read_token_cannot_write() {
    let wire = Wire::new();
    wire.github.create_repo("acme/secrets");
    assert_eq!(
        wire.client.get::<Value>("/repos/acme/secrets").await,
        Err(Error::NotFound)
    );

    let token = wire.client.read_token().await.unwrap();
    assert_ne!(
        token.expose_secret(),
        wire.client.write_token().await.unwrap().expose_secret()
    );
    let reader = wire.app.with_token(token).repo(0, 0, "acme/widgets");
    assert!(reader.branch_head("main").await.unwrap().is_some());
    let refused = reader
        .post::<Value>("issues", &json!({"title": "No"}))
        .await
        .unwrap_err();
    assert!(refused.says(403, "not accessible"), "{refused}");
}

#[tokio::test]
async fn a_wrong_clock_is_corrected_either_way() {
    for hours in [-3, 3] {
        let wire = Wire::new();
        wire.github.skew_clock(TimeDelta::hours(hours));
        wire.client.details().await.unwrap();
        wire.client.details().await.unwrap();
        assert_eq!(
            wire.calls("access_tokens"),
            2,
            "one refusal and one token, at {hours} hours"
        );
    }
}

#[tokio::test]
async fn a_read_is_tried_again_and_a_write_never() {
    for fault in [Fault::Status(502), Fault::Disconnect, Fault::CutOff] {
        let wire = Wire::new();
        wire.github.on("GET /repositories/*").fail(fault.clone());
        assert!(wire.client.details().await.is_ok(), "{fault:?}");

        wire.github
            .on("POST */issues")
            .after_effect()
            .fail(fault.clone());
        let error = wire.open_issue().await.unwrap_err();
        assert!(
            matches!(
                error,
                Error::Unavailable {
                    may_have_happened: true,
                    ..
                }
            ),
            "{fault:?}: {error}"
        );
        assert_eq!(wire.widgets.issues().len(), 1);
    }
}

#[tokio::test]
async fn nothing_is_sent_until_a_rate_limit_has_passed() {
    let limits = [
        (
            Fault::PrimaryLimit {
                status: 403,
                seconds: 900,
            },
            900,
        ),
        (
            Fault::PrimaryLimit {
                status: 429,
                seconds: 900,
            },
            900,
        ),
        (
            Fault::SecondaryLimit {
                status: 403,
                retry_after: Some(300),
            },
            300,
        ),
        (
            Fault::SecondaryLimit {
                status: 403,
                retry_after: None,
            },
            60,
        ),
        (
            Fault::SecondaryLimit {
                status: 429,
                retry_after: None,
            },
            60,
        ),
    ];
    for (fault, seconds) in limits {
        let wire = Wire::new();
        wire.github.on("POST */issues").fail(fault.clone());
        let before = wire.clock.now() - TimeDelta::seconds(1);
        let Err(Error::RateLimited { until }) = wire.open_issue().await else {
            panic!("{fault:?}")
        };
        assert!(
            (before..=wire.clock.now()).contains(&(until - TimeDelta::seconds(seconds))),
            "{fault:?}"
        );
        assert!(wire.client.limit_is_near());
        assert_eq!(wire.open_issue().await, Err(Error::RateLimited { until }));
        assert_eq!(wire.calls("/issues"), 1);

        wire.clock.set(until);
        wire.open_issue().await.unwrap();
    }
}

#[tokio::test]
async fn a_second_write_waits_its_turn_and_reads_do_not() {
    let wire = Wire::with(Options::default(), Duration::from_secs(3600));
    wire.open_issue().await.unwrap();
    tokio::select! {
        biased;
        _ = wire.open_issue() => panic!("it did not wait"),
        read = async { wire.client.details().await.and(wire.client.details().await) } => drop(read.unwrap()),
    }
    assert_eq!(wire.calls("/issues"), 1);
}

#[tokio::test]
async fn a_renamed_repository_is_followed_under_an_enterprise_path() {
    let wire = Wire::with(
        Options {
            enterprise: true,
            ..Options::default()
        },
        Duration::ZERO,
    );
    wire.widgets.rename("gadgets");
    wire.open_issue().await.unwrap();
    assert_eq!(
        wire.client.list::<Value>("issues", 10).await.unwrap().len(),
        1
    );

    wire.github.create_repo("acme/widgets").make_public();
    assert_eq!(
        wire.client.details().await.unwrap().full_name,
        "acme/gadgets"
    );
}

#[tokio::test]
async fn lists_are_read_page_by_page_and_no_further_than_needed() {
    let wire = Wire::new();
    for number in 0..5 {
        wire.widgets.open_issue("writer", "One more", "");
        wire.github.create_repo(&format!("acme/more-{number}"));
    }
    wire.github.set(|it| it.page_size = 2);
    wire.github.forget_requests();
    assert_eq!(
        wire.client.list::<Value>("issues", 3).await.unwrap().len(),
        3
    );
    assert_eq!(wire.calls("/issues"), 2);
    assert_eq!(
        wire.app
            .repositories(wire.client.installation_id())
            .await
            .unwrap()
            .len(),
        6
    );
}

#[tokio::test]
async fn a_suspended_or_removed_installation_is_told_apart() {
    let wire = Wire::new();
    wire.client.details().await.unwrap();
    wire.github.suspend("acme");
    assert_eq!(wire.client.details().await, Err(Error::Suspended));
    wire.github.uninstall("acme");
    assert_eq!(wire.client.details().await, Err(Error::InstallationGone));
}

#[tokio::test]
async fn a_file_is_found_too_large_or_absent() {
    let wire = Wire::new();
    wire.widgets
        .push_to("writer", "odd/na#me", &[("a b/ü?.txt", "text\n")]);
    let file = async |path, limit| wire.client.file(path, "odd/na#me", limit).await.unwrap();
    assert_eq!(file("a b/ü?.txt", 5).await, FileAt::Found(b"text\n".into()));
    assert_eq!(file("a b/ü?.txt", 4).await, FileAt::TooLarge);
    for absent in ["a b", "nothing", "../../secrets/contents/README.md"] {
        assert_eq!(file(absent, 5).await, FileAt::Absent);
    }
    assert_eq!(wire.calls("secrets"), 0);

    let empty = wire.github.create_empty_repo("acme/empty");
    let empty = wire
        .app
        .repo(wire.client.installation_id(), empty.id as i64, "acme/empty");
    assert_eq!(empty.branch_head("main").await, Ok(None));
    assert_eq!(empty.file("README.md", "main", 5).await, Ok(FileAt::Absent));
}

#[tokio::test]
async fn access_and_teams_are_githubs_word() {
    let wire = Wire::new();
    for (login, access) in [
        ("admin", Access::Admin),
        ("writer", Access::Write),
        ("reader", Access::Read),
        ("stranger", Access::None),
    ] {
        assert_eq!(wire.client.access(login).await, Ok(access));
    }
    wire.github.join_team("acme/core", "writer");
    wire.github.invite_to_team("acme/core", "reader");
    for (login, member) in [("writer", true), ("reader", false), ("admin", false)] {
        assert_eq!(
            wire.client.is_team_member("acme", "core", login).await,
            Ok(member)
        );
    }
}

#[test]
fn text_stays_within_its_part_of_an_address() {
    assert_eq!(segment("a/b?c#d%"), "a%2Fb%3Fc%23d%25");
    assert_eq!(segments("fix/a b"), "fix/a%20b");
    assert_eq!(
        query("issues?state=all", &[("labels", "a&b=c+")]),
        "issues?state=all&labels=a%26b%3Dc%2B"
    );
}
