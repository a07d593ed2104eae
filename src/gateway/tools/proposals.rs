//! What the agent has proposed, kept within what the loop may publish.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::watch;

use super::proposed::{Finish, Proposed, ProposedCommit, ProposedPullRequest, Remember};
use crate::config::OutputKind;
use crate::policy::{Grants, Refusal, check_allowance, require_text, topic_key};
use crate::run::{Fate, Job, Output, Target};

pub const LONGEST_MEMORY: usize = 64 << 10;

#[derive(Default)]
struct State {
    proposed: Proposed,
    /// The places in `outputs` of those from before a repair, which new ones may replace.
    replaceable: Vec<usize>,
}

pub struct Proposals {
    job: Job,
    state: watch::Sender<State>,
    met_cap: AtomicBool,
}

impl Proposals {
    pub fn new(job: Job) -> Self {
        Self {
            job,
            state: watch::Sender::default(),
            met_cap: AtomicBool::default(),
        }
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn grants(&self) -> Grants<'_> {
        Grants {
            definition: &self.job.definition,
            occasion: &self.job.occasion,
        }
    }

    pub fn current(&self) -> Proposed {
        self.state.borrow().proposed.clone()
    }

    pub async fn finished(&self) {
        let _ = self
            .state
            .subscribe()
            .wait_for(|state| state.proposed.finish.is_some())
            .await;
    }

    /// Whether it has called `finish` and given its report. A script may call `finish` and go on working.
    pub fn agent_is_done(&self) -> bool {
        let state = self.state.borrow();
        let finish = state.proposed.finish.as_ref();
        self.job.definition.run.is_none() && finish.is_some_and(|it| !it.report.trim().is_empty())
    }

    pub fn reopen(&self) {
        self.state.send_modify(|state| {
            state.proposed.finish = None;
            state.replaceable = (0..state.proposed.outputs.len()).collect();
        });
    }

    pub fn finish(&self, finish: Finish) {
        self.state
            .send_modify(|state| state.proposed.finish = Some(finish));
    }

    pub fn remember(&self, remember: Remember) -> Result<(), Refusal> {
        self.change(|state| {
            let earlier = state
                .proposed
                .memory
                .as_ref()
                .unwrap_or(&self.job.past.notes);
            let earlier = if remember.replace {
                ""
            } else {
                earlier.trim_end()
            };
            let notes = format!("{earlier}\n{}", remember.notes.trim())
                .trim()
                .to_owned();
            if notes.len() > LONGEST_MEMORY {
                return Err(Refusal(
                    "the notes would pass 64 KiB; write shorter ones with `replace`".into(),
                ));
            }
            state.proposed.memory = Some(notes);
            Ok(())
        })
    }

    /// Gives the key that the pull request got.
    pub fn pull_request(&self, mut new: ProposedPullRequest) -> Result<String, Refusal> {
        require_text("title", &new.title)?;
        new.paths = relative(&new.paths);
        let key = self.key_for(&new);
        new.key = key.clone();
        let known = &self.job.past.pull_requests;
        if self.job.continues.is_none() {
            let target = Target::PullRequest {
                key: key.clone(),
                title: String::new(),
                body: String::new(),
            };
            self.grants().check_target(&target, known)?;
        }
        let is_open = |key: &String| {
            self.job.continues.is_some()
                || known
                    .iter()
                    .any(|known| known.key == *key && known.fate == Fate::Open)
        };
        self.change(|State { proposed, .. }| {
            let mut all = proposed.pull_requests.clone();
            match all.iter_mut().find(|earlier| earlier.key == key) {
                Some(earlier) => *earlier = new,
                None => all.push(new),
            }
            if all.len() > 1 {
                self.grants()
                    .check_count(OutputKind::PullRequests, all.len())
                    .map_err(|refusal| {
                        Refusal(format!(
                            "{refusal}; to change an earlier proposal, use its key (`{}`)",
                            all[0].key
                        ))
                    })?;
            }
            let opened = all
                .iter()
                .filter(|proposal| !is_open(&proposal.key))
                .count();
            self.check_allowance(OutputKind::PullRequests, opened)?;
            check_disjoint(&all, proposed.commit.as_ref())?;
            proposed.pull_requests = all;
            Ok(())
        })?;
        Ok(key)
    }

    /// Whether a daily or open cap has refused a proposal.
    pub fn has_met_cap(&self) -> bool {
        self.met_cap.load(Ordering::SeqCst)
    }

