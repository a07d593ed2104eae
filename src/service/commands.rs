//! Slash commands and check-run buttons, as calls of the use cases.

use anyhow::Result;
use itertools::Itertools;
use strum::VariantNames;

use super::authoring::Request;
use super::tasks::logged;
use super::views::{pending_changes, pending_digest};
use super::{ActionError, ActionResult, Asker, RunNow, Service, answers};
use crate::config::Permissions;
use crate::github::Reaction;
use crate::github::webhook::{Item, Payload};
use crate::run::{Asked, Decision, RunId, Subject};
use crate::store::{LoopRow, Repository, Time};
use crate::trigger::{Command, nearest, take_linked_issues};

const MOST_COMMANDS: usize = 5;

pub(super) fn is_authoring(command: &Command) -> bool {
    matches!(
        command,
        Command::New { .. } | Command::Edit { .. } | Command::Fix { .. }
    )
}

/// Where a command was written, and by whom.
struct Call<'a> {
    repository: &'a Repository,
    asker: &'a Asker,
    asked: &'a Asked,
    item: &'a Item,
    /// The same if the webhook is handled again.
    key: String,
}

impl Service {
    pub(super) async fn on_commands(
        &self,
        repository: &Repository,
        payload: &Payload,
        asked: &Asked,
        commands: Vec<Command>,
        at: Time,
    ) -> Result<()> {
        let Some(item) = payload.item() else {
            return Ok(());
        };
        let publisher = self.publisher(repository);
        let asker = Asker {
            at,
            ..self.asker(repository, &asked.login).await?
        };
        if asker.require_write().is_err() {
            return Ok(publisher.react(asked, Reaction::ThumbsDown).await?);
        }
        let obey = async {
            let mut texts = Vec::new();
            if commands.len() > MOST_COMMANDS {
                texts.push(format!(
                    "Only the first {MOST_COMMANDS} commands of a comment are carried out."
                ));
            }
            for (number, command) in commands.into_iter().take(MOST_COMMANDS).enumerate() {
                let call = Call {
                    repository,
                    asker: &asker,
                    asked,
                    item,
                    key: format!("{}-{number}", asked.key()),
                };
                texts.extend(self.obey_once(&call, command).await?);
            }
            anyhow::Ok(texts)
        };
        let (seen, texts) = tokio::join!(publisher.react(asked, Reaction::Eyes), obey);
        logged("reaction", seen.map_err(Into::into));
        let texts = texts?;
        if !texts.is_empty() {
            publisher.answer(asked, &texts.join("\n\n")).await?;
        }
        Ok(())
    }

    /// A webhook is handled again if its answer could not be posted. By then a later command may have
    /// undone this one, so only the answer is repeated.
    async fn obey_once(&self, call: &Call<'_>, command: Command) -> Result<Option<String>> {
        let (id, key) = (call.repository.id, format!("obeyed/{}", call.key));
        let earlier = self.store.read().await?.find_write(id, &key).await?;
        if let Some(answer) = earlier.and_then(|earlier| earlier.memo) {
            return Ok(Some(answer));
        }
        let answer = match self.obey(call, command).await {
            Ok(answer) => answer,
            Err(ActionError::Internal(error)) => return Err(error),
            Err(refusal) => Some(refusal.to_string()),
        };
        if let Some(answer) = &answer {
            let mut db = self.store.write().await?;
            db.save_memo(id, &key, answer, self.clock.now()).await?;
            db.commit().await?;
        }
        Ok(answer)
    }

    /// Gives the answer. A run needs none, since it reports in the same comment.
    async fn obey(&self, call: &Call<'_>, command: Command) -> ActionResult<Option<String>> {
        let Call {
            repository,
            asker,
            asked,
            item,
            key,
        } = call;
        let author = |request| self.author(asker, repository, request, key);
        Ok(Some(match command {
            Command::Run {
                name,
                issues,
                words,
            } => return self.run_command(call, name, issues, words).await,
            Command::Revise { text } => {
                return self
                    .revise(asker, repository, item, asked, text, key.clone())
                    .await
                    .map(|_| None);
            }
            Command::Help => answers::HELP.into(),
            Command::Mistyped { problem } => problem,
            Command::List => answers::list(
                repository,
                &self.store.read().await?.loops_of(repository.id).await?,
            ),
            Command::Status { name } => {
                let row = self.find_loop(repository, &name).await?;
                answers::status(
                    &mut self.store.read().await?,
                    repository,
                    &row,
                    self.clock.now(),
                )
                .await?
            }
            Command::Pause { name } => self
                .pause(asker, repository, &name)
                .await
                .map(|()| format!("`{name}` is paused. `/loops resume {name}` lets it go on."))?,
            Command::Resume { name } => self
                .resume(asker, repository, &name)
                .await
                .map(|()| format!("`{name}` goes on."))?,
            Command::Accept { name } => {
                // A comment cannot say which change its writer saw, so the answer says which one it took.
                let seen = self.find_loop(repository, &name).await?;
                self.accept(asker, repository, &name, Some(&pending_digest(&seen)))
                    .await?;
                let changes = pending_changes(&seen, self.clock.now());
                let changes: String = changes.iter().map(|line| format!("\n- {line}")).collect();
                let still = self
                    .find_loop(repository, &name)
                    .await?
                    .pending
                    .map(|pending| format!(" {}", pending.reason));
                format!(
                    "`{name}` is accepted.{}{changes}",
                    still.unwrap_or_default()
                )
            }
            Command::Cancel { run } => {
                let run = match run {
                    Some(run) => run,
                    None => self.the_unfinished_run(repository, item.number).await?,
                };
                self.cancel(asker, repository, run)
                    .await
                    .map(|()| format!("Run {run} is cancelled."))?
            }
            Command::Approve { id } => self
                .decide(asker, repository, id, Decision::Approved)
                .await
                .map(|()| format!("Approval {id} is given."))?,
            Command::Deny { id, why } => {
                let denial = Decision::Denied {
                    why: why.unwrap_or_default(),
                };
                self.decide(asker, repository, id, denial)
                    .await
                    .map(|()| format!("Approval {id} is denied."))?
            }
            Command::Permissions { run, mode } => {
                let modes = || {
                    ActionError::Invalid(format!(
                        "The modes are `{}`.",
                        Permissions::VARIANTS.join("`, `")
                    ))
                };
                let mode = mode.parse().map_err(|_| modes())?;
                self.set_permissions(asker, repository, run, mode)
                    .await
                    .map(|()| format!("Run {run} now has `{mode}`."))?
            }
            Command::New { text } => author(Request::New { text }).await?,
            Command::Edit { name, text } => author(Request::Edit { name, text }).await?,
            Command::Remember { name, text } => author(Request::Remember { name, text }).await?,
            Command::Delete { name } => author(Request::Delete { name }).await?,
            Command::Fix { run } => author(Request::Fix { run }).await?,
        }))
    }

