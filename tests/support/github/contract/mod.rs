//! Holds traffic to GitHub's published description, in both directions.

mod complete;
mod description;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::call::{Call, Content, Reply, elements};
use description::Description;

static DESCRIPTION: LazyLock<Description> = LazyLock::new(Description::load);

pub fn load() {
    LazyLock::force(&DESCRIPTION);
}

/// A schema that stands alone, and its validator.
struct Checker {
    schema: Value,
    validator: jsonschema::Validator,
}

impl Checker {
    /// Each is compiled when it is first needed, once for all tests.
    fn of(schema: &Value, closed: bool) -> Arc<Self> {
        type Slot = Arc<OnceLock<Arc<Checker>>>;
        static CHECKERS: LazyLock<Mutex<HashMap<String, Slot>>> = LazyLock::new(Mutex::default);
        let key = format!("{closed} {schema}");
        let slot = CHECKERS.lock().entry(key).or_default().clone();
        let compile = || {
            let schema = DESCRIPTION.json_schema(schema, closed);
            let options = jsonschema::options().with_draft(jsonschema::Draft::Draft4);
            let validator = options.build(&schema).unwrap();
            Arc::new(Self { schema, validator })
        };
        slot.get_or_init(compile).clone()
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let describe = |error: jsonschema::ValidationError<'_>| {
            let words: String = error.to_string().chars().take(300).collect();
            format!("at `{}`: {words}", error.instance_path())
        };
        Err(self
            .validator
            .iter_errors(value)
            .take(5)
            .map(describe)
            .join("; "))
    }

    fn complete(&self, value: &mut Value) -> Result<(), String> {
        complete::complete(&self.schema, &self.schema, value);
        self.check(value)
    }
}

pub struct Operation {
    path: Arc<Value>,
    method: String,
}

impl Operation {
    pub fn new(method: &str, template: &str) -> Self {
        Self {
            path: DESCRIPTION.path(template),
            method: method.to_lowercase(),
        }
    }

    pub fn check_request(&self, call: &Call) -> Result<(), String> {
        let operation = self.path.get(&self.method).ok_or("no such operation")?;
        let parameters: Vec<_> = elements(&operation["parameters"])
            .iter()
            .map(|it| DESCRIPTION.follow(it))
            .collect();
        for (name, text) in &call.query {
            let declared = parameters
                .iter()
                .find(|it| it["in"] == "query" && it["name"] == *name);
            let declared = declared.ok_or(format!("the parameter `{name}` is not declared"))?;
            let value = match declared["schema"]["type"].as_str() {
                Some("integer" | "boolean") => text.parse().unwrap_or_else(|_| json!(text)),
                _ => json!(text),
            };
            let checked = Checker::of(&declared["schema"], true).check(&value);
            checked.map_err(|problem| format!("the parameter `{name}` {problem}"))?;
        }

        let body = &operation["requestBody"];
        match &body["content"]["application/json"]["schema"] {
            _ if call.raw.is_empty() && body["required"] != true => Ok(()),
            Value::Null => Err("it takes no body".to_owned()),
            schema => Checker::of(schema, true).check(&call.body),
        }
    }

    /// Adds the required fields that the handler left out, and checks the whole.
    pub fn complete_reply(&self, reply: &mut Reply) -> Result<(), String> {
        let responses = &self.path[&self.method]["responses"];
        let response = DESCRIPTION.follow(&responses[reply.status.to_string()]);
        let error = json!({"$ref": "#/components/schemas/basic-error"});
        match (
            &mut reply.content,
            &response["content"]["application/json"]["schema"],
        ) {
            // The description lists few of the errors, and those not as they are sent.
            (Content::Json(body), _) if reply.status >= 300 => {
                Checker::of(&error, false).check(body)
            }
            _ if reply.status < 300 && response.is_null() => {
                Err(format!("the status {} is not declared", reply.status))
            }
            (Content::Json(body), schema) => Checker::of(schema, false).complete(body),
            (Content::Bytes(_), _) => Ok(()),
        }
    }
}

pub fn complete_payload(event: &str, payload: &mut Value) -> Result<(), String> {
    let name = match (event, payload["action"].as_str()) {
        ("repository_dispatch", _) => format!("{event}-sample.collected"),
        (_, Some(action)) => format!("{event}-{action}"),
        (_, None) => event.to_owned(),
    };
    let webhook = DESCRIPTION.webhook(&name.replace('_', "-"));
    match &webhook["post"]["requestBody"]["content"]["application/json"]["schema"] {
        Value::Null => Err("no such webhook".to_owned()),
        schema => Checker::of(schema, false).complete(payload),
    }
}
