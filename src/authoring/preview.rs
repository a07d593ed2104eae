//! What a change to the file will do, in words.

use std::collections::{HashMap, HashSet};
use std::fmt;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::ceiling::monthly_ceiling;
use super::rights::new_rights;
use crate::config::Loop;
use crate::wording::quoted;

const NEXT_RUNS: usize = 5;
/// A longer value is for the diff to show.
const LONGEST_VALUE: usize = 80;

/// It is displayed as Markdown, which reads well on a terminal too.
#[derive(Clone, Debug, Serialize)]
pub struct Preview {
    pub loops: Vec<LoopPreview>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Adds,
    Changes,
    Removes,
}

/// Each text is Markdown. A removed loop has only a name.
#[derive(Clone, Debug, Serialize)]
pub struct LoopPreview {
    pub name: String,
    pub change: Change,
    pub differences: Vec<String>,
    pub when: String,
    /// In the loop's timezone.
    pub next_runs: Vec<String>,
    pub spend: String,
    pub new_rights: Vec<String>,
}

impl Preview {
    pub fn new(before: &[Loop], after: &[Loop], now: DateTime<Utc>) -> Self {
        let (old, new) = (by_name(before), by_name(after));
        let present = after.iter().filter_map(|after| {
            let before = old.get(&after.name.to_lowercase()).copied();
            (before != Some(after)).then(|| LoopPreview::new(before, after, now))
        });
        let removed = before
            .iter()
            .filter(|it| !new.contains_key(&it.name.to_lowercase()));
        Self {
            loops: present
                .chain(removed.map(|it| LoopPreview::bare(it, Change::Removes)))
                .collect(),
        }
    }

    /// One line of plain text.
    pub fn title(&self) -> String {
        let groups = [Change::Adds, Change::Changes, Change::Removes]
            .into_iter()
            .filter_map(|change| {
                let verb = change.to_string().to_lowercase();
                match &self
                    .loops
                    .iter()
                    .filter(|it| it.change == change)
                    .collect_vec()[..]
                {
                    [] => None,
                    [only] => Some(format!("{verb} {}", only.name)),
                    several => Some(format!("{verb} {} loops", several.len())),
                }
            });
        match groups.collect_vec().join(", ") {
            nothing if nothing.is_empty() => "No loop changes".to_owned(),
            changes => changes[..1].to_uppercase() + &changes[1..],
        }
    }
}

impl LoopPreview {
    fn bare(definition: &Loop, change: Change) -> Self {
        Self {
            name: definition.name.clone(),
            change,
            differences: Vec::new(),
            when: String::new(),
            next_runs: Vec::new(),
            spend: String::new(),
            new_rights: Vec::new(),
        }
    }

    fn new(before: Option<&Loop>, after: &Loop, now: DateTime<Utc>) -> Self {
        let mut preview = Self::bare(
            after,
            if before.is_some() {
                Change::Changes
            } else {
                Change::Adds
            },
        );
        preview.differences = before
            .map(|before| differences(before, after))
            .unwrap_or_default();
        // A loop that was switched off could do nothing, so switching it on shows all that it may do.
        preview.new_rights = new_rights(
            before.filter(|before| before.enabled || !after.enabled),
            after,
        );
        if !after.enabled {
            preview.when = "Never: it has `enabled: false`".to_owned();
            preview.spend = "Nothing while it is switched off".to_owned();
            return preview;
        }
        preview.when = after.trigger_in_words();
        preview.spend = monthly_ceiling(after, now);
        if let Ok(timetable) = after.timetable() {
            let most = after
                .max_runs
                .map_or(NEXT_RUNS, |runs| NEXT_RUNS.min(runs as usize));
            let times = timetable
                .times_after(now)
                .take(most)
                .map(|time| time.with_timezone(&after.timezone));
            preview.next_runs = times
                .map(|time| {
                    format!(
                        "{} ({})",
                        time.format("%a %-d %b %Y, %H:%M"),
                        after.timezone
                    )
                })
                .collect();
        }
        if preview.next_runs.is_empty() && !after.schedule.is_empty() {
            preview
                .next_runs
                .push("None: its schedule has no time left".to_owned());
        }
        preview
    }
}

fn by_name(loops: &[Loop]) -> HashMap<String, &Loop> {
    loops
        .iter()
        .map(|it| (it.name.to_lowercase(), it))
        .collect()
}

fn differences(before: &Loop, after: &Loop) -> Vec<String> {
    let mut lines = Vec::new();
    let json = |definition| serde_json::to_value::<&Loop>(definition).unwrap_or_default();
    compare("", &json(before), &json(after), &mut lines);
    lines
}

fn compare(path: &str, old: &Value, new: &Value, lines: &mut Vec<String>) {
    let key = quoted(path);
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old_keys), Value::Object(new_keys)) => {
            for name in new_keys.keys().chain(old_keys.keys()).unique() {
                let inner = if path.is_empty() {
                    name.clone()
                } else {
                    format!("{path}.{name}")
                };
                compare(&inner, &old[name], &new[name], lines);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            let count = lines.len();
            for (verb, from, other) in [("gains", new, old), ("loses", old, new)] {
                let other: HashSet<_> = other.iter().collect();
                let items = from.iter().filter(|item| !other.contains(item));
                lines.extend(items.map(|item| {
                    format!("{key} {verb} {}", quoted(item.as_str().unwrap_or_default()))
                }));
            }
            if lines.len() == count {
                lines.push(format!("{key} is rearranged"));
            }
        }
        (_, Value::Null) => lines.push(format!("{key} is removed")),
        (Value::Null, _) => lines.push(shown(new).map_or(format!("{key} is added"), |new| {
            format!("{key} is set to {new}")
        })),
        _ => lines.push(match (shown(old), shown(new)) {
            (Some(old), Some(new)) => format!("{key} goes from {old} to {new}"),
            _ => format!("{key} is rewritten"),
        }),
    }
}

fn shown(value: &Value) -> Option<String> {
    let text = match value {
        Value::Object(_) => return None,
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    (text.len() <= LONGEST_VALUE).then(|| quoted(&text))
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.loops.is_empty() {
            return writeln!(f, "Every loop stays as it is.");
        }
        write!(f, "{}", self.loops.iter().format("\n"))
    }
}

impl fmt::Display for LoopPreview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### {} `{}`\n", self.change, self.name)?;
        if self.change == Change::Removes {
            return writeln!(f, "It stops as soon as this is merged.");
        }
        let list = |title: &str, items: &[String]| match items {
            [] => String::new(),
            _ => format!("- {title}:\n  - {}\n", items.join("\n  - ")),
        };
        write!(f, "{}", list("What changes", &self.differences))?;
        writeln!(f, "- When: {}", self.when)?;
        write!(f, "{}", list("Next runs", &self.next_runs))?;
        writeln!(f, "- Spend: {}", self.spend)?;
        match &self.new_rights[..] {
            [] => writeln!(f, "- No new rights"),
            rights => write!(f, "{}", list("New rights", rights)),
        }
    }
}
