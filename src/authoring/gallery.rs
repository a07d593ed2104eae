//! The templates in `templates/loops`.

use include_dir::{Dir, include_dir};
use itertools::Itertools;
use serde::Serialize;

use super::EditError;
use crate::config::{self, Scope};
use crate::wording::{did_you_mean, quoted};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/loops");

/// In the order in which they are shown.
const CATEGORIES: [&str; 6] = [
    "triage",
    "planning",
    "engineering",
    "meetings",
    "reporting",
    "reminders",
];

#[derive(Clone, Debug, Serialize)]
pub struct Template {
    pub name: &'static str,
    pub category: &'static str,
    pub description: String,
    /// A whole `.loops.yml` with one loop.
    #[serde(skip)]
    pub text: &'static str,
}

impl Template {
    fn read(name: &'static str, text: &'static str) -> Self {
        let first = text.lines().next().unwrap_or_default();
        let loops = config::parse(text, Scope::Repository).unwrap_or_default();
        Self {
            name,
            category: first.trim_start_matches("# category: "),
            description: loops
                .into_iter()
                .find_map(|only| only.description)
                .unwrap_or_default(),
            text,
        }
    }
}

fn files() -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES
        .files()
        .filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)))
}

/// Every template, by category and name.
pub fn gallery() -> Vec<Template> {
    files()
        .map(|(name, text)| Template::read(name, text))
        .sorted_by_key(|found| {
            (
                CATEGORIES.iter().position(|known| *known == found.category),
                found.name,
            )
        })
        .collect()
}

pub fn template(name: &str) -> Result<Template, EditError> {
    let name = name.trim();
    let found = files().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found
        .map(|(name, text)| Template::read(name, text))
        .ok_or_else(|| {
            let near = did_you_mean(name, files().map(|(known, _)| known));
            let hint = near.map(|near| near + " ").unwrap_or_default();
            format!(
                "there is no template named {}; {hint}`loops templates` lists them",
                quoted(name)
            )
            .into()
        })
}
