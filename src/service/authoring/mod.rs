//! Writing loops by talking. Each change becomes a pull request on the file, and merging it confirms it.

mod drafting;
mod pull_request;

use anyhow::Context;

use super::files::scope;
use super::{ActionError, ActionResult, Asker, Service};
use crate::authoring::{EditError, LoopsFile, Preview, Snippet, Task};
use crate::config::Loop;
use crate::publish::text::{digest, fenced};
use crate::run::RunId;
use crate::store::Repository;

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

/// The loop that an edit began from.
#[derive(Clone, Debug)]
pub struct Original {
    pub name: String,
    /// Of its YAML.
    pub digest: String,
}

impl Original {
    pub fn new(name: &str, yaml: &str) -> Self {
        Self {
            name: name.to_owned(),
            digest: digest(yaml),
        }
    }
}

/// Who will read what a model says.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    /// The person who asked, who has write access.
    Asker,
    /// Whoever can read the repository.
    Repository,
}

struct Outcome {
    words: String,
    /// The new file, and the name of the loop that differs in it.
    change: Option<(LoopsFile, String)>,
}

impl Outcome {
    fn answer(&self) -> Answer {
        let yaml = self
            .change
            .as_ref()
            .and_then(|(file, name)| Some(file.snippet(name).ok()?.text().to_owned()));
        Answer {
            words: self.words.clone(),
            yaml,
            pull_request: None,
        }
    }
}

