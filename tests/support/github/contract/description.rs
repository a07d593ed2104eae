//! GitHub's OpenAPI description, read piece by piece, since parsing all 13 MB takes seconds.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

const FILE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/tools/node_modules/@octokit/openapi/generated/api.github.com.json"
);

type Pieces = HashMap<String, &'static RawValue>;

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Description {
    paths: Pieces,
    #[serde(rename = "x-webhooks")]
    webhooks: Pieces,
    components: HashMap<String, Pieces>,
    #[serde(skip)]
    parsed: Mutex<HashMap<String, Arc<Value>>>,
}

impl Description {
    pub fn load() -> Self {
        let text = std::fs::read_to_string(FILE)
            .unwrap_or_else(|error| panic!("cannot read {FILE} ({error}): run script/bootstrap"));
        serde_json::from_str(text.leak()).unwrap()
    }

    fn piece(&self, key: &str, raw: Option<&&RawValue>) -> Arc<Value> {
        let parse = || Arc::new(raw.map_or(Value::Null, |raw| raw.get().parse().unwrap()));
        self.parsed
            .lock()
            .entry(key.to_owned())
            .or_insert_with(parse)
            .clone()
    }

    pub fn path(&self, template: &str) -> Arc<Value> {
        self.piece(template, self.paths.get(template))
    }

    pub fn webhook(&self, name: &str) -> Arc<Value> {
        self.piece(name, self.webhooks.get(name))
    }

    /// What `value` refers to, or else itself.
    pub fn follow(&self, value: &Value) -> Arc<Value> {
        let Some(reference) = value["$ref"].as_str() else {
            return Arc::new(value.clone());
        };
        let (kind, name) = reference["#/components/".len()..].split_once('/').unwrap();
        self.piece(reference, self.components[kind].get(name))
    }

    /// As JSON Schema draft 4, with all that it refers to. `closed` forbids undeclared keys.
    pub fn json_schema(&self, schema: &Value, closed: bool) -> Value {
        let mut definitions = Map::new();
        let schema = self.convert(schema, closed, &mut definitions);
        json!({"allOf": [schema], "definitions": definitions})
    }

    fn convert(&self, schema: &Value, closed: bool, definitions: &mut Map<String, Value>) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            let name = reference.rsplit('/').next().unwrap();
            if !definitions.contains_key(name) {
                // The place is taken first, for schemas that refer to themselves.
                definitions.insert(name.to_owned(), Value::Null);
                definitions[name] = self.convert(&self.follow(schema), closed, definitions);
            }
            return json!({"$ref": format!("#/definitions/{name}")});
        }
        let Some(keywords) = schema.as_object() else {
            return schema.clone();
        };

        // Beside `properties`, alternatives only say which of them go together.
        let has_properties = keywords.contains_key("properties");
        let mut converted = json!({});
        for (keyword, value) in keywords {
            let mut convert = |schema, closed| self.convert(schema, closed, definitions);
            converted[keyword] = match (keyword.as_str(), value) {
                ("properties", Value::Object(properties)) => {
                    let each = properties.iter();
                    Value::Object(
                        each.map(|(name, it)| (name.clone(), convert(it, closed)))
                            .collect(),
                    )
                }
                ("allOf" | "anyOf" | "oneOf", Value::Array(branches)) => {
                    let closed = closed && !has_properties && keyword != "allOf";
                    branches
                        .iter()
                        .map(|branch| convert(branch, closed))
                        .collect()
                }
                ("items" | "additionalProperties" | "not", _) => convert(value, closed),
                ("required", Value::Array(names)) if names.is_empty() => continue,
                (
                    "type" | "enum" | "required" | "pattern" | "minimum" | "maximum" | "minLength"
                    | "maxLength" | "minItems" | "maxItems" | "maxProperties",
                    _,
                ) => value.clone(),
                // Not asserted, but it says what to fill in.
                ("format", _) => {
                    converted["title"] = value.clone();
                    continue;
                }
                _ => continue,
            };
        }
        if closed && has_properties && !keywords.contains_key("additionalProperties") {
            converted["additionalProperties"] = false.into();
        }
        if schema["nullable"] != true {
            return converted;
        }
        // Where it can be said with `type`, an error names the field and not the whole object.
        let plain = ["enum", "allOf", "anyOf", "oneOf"]
            .iter()
            .all(|it| schema.get(it).is_none());
        if plain && schema["type"].is_string() {
            converted["type"] = json!([schema["type"], "null"]);
            return converted;
        }
        json!({"anyOf": [converted, {"type": "null"}]})
    }
}
