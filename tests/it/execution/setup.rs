//! `setup`, caches, secrets and `precheck`.

use loops::run::Stage;
use loops::settings::Offered;

use super::*;
use crate::support::model::Model;

const SECRET: &str = "registry-token-123456";

fn with_secret() -> Bench {
    let mut bench = Bench::new(&[(".gitignore", "deps\n")]);
    let offer = Offered {
        value: SECRET.into(),
        repos: vec!["acme/*".into()],
    };
    bench.settings.secrets.insert("TOKEN".into(), offer);
    bench
}

#[tokio::test]
async fn what_only_setup_changed_is_there_but_not_published() {
    for bench in both_ways(&[
        ("lock", "1\n"),
        ("both", "1\n"),
        ("gone", "1\n"),
        ("d/x", "1\n"),
    ]) {
        let keys = "setup: [echo 2 | tee lock both > made, rm -r gone d, touch ~/own /tmp/own]\nverify: test -e made -a ! -e gone";
        let proposal = bench.run(script(&bench, keys, "cat made; ls ~ /tmp | grep -c own || true; echo 3 >> both; touch lock made; mkdir d; touch d/y")).await;
        assert_done(&proposal);
        assert_eq!(
            bench.changed(&proposal, 0),
            [
                ("both".into(), Some("2\n3\n".into())),
                ("d/y".into(), Some("".into()))
            ]
        );
        assert_eq!(proposal.report, "2\n0");
        assert_holds(
            &proposal.notes[0],
            "`setup` changed `both`, `d/x`, `gone`, `lock`.",
        );
    }
}

#[tokio::test]
async fn a_failing_setup_names_its_command_and_stops_the_run() {
    let bench = Bench::new(&[]);
    let proposal = bench
        .run(script(
            &bench,
            "setup: ['true', echo no such package; exit 3, touch never]",
            "true",
        ))
        .await;
    assert_eq!(
        reason(&proposal),
        "the `setup` command `echo no such package; exit 3` exited with code 3:\nno such package"
    );
    assert_eq!(bench.host.stages(), [Stage::Checkout, Stage::Setup]);
}

#[tokio::test]
async fn caches_carry_what_setup_made_on_the_default_branch_and_nothing_of_the_agents() {
    for bench in both_ways(&[(".gitignore", "deps\n")]) {
        let keys = "cache: [deps, ~/.cache/tool]\nsetup: mkdir -p deps ~/.cache/tool; echo s | tee -a deps/log >> ~/.cache/tool/log";
        let counts = "cat deps/log ~/.cache/tool/log | wc -l; echo agent | tee -a deps/log >> ~/.cache/tool/log";
        for (on_default_branch, expected) in [(true, "2"), (true, "4"), (false, "6"), (false, "6")]
        {
            let mut job = script(&bench, keys, counts);
            job.checkout.on_default_branch = on_default_branch;
            assert_eq!(report(bench.run(job).await), expected);
        }
    }
}

#[tokio::test]
async fn a_cached_build_is_older_than_the_checkout() {
    let bench = Bench::new(&[("source", "1\n")]);
    let keys = "cache: built\nsetup: test built -nt source || echo again >> built";
    assert_eq!(output_of(&bench, keys, "wc -l < built").await, "1");
    assert_eq!(output_of(&bench, keys, "wc -l < built").await, "2");
}

#[tokio::test]
async fn a_link_in_a_cached_path_is_not_followed_on_the_host() {
    let bench = Bench::new(&[]);
    shell(
        bench.folder.path(),
        "mkdir -p private/tool; echo hidden > private/tool/file",
    );
    let keys = format!(
        "cache: [~/.cache/tool, deps/tool]\nsetup: for at in ~/.cache deps; do test -e $at/tool/file && exit 1; ln -s {}/private $at; done",
        bench.folder.path().display()
    );
    for _ in 0..2 {
        assert_eq!(
            output_of(
                &bench,
                &keys,
                "cat ~/.cache/tool/file deps/tool/file 2> /dev/null || echo none"
            )
            .await,
            "none"
        );
    }
}

#[tokio::test]
async fn secrets_reach_setup_alone_and_are_masked() {
    let bench = with_secret();
    let keys = "secrets: TOKEN\nsetup: echo $TOKEN | tee ~/.npmrc; echo ${#TOKEN} > deps";
    let shows = "cat deps; echo ${TOKEN-unset}; ls -A ~";
    assert_eq!(output_of(&bench, keys, shows).await, "21\nunset");
    assert!(bench.host.steps().iter().any(|step| step.title == "***"));

    let mut restricted = script(&bench, keys, shows);
    restricted.occasion.restricted = true;
    assert_eq!(report(bench.run(restricted).await), "0\nunset");

    let mut foreign = script(&bench, keys, shows);
    foreign.checkout.repository = "other/widgets".into();
    assert_holds(
        reason(&bench.run(foreign).await),
        "`TOKEN` is not offered to other/widgets",
    );
}

#[tokio::test]
async fn a_secret_that_setup_leaves_behind_fails_the_run_and_is_not_cached() {
    let bench = with_secret();
    let places = [
        ("deps/config", "deps/config"),
        ("~/.tool/auth", "~/.tool/auth"),
        (".git/config", ".git/config"),
    ];
    for (place, shown) in places {
        let keys = format!(
            "secrets: TOKEN\ncache: [deps, ~/.tool]\nsetup: mkdir deps ~/.tool; echo \"# $TOKEN\" >> {place}"
        );
        assert_holds(
            reason(&bench.run(script(&bench, &keys, "true")).await),
            &format!("left a secret in `{shown}`"),
        );
    }
}

#[tokio::test]
async fn a_change_that_adds_a_secret_is_neither_published_nor_kept() {
    let bench = with_secret();
    let proposal = bench
        .run(script(&bench, "", &format!("echo {SECRET} | tee config")))
        .await;
    assert_holds(reason(&proposal), "secrets into `config`");
    assert_eq!((proposal.pack.len(), proposal.report.as_str()), (0, "***"));

    bench.commit(&[("config", SECRET)]);
    assert_done(&bench.run(script(&bench, "", "echo >> config")).await);
}

#[tokio::test]
async fn precheck_decides_whether_the_model_is_called() {
    let (mut bench, model) = (Bench::new(&[]), Model::start([]).await);
    model.configure(&mut bench.settings);
    let run = |precheck: &str| {
        bench.run(bench.job(&format!(
            "prompt: Look.\nrequirements: auto\nprecheck: {precheck}"
        )))
    };
    assert_eq!(run("exit 1").await.outcome, Outcome::NotNeeded);
    assert_holds(
        reason(&run("echo broken; exit 2").await),
        "exited with code 2:\nbroken",
    );
    assert!(model.requests().is_empty());

    let proposal = bench
        .run(bench.job("prompt: Look.\nprecheck: touch scratch; echo three stale flags"))
        .await;
    assert_eq!(proposal.outcome, Outcome::NothingToDo);
    assert!(
        model.requests()[0].mentions("<untrusted-data source=\"precheck\">\nthree stale flags\n")
    );
}

#[tokio::test]
async fn a_private_folder_stays_private() {
    for bench in both_ways(&[(".gitignore", "data\n")]) {
        let keys = "cache: [data, ~/data]\nsetup: mkdir -p -m 700 data ~/data";
        for _ in 0..2 {
            assert_eq!(
                output_of(&bench, keys, "stat -c %a data ~/data").await,
                "700\n700"
            );
        }
    }
}
