//! Writing loops by talking. Each change becomes a pull request on the file, and merging it confirms it.

use crate::authoring::Preview;
use crate::config::Loop;
use crate::run::RunId;
use crate::store::Repository;

use super::{ActionResult, Asker, Service};

#[derive(Clone, Debug)]
pub enum Request {
    New { text: String },
    Edit { name: String, text: String },
    Remember { name: String, text: String },
    Delete { name: String },
    Fix { run: RunId },
}

/// What a request comes to.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// Markdown, perhaps a model's: a question, an explanation, or a remark on the draft.
    pub words: String,
    /// The loop as drafted, if one was.
    pub yaml: Option<String>,
    /// The address of the pull request, if one was opened.
    pub pull_request: Option<String>,
}

#[allow(unused_variables)]
impl Service {
    /// Carries out a slash command, and gives the Markdown to answer with. A retry has the same `key`.
    pub async fn author(
        &self,
        asker: &Asker,
        repository: &Repository,
        request: Request,
        key: &str,
    ) -> ActionResult<String> {
        todo!()
    }
    pub async fn propose(
        &self,
        asker: &Asker,
        repository: &Repository,
        request: Request,
        key: &str,
    ) -> ActionResult<Answer> {
        todo!()
    }
    pub async fn suggest(
        &self,
        asker: &Asker,
        repository: &Repository,
        request: Request,
    ) -> ActionResult<Answer> {
        todo!()
    }
    pub async fn loop_yaml(&self, repository: &Repository, name: &str) -> ActionResult<String> {
        todo!()
    }
    pub async fn preview_yaml(
        &self,
        repository: &Repository,
        replacing: Option<&str>,
        yaml: &str,
    ) -> ActionResult<(Loop, Preview)> {
        todo!()
    }
    pub async fn propose_yaml(
        &self,
        asker: &Asker,
        repository: &Repository,
        replacing: Option<&str>,
        yaml: &str,
        key: &str,
    ) -> ActionResult<String> {
        todo!()
    }
    pub async fn preview_pull_request(
        &self,
        repository: &Repository,
        number: u64,
        head_sha: &str,
    ) -> anyhow::Result<()> {
        todo!()
    }
}
