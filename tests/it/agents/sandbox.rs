//! Running commands in a sandbox.

use loops::sandbox::{self, Bind, Command, Ending, Event, Service, Stream, WorkTree};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::rig::{Rig, is_locked};

#[tokio::test]
async fn a_command_gets_its_input_and_gives_its_output_and_code() {
    let mut rig = Rig::new();
    rig.spec.env.insert("GREETING".into(), "hé llo".into());
    let mut command = Command::shell(r"cat - ~/a/b; echo $GREETING >&2; printf 'x\xffy'; exit 3");
    command.stdin = Some("in\r\n".into());
    let file = "/home/agent/a/b".into();
    command.files.insert(file, "file\n".into());
    let mut errors = Vec::new();
    let finished = sandbox::run(&rig.spec, command, |stream, line| {
        errors.extend((stream == Stream::Stderr).then(|| line.to_owned()));
    });
    let finished = finished.await.unwrap();
    assert_eq!(finished.ending, Ending::Exited(3));
    assert_eq!(finished.stdout, "in\nfile\nx\u{fffd}y\n");
    assert_eq!(errors, ["hé llo"]);
    assert_eq!(rig.run("kill -9 $$").await.ending, Ending::Exited(137));
    assert_eq!(rig.run("false | true").await.ending, Ending::Exited(1));
}

#[tokio::test]
async fn only_the_end_of_a_long_output_is_kept() {
    let output = Rig::new().output("seq 100000 200000").await;
    assert!(output.len() <= 64 << 10 && output.ends_with("\n200000\n"));
    assert!(output.lines().all(|line| line.len() == 6));
}

const DAEMON: &str = "exec 9>lock; flock 9; setsid sleep 1000 &";

#[tokio::test]
async fn what_a_command_leaves_running_is_dead_when_it_has_ended() {
    let rig = Rig::new();
    rig.output(DAEMON).await;
    assert!(!is_locked(&rig.path("tree/lock")));
}

#[tokio::test]
async fn dropping_a_sandbox_kills_all_in_it() {
    let rig = Rig::new();
    let command = Command::shell(&format!("trap '' TERM HUP; {DAEMON} echo up; wait"));
    let mut running = sandbox::start(&rig.spec, command).await.unwrap();
    let first = running.next().await.unwrap();
    assert_eq!(first, Event::Line(Stream::Stdout, "up".into()));
    assert!(is_locked(&rig.path("tree/lock")));
    drop(running);
    assert!(!is_locked(&rig.path("tree/lock")));
}

#[tokio::test]
async fn an_overlay_stacks_its_layers_and_changes_only_the_top_one() {
    let mut rig = Rig::new();
    for name in ["kept", "gone", "both", "folder/old"] {
        rig.write(&format!("a:b,c\\d/{name}"), "base\n");
    }
    rig.write("middle/both", "middle\n");
    rig.spec.work_tree = WorkTree::Overlay {
        lower: vec![rig.path("a:b,c\\d"), rig.path("middle")],
        upper: rig.path("upper"),
        work: rig.path("work"),
    };
    let script = "cat kept both; rm -r gone folder; mkdir folder new; echo more >> kept";
    assert_eq!(rig.output(script).await, "base\nmiddle\n");
    assert_eq!(
        rig.output("echo * folder/*").await,
        "both folder kept new folder/*\n"
    );

    assert_eq!(rig.read("a:b,c\\d/kept"), "base\n");
    assert_eq!(rig.read("upper/kept"), "base\nmore\n");
    let is_whiteout = |name| {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};
        let entry = rig.path(name).symlink_metadata().unwrap();
        entry.file_type().is_char_device() && entry.rdev() == 0
    };
    assert!(is_whiteout("upper/gone"));
    assert!(!is_whiteout("upper/kept"));
    assert!(sandbox::is_opaque(&rig.path("upper/folder")));
    assert!(!sandbox::is_opaque(&rig.path("middle")));
}

