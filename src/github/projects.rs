//! An issue's fields in its projects, which only GraphQL has.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Repo, Result};

const PROJECT_FIELDS: &str = r#"query ProjectFields($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) {
      ... on Issue { projectItems(first: 20) { ...Items } }
      ... on PullRequest { projectItems(first: 20) { ...Items } }
    }
  }
}
fragment Items on ProjectV2ItemConnection {
  nodes {
    id
    project { id field(name: "Status") { ... on ProjectV2SingleSelectField { id options { id name } } } }
    fieldValues(first: 50) {
      nodes {
        ... on ProjectV2ItemFieldValueCommon { field { ... on ProjectV2FieldCommon { name } } }
        ... on ProjectV2ItemFieldSingleSelectValue { name }
        ... on ProjectV2ItemFieldIterationValue { title }
        ... on ProjectV2ItemFieldTextValue { text }
        ... on ProjectV2ItemFieldNumberValue { number }
        ... on ProjectV2ItemFieldDateValue { date }
      }
    }
  }
}"#;

const SET_STATUS: &str = "mutation SetProjectStatus($project: ID!, $item: ID!, $field: ID!, $option: String!) {
  updateProjectV2ItemFieldValue(
    input: {projectId: $project, itemId: $item, fieldId: $field, value: {singleSelectOptionId: $option}}
  ) { clientMutationId }
}";

/// An issue's place in one project.
#[derive(Clone, Debug)]
pub struct ProjectItem(Value);

/// Moves one item to another status.
#[derive(Clone, Debug)]
pub struct StatusMove(Value);

impl ProjectItem {
    fn fields(&self) -> impl Iterator<Item = (String, String)> {
        elements(&self.0["fieldValues"]["nodes"]).filter_map(|node| {
            let value = ["name", "title", "text", "date"]
                .into_iter()
                .find_map(|key| node[key].as_str().map(str::to_owned))
                .or_else(|| node["number"].as_f64().map(|number| number.to_string()));
            Some((node["field"]["name"].as_str()?.to_owned(), value?))
        })
    }

    pub fn has_status(&self, status: &str) -> bool {
        self.fields().any(|(field, value)| {
            field == "Status" && value.to_lowercase() == status.to_lowercase()
        })
    }

    /// `None` if its project has no such status.
    pub fn move_to(&self, status: &str) -> Option<StatusMove> {
        let (project, wanted) = (&self.0["project"], Some(status.to_lowercase()));
        let option = elements(&project["field"]["options"])
            .find(|option| option["name"].as_str().map(str::to_lowercase) == wanted)?;
        Some(StatusMove(json!({
            "project": project["id"],
            "item": self.0["id"],
            "field": project["field"]["id"],
            "option": option["id"],
        })))
    }
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Repo {
    pub async fn project_items(&self, number: u64) -> Result<Vec<ProjectItem>> {
        let (owner, name) = self.full_name().split_once('/').unwrap_or_default();
        let variables = json!({"owner": owner, "name": name, "number": number});
        let data: Value = self.graphql(PROJECT_FIELDS, variables).await?;
        let items = &data["repository"]["issueOrPullRequest"]["projectItems"]["nodes"];
        Ok(elements(items).cloned().map(ProjectItem).collect())
    }

    /// Each field's values, in all the projects that the issue or pull request is in.
    pub async fn project_fields(&self, number: u64) -> Result<BTreeMap<String, Vec<String>>> {
        let mut fields = BTreeMap::<_, Vec<_>>::new();
        let items = self.project_items(number).await?;
        for (name, value) in items.iter().flat_map(ProjectItem::fields) {
            fields.entry(name).or_default().push(value);
        }
        Ok(fields)
    }

    pub async fn set_project_status(&self, to: &StatusMove) -> Result<()> {
        let answer = self.graphql::<IgnoredAny>(SET_STATUS, to.0.clone()).await;
        answer.map(drop)
    }
}