impl From<EditError> for ActionError {
    fn from(error: EditError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl Service {
    /// Carries out a slash command, and gives the Markdown to answer with. A retry has the same `key`.
    pub async fn author(
        &self,
        asker: &Asker,
        repository: &Repository,
        request: Request,
        key: &str,
    ) -> ActionResult<String> {
        let is_fix = matches!(request, Request::Fix { .. });
        let Answer {
            words,
            pull_request,
            ..
        } = self
            .propose(asker, repository, request, key)
            .await
            .map_err(in_markdown)?;
        let next = match pull_request {
            Some(url) => {
                format!("Opened {url}. It says what will change, and merging it confirms that.")
            }
            None if is_fix => String::new(),
            None => {
                "Nothing was changed. Write the command again, with the answer in it.".to_owned()
            }
        };
        Ok(format!("{words}\n\n{next}").trim().to_owned())
    }

    /// Opens the pull request that `request` calls for, if it calls for one.
    pub async fn propose(
        &self,
        asker: &Asker,
        repository: &Repository,
        request: Request,
        key: &str,
    ) -> ActionResult<Answer> {
        asker.require_write()?;
        let head = self.file_at_head(repository).await?;
        let outcome = self
            .work_out(asker, repository, &head.file, &request, Readers::Repository)
            .await?;
        let mut answer = outcome.answer();
        if let Some((file, name)) = &outcome.change {
            let key = match request {
                Request::Delete { .. } => format!("delete-{}-{key}", name.to_lowercase()),
                _ => key.to_owned(),
            };
            let why = format!("{}\n\n{}", quotation(&request).trim_end(), outcome.words);
            answer.pull_request = Some(
                self.open_change(asker, repository, &head, file, &why, key)
                    .await?,
            );
        }
        Ok(answer)
    }

    /// Drafts without saving anything, for the asker's eyes alone.
    pub async fn suggest(
        &self,
        asker: &Asker,
        repository: &Repository,
        request: Request,
    ) -> ActionResult<Answer> {
        asker.require_write()?;
        let file = self.file_in_force(repository).await?;
        Ok(self
            .work_out(asker, repository, &file, &request, Readers::Asker)
            .await?
            .answer())
    }

    /// A loop as it is written in the file.
    pub async fn loop_yaml(&self, repository: &Repository, name: &str) -> ActionResult<String> {
        Ok(self
            .file_in_force(repository)
            .await?
            .snippet(name)?
            .text()
            .to_owned())
    }

    /// What `yaml` would mean, in place of the loop `replacing` or as a new one. GitHub is not called.
    pub async fn preview_yaml(
        &self,
        repository: &Repository,
        replacing: Option<&str>,
        yaml: &str,
    ) -> ActionResult<(Loop, Preview)> {
        let (old, snippet) = (self.file_in_force(repository).await?, Snippet::parse(yaml)?);
        let new = with_snippet(&old, replacing, &snippet)?;
        Ok((
            new.find(snippet.name())?.clone(),
            self.preview(old.loops(), new.loops()).await?,
        ))
    }

    /// Opens a pull request with `yaml`, as for `preview_yaml`, and gives its address.
    /// The same `key` and `yaml` again give the same pull request.
    pub async fn propose_yaml(
        &self,
        asker: &Asker,
        repository: &Repository,
        original: Option<&Original>,
        yaml: &str,
        key: &str,
    ) -> ActionResult<String> {
        asker.require_write()?;
        let replacing = original.map(|original| original.name.as_str());
        if let Some(name) = replacing {
            self.require_editor(asker, repository, name).await?;
        }
        let head = self.file_at_head(repository).await?;
        if let Some(Original { name, digest: seen }) = original
            && digest(head.file.snippet(name)?.text()) != *seen
        {
            return Err(ActionError::Invalid(format!(
                "`{name}` has changed since you began, and saving would undo that. Open Edit again in another tab, and make your change there."
            )));
        }
        let new = with_snippet(&head.file, replacing, &Snippet::parse(yaml)?)?;
        let key = format!("{key}-{}", digest(yaml));
        self.open_change(asker, repository, &head, &new, "", key)
            .await
    }

    async fn work_out(
        &self,
        asker: &Asker,
        repository: &Repository,
        file: &LoopsFile,
        request: &Request,
        readers: Readers,
    ) -> ActionResult<Outcome> {
        if let Request::Edit { name, .. }
        | Request::Remember { name, .. }
        | Request::Delete { name } = request
        {
            self.require_editor(asker, repository, name).await?;
        }
        let changed = |file, name: &String| Outcome {
            words: String::new(),
            change: Some((file, name.clone())),
        };
        match request {
            Request::Remember { name, text } => Ok(changed(file.remember(name, text)?, name)),
            Request::Delete { name } => Ok(changed(file.remove(name)?, name)),
            Request::New { text } => self.draft(repository, file, Task::New { wish: text }).await,
            Request::Edit { name, text } => {
                self.draft(repository, file, Task::Edit { name, wish: text })
                    .await
            }
            Request::Fix { run } => {
                let (run, row) = self.managed_run(asker, repository, *run).await?;
                self.require_editor(asker, repository, row.name()).await?;
                let evidence = self.evidence(repository, &run, readers).await?;
                self.draft(
                    repository,
                    file,
                    Task::Fix {
                        name: row.name(),
                        evidence: &evidence,
                    },
                )
                .await
            }
        }
    }

    async fn require_editor(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
    ) -> ActionResult<()> {
        let row = self.managed_loop(asker, repository, name).await?;
        if row.home_id != repository.id {
            let home = format!("{}/.loops", repository.account());
            return Err(ActionError::Invalid(format!(
                "`{}` is written in {home}; change it there.",
                row.name()
            )));
        }
        Ok(())
    }

    async fn file_in_force(&self, repository: &Repository) -> ActionResult<LoopsFile> {
        let state = self.store.read().await?.file_state(repository.id).await?;
        Ok(LoopsFile::new(
            state.file.unwrap_or_default(),
            scope(repository),
        )?)
    }

    /// Walking a year of each schedule takes a moment.
    async fn preview(&self, before: &[Loop], after: &[Loop]) -> anyhow::Result<Preview> {
        let (before, after, now) = (before.to_vec(), after.to_vec(), self.clock.now());
        tokio::task::spawn_blocking(move || Preview::new(&before, &after, now))
            .await
            .context("cannot make the preview")
    }
}

fn with_snippet(
    file: &LoopsFile,
    replacing: Option<&str>,
    snippet: &Snippet,
) -> Result<LoopsFile, EditError> {
    replacing.map_or_else(|| file.add(snippet), |name| file.replace(name, snippet))
}

fn quotation(request: &Request) -> String {
    match request {
        Request::New { text } | Request::Edit { text, .. } | Request::Remember { text, .. } => text
            .trim()
            .lines()
            .map(|line| format!("> {line}\n"))
            .collect(),
        Request::Delete { .. } => {
            "Merging this also deletes the loop's history and memory.".to_owned()
        }
        Request::Fix { run } => format!("This answers the failure of run {run}."),
    }
}

/// The parser's errors draw on the lines of the file, which Markdown would run together.
fn in_markdown(error: ActionError) -> ActionError {
    let ActionError::Invalid(text) = error else {
        return error;
    };
    let excerpt = text.find("error: ").filter(|_| text.contains('\n'));
    let (words, excerpt) = text.split_at(excerpt.unwrap_or(text.len()));
    let mut letters = words.chars();
    let mut markdown: String = letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect();
    if !excerpt.is_empty() {
        markdown += &fenced("text", excerpt);
    }
    ActionError::Invalid(markdown)
}
