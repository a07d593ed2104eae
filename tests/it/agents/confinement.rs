//! What a sandbox can see and reach.

use loops::sandbox::{self, Bind, Command};

use super::rig::Rig;

#[tokio::test]
async fn it_is_an_ordinary_user_on_a_read_only_system_without_a_network() {
    let script = "id -un; hostname; pwd; grep CapEff /proc/self/status
        tail -n +3 /proc/net/dev | cut -d: -f1 | grep -vE 'tunl|sit|gre|erspan|vti|tnl' | xargs
        for folder in / /usr /etc /dev /run/loops; do test ! -w $folder; done
        if unshare --user true; then exit 1; fi
        touch file ~/file /tmp/file; loops --version | cut -d' ' -f1";
    assert_eq!(
        Rig::new().output(script).await,
        "agent\nloops\n/workspace\nCapEff:\t0000000000000000\nlo\nloops\n"
    );
}

#[tokio::test]
async fn nothing_of_the_hosts_environment_or_processes_shows() {
    let script = "env; cat /proc/[0-9]*/{environ,cmdline} || true; ls /proc/self/fd | xargs";
    let seen = Rig::new().output(script).await;
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok());
    assert!(!seen.contains("CARGO_MANIFEST_DIR"), "{seen}");
    assert!(seen.ends_with("0 1 2 3\n"), "{seen}");
}

#[tokio::test]
async fn the_first_process_can_be_neither_killed_nor_spoken_for() {
    let script = "kill -KILL 1; kill -STOP 1; if echo forged > /proc/1/fd/1; then exit 1; fi";
    Rig::new().output(script).await;
}

#[tokio::test]
async fn the_data_folder_and_settings_stay_hidden_inside_a_tool_folder() {
    let mut rig = Rig::new();
    rig.write_program("tools/bin/greet", "#!/bin/sh\necho hello");
    rig.write("tools/data/loops.db", "secret");
    rig.write("tools/.npmrc", "secret");
    let settings = rig.write("tools/loops.toml", "secret");
    std::os::unix::fs::symlink(rig.path("tools"), rig.path("alias")).unwrap();
    rig.spec.machine.tools = vec![rig.path("tools"), rig.path("alias")];
    rig.spec.machine.hidden = vec![rig.path("alias/data"), settings];
    let script = format!("greet; grep -r secret {} || true", rig.path("").display());
    assert_eq!(rig.output(&script).await, "hello\n");
}

#[tokio::test]
async fn toolchains_are_found_in_the_operators_home_without_their_credentials() {
    let mut rig = Rig::new();
    for (program, says) in [
        (".cargo/bin/rustup", "$RUSTUP_HOME"),
        (".pyenv/shims/python", "$PYENV_ROOT"),
        (".nvm/versions/node/v20.9.0/bin/node", "20.9"),
        (".nvm/versions/node/v20.11.1/bin/node", "20.11"),
        (".nvm/versions/node/v22.0.0/bin/node", "22.0"),
    ] {
        rig.write_program(&format!("me/{program}"), &format!("#!/bin/sh\necho {says}"));
    }
    rig.write("me/.rustup/settings.toml", "");
    rig.write("me/.nvm/alias/default", "20\n");
    for file in [
        ".cargo/credentials.toml",
        ".cargo/config.toml",
        ".nvm/.npmrc",
        ".nvm/versions/node/v22.0.0/etc/npmrc",
        ".pyenv/versions/3.13.0/pip.conf",
        ".pyenv/.git/config",
        ".ssh/id_ed25519",
        "bin/deploy",
    ] {
        rig.write(&format!("me/{file}"), "secret");
    }
    let home = rig.path("me");
    rig.spec.machine.path.insert(0, home.join("bin"));
    rig.spec.machine.path.insert(0, home.join(".cargo/bin"));
    rig.spec.machine.home = Some(home.clone());

    let home = home.display();
    let script = format!("rustup; python; node; grep -r secret {home} || true");
    let expected = format!("{home}/.rustup\n{home}/.pyenv\n20.11\n");
    assert_eq!(rig.output(&script).await, expected);

    let chosen = rig.path("me/.nvm/versions/node/v22.0.0/bin");
    rig.spec.machine.path.insert(0, chosen);
    assert_eq!(rig.output("node").await, "22.0\n");
}

#[tokio::test]
async fn an_installation_on_the_path_keeps_its_credentials_inside_a_shown_folder() {
    let mut rig = Rig::new();
    rig.write_program("local/cargo/bin/tool", "#!/bin/sh\necho ran");
    rig.write("local/cargo/credentials.toml", "secret");
    let local = rig.path("local");
    rig.spec.machine.path.push(local.join("cargo/bin"));
    rig.spec.machine.tools.push(local.clone());
    let script = format!("tool; grep -r secret {} || true", local.display());
    assert_eq!(rig.output(&script).await, "ran\n");
}

#[tokio::test]
async fn a_link_left_by_one_command_cannot_steer_the_next_ones_mounts() {
    let mut rig = Rig::new();
    rig.output("ln -s /somewhere ~/.cache").await;
    rig.write("cache/file", "");
    let bind = Bind::read_only(rig.path("cache"), "/home/agent/.cache/pip");
    rig.spec.binds.push(bind);
    let refused = sandbox::run(&rig.spec, Command::shell("true"), |_, _| {}).await;
    assert!(refused.unwrap_err().to_string().contains("symbolic link"));
}
