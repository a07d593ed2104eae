//! A repository's details, branches, files and people.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::transport::unreadable;
use super::{Error, Optional, Repo, Result, query, segment, segments};

/// A person, a bot or an organisation.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Account {
    pub id: i64,
    /// Empty for an enterprise.
    #[serde(default)]
    pub login: String,
    /// `User`, `Bot` or `Organization`.
    #[serde(default, rename = "type")]
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Repository {
    pub id: i64,
    pub full_name: String,
    pub default_branch: String,
    pub private: bool,
    /// `public`, `internal` or `private`.
    pub visibility: Option<String>,
    #[serde(default)]
    pub archived: bool,
    pub pushed_at: Option<chrono::DateTime<chrono::Utc>>,
}

/// What somebody may do on a repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    None,
    Read,
    Write,
    Admin,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FileAt {
    /// No such file, a folder in its place, or an empty repository.
    Absent,
    TooLarge,
    Found(Vec<u8>),
}

impl Repo {
    /// Asks by id where that is known, so it finds the repository under a new name, and never another under the old one.
    pub async fn details(&self) -> Result<Repository> {
        match self.id() {
            0 => self.get("").await,
            id => self.get(&format!("/repositories/{id}")).await,
        }
    }

    /// `None` if there is no such branch, or the repository is empty.
    pub async fn branch_head(&self, branch: &str) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Reference {
            object: Object,
        }
        #[derive(Deserialize)]
        struct Object {
            sha: String,
        }
        let path = format!("git/ref/heads/{}", segments(branch));
        match self.get::<Reference>(&path).await.optional() {
            Err(error) if error.says(409, "") => Ok(None),
            found => Ok(found?.map(|reference| reference.object.sha)),
        }
    }

    /// The file `path` at a commit or a branch. GitHub sends up to 1 MiB this way, whatever `limit` is.
    pub async fn file(&self, path: &str, revision: &str, limit: usize) -> Result<FileAt> {
        let path = query(
            &format!("contents/{}", segments(path)),
            &[("ref", revision)],
        );
        let file: Value = match self.get(&path).await {
            Err(Error::NotFound) => return Ok(FileAt::Absent),
            Err(error) if error.says(403, "too large") => return Ok(FileAt::TooLarge),
            file => file?,
        };
        if file["type"] != "file" {
            return Ok(FileAt::Absent);
        }
        if file["size"].as_u64() > Some(limit as u64) || file["encoding"] == "none" {
            return Ok(FileAt::TooLarge);
        }
        let encoded = file["content"].as_str().unwrap_or_default();
        let content = BASE64_STANDARD
            .decode(encoded.replace('\n', ""))
            .map_err(|error| unreadable(error, false))?;
        Ok(FileAt::Found(content))
    }

    /// Everybody has `Read` on a public repository.
    pub async fn access(&self, login: &str) -> Result<Access> {
        #[derive(Deserialize)]
        struct Answer {
            permission: String,
        }
        let path = format!("collaborators/{}/permission", segment(login));
        let answer = self.get::<Answer>(&path).await.optional()?;
        Ok(match answer.as_ref().map(|answer| &*answer.permission) {
            Some("admin") => Access::Admin,
            Some("write") => Access::Write,
            Some("read") => Access::Read,
            _ => Access::None,
        })
    }

    /// An invitation that is still pending does not count.
    pub async fn is_team_member(
        &self,
        organisation: &str,
        team: &str,
        login: &str,
    ) -> Result<bool> {
        let path = format!(
            "/orgs/{}/teams/{}/memberships/{}",
            segment(organisation),
            segment(team),
            segment(login)
        );
        let membership = self.get::<Value>(&path).await.optional()?;
        Ok(membership.is_some_and(|membership| membership["state"] == "active"))
    }
}
