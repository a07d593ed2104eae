//! Blobs, trees, commits and refs.

use base64::prelude::*;
use git2::{Oid, Signature, TreeWalkMode, TreeWalkResult};

use super::prelude::*;
use crate::support::github::git::{Entry, Refusal};

pub const ROUTES: &[Route] = &[
    repo("POST git/blobs", "contents", create_blob),
    repo("GET git/blobs/{file_sha}", "contents", blob),
    repo("POST git/trees", "contents", create_tree),
    repo("GET git/trees/{tree_sha}", "contents", tree),
    repo("POST git/commits", "contents", create_commit),
    repo("GET git/commits/{commit_sha}", "contents", commit),
    repo("GET git/ref/{ref}", "contents", get_ref),
    repo("GET git/matching-refs/{ref}", "contents", matching_refs),
    repo("POST git/refs", "contents", create_ref),
    repo("PATCH git/refs/{ref}", "contents", update_ref),
    repo("DELETE git/refs/{ref}", "contents", delete_ref),
];

impl Repository {
    pub fn is_empty(&self) -> bool {
        self.refs("refs/heads/").is_empty()
    }

    pub fn require_commits(&self) -> Result<(), Reply> {
        match self.is_empty() {
            true => Err(Reply::error(409, "Git Repository is empty.")),
            false => Ok(()),
        }
    }

    /// Signed only if a bot asks and names nobody.
    pub fn commit_for(&mut self, call: &Call, tree: Oid, parents: &[Oid]) -> Result<Oid, Reply> {
        let caller = self.signature(&call.actor);
        let named = |key: &str| {
            let who = call.body.get(key)?;
            Signature::new(
                who["name"].as_str()?,
                who["email"].as_str()?,
                &caller.when(),
            )
            .ok()
        };
        let (author, committer) = (named("author"), named("committer"));
        let author = author.as_ref().unwrap_or(&caller);
        let by = [author, committer.as_ref().unwrap_or(author)];
        let commit = self.write_commit(by, call.required("message")?, tree, parents)?;
        let plain = ["author", "committer", "signature"]
            .iter()
            .all(|key| call.body.get(key).is_none());
        if plain && call.actor.ends_with("[bot]") {
            return Ok(self.signed(commit)?);
        }
        Ok(commit)
    }
}

/// In lines of 60, as GitHub sends it.
pub fn wrapped_base64(bytes: &[u8]) -> String {
    bytes
        .chunks(45)
        .map(|chunk| BASE64_STANDARD.encode(chunk) + "\n")
        .collect()
}

fn object_id(sha: &str) -> Result<Oid, Reply> {
    let id = Oid::from_str(sha).ok().filter(|_| sha.len() == 40);
    id.ok_or_else(|| {
        Reply::error(
            422,
            "The sha parameter must be exactly 40 characters and contain only [0-9a-f].",
        )
    })
}

fn create_blob(repository: &mut Repository, call: &Call) -> Answer {
    repository.require_commits()?;
    let content = call.required("content")?;
    let bytes = match call.text("encoding") {
        Some("base64") => BASE64_STANDARD
            .decode(content)
            .map_err(|_| Reply::invalid("content is not valid Base64"))?,
        _ => content.into(),
    };
    created(json!({"sha": repository.git().blob(&bytes)?.to_string()}))
}

fn blob(repository: &mut Repository, call: &Call) -> Answer {
    let (git, sha) = (repository.git(), call.param("file_sha"));
    let blob = git.find_blob(object_id(sha)?).map_err(|_| not_found())?;
    if call.accepts("raw") {
        return Ok(Reply::bytes("application/vnd.github.raw", blob.content()));
    }
    let content = wrapped_base64(blob.content());
    ok(json!({"sha": sha, "size": blob.size(), "encoding": "base64", "content": content}))
}

fn tree_entry(git: &git2::Repository, item: &Value) -> Result<Entry, Reply> {
    let invalid = |message: &str| Reply::error(422, message);
    let path = item["path"]
        .as_str()
        .ok_or_else(|| invalid("Must supply a valid tree.path"))?;
    let mode = item["mode"]
        .as_str()
        .and_then(|mode| u32::from_str_radix(mode, 8).ok());
    let mode = mode.ok_or_else(|| invalid("Must supply a valid tree.mode"))?;
    let id = match (item.get("sha"), item["content"].as_str()) {
        (None, Some(content)) => git.blob(content.as_bytes())?,
        (Some(Value::Null), None) => return Ok((path.to_owned(), None)),
        (Some(Value::String(sha)), None) => object_id(sha)?,
        _ => {
            return Err(invalid(
                "Must supply either tree.sha or tree.content. Request will be rejected if both are present.",
            ));
        }
    };
    // A submodule's commit lives elsewhere.
    if mode != 0o160_000 && git.find_object(id, None).is_err() {
        return Err(invalid(&format!("tree.sha {id} is not a valid blob")));
    }
    Ok((path.to_owned(), Some((mode, id))))
}

fn create_tree(repository: &mut Repository, call: &Call) -> Answer {
    repository.require_commits()?;
    let git = repository.git();
    let items = elements(&call.body["tree"]);
    let entries: Vec<_> = items
        .iter()
        .map(|item| tree_entry(&git, item))
        .collect::<Result<_, _>>()?;
    if entries.is_empty() {
        return Err(Reply::error(422, "Invalid tree info"));
    }
    let base = call.text("base_tree").map(|sha| find_tree(&git, sha));
    let base =
        base.map(|tree| tree.ok_or_else(|| Reply::error(422, "base_tree is not a valid tree oid")));
    let tree = repository.write_tree(base.transpose()?.map(|tree| tree.id()), &entries)?;
    created(tree_json(&git.find_tree(tree)?, false))
}

