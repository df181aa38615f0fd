//! The OpenAPI document, made from the types that the routes read and write.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::refusal::Refusal;
use crate::requests::Recorded;

const JSON: &str = "application/json";

const REFUSALS: &str = "400 unusable input; 401 no token, or an unknown one; 403 beyond the token's limits, \
    or from another web page; 404 no such target; 409 the request makes no sense now; 503 no leader, and nothing \
    was recorded; 504 the leader did not answer a standby, and may have recorded it.";

pub(crate) struct Document {
    schemas: SchemaGenerator,
    paths: Value,
}

pub(crate) struct Operation {
    pub path: String,
    pub method: &'static str,
    description: Value,
}

impl Document {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { schemas: settings.into_generator(), paths: json!({}) }
    }

    pub fn read<Query: JsonSchema, Answer: JsonSchema>(&mut self, name: &str, summary: &str) -> Operation {
        let query = Query::json_schema(&mut self.schemas).to_value();
        let is_required =
            |name: &str| query["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        let parameters = query["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
            json!({"name": name, "in": "query", "required": is_required(name), "schema": schema})
        });
        let mut operation = self.operation::<Answer>("get", name, summary);
        operation.description["parameters"] = parameters.collect();
        operation
    }

    pub fn write<Body: JsonSchema>(&mut self, name: &str, summary: &str) -> Operation {
        let mut operation = self.operation::<Recorded>("post", name, summary);
        operation.description["requestBody"] = json!({"required": true, "content": self.content::<Body>()});
        operation.description["security"] = json!([{"token": []}]);
        operation
    }

    pub fn add(&mut self, operation: Operation) {
        self.paths[operation.path][operation.method] = operation.description;
    }

    pub fn finish(mut self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Salve", "version": env!("CARGO_PKG_VERSION")},
            "servers": [{"url": "/api/v1"}],
            "security": [{"token": []}, {}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "A secret from the planner's `--tokens` file. Without that file, reads need none.",
                }},
                "responses": {"Refusal": {"description": REFUSALS, "content": self.content::<Refusal>()}},
                "schemas": self.schemas.take_definitions(true),
            },
        })
    }

    fn operation<Answer: JsonSchema>(
        &mut self,
        method: &'static str,
        name: &str,
        summary: &str,
    ) -> Operation {
        let responses = json!({
            "200": {"description": "Done.", "content": self.content::<Answer>()},
            "default": {"$ref": "#/components/responses/Refusal"},
        });
        let description = json!({"operationId": name, "summary": summary, "responses": responses});
        Operation { path: format!("/{name}"), method, description }
    }

    fn content<T: JsonSchema>(&mut self) -> Value {
        json!({JSON: {"schema": self.schemas.subschema_for::<T>()}})
    }
}

impl Operation {
    pub fn streamed_as(mut self, media_type: &str) -> Self {
        let content = &mut self.description["responses"]["200"]["content"];
        *content = json!({media_type: content[JSON]});
        self
    }
}
