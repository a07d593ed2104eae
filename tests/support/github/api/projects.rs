//! What only GraphQL reaches: an organisation's one project, and reactions to reviews.

use super::Issue;
use super::comments::{Reaction, add_reaction};
use super::graphql::{Document, Field};
use super::prelude::*;

pub const ROUTES: &[Route] = &[plain("POST /graphql", graphql)];

const STATUSES: [&str; 4] = ["Todo", "Ready", "In Progress", "Done"];
const FORBIDDEN: &str = "Resource not accessible by integration";

impl World {
    pub fn set_field(
        &mut self,
        user: &str,
        repository: u64,
        number: u64,
        field: &str,
        value: &str,
    ) {
        let repository = self.repository(repository);
        let owner = repository.owner.clone();
        let issue = repository.issues.get_mut(&number).expect("no such issue");
        let from = issue.fields.insert(field.to_owned(), value.to_owned());
        let issue = issue.clone();
        let option = |name: &str| json!({"id": name, "name": name});
        let payload = json!({
            "action": "edited",
            "projects_v2_item": {
                "id": issue.id,
                "node_id": format!("PVTI_{}", issue.id),
                "project_node_id": "PVT_1",
                "content_node_id": issue.node_id(),
                "content_type": issue.pull.map_or("Issue", |_| "PullRequest"),
            },
            "changes": {"field_value": {
                "field_node_id": format!("PVTSSF_{field}"),
                "field_type": "single_select",
                "field_name": field,
                "project_number": 1,
                "from": from.as_deref().map(option),
                "to": option(value),
            }},
            "sender": self.site.user(user),
        });
        self.announce_for(&owner, "projects_v2_item", payload);
    }
}

fn field_node(name: &str) -> Value {
    let options: Vec<_> = STATUSES
        .iter()
        .map(|it| json!({"id": format!("option {it}"), "name": it}))
        .collect();
    json!({
        "__typename": "ProjectV2SingleSelectField",
        "__is": "ProjectV2FieldCommon",
        "id": format!("PVTSSF_{name}"),
        "name": name,
        "options": options,
    })
}

fn issue_node(repository: &Repository, issue: &Issue, call: &Call) -> Value {
    let value = |(field, value): (&String, &String)| {
        json!({
            "__typename": "ProjectV2ItemFieldSingleSelectValue",
            "__is": "ProjectV2ItemFieldValueCommon",
            "name": value,
            "field": field_node(field),
        })
    };
    let item = json!({
        "__typename": "ProjectV2Item",
        "id": format!("PVTI_{}", issue.id),
        "project": {"id": "PVT_1", "title": "Roadmap", "field": null, "field(Status)": field_node("Status")},
        "fieldValues": {"nodes": issue.fields.iter().map(value).collect::<Vec<_>>()},
    });
    let shown = !issue.fields.is_empty() && call.caller.has("organization_projects", "read");
    json!({
        "__typename": issue.pull.as_ref().map_or("Issue", |_| "PullRequest"),
        "id": issue.node_id(),
        "number": issue.number,
        "title": issue.title,
        "repository": {"databaseId": repository.id, "nameWithOwner": repository.full_name()},
        "projectItems": {"__typename": "ProjectV2ItemConnection", "nodes": shown.then_some(item).as_slice()},
    })
}

fn graphql(world: &mut World, call: &Call) -> Answer {
    call.caller
        .holder()
        .ok_or_else(|| Reply::error(401, "Requires authentication"))?;
    let document = Document::parse(call.required("query")?, &call.body["variables"]);
    let document = document.ok_or("Parse error".to_owned());
    // Errors come with status 200.
    ok(
        match document.and_then(|it| it.answer(|field| root(world, call, field))) {
            Ok(data) => json!({"data": data}),
            Err(message) => {
                let kind = match message.as_str() {
                    FORBIDDEN => "FORBIDDEN",
                    message if message.starts_with("Could not resolve") => "NOT_FOUND",
                    _ => {
                        world.violations.push(format!("GraphQL: {message}"));
                        "INVALID"
                    }
                };
                json!({"data": null, "errors": [{"type": kind, "message": message}]})
            }
        },
    )
}

fn root(world: &mut World, call: &Call, field: &Field) -> Result<Value, String> {
    let (arguments, input) = (&field.arguments, &field.arguments["input"]);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let unknown = || format!("Could not resolve to a node with {arguments}");
    let mut reached = world
        .repositories
        .values()
        .filter(|it| auth::reaches(world, &call.caller, it));
    let mut issues = reached
        .clone()
        .flat_map(|it| it.issues.values().map(move |issue| (it, issue)));
    match field.name.as_str() {
        "node" => {
            let (repository, issue) = issues
                .find(|it| arguments["id"] == it.1.node_id())
                .ok_or_else(unknown)?;
            Ok(issue_node(repository, issue, call))
        }
        "repository" => {
            let name = format!("{}/{}", text(&arguments["owner"]), text(&arguments["name"]));
            let (id, _) = world.find_repository(&name).ok_or_else(unknown)?;
            let repository = reached.find(|it| it.id == id).ok_or_else(unknown)?;
            let mut node = json!({"databaseId": id, "issueOrPullRequest": null});
            for issue in repository.issues.values() {
                node[format!("issueOrPullRequest({})", issue.number)] =
                    issue_node(repository, issue, call);
            }
            Ok(node)
        }
        "updateProjectV2ItemFieldValue" if call.caller.has("organization_projects", "write") => {
            let (repository, issue) = issues
                .find(|it| input["itemId"] == format!("PVTI_{}", it.1.id))
                .ok_or_else(unknown)?;
            let (repository, number) = (repository.id, issue.number);
            let (field, option) = (
                text(&input["fieldId"]),
                text(&input["value"]["singleSelectOptionId"]),
            );
            let (field, value) = field
                .strip_prefix("PVTSSF_")
                .zip(option.strip_prefix("option "))
                .ok_or_else(unknown)?;
            world.set_field(&call.actor, repository, number, field, value);
            Ok(json!({"clientMutationId": null}))
        }
        "addReaction" if call.caller.has("pull_requests", "write") => {
            let id = text(&input["subjectId"])
                .strip_prefix("PRR_")
                .and_then(|id| id.parse().ok())
                .ok_or_else(unknown)?;
            let repository = reached
                .find(|it| it.reviews.contains_key(&id))
                .ok_or_else(unknown)?
                .id;
            let content = text(&input["content"])
                .to_lowercase()
                .replace("thumbs_up", "+1")
                .replace("thumbs_down", "-1");
            let reaction = Reaction {
                id: world.site.next_id(),
                user: call.actor.clone(),
                content,
            };
            let review = world
                .repository(repository)
                .reviews
                .get_mut(&id)
                .ok_or_else(unknown)?;
            add_reaction(&mut review.reactions, reaction);
            Ok(json!({"clientMutationId": null}))
        }
        "updateProjectV2ItemFieldValue" | "addReaction" => Err(FORBIDDEN.to_owned()),
        name => Err(format!("the stand-in has no field '{name}'")),
    }
}
