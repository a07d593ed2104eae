//! Fills in the many required fields that no handler has anything to say about.

use serde_json::{Value, json};

use crate::support::github::call::elements;

/// Also drops a null from an optional field that may not be null, as GitHub leaves those out.
pub fn complete(root: &Value, schema: &Value, value: &mut Value) {
    if !value.is_object() && !value.is_array() {
        return;
    }
    let schema = resolved(root, schema);
    for part in elements(&schema["allOf"]) {
        complete(root, part, value);
    }
    let undeclared = |branch: &&Value| {
        let properties = &resolved(root, branch)["properties"];
        let names = value.as_object().into_iter().flat_map(|it| it.keys());
        names.filter(|name| properties.get(name).is_none()).count()
    };
    let suitable = branches(schema).filter(|branch| suits(root, branch, value));
    if let Some(branch) = suitable.min_by_key(undeclared) {
        complete(root, branch, value);
    }
    match value {
        Value::Array(items) => {
            for item in items {
                complete(root, &schema["items"], item);
            }
        }
        Value::Object(fields) => {
            let (properties, required) = (&schema["properties"], elements(&schema["required"]));
            fields.retain(|name, field| {
                let declared = properties.get(name).is_some();
                !field.is_null() || !declared || is_nullable(root, &properties[name])
            });
            for name in required.iter().filter_map(Value::as_str) {
                if !fields.contains_key(name) && properties.get(name).is_some() {
                    fields.insert(name.to_owned(), blank(root, &properties[name]));
                }
            }
            for (name, field) in fields {
                complete(root, &properties[name], field);
            }
        }
        _ => {}
    }
}

fn resolved<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    match schema["$ref"].as_str() {
        Some(reference) => resolved(
            root,
            &root["definitions"][&reference["#/definitions/".len()..]],
        ),
        None => schema,
    }
}

fn branches(schema: &Value) -> impl Iterator<Item = &Value> {
    elements(&schema["oneOf"])
        .iter()
        .chain(elements(&schema["anyOf"]))
}

fn main_type(schema: &Value) -> Option<&str> {
    schema["type"].as_str().or(schema["type"][0].as_str())
}

fn is_nullable(root: &Value, schema: &Value) -> bool {
    let schema = resolved(root, schema);
    schema["type"] == "null"
        || schema["type"][1] == "null"
        || branches(schema).any(|branch| is_nullable(root, branch))
}

/// Whether the value is of the branch's type, and has the same `type` field if the branch fixes one.
fn suits(root: &Value, branch: &Value, value: &Value) -> bool {
    let branch = resolved(root, branch);
    let kinds = elements(&branch["properties"]["type"]["enum"]);
    main_type(branch).is_none_or(|it| it == if value.is_array() { "array" } else { "object" })
        && (kinds.is_empty() || kinds.contains(&value["type"]))
}

fn blank(root: &Value, schema: &Value) -> Value {
    let schema = resolved(root, schema);
    if is_nullable(root, schema) {
        return Value::Null;
    }
    if let Some(first) = elements(&schema["enum"]).first() {
        return first.clone();
    }
    match (main_type(schema), schema["title"].as_str()) {
        (Some("string"), Some("date-time")) => json!("2020-01-01T00:00:00Z"),
        (Some("string"), Some("uri" | "uri-template")) => json!("https://unused.invalid/"),
        (Some("string"), _) => json!(""),
        (Some("integer" | "number"), _) => json!(0),
        (Some("boolean"), _) => json!(false),
        (Some("array"), _) => json!([]),
        _ => branches(schema)
            .next()
            .map_or(json!({}), |branch| blank(root, branch)),
    }
}
