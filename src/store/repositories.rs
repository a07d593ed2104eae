//! Installations and their repositories, by GitHub's ids.

use anyhow::Result;
use strum::{Display, EnumString};

use super::column::{row, stored_as_word};
use super::{Db, Time, Topic};
use crate::config::{Loop, Visibility};

/// From the least private to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Privacy {
    Public,
    Internal,
    Private,
}
stored_as_word!(Privacy);

row! {
    #[derive(Clone, Debug)]
    pub struct Installation {
        pub id: i64,
        pub account: String,
    }
}

row! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Repository {
        pub id: i64,
        pub installation_id: i64,
        /// `owner/name`.
        pub name: String,
        pub default_branch: String,
        pub privacy: Privacy,
        /// Why nothing runs here: archived, removed or suspended.
        pub unavailable: Option<String>,
        /// Why the file on the default branch is not the one in force.
        pub file_problem: Option<String>,
    }
}

impl Repository {
    pub fn is_public(&self) -> bool {
        self.privacy == Privacy::Public
    }

    /// Whether those who can read it may see what the loop's runs say and cost.
    pub fn shows_details(&self, definition: &Loop) -> bool {
        !self.is_public() || definition.report == Visibility::Public
    }

    pub fn account(&self) -> &str {
        self.name.split_once('/').map_or("", |(account, _)| account)
    }

    pub fn short_name(&self) -> &str {
        self.name
            .split_once('/')
            .map_or(&self.name, |(_, name)| name)
    }

    /// Whether its loops may name other repositories.
    pub fn is_organisation_home(&self) -> bool {
        self.short_name().eq_ignore_ascii_case(".loops")
    }
}

row! {
    /// What was last read of a repository's `.loops.yml`.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct FileState {
        pub file: Option<String>,
        pub file_problem: Option<String>,
        pub file_digest: Option<String>,
        pub read_at_commit: Option<String>,
        /// `None` if it never was.
        pub read_at: Option<Time>,
    }
}

pub(super) const REPOSITORIES: &str = "SELECT id, installation_id, name, default_branch, privacy, unavailable, file_problem FROM repositories";

impl Db {
    pub async fn installation(&mut self, id: i64) -> Result<Option<Installation>> {
        self.optional("SELECT * FROM installations WHERE id = $1", &[&id])
            .await
    }

    pub async fn installations(&mut self) -> Result<Vec<Installation>> {
        self.all("SELECT * FROM installations ORDER BY id", &[])
            .await
    }

    pub async fn save_installation(&mut self, installation: &Installation) -> Result<()> {
        let sql = "INSERT INTO installations (id, account) VALUES ($1, $2)
                   ON CONFLICT (id) DO UPDATE SET account = $2";
        self.execute(sql, &[&installation.id, &installation.account])
            .await
            .map(drop)
    }

    pub async fn delete_installation(&mut self, id: i64) -> Result<()> {
        self.execute("DELETE FROM installations WHERE id = $1", &[&id])
            .await
            .map(drop)
    }

    pub async fn repository(&mut self, id: i64) -> Result<Option<Repository>> {
        self.optional(&format!("{REPOSITORIES} WHERE id = $1"), &[&id])
            .await
    }

    /// A name can pass to another repository, so one that is in use comes first.
    pub async fn repository_named(&mut self, name: &str) -> Result<Option<Repository>> {
        let sql = format!(
            "{REPOSITORIES} WHERE lower(name) = lower($1) ORDER BY unavailable NULLS FIRST, id DESC"
        );
        self.optional(&sql, &[&name]).await
    }

    pub async fn repositories_of(&mut self, installation_id: i64) -> Result<Vec<Repository>> {
        self.all(
            &format!("{REPOSITORIES} WHERE installation_id = $1 ORDER BY name"),
            &[&installation_id],
        )
        .await
    }

    /// The installation's `.loops` repository.
    pub async fn organisation_home(&mut self, installation_id: i64) -> Result<Option<Repository>> {
        let sql = format!(
            "{REPOSITORIES} WHERE installation_id = $1 AND lower(name) LIKE '%/.loops' ORDER BY unavailable NULLS FIRST"
        );
        self.optional(&sql, &[&installation_id]).await
    }

    /// Saves what GitHub says of it; what is known of its file stays.
    pub async fn save_repository(&mut self, repository: &Repository) -> Result<()> {
        let Repository {
            id,
            installation_id,
            name,
            default_branch,
            privacy,
            unavailable,
            ..
        } = repository;
        let sql = "INSERT INTO repositories (id, installation_id, name, default_branch, privacy, unavailable)
                   VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO UPDATE
                   SET installation_id = $2, name = $3, default_branch = $4, privacy = $5, unavailable = $6";
        self.wake(Topic::Loops);
        self.execute(
            sql,
            &[
                id,
                installation_id,
                name,
                default_branch,
                privacy,
                unavailable,
            ],
        )
        .await
        .map(drop)
    }

    /// Who chose to install the App on it.
    pub async fn installer(&mut self, repository_id: i64) -> Result<Option<String>> {
        let sql =
            "SELECT installer AS value FROM repositories WHERE id = $1 AND installer IS NOT NULL";
        self.optional(sql, &[&repository_id]).await
    }

    pub async fn save_installer(&mut self, repository_id: i64, login: Option<&str>) -> Result<()> {
        let sql = "UPDATE repositories SET installer = $2 WHERE id = $1";
        self.execute(sql, &[&repository_id, &login.map(str::to_owned)])
            .await
            .map(drop)
    }

    pub async fn file_state(&mut self, repository_id: i64) -> Result<FileState> {
        let sql = "SELECT file, file_problem, file_digest, read_at_commit, read_at FROM repositories WHERE id = $1";
        Ok(self
            .optional(sql, &[&repository_id])
            .await?
            .unwrap_or_default())
    }

    pub async fn save_file_state(&mut self, repository_id: i64, state: &FileState) -> Result<()> {
        let sql = "UPDATE repositories SET file = $2, file_problem = $3, file_digest = $4, read_at_commit = $5,
                   read_at = $6 WHERE id = $1";
        let FileState {
            file,
            file_problem,
            file_digest,
            read_at_commit,
            read_at,
        } = state;
        self.wake(Topic::Loops);
        self.execute(
            sql,
            &[
                &repository_id,
                file,
                file_problem,
                file_digest,
                read_at_commit,
                read_at,
            ],
        )
        .await
        .map(drop)
    }
}