fn find_tree<'a>(git: &'a git2::Repository, revision: &str) -> Option<git2::Tree<'a>> {
    git.revparse_single(revision).ok()?.peel_to_tree().ok()
}

fn tree(repository: &mut Repository, call: &Call) -> Answer {
    repository.require_commits()?;
    let git = repository.git();
    let tree = find_tree(&git, call.param("tree_sha")).ok_or_else(not_found)?;
    ok(tree_json(&tree, call.query("recursive").is_some()))
}

fn tree_json(tree: &git2::Tree<'_>, recursive: bool) -> Value {
    let mut entries = Vec::new();
    let visit = |folder: &str, entry: &git2::TreeEntry<'_>| {
        entries.push(json!({
            "path": format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes())),
            "mode": format!("{:06o}", entry.filemode()),
            "type": entry.kind().map(|kind| kind.str()),
            "sha": entry.id().to_string(),
        }));
        if recursive {
            TreeWalkResult::Ok
        } else {
            TreeWalkResult::Skip
        }
    };
    tree.walk(TreeWalkMode::PreOrder, visit).unwrap();
    json!({"sha": tree.id().to_string(), "tree": entries, "truncated": false})
}

fn create_commit(repository: &mut Repository, call: &Call) -> Answer {
    repository.require_commits()?;
    let parents = call.texts("parents").unwrap_or_default();
    let parents: Vec<_> = parents
        .iter()
        .map(|sha| object_id(sha))
        .collect::<Result<_, _>>()?;
    let commit = repository.commit_for(call, object_id(call.required("tree")?)?, &parents)?;
    created(repository.git_commit_json(commit))
}

fn commit(repository: &mut Repository, call: &Call) -> Answer {
    let id = object_id(call.param("commit_sha")).map_err(|_| not_found())?;
    repository.git().find_commit(id).map_err(|_| not_found())?;
    ok(repository.git_commit_json(id))
}

fn ref_json(name: &str, id: Oid) -> Value {
    json!({"ref": name, "object": {"type": "commit", "sha": id.to_string()}})
}

fn get_ref(repository: &mut Repository, call: &Call) -> Answer {
    repository.require_commits()?;
    let name = format!("refs/{}", call.param("ref"));
    ok(ref_json(
        &name,
        repository.target(&name).ok_or_else(not_found)?,
    ))
}

fn matching_refs(repository: &mut Repository, call: &Call) -> Answer {
    repository.require_commits()?;
    let refs = repository.refs(&format!("refs/{}", call.param("ref")));
    ok(refs.iter().map(|(name, id)| ref_json(name, *id)).collect())
}

fn new_target(repository: &Repository, call: &Call) -> Result<Oid, Reply> {
    let id = object_id(call.required("sha")?)?;
    let found = repository.git().find_commit(id).map(|_| id);
    found.map_err(|_| Reply::error(422, "Object does not exist"))
}

/// Its name, and where it points.
fn existing_ref(repository: &Repository, call: &Call) -> Result<(String, Oid), Reply> {
    let name = format!("refs/{}", call.param("ref"));
    let target = repository.target(&name);
    Ok((
        name,
        target.ok_or_else(|| Reply::error(422, "Reference does not exist"))?,
    ))
}

fn create_ref(repository: &mut Repository, call: &Call) -> Answer {
    repository.require_commits()?;
    let (name, new) = (call.required("ref")?, new_target(repository, call)?);
    if !name.starts_with("refs/") || name.matches('/').count() < 2 {
        return Err(Reply::error(
            422,
            "Reference name must start with 'refs/' and contain at least three slash-separated components.",
        ));
    }
    if repository.target(name).is_some() {
        return Err(Reply::error(422, "Reference already exists"));
    }
    if !repository.has_room_for(name) {
        return Err(Reply::error(422, "Reference update failed"));
    }
    write_ref(repository, call, name, Some(new))?;
    created(ref_json(name, new))
}

fn update_ref(repository: &mut Repository, call: &Call) -> Answer {
    let ((name, old), new) = (
        existing_ref(repository, call)?,
        new_target(repository, call)?,
    );
    if call.body["force"] != true && !repository.contains(new, old) {
        return Err(Reply::error(422, "Update is not a fast forward"));
    }
    write_ref(repository, call, &name, Some(new))?;
    ok(ref_json(&name, new))
}

fn delete_ref(repository: &mut Repository, call: &Call) -> Answer {
    let (name, _) = existing_ref(repository, call)?;
    write_ref(repository, call, &name, None)?;
    Ok(Reply::empty(204))
}

pub fn write_ref(
    repository: &mut Repository,
    call: &Call,
    name: &str,
    new: Option<Oid>,
) -> Result<(), Reply> {
    match repository.refusal(&call.caller, name, new) {
        Some(Refusal::Hidden) => Err(Reply::error(422, "refs/pull/* is read-only.")),
        Some(Refusal::Workflow(_)) => Err(auth::not_accessible("workflows", "write")),
        Some(Refusal::Rule(rule)) => Err(Reply::error(
            422,
            &format!("Repository rule violations found\n\n{rule}\n\n"),
        )),
        None => {
            repository.move_ref(&call.actor, name, new);
            Ok(())
        }
    }
}