    async fn run_command(
        &self,
        call: &Call<'_>,
        name: Option<String>,
        mut issues: Vec<u64>,
        mut words: Option<String>,
    ) -> ActionResult<Option<String>> {
        let mut rows = self
            .store
            .read()
            .await?
            .loops_of(call.repository.id)
            .await?;
        let is_meant_as_name = |word: &str| {
            rows.iter().any(|row| row.key.eq_ignore_ascii_case(word))
                || nearest(word, rows.iter().map(LoopRow::name)).is_some()
        };
        // With one loop, what follows `run` can be words for it; a lone word is more likely a wrong name.
        let is_name = name
            .as_deref()
            .is_some_and(|word| rows.len() != 1 || words.is_none() || is_meant_as_name(word));
        rows.retain(|row| row.definition.enabled);
        let name = match (name, &rows[..]) {
            (Some(name), _) if is_name => name,
            (first, [only]) => {
                words = Some(first.into_iter().chain(words).join(" "))
                    .filter(|words| !words.is_empty());
                only.name().to_owned()
            }
            (_, []) => return Ok(Some(answers::list(call.repository, &rows))),
            _ => {
                return Ok(Some(format!(
                    "Say which loop: {}.",
                    rows.iter()
                        .map(|row| format!("`/loops run {}`", row.name()))
                        .join(", ")
                )));
            }
        };
        issues.extend(take_linked_issues(&mut words, &call.repository.name));
        let now = RunNow {
            issues,
            words,
            asked: Some(call.asked.clone()),
            key: Some(call.key.clone()),
        };
        let runs = self
            .run_now_beside(call.asker, call.repository, &name, now, Some(call.item))
            .await?;
        let elsewhere = runs.iter().all(|run| run.request.asked.is_none());
        Ok(elsewhere.then(|| format!("`{name}` is started in {} repositories.", runs.len())))
    }

    /// The one on this issue, or else the repository's only one.
    async fn the_unfinished_run(&self, repository: &Repository, issue: u64) -> ActionResult<RunId> {
        let mut db = self.store.read().await?;
        let mut runs = Vec::new();
        for row in db.loops_of(repository.id).await? {
            runs.extend(db.unfinished_runs(row.id, None).await?);
        }
        let (here, elsewhere): (Vec<_>, Vec<_>) = runs.iter().partition(|run| {
            let asked = run.request.asked.as_ref().map(|asked| asked.issue);
            [
                asked,
                run.request
                    .occasion
                    .subject
                    .as_ref()
                    .and_then(Subject::number),
            ]
            .contains(&Some(issue))
        });
        match &(if here.is_empty() { elsewhere } else { here })[..] {
            [] => Err(ActionError::Invalid("No run is under way.".into())),
            [only] => Ok(only.id),
            several => {
                let choices = several
                    .iter()
                    .take(20)
                    .map(|run| format!("`/loops cancel {}` ({})", run.id, run.definition.name));
                Err(ActionError::Invalid(format!(
                    "Say which run: {}.",
                    choices.format(", ")
                )))
            }
        }
    }

    /// A click has no place for an answer, so one that is refused is only logged.
    pub(super) async fn on_button(
        &self,
        repository: &Repository,
        delivery: &str,
        payload: &Payload,
        button: &str,
    ) -> Result<()> {
        let ours = payload
            .check_run
            .as_ref()
            .filter(|check| Some(check.app.id) == self.app_id());
        let Some(run) = ours.and_then(|check| check.external_id.parse().ok()) else {
            return Ok(());
        };
        let asker = self.asker(repository, &payload.sender.login).await?;
        let done = match button
            .split_once(':')
            .and_then(|(verb, id)| Some((verb, id.parse().ok()?)))
        {
            Some(("approve", id)) => {
                self.decide(&asker, repository, id, Decision::Approved)
                    .await
            }
            Some(("deny", id)) => {
                self.decide(
                    &asker,
                    repository,
                    id,
                    Decision::Denied { why: String::new() },
                )
                .await
            }
            _ if button == "run-again" => self
                .run_again(
                    &asker,
                    repository,
                    run,
                    Some(format!("delivery:{delivery}")),
                )
                .await
                .map(drop),
            _ => Ok(()),
        };
        match done {
            Err(ActionError::Internal(error)) => return Err(error),
            Err(refusal) => {
                tracing::info!(login = asker.login, button, %refusal, "a click is refused")
            }
            Ok(()) => {}
        }
        Ok(())
    }
}
