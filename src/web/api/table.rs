//! Makes both the routes and their OpenAPI description from the same typed functions, so the two cannot differ.

use axum::body::Bytes;
use axum::extract::{Path, RawQuery};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{ApiError, Caller};
use crate::service::ActionResult;
use crate::service::views::Viewer;
use crate::web::Site;
use crate::web::problem::Problem;

pub trait Input: DeserializeOwned + JsonSchema + Send + 'static {}
impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for T {}

pub trait Output: Send {
    const MEDIA_TYPE: &str;
    type Shape: JsonSchema;
    fn respond(self) -> Response;
}

impl<T: Serialize + JsonSchema + Send> Output for T {
    const MEDIA_TYPE: &str = "application/json";
    type Shape = T;
    fn respond(self) -> Response {
        Json(self).into_response()
    }
}

pub struct Text(pub String);

impl Output for Text {
    const MEDIA_TYPE: &str = "text/plain";
    type Shape = String;
    fn respond(self) -> Response {
        self.0.into_response()
    }
}

pub struct Operation {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
}

pub trait Table: Sized {
    /// `P` is read from the path, and `I` from a GET's query or any other method's body.
    fn add<P: Input, I: Input, O: Output, F>(
        self,
        operation: Operation,
        handler: impl Fn(Viewer, P, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ActionResult<O>> + Send;
}

pub struct Routes(pub Router<Site>);

impl Table for Routes {
    fn add<P: Input, I: Input, O: Output, F>(
        self,
        operation: Operation,
        handler: impl Fn(Viewer, P, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ActionResult<O>> + Send,
    {
        let in_query = operation.method == Method::GET;
        let handle = move |Caller(viewer), Path(path), RawQuery(query), body: Bytes| async move {
            let input = if in_query {
                serde_html_form::from_str(&query.unwrap_or_default())
                    .map_err(|error| format!("The query is wrong: {error}"))
            } else {
                serde_json::from_slice(if body.is_empty() { b"{}" } else { &body })
                    .map_err(|error| format!("The body is wrong: {error}"))
            };
            let input = input.map_err(|message| Problem(StatusCode::BAD_REQUEST, message))?;
            Ok::<_, Problem>(handler(viewer, path, input).await?.respond())
        };
        let method = MethodFilter::try_from(operation.method).expect("a standard method");
        Self(self.0.route(operation.path, on(method, handle)))
    }
}

pub struct Description {
    paths: Value,
    schemas: SchemaGenerator,
}

impl Table for Description {
    fn add<P: Input, I: Input, O: Output, F>(
        mut self,
        operation: Operation,
        _: impl Fn(Viewer, P, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ActionResult<O>> + Send,
    {
        let content = |media_type: &str, schema| json!({ media_type: {"schema": schema} });
        let mut parameters = self.parameters::<P>("path");
        let mut described = json!({
            "summary": operation.summary,
            "responses": {
                "200": {"description": "Done.", "content": content(O::MEDIA_TYPE, self.schemas.subschema_for::<O::Shape>())},
                "default": {
                    "description": "400: unreadable. 401: no valid token. 403: not allowed. 404: not there, or not visible. 422: not possible as things stand.",
                    "content": content("application/json", self.schemas.subschema_for::<ApiError>()),
                },
            },
        });
        if operation.method == Method::GET {
            parameters.extend(self.parameters::<I>("query"));
        } else if !self.parameters::<I>("body").is_empty() {
            described["requestBody"] =
                json!({"content": content("application/json", self.schemas.subschema_for::<I>())});
        }
        described["parameters"] = parameters.into();
        self.paths[operation.path][operation.method.as_str().to_lowercase()] = described;
        self
    }
}

impl Description {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self {
            paths: json!({}),
            schemas: settings.into_generator(),
        }
    }

    pub fn finish(mut self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Loops", "version": env!("CARGO_PKG_VERSION")},
            "servers": [{"url": "/api/v1"}],
            "security": [{"github": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"github": {"type": "http", "scheme": "bearer", "description": "A person's GitHub token."}},
                "schemas": self.schemas.take_definitions(true),
            },
        })
    }

    fn parameters<T: JsonSchema>(&mut self, place: &str) -> Vec<Value> {
        let schema = T::json_schema(&mut self.schemas);
        let fields = schema
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(Map::iter);
        fields.map(|(name, schema)| json!({"name": name, "in": place, "required": place == "path", "schema": schema})).collect()
    }
}
