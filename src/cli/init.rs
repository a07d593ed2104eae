//! `loops init`.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::editing::{Local, ask, project};
use super::output::{out, remark};
use super::templates::listing;
use crate::authoring::{LoopsFile, Preview, Project, Snippet, Template, gallery, template};
use crate::clock::Clock;

#[derive(clap::Args)]
pub struct Args {
    /// One of `loops templates`; without it you are offered a choice
    template: Option<String>,
    /// Give the loop this name instead of the template's
    #[arg(long)]
    name: Option<String>,
    /// Write the GitHub Actions workflow that the loops need
    #[arg(long)]
    action: bool,
    /// Where the Action is, as OWNER/REPOSITORY@REF
    #[arg(long, requires = "action", value_name = "ADDRESS")]
    uses: Option<String>,
    /// Replace a workflow of the same name that Loops did not write
    #[arg(long, requires = "action")]
    force: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let local = Local::read()?;
        let only_workflow =
            self.action && self.template.is_none() && !local.file.loops().is_empty();
        let file = if only_workflow {
            local.file
        } else {
            self.add_loop(&local)?
        };
        if self.action {
            super::workflow::write(file.loops(), self.uses, self.force)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn add_loop(&self, local: &Local) -> Result<LoopsFile> {
        let project = project();
        let chosen = match &self.template {
            Some(name) => template(name)?,
            None => choose(&project)?,
        };
        let name = self.name.as_deref().unwrap_or(chosen.name);
        crate::config::values::name(name)?;
        if local.file.find(name).is_ok() {
            bail!(
                "there is a loop named `{name}` already; name another template, or this loop with --name"
            );
        }
        let added = local
            .file
            .add(&Snippet::parse(chosen.text)?.renamed(name)?)
            .with_context(|| format!("with `{name}` added, the file would not be valid"))?;
        let file = project.fill_in(added.clone(), name)?;
        local.save(&file)?;

        out!(
            "{}",
            Preview::new(local.file.loops(), file.loops(), Clock::default().now())
        )?;
        out!("Added `{name}` to {}.", local.path.display())?;
        if file.text() != added.text() {
            out!(
                "Its commands are the usual ones for {}; see that they fit.",
                project.languages.join(" and ")
            )?;
        }
        out!("Try it with `loops run {name}`. It starts once the file is on the default branch.")?;
        Ok(file)
    }
}

fn choose(project: &Project) -> Result<Template> {
    let usual = if project.verify.is_empty() {
        "status-report"
    } else {
        "add-tests"
    };
    if !std::io::stdin().is_terminal() {
        remark!("No template was named, so this is `{usual}`; `loops templates` lists the others.");
        return Ok(template(usual)?);
    }
    let all = gallery();
    remark!("{}", listing(&all, |index| format!("{:>2}  ", index + 1)));
    loop {
        let answer = ask(&format!("Which one, by number or name? [{usual}]"))?
            .context("nothing was chosen")?;
        let numbered = answer
            .parse::<usize>()
            .ok()
            .and_then(|number| all.get(number.checked_sub(1)?));
        let named = if answer.is_empty() { usual } else { &answer };
        match template(numbered.map_or(named, |found| found.name)) {
            Ok(chosen) => return Ok(chosen),
            Err(error) => remark!("{error}"),
        }
    }
}
