//! `loops templates`.

use std::fmt::Write as _;
use std::process::ExitCode;

use super::output::write;
use crate::authoring::{Template, gallery, template};

#[derive(clap::Args)]
pub struct Args {
    /// Print this template, as a whole .loops.yml
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let text = match (self.name, self.json) {
            (None, true) => format!("{:#}\n", serde_json::to_value(gallery())?),
            (None, false) => listing(&gallery(), |_| String::new()),
            (Some(name), false) => template(&name)?.text.to_owned(),
            (Some(name), true) => {
                let found = template(&name)?;
                let mut json = serde_json::to_value(&found)?;
                json["text"] = found.text.into();
                format!("{json:#}\n")
            }
        };
        write(format_args!("{text}"))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The templates under their categories. `label` goes before the one at each index.
pub(super) fn listing(templates: &[Template], label: impl Fn(usize) -> String) -> String {
    let width = templates
        .iter()
        .map(|it| it.name.len())
        .max()
        .unwrap_or_default();
    let mut text = String::new();
    for (index, it) in templates.iter().enumerate() {
        if index == 0 || templates[index - 1].category != it.category {
            let _ = writeln!(text, "\n{}", it.category);
        }
        let _ = writeln!(
            text,
            "  {}{:width$}  {}",
            label(index),
            it.name,
            it.description
        );
    }
    text.trim_start().to_owned()
}
