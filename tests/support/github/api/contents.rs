//! Files by path.

use std::path::Path;

use base64::prelude::*;
use git2::Oid;

use super::git_data::{wrapped_base64, write_ref};
use super::prelude::*;

pub const ROUTES: &[Route] = &[
    repo("GET contents/{path}", "contents", get),
    repo("PUT contents/{path}", "contents", put),
];

/// The mode and the object at `path`.
fn entry(repository: &Repository, commit: Oid, path: &str) -> Option<(i32, Oid)> {
    let (git, root) = (repository.git(), repository.tree_of(commit));
    if path.is_empty() {
        return Some((0o040_000, root));
    }
    let entry = git.find_tree(root).ok()?.get_path(Path::new(path)).ok()?;
    Some((entry.filemode(), entry.id()))
}

fn entry_json(git: &git2::Repository, path: &str, (mode, id): (i32, Oid)) -> Value {
    json!({
        "type": match mode {
            0o040_000 => "dir",
            0o120_000 => "symlink",
            0o160_000 => "submodule",
            _ => "file",
        },
        "name": path.rsplit('/').next(),
        "path": path,
        "sha": id.to_string(),
        "size": git.find_blob(id).map_or(0, |blob| blob.size()),
    })
}

fn get(repository: &mut Repository, call: &Call) -> Answer {
    let (path, revision) = (call.param("path"), call.query("ref").unwrap_or("HEAD"));
    let commit = repository
        .resolve(revision)
        .ok_or_else(|| match repository.is_empty() {
            true => Reply::error(404, "This repository is empty."),
            false => Reply::error(404, &format!("No commit found for the ref {revision}")),
        })?;
    let git = repository.git();
    let (mode, id) = entry(repository, commit, path).ok_or_else(not_found)?;
    let summary = entry_json(&git, path, (mode, id));
    if let Ok(folder) = git.find_tree(id) {
        let listed = folder.iter().map(|it| {
            let path = format!("{path}/{}", it.name().unwrap_or_default());
            entry_json(&git, path.trim_start_matches('/'), (it.filemode(), it.id()))
        });
        return ok(listed.collect());
    }
    let Ok(blob) = git.find_blob(id) else {
        return ok(summary);
    };
    let more = match blob.content() {
        bytes if call.accepts("raw") => {
            return Ok(Reply::bytes("application/vnd.github.raw", bytes));
        }
        bytes if mode == 0o120_000 => json!({"target": String::from_utf8_lossy(bytes)}),
        bytes if bytes.len() > 1 << 20 => json!({"encoding": "none", "content": ""}),
        bytes => json!({"encoding": "base64", "content": wrapped_base64(bytes)}),
    };
    ok(merged(summary, more))
}

fn put(repository: &mut Repository, call: &Call) -> Answer {
    let path = call.param("path");
    let branch = call.text("branch").unwrap_or(&repository.default_branch);
    let name = repository.ref_of(branch);
    let parent = repository.target(&name);
    if parent.is_none() && !repository.is_empty() {
        return Err(Reply::error(404, &format!("Branch {branch} not found")));
    }
    let old = parent.and_then(|parent| entry(repository, parent, path));
    if let Some((_, id)) = old {
        let sha = call.required("sha")?;
        if sha != id.to_string() {
            return Err(Reply::error(409, &format!("{path} does not match {sha}")));
        }
    }
    let bytes = BASE64_STANDARD.decode(call.required("content")?.replace('\n', ""));
    let bytes = bytes.map_err(|_| Reply::error(422, "content is not valid Base64"))?;

    let git = repository.git();
    let (mode, blob) = (old.map_or(0o100_644, |old| old.0), git.blob(&bytes)?);
    let entries = [(path.to_owned(), Some((mode.cast_unsigned(), blob)))];
    let tree = repository.write_tree(parent.map(|it| repository.tree_of(it)), &entries)?;
    let commit = repository.commit_for(call, tree, parent.as_slice())?;
    write_ref(repository, call, &name, Some(commit))?;
    let body = json!({
        "content": entry_json(&git, path, (mode, blob)),
        "commit": repository.git_commit_json(commit),
    });
    Ok(Reply::json(old.map_or(201, |_| 200), body))
}
