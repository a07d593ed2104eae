//! `loops check`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use itertools::Itertools;
use serde_json::json;

use super::editing::root;
use super::next::local_time;
use super::output::{out, remark};
use crate::clock::Clock;
use crate::config::{self, Diagnostics, LocalFile, Loop, Repos, Scope, Selection};
use crate::settings::Settings;
use crate::wording::listed;
use crate::workspace::Repository;

#[derive(clap::Args)]
pub struct Args {
    /// The file, or the folder that holds it [default: the repository's root]
    file: Option<PathBuf>,
    /// Print the loops as JSON, with every default filled in
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let file = self.read()?;
        let loops = match parse(&file) {
            Ok(loops) => loops,
            Err(errors) => {
                let colour =
                    std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
                remark!("{}", errors.render(&file.name(), &file.text, colour));
                if self.json {
                    out!("{:#}", json!({"errors": errors.0}))?;
                }
                return Ok(ExitCode::FAILURE);
            }
        };
        for (name, warning) in config::warnings(&loops) {
            remark!("warning: {name}: {warning}");
        }
        check_against_settings(&loops)?;
        let shown = match loops.as_slice() {
            _ if self.json => format!("{:#}", json!({"loops": loops})),
            [] => format!(
                "{} is valid, and has no loops. `loops init` adds one.",
                file.name()
            ),
            _ => loops
                .iter()
                .map(in_words)
                .collect::<anyhow::Result<Vec<_>>>()?
                .join("\n\n"),
        };
        out!("{shown}")?;
        Ok(ExitCode::SUCCESS)
    }

    fn read(&self) -> anyhow::Result<LocalFile> {
        let path = &self.file.clone().unwrap_or_else(root);
        if !path.is_dir() {
            return LocalFile::read(path);
        }
        config::read_folder(path)?.with_context(|| {
            let folder = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            format!(
                "{} has no .loops.yml; `loops init` writes one",
                folder.display()
            )
        })
    }
}

/// `repos` is refused only in a checkout that is known to be of some other repository than `.loops`.
fn parse(file: &LocalFile) -> Result<Vec<Loop>, Diagnostics> {
    let loops = config::parse(&file.text, Scope::Organisation)?;
    if loops.iter().all(|it| it.repos.is_none()) {
        return Ok(loops);
    }
    let origin = || {
        Repository::local(std::path::absolute(&file.path).ok()?.parent()?)
            .ok()?
            .remote_url()
            .ok()?
    };
    match origin() {
        Some(url)
            if url
                .trim_end_matches('/')
                .trim_end_matches(".git")
                .ends_with("/.loops") =>
        {
            Ok(loops)
        }
        Some(_) => config::parse(&file.text, Scope::Repository),
        None => {
            remark!("warning: `repos` works only in an organisation's `.loops` repository");
            Ok(loops)
        }
    }
}

/// Without a settings file this is not the operator's machine, and what is offered cannot be known.
fn check_against_settings(loops: &[Loop]) -> anyhow::Result<()> {
    let Some(file) = Settings::file_here()? else {
        return Ok(());
    };
    let settings = Settings::load()?;
    let missing = loops
        .iter()
        .filter(|it| it.enabled && it.runs_on.is_none())
        .flat_map(|it| {
            settings
                .missing_for(it, None)
                .into_iter()
                .map(|missing| format!("\n  {}: {missing}", it.name))
        });
    let missing: String = missing.collect();
    anyhow::ensure!(
        missing.is_empty(),
        "the loops ask for what {} does not offer{missing}",
        file.display()
    );
    Ok(())
}

fn in_words(it: &Loop) -> anyhow::Result<String> {
    let heading = [
        it.description.as_deref(),
        (!it.enabled).then_some("(turned off)"),
    ];
    let mut rows = vec![("when", it.trigger_in_words())];
    if it.enabled && !it.schedule.is_empty() {
        let timetable = it.timetable()?;
        let next = timetable
            .times_after(Clock::default().now())
            .take(3)
            .map(|time| local_time(time, it.timezone))
            .join(", ");
        rows.push((
            "next",
            if next.is_empty() {
                "never again".to_owned()
            } else {
                next
            },
        ));
    }
    match &it.repos {
        Some(Repos::Each(globs)) => {
            rows.push(("where", format!("in each of {}", globs.join(", "))))
        }
        Some(Repos::Across(globs)) => rows.push(("where", format!("across {}", globs.join(", ")))),
        None => {}
    }
    rows.extend([
        ("does", work(it)),
        ("publishes", outputs(it)),
        ("limits", limits(it)),
    ]);
    let heading = std::iter::once(it.name.as_str())
        .chain(heading.into_iter().flatten())
        .join("  ");
    Ok(format!(
        "{heading}\n{}",
        rows.iter()
            .map(|(label, text)| format!("  {label:<10} {text}"))
            .join("\n")
    ))
}

fn work(it: &Loop) -> String {
    let agent = it
        .agent
        .map_or("the default agent".to_owned(), |agent| agent.to_string());
    let model = it
        .model
        .as_ref()
        .map(|model| format!(" with {model}"))
        .unwrap_or_default();
    match &it.run {
        Some(command) => format!("runs {}", crate::wording::quoted(command.trim())),
        None => format!(
            "asks {agent}{model}: {}",
            crate::wording::quoted(it.prompt.as_deref().unwrap_or_default().trim())
        ),
    }
}

fn outputs(it: &Loop) -> String {
    let granted = it
        .outputs
        .granted()
        .map(|(kind, caps)| format!("{kind} ({} a run, {} a day)", caps.per_run, caps.per_day));
    match granted.collect_vec() {
        granted if granted.is_empty() || it.permissions == config::Permissions::Plan => {
            "only its report".to_owned()
        }
        granted => listed(granted, "and"),
    }
}

fn limits(it: &Loop) -> String {
    let periods = it
        .budget
        .periods()
        .map(|(period, limit)| format!("{limit} a {period}"));
    let budget = std::iter::once(format!("{} a run", it.budget.run))
        .chain(periods)
        .filter(|_| it.uses_model());
    let network = match &it.network {
        Selection::None => "no network".to_owned(),
        Selection::All => "the whole internet".to_owned(),
        Selection::Only(hosts) => format!("network to {}", listed(hosts, "and")),
    };
    let rest = [
        humantime::format_duration(it.timeout).to_string(),
        network,
        format!("permissions: {}", it.permissions),
    ];
    budget.chain(rest).join(", ")
}