    fn check_allowance(&self, kind: OutputKind, count: usize) -> Result<(), Refusal> {
        check_allowance(&self.job.allowance, kind, count)
            .inspect_err(|_| self.met_cap.store(true, Ordering::SeqCst))
    }

    fn key_for(&self, new: &ProposedPullRequest) -> String {
        if let Some(key) = &self.job.continues {
            return key.clone();
        }
        let unnamed = match self.job.definition.run {
            Some(_) => self.job.occasion.command_key(),
            None => new.title.clone(),
        };
        let mut keys = [&new.key, &unnamed].into_iter().map(|text| topic_key(text));
        keys.find(|key| !key.is_empty())
            .unwrap_or_else(|| "update".into())
    }

    pub fn commit(&self, mut new: ProposedCommit) -> Result<(), Refusal> {
        require_text("message", &new.message)?;
        new.paths = relative(&new.paths);
        self.grants().check_target(
            &Target::Commit {
                message: String::new(),
            },
            &[],
        )?;
        self.check_allowance(OutputKind::Commits, 1)?;
        self.change(|State { proposed, .. }| {
            check_disjoint(&proposed.pull_requests, Some(&new))?;
            proposed.commit = Some(new);
            Ok(())
        })
    }

    pub fn output(&self, new: &Output) -> Result<(), Refusal> {
        let new = self.grants().check_output(new)?;
        let kind = new.kind();
        self.change(
            |State {
                 proposed,
                 replaceable,
             }| {
                let outputs = &mut proposed.outputs;
                let count = outputs
                    .iter()
                    .filter(|output| output.kind() == kind)
                    .count()
                    + 1;
                let room = self
                    .grants()
                    .check_count(kind, count)
                    .and_then(|()| self.check_allowance(kind, count));
                let mut earlier = replaceable
                    .iter()
                    .copied()
                    .filter(|place| outputs[*place].kind() == kind);
                let replaced = (outputs.iter().position(|output| *output == new))
                    .or_else(|| {
                        earlier
                            .clone()
                            .find(|place| same_address(&outputs[*place], &new))
                    })
                    .or_else(|| earlier.next().filter(|_| room.is_err()));
                match replaced {
                    Some(place) => {
                        outputs[place] = new;
                        replaceable.retain(|other| *other != place);
                    }
                    None => {
                        room?;
                        outputs.push(new);
                    }
                }
                Ok(())
            },
        )
    }

    /// Checks and changes under one lock, so that parallel calls cannot pass a cap together.
    fn change(
        &self,
        change: impl FnOnce(&mut State) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let mut result = Ok(());
        self.state.send_modify(|state| result = change(state));
        result
    }
}

/// Agents name files as their tools show them. The work tree itself means every change.
fn relative(paths: &[String]) -> Vec<String> {
    let inside = |path: &String| {
        let path = path
            .strip_prefix("/workspace")
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))
            .unwrap_or(path);
        let path = path.trim_start_matches("./").trim_start_matches('/');
        (!["", "."].contains(&path)).then(|| path.to_owned())
    };
    paths
        .iter()
        .map(inside)
        .collect::<Option<_>>()
        .unwrap_or_default()
}

fn same_address(one: &Output, other: &Output) -> bool {
    match (one, other) {
        (Output::Comment(one), Output::Comment(other)) => one.issue == other.issue,
        (Output::Issue(one), Output::Issue(other)) => one.title == other.title,
        (Output::IssueEdit(one), Output::IssueEdit(other)) => one.issue == other.issue,
        (Output::Review(one), Output::Review(other)) => one.pull_request == other.pull_request,
        (Output::Message(one), Output::Message(other)) => one.to == other.to,
        _ => false,
    }
}

/// Catches the plain cases while the agent can still react. Globs are settled against the real changes.
fn check_disjoint(
    pull_requests: &[ProposedPullRequest],
    commit: Option<&ProposedCommit>,
) -> Result<(), Refusal> {
    let lists = pull_requests.iter().map(|proposal| &proposal.paths);
    let lists: Vec<_> = lists.chain(commit.map(|commit| &commit.paths)).collect();
    if lists.iter().filter(|paths| paths.is_empty()).count() > 1 {
        return Err(Refusal(
            "with several proposals in one run, give each its own `paths`".into(),
        ));
    }
    let mut owners = std::collections::HashMap::new();
    for (owner, paths) in lists.iter().enumerate() {
        for path in *paths {
            if owners
                .insert(path, owner)
                .is_some_and(|other| other != owner)
            {
                return Err(Refusal(format!(
                    "`{path}` belongs to another proposal already"
                )));
            }
        }
    }
    Ok(())
}
