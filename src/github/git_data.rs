//! Git objects and branches, written through the API so that GitHub signs the commits.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Repo, Result, segment, segments};

/// One path of a new tree.
#[derive(Clone, Debug)]
pub struct TreeEdit {
    pub path: String,
    /// Its git mode and its bytes; `None` deletes it.
    pub new: Option<(u32, Vec<u8>)>,
}

impl TreeEdit {
    /// Text goes inside the tree's own request. Anything else takes a call of its own.
    pub fn needs_upload(&self) -> bool {
        matches!(&self.new, Some((_, bytes)) if as_text(bytes).is_none())
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
}

#[derive(Clone, Debug, Deserialize)]
pub struct GitObject {
    pub sha: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct GitCommit {
    pub sha: String,
    pub tree: GitObject,
    #[serde(default)]
    pub verification: Verification,
}

/// Together the two are the whole commit object.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Verification {
    pub payload: Option<String>,
    pub signature: Option<String>,
}

impl Repo {
    pub async fn git_commit(&self, sha: &str) -> Result<GitCommit> {
        self.get(&format!("git/commits/{}", segment(sha))).await
    }

    /// The hash of `base_tree` with `edits` made.
    pub async fn create_tree(&self, base_tree: &str, edits: &[TreeEdit]) -> Result<String> {
        let mut entries = Vec::new();
        for TreeEdit { path, new } in edits {
            let mut entry = json!({"path": path, "type": "blob", "mode": "100644"});
            if let Some((mode, bytes)) = new {
                entry["mode"] = json!(format!("{mode:o}"));
                match as_text(bytes) {
                    Some(text) => entry["content"] = json!(text),
                    None => entry["sha"] = json!(self.create_blob(bytes).await?),
                }
            } else {
                entry["sha"] = Value::Null;
            }
            entries.push(entry);
        }
        let request = json!({"base_tree": base_tree, "tree": entries});
        Ok(self.post::<GitObject>("git/trees", &request).await?.sha)
    }

    async fn create_blob(&self, bytes: &[u8]) -> Result<String> {
        let blob = json!({"content": BASE64_STANDARD.encode(bytes), "encoding": "base64"});
        Ok(self.post::<GitObject>("git/blobs", &blob).await?.sha)
    }

    /// It names no author, or GitHub would not sign it.
    pub async fn create_commit(
        &self,
        parent: &str,
        tree: &str,
        message: &str,
    ) -> Result<GitCommit> {
        let commit = json!({"message": message, "tree": tree, "parents": [parent]});
        self.post("git/commits", &commit).await
    }

    /// Refused if it exists.
    pub async fn create_branch(&self, branch: &str, commit: &str) -> Result<()> {
        let reference = json!({"ref": format!("refs/heads/{branch}"), "sha": commit});
        self.tell("git/refs", reference).await
    }

    pub async fn delete_branch(&self, branch: &str) -> Result<()> {
        self.delete(&format!("git/refs/heads/{}", segments(branch)))
            .await
    }

    /// Refused unless `commit` descends from the branch's head.
    pub async fn fast_forward(&self, branch: &str, commit: &str) -> Result<()> {
        let path = format!("git/refs/heads/{}", segments(branch));
        let update = json!({"sha": commit, "force": false});
        self.patch::<IgnoredAny>(&path, &update).await.map(drop)
    }
}