#[tokio::test]
async fn binds_are_read_only() {
    let mut rig = Rig::new();
    rig.write("given/file", "given\n");
    rig.spec.binds = vec![Bind::read_only(rig.path("given"), "/given")];
    assert_eq!(
        rig.output("! touch /given/new 2> /dev/null && cat /given/file")
            .await,
        "given\n"
    );
}

#[tokio::test]
async fn the_loopback_port_leads_to_the_gateway() {
    let mut rig = Rig::new();
    let (connections, mut gateway) = tokio::sync::mpsc::channel(1);
    rig.spec.gateway = Some(connections);
    let answer = async {
        let mut connection = gateway.recv().await.unwrap();
        assert_eq!(connection.read_u8().await.unwrap(), b'?');
        connection.write_all(b"yes\n").await.unwrap();
    };
    let script = "exec 3<>/dev/tcp/127.0.0.1/8787; printf ? >&3; cat <&3; echo $https_proxy";
    let (output, ()) = tokio::join!(rig.output(script), answer);
    assert_eq!(output, "yes\nhttp://127.0.0.1:8787\n");

    // Nothing keeps the port of a sandbox that has ended.
    drop(rig);
    assert!(gateway.recv().await.is_none());
}

fn service(run: &str, ready: &str) -> Vec<Service> {
    vec![Service {
        name: "db".into(),
        run: run.into(),
        ready: Some(ready.into()),
    }]
}

#[tokio::test]
async fn a_service_is_ready_before_the_command_and_is_asked_to_stop_after_it() {
    let mut rig = Rig::new();
    let run = "trap 'echo clean > stopped; exit' TERM; until test -e asked; do :; done; \
               echo noise; echo up > state; sleep 1000 & wait";
    rig.spec.services = service(run, "touch asked; test -s state");
    assert_eq!(rig.output("cat state").await, "up\n");
    assert_eq!(rig.read("tree/stopped"), "clean\n");
}

#[tokio::test]
async fn a_service_that_fails_is_named_with_its_output() {
    let mut rig = Rig::new();
    rig.spec.services = service("echo no such port >&2; exit 4", "false");
    assert_eq!(
        rig.run("true").await.ending.to_string(),
        "did not start: the service `db` exited with code 4 before it was ready\nno such port\n"
    );
}

#[tokio::test]
async fn the_probe_finds_overlays_and_leaves_nothing() {
    let rig = Rig::new();
    let abilities = sandbox::probe(&rig.spec.machine, &rig.path("probed")).await;
    assert!(abilities.unwrap().overlay);
    assert_eq!(rig.path("probed").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_probe_says_how_to_fix_the_machine() {
    let mut rig = Rig::new();
    rig.spec.machine.path = vec![rig.path("bin")];
    let problem = async || {
        let result = sandbox::probe(&rig.spec.machine, &rig.path("probed")).await;
        result.unwrap_err().to_string()
    };
    assert!(problem().await.contains("apt install bubblewrap"));

    let refusal = "bwrap: setting up uid map: Permission denied";
    let script = format!("#!/bin/sh\necho '{refusal}' >&2; exit 1");
    rig.write_program("bin/bwrap", &script);
    let problem = problem().await;
    assert!(problem.contains(refusal), "{problem}");
    assert!(problem.contains("Allow unprivileged user namespaces"));
}

#[tokio::test]
async fn a_runs_folders_are_removed_whatever_their_modes_and_depth() {
    let rig = Rig::new();
    let outside = rig.write("outside/file", "stays");
    let script = format!(
        "ln -s {} link; mkdir -p closed/in; chmod 0 closed/in closed
         part=$(printf 'deep/%.0s' {{1..100}}); for i in {{1..12}}; do mkdir -p $part; cd -P $part; done",
        rig.path("outside").display()
    );
    rig.output(&script).await;
    sandbox::remove(&rig.path("tree")).unwrap();
    assert!(!rig.path("tree").exists() && outside.exists());
    sandbox::remove(&rig.path("tree")).unwrap();
}
