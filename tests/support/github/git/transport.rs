//! Git's smart HTTP. The `git` program serves fetches. Pushes are read here, so that they meet the
//! same rules as the API and are refused in GitHub's words.

use std::io::Write;
use std::process::Stdio;

use git2::Oid;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;

use super::Refusal;
use crate::support::github::auth::{self, Caller};
use crate::support::github::call::{Answer, Call, Reply, not_found};
use crate::support::github::repository::Repository;
use crate::support::github::routes::{Route, plain};
use crate::support::github::world::World;

pub const TRANSPORT: &[Route] = &[
    plain("GET /{owner}/{repo}/info/refs", admit),
    plain("POST /{owner}/{repo}/git-upload-pack", admit),
    plain("POST /{owner}/{repo}/git-receive-pack", admit),
];

fn service(call: &Call) -> &str {
    call.query("service")
        .unwrap_or_else(|| call.path.rsplit('/').next().unwrap())
}

fn admit(world: &mut World, call: &Call) -> Answer {
    let level = if service(call) == "git-receive-pack" {
        "write"
    } else {
        "read"
    };
    auth::authorize(world, call, "contents", level)?;
    Ok(Reply::empty(200))
}

pub async fn serve(world: &Mutex<World>, route: &Route, call: &mut Call) -> Answer {
    let path = {
        let mut world = world.lock();
        let name = format!("{}/{}", call.param("owner"), call.param("repo"));
        call.repository = world
            .find_repository(name.trim_end_matches(".git"))
            .map_or(0, |it| it.0);
        let admitted = auth::identify(&mut world, call).and_then(|()| route.run(&mut world, call));
        admitted.map_err(|refusal| match (&call.caller, refusal.status) {
            (_, 403) => Reply::text("Write access to repository not granted.\n").with_status(403),
            (Caller::Token(_), _) => Reply::text("Repository not found.\n").with_status(404),
            _ => Reply::text("Invalid username or token.\n")
                .with_status(401)
                .with_header("www-authenticate", "Basic realm=\"GitHub\""),
        })?;
        if call.path.ends_with("/git-receive-pack") {
            let answer = receive(world.repository(call.repository), call);
            world.announce(call.repository);
            return answer;
        }
        world.repository(call.repository).path.clone()
    };

    let (tail, kind) = match call.is_read() {
        true => ("info/refs", "advertisement"),
        false => (service(call), "result"),
    };
    let settings = [
        "http.receivepack=true",
        "transfer.hideRefs=refs/forks",
        "uploadpack.allowAnySHA1InWant=true",
        "uploadpack.allowFilter=true",
    ];
    let mut git = tokio::process::Command::new("git")
        .args(settings.into_iter().flat_map(|setting| ["-c", setting]))
        .arg("http-backend")
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_PROJECT_ROOT", path)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("PATH_INFO", format!("/{tail}"))
        .env("REQUEST_METHOD", &call.method)
        .env("QUERY_STRING", format!("service={}", service(call)))
        .env(
            "CONTENT_TYPE",
            call.header("content-type").unwrap_or_default(),
        )
        .env(
            "HTTP_CONTENT_ENCODING",
            call.header("content-encoding").unwrap_or_default(),
        )
        .env(
            "HTTP_GIT_PROTOCOL",
            call.header("git-protocol").unwrap_or_default(),
        )
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("the stand-in needs the `git` program");
    let (mut input, request) = (git.stdin.take().unwrap(), call.raw.clone());
    let feed = async move { input.write_all(&request).await };
    let mut output = tokio::join!(feed, git.wait_with_output()).1.unwrap().stdout;
    let head = output
        .windows(4)
        .position(|it| it == b"\r\n\r\n")
        .ok_or_else(not_found)?;
    let media_type = format!("application/x-{}-{kind}", service(call));
    Ok(Reply::bytes(&media_type, output.split_off(head + 4)))
}

fn receive(repository: &mut Repository, call: &Call) -> Answer {
    let (commands, pack) = packets(&call.raw).ok_or_else(|| Reply::empty(400))?;
    let has_objects = pack.get(8..12).is_some_and(|count| count != [0; 4]);
    if has_objects {
        let git = repository.git();
        let objects = git.odb()?;
        let mut writer = objects.packwriter()?;
        writer.write_all(pack).map_err(|_| Reply::empty(400))?;
        writer.commit()?;
    }

    let (mut remarks, mut report) = (String::new(), packet("unpack ok\n"));
    for command in commands.iter().filter(|it| !it.starts_with("shallow ")) {
        let words: Vec<_> = command.split(['\0', '\n', ' ']).collect();
        let id = |text: &str| Oid::from_str(text).ok().filter(|id| !id.is_zero());
        let (old, new, name) = (id(words[0]), id(words[1]), words[2]);
        report += &packet(
            &match update(repository, call, name, old, new, &mut remarks) {
                Ok(()) => format!("ok {name}\n"),
                Err(reason) => format!("ng {name} {reason}\n"),
            },
        );
    }
    report += "0000";
    let body = match commands.iter().any(|command| command.contains("side-band")) {
        // The `git` program sends an empty request first when its pack is large.
        _ if commands.is_empty() => String::new(),
        true if remarks.is_empty() => packet(&format!("\x01{report}")) + "0000",
        true => packet(&format!("\x02{remarks}")) + &packet(&format!("\x01{report}")) + "0000",
        false => report,
    };
    Ok(Reply::bytes("application/x-git-receive-pack-result", body))
}

fn update(
    repository: &mut Repository,
    call: &Call,
    name: &str,
    old: Option<Oid>,
    new: Option<Oid>,
    remarks: &mut String,
) -> Result<(), String> {
    match repository.target(name) {
        present if present == old && repository.has_room_for(name) => {}
        Some(present) => {
            let expected = old.map_or("0".repeat(40), |old| old.to_string());
            return Err(format!(
                "cannot lock ref '{name}': is at {present} but expected {expected}"
            ));
        }
        None => {
            return Err(format!(
                "cannot lock ref '{name}': unable to resolve reference"
            ));
        }
    }
    if new.is_some_and(|new| repository.git().find_object(new, None).is_err()) {
        return Err("missing necessary objects".to_owned());
    }
    match repository.refusal(&call.caller, name, new) {
        Some(Refusal::Hidden) => Err("deny updating a hidden ref".to_owned()),
        Some(Refusal::Workflow(path)) => Err(format!(
            "refusing to allow a GitHub App to create or update workflow `{path}` without `workflows` permission"
        )),
        Some(Refusal::Rule(rule)) => {
            *remarks += &format!(
                "error: GH013: Repository rule violations found for {name}.\n\n- {rule}\n"
            );
            Err("push declined due to repository rule violations".to_owned())
        }
        None => {
            repository.move_ref(&call.actor, name, new);
            Ok(())
        }
    }
}

fn packet(text: &str) -> String {
    format!("{:04x}{text}", text.len() + 4)
}

/// The packets up to the first flush, and what follows it.
fn packets(mut bytes: &[u8]) -> Option<(Vec<String>, &[u8])> {
    let mut lines = Vec::new();
    loop {
        let length = usize::from_str_radix(str::from_utf8(bytes.get(..4)?).ok()?, 16).ok()?;
        if length == 0 {
            return Some((lines, &bytes[4..]));
        }
        lines.push(String::from_utf8_lossy(bytes.get(4..length)?).into_owned());
        bytes = &bytes[length..];
    }
}
