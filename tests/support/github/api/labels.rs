//! How an issue is sorted: its labels, assignees, milestone and type.

use itertools::Itertools;

use super::issues::EITHER;
use super::prelude::*;
use crate::support::github::call::texts;
use crate::support::github::site::id_of;

pub const ROUTES: &[Route] = &[
    repo("GET labels", EITHER, labels),
    repo("POST labels", EITHER, create_label),
    repo("GET labels/{name}", EITHER, label),
    repo("GET issues/{issue_number}/labels", EITHER, labels_of_issue),
    repo("GET issues/{issue_number}/events", EITHER, events),
    repo("POST issues/{issue_number}/labels", EITHER, add_labels),
    repo("PUT issues/{issue_number}/labels", EITHER, add_labels),
    repo(
        "DELETE issues/{issue_number}/labels/{name}",
        EITHER,
        remove_label,
    ),
    repo("GET assignees", EITHER, assignable),
    repo("GET assignees/{assignee}", EITHER, is_assignable),
    repo("POST issues/{issue_number}/assignees", EITHER, assign),
    repo("DELETE issues/{issue_number}/assignees", EITHER, assign),
    repo("GET milestones", EITHER, milestones),
    repo("POST milestones", EITHER, create_milestone),
    repo("GET issue-types", "metadata", |_, _| {
        ok(TYPES.into_iter().map(type_json).collect())
    }),
];

/// Those that an organisation starts with.
const TYPES: [&str; 3] = ["Task", "Bug", "Feature"];

pub struct Label {
    pub name: String,
    description: Option<String>,
}

/// What is to change.
#[derive(Default)]
pub struct Sorting {
    labels: Option<Vec<String>>,
    assignees: Option<Vec<String>>,
    milestone: Option<Option<String>>,
    issue_type: Option<Option<String>>,
}

pub fn type_json(name: &str) -> Value {
    json!({"id": id_of(name), "name": name})
}

fn invalid(field: &str, value: &Value) -> Reply {
    let error = json!({"resource": "Issue", "field": field, "value": value, "code": "invalid"});
    Reply::failed("Validation Failed", error)
}

impl Repository {
    fn label(&self, name: &str) -> Option<&Label> {
        self.labels
            .iter()
            .find(|label| label.name.to_lowercase() == name.to_lowercase())
    }

    fn label_json(&self, name: &str) -> Value {
        let description = self
            .label(name)
            .and_then(|label| label.description.as_ref());
        json!({"id": id_of(name), "name": name, "color": "ededed", "description": description, "archived_at": null})
    }

    pub fn labels_json(&self, names: &[String]) -> Value {
        names.iter().map(|name| self.label_json(name)).collect()
    }

    /// Its name as the repository spells it. One that is new is made.
    fn ensure_label(&mut self, name: &str, description: Option<&str>) -> Result<String, Reply> {
        if let Some(label) = self.label(name) {
            return Ok(label.name.clone());
        }
        if !(1..=50).contains(&name.chars().count()) {
            return Err(invalid("name", &json!(name)));
        }
        let description = description.map(str::to_owned);
        self.labels.push(Label {
            name: name.to_owned(),
            description,
        });
        Ok(name.to_owned())
    }

    pub fn milestone_json(&self, title: &str) -> Value {
        let number = self.milestones.iter().position(|it| it == title).unwrap() + 1;
        json!({"id": id_of(title), "number": number, "title": title, "state": "open"})
    }

    fn is_assignable(&self, user: &str) -> bool {
        self.roles.contains_key(&user.to_lowercase())
    }

    /// From the body of a request that makes or edits an issue.
    pub fn sorting_in(&self, call: &Call) -> Result<Sorting, Reply> {
        let assignees = call.texts("assignees");
        if let Some(user) = assignees
            .iter()
            .flatten()
            .find(|user| !self.is_assignable(user))
        {
            return Err(invalid("assignees", &json!(user)));
        }
        let chosen =
            |field: &str, find: &dyn Fn(&Value) -> Option<String>| match call.body.get(field) {
                None => Ok(None),
                Some(Value::Null) => Ok(Some(None)),
                Some(value) => find(value)
                    .map(|it| Some(Some(it)))
                    .ok_or_else(|| invalid(field, value)),
            };
        let milestone = |number: &Value| {
            let index = usize::try_from(number.as_u64()?).ok()?.checked_sub(1)?;
            self.milestones.get(index).cloned()
        };
        let issue_type = |name: &Value| {
            let name = name.as_str()?;
            TYPES
                .into_iter()
                .find(|it| it.eq_ignore_ascii_case(name))
                .map(str::to_owned)
        };
        Ok(Sorting {
            labels: call.texts("labels"),
            assignees,
            milestone: chosen("milestone", &milestone)?,
            issue_type: chosen("type", &issue_type)?,
        })
    }

