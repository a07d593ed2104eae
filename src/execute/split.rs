//! Which changed file goes into which pull request or commit.

use anyhow::{Result, bail};

use crate::config::PathGlobs;
use crate::gateway::{Ending, Proposed};
use crate::run::{Job, Subject, Target};
use crate::workspace::Touched;

/// A pull request with an empty key gets one from its tree.
pub struct Topic {
    pub target: Target,
    /// None: every change that no other topic names.
    paths: Vec<String>,
    /// The agent asked for it, as opposed to just changing files.
    pub asked: bool,
    pub files: Vec<Touched>,
}

/// What the agent proposed, or else what its changes become unasked.
pub fn topics(job: &Job, proposed: &Proposed, report: &str) -> Vec<Topic> {
    let topic = |target, paths: &[String], asked| Topic {
        target,
        paths: paths.to_vec(),
        asked,
        files: Vec::new(),
    };
    let pull_requests = proposed.pull_requests.iter().map(|asked| {
        let key = job.continues.clone().unwrap_or_else(|| asked.key.clone());
        topic(
            Target::PullRequest {
                key,
                title: asked.title.clone(),
                body: asked.body.clone(),
            },
            &asked.paths,
            true,
        )
    });
    let commit = proposed.commit.iter().map(|asked| {
        topic(
            Target::Commit {
                message: asked.message.clone(),
            },
            &asked.paths,
            true,
        )
    });
    let mut topics: Vec<Topic> = pull_requests.chain(commit).collect();
    if job.continues.is_some() && topics.len() > 1 {
        topics.truncate(1);
        topics[0].paths.clear();
    }
    let declined = proposed
        .finish
        .as_ref()
        .is_some_and(|finish| finish.outcome == Ending::NothingToDo);
    if topics.is_empty() && !declined {
        topics
            .extend(unasked_target(job, proposed, report).map(|target| topic(target, &[], false)));
    }
    topics
}

fn unasked_target(job: &Job, proposed: &Proposed, report: &str) -> Option<Target> {
    let definition = &job.definition;
    let plain_title = || {
        definition
            .description
            .clone()
            .unwrap_or_else(|| format!("Changes from the loop {}", definition.name))
    };
    let (title, body) = match &definition.run {
        // A command's output is a log, and may be more private than the pull request.
        Some(command) if proposed.finish.is_none() => {
            let indented: String = command
                .lines()
                .map(|line| format!("    {line}\n"))
                .collect();
            (
                plain_title(),
                format!("This is what came of running:\n\n{indented}"),
            )
        }
        _ if job.keeps_report_private => (plain_title(), String::new()),
        Some(_) => (plain_title(), report.to_owned()),
        None => (
            headline(report).unwrap_or_else(plain_title),
            report.to_owned(),
        ),
    };
    let subject = job.occasion.subject.as_ref();
    if job.continues.is_some() || definition.outputs.pull_requests.is_some() {
        let key = job
            .continues
            .clone()
            .or_else(|| definition.run.as_ref().map(|_| job.occasion.command_key()));
        return Some(Target::PullRequest {
            key: key.unwrap_or_default(),
            title,
            body,
        });
    }
    let on_own_branch = matches!(subject, Some(Subject::PullRequest { fork: false, .. }));
    (on_own_branch && definition.outputs.commits.is_some())
        .then_some(Target::Commit { message: title })
}

/// The report's first line, if it reads as a title.
fn headline(report: &str) -> Option<String> {
    let line = report
        .trim()
        .lines()
        .next()?
        .trim_matches(['#', '*', '.', ':', ' ']);
    (line.contains(' ') && line.chars().count() <= 72).then(|| line.to_owned())
}

/// Gives each file to its topic, and returns the paths of those that none takes.
pub fn share_out(topics: &mut [Topic], touched: Vec<Touched>) -> Result<Vec<String>> {
    // A name such as `app/[id].tsx` is meant as it stands, whether or not it is a glob too.
    let globs: Vec<_> = topics
        .iter()
        .map(|topic| PathGlobs::new(&topic.paths).ok())
        .collect();
    let rest = topics.iter().position(|topic| topic.paths.is_empty());
    let mut left_out = Vec::new();
    for file in touched {
        let names = |number: &usize| {
            let literal = |path: &String| std::path::Path::new(&file.path).starts_with(path);
            let paths = &topics[*number].paths;
            let is_named = paths.iter().any(literal);
            globs[*number].as_ref().map_or(is_named, |globs| {
                globs.matches(&file.path) || (is_named && !globs.leaves_out(&file.path))
            })
        };
        let naming: Vec<usize> = (0..topics.len()).filter(names).collect();
        if let [first, second, ..] = naming[..] {
            let (first, second) = (topics[first].name(), topics[second].name());
            bail!(
                "{first} and {second} both name `{}`. Proposals must name different files",
                file.path
            );
        }
        match naming.first().copied().or(rest) {
            Some(number) => topics[number].files.push(file),
            None => left_out.push(file.path),
        }
    }
    Ok(left_out)
}

impl Topic {
    /// One that takes every file, to keep the work of a run that failed.
    pub fn of_everything(job: &Job, touched: Vec<Touched>) -> Self {
        let (key, title) = (
            "unfinished".into(),
            format!("Unfinished work of the loop {}", job.definition.name),
        );
        Self {
            target: Target::PullRequest {
                key,
                title,
                body: String::new(),
            },
            paths: Vec::new(),
            asked: false,
            files: touched,
        }
    }

    pub fn name(&self) -> String {
        match &self.target {
            Target::PullRequest { key, .. } => format!("the pull request `{key}`"),
            Target::Commit { .. } => "the commit".into(),
        }
    }
}