    /// Gives the action, and the fields of its own, of each event that follows.
    pub fn sort(&mut self, number: u64, to: Sorting) -> Result<Vec<(&'static str, Value)>, Reply> {
        let old = self.issue(number)?.clone();
        let mut new = old.clone();
        if let Some(labels) = to.labels {
            let names = labels.iter().map(|name| self.ensure_label(name, None));
            new.labels = names.process_results(|names| names.unique().collect())?;
        }
        if let Some(assignees) = to.assignees {
            new.assignees = assignees
                .iter()
                .map(|it| it.to_lowercase())
                .unique()
                .collect();
        }
        new.milestone = to.milestone.unwrap_or(new.milestone);
        new.issue_type = to
            .issue_type
            .filter(|_| new.pull.is_none())
            .unwrap_or(new.issue_type);

        let mut events = Vec::new();
        let mut compare = |key: &str,
                           actions: [&'static str; 2],
                           sides: [&[String]; 2],
                           json: &dyn Fn(&str) -> Value| {
            for (action, has, lacks) in [
                (actions[0], sides[0], sides[1]),
                (actions[1], sides[1], sides[0]),
            ] {
                let only = has.iter().filter(|it| !lacks.contains(it));
                events.extend(only.map(|it| (action, json!({key: json(it)}))));
            }
        };
        compare(
            "label",
            ["unlabeled", "labeled"],
            [&old.labels, &new.labels],
            &|it| self.label_json(it),
        );
        compare(
            "assignee",
            ["unassigned", "assigned"],
            [&old.assignees, &new.assignees],
            &|it| self.site.user(it),
        );
        let milestones = [old.milestone.as_slice(), new.milestone.as_slice()];
        compare(
            "milestone",
            ["demilestoned", "milestoned"],
            milestones,
            &|it| self.milestone_json(it),
        );
        let types = [old.issue_type.as_slice(), new.issue_type.as_slice()];
        compare("type", ["untyped", "typed"], types, &type_json);
        new.updated_at = self.site.now();
        self.issues.insert(number, new);
        Ok(events)
    }

    pub fn sort_and_emit(&mut self, user: &str, number: u64, to: Sorting) -> Result<(), Reply> {
        for (action, more) in self.sort(number, to)? {
            if action.ends_with("labeled") || action.ends_with("assigned") {
                let event = json!({"event": action, "actor": self.site.user(user), "created_at": self.site.now()});
                self.issue_mut(number)?
                    .events
                    .push(merged(event, more.clone()));
            }
            self.emit_about(number, action, user, more);
        }
        Ok(())
    }
}

fn labels(repository: &mut Repository, call: &Call) -> Answer {
    call.page(
        repository
            .labels
            .iter()
            .map(|it| repository.label_json(&it.name))
            .collect(),
    )
}

fn label(repository: &mut Repository, call: &Call) -> Answer {
    let label = repository.label(call.param("name")).ok_or_else(not_found)?;
    ok(repository.label_json(&label.name))
}

fn create_label(repository: &mut Repository, call: &Call) -> Answer {
    let name = call.required("name")?;
    if repository.label(name).is_some() {
        let error = json!({"resource": "Label", "field": "name", "code": "already_exists"});
        return Err(Reply::failed("Validation Failed", error));
    }
    repository.ensure_label(name, call.text("description"))?;
    created(repository.label_json(name))
}

fn events(repository: &mut Repository, call: &Call) -> Answer {
    call.page(
        repository
            .issue(call.number("issue_number"))?
            .events
            .clone(),
    )
}

fn labels_of_issue(repository: &mut Repository, call: &Call) -> Answer {
    ok(repository.labels_json(&repository.issue(call.number("issue_number"))?.labels))
}

fn set_labels(repository: &mut Repository, call: &Call, labels: Vec<String>) -> Answer {
    let sorting = Sorting {
        labels: Some(labels),
        ..Sorting::default()
    };
    repository.sort_and_emit(&call.actor, call.number("issue_number"), sorting)?;
    labels_of_issue(repository, call)
}

fn add_labels(repository: &mut Repository, call: &Call) -> Answer {
    let mut labels = repository
        .issue(call.number("issue_number"))?
        .labels
        .clone();
    labels.retain(|_| call.method == "POST");
    labels.extend(texts(call.body.get("labels").unwrap_or(&call.body)));
    set_labels(repository, call, labels)
}

fn remove_label(repository: &mut Repository, call: &Call) -> Answer {
    let mut labels = repository
        .issue(call.number("issue_number"))?
        .labels
        .clone();
    let place = labels
        .iter()
        .position(|it| it.eq_ignore_ascii_case(call.param("name")));
    labels.remove(place.ok_or_else(|| Reply::error(404, "Label does not exist"))?);
    set_labels(repository, call, labels)
}

fn assignable(repository: &mut Repository, call: &Call) -> Answer {
    call.page(
        repository
            .roles
            .keys()
            .map(|user| repository.site.user(user))
            .collect(),
    )
}

fn is_assignable(repository: &mut Repository, call: &Call) -> Answer {
    let assignable = repository.is_assignable(call.param("assignee"));
    assignable.then(|| Reply::empty(204)).ok_or_else(not_found)
}

/// Here, somebody who cannot be assigned is passed over in silence.
fn assign(repository: &mut Repository, call: &Call) -> Answer {
    let (number, adding) = (call.number("issue_number"), call.method == "POST");
    let named = call.texts("assignees").unwrap_or_default();
    let mut assignees = repository.issue(number)?.assignees.clone();
    match adding {
        true => assignees.extend(named.into_iter().filter(|it| repository.is_assignable(it))),
        false => assignees.retain(|it| !named.iter().any(|name| name.eq_ignore_ascii_case(it))),
    }
    let sorting = Sorting {
        assignees: Some(assignees),
        ..Sorting::default()
    };
    repository.sort_and_emit(&call.actor, number, sorting)?;
    let issue = repository.issue_json(repository.issue(number)?);
    Ok(Reply::json(if adding { 201 } else { 200 }, issue))
}

fn milestones(repository: &mut Repository, call: &Call) -> Answer {
    let all = repository
        .milestones
        .iter()
        .filter(|_| call.query("state") != Some("closed"));
    call.page(all.map(|title| repository.milestone_json(title)).collect())
}

fn create_milestone(repository: &mut Repository, call: &Call) -> Answer {
    let title = call.required("title")?;
    repository.milestones.push(title.to_owned());
    created(repository.milestone_json(title))
}
