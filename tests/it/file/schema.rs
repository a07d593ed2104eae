//! The JSON Schema agrees with the parser, and both with the manual.

use loops::config;
use serde_json::{Value, json};

use super::mistakes::WRONG_SHAPES;
use super::{EVERY_KEY, assert_says, file_with, loops_in};

const MANUAL: &str = include_str!("../../../docs/loops-yml.md");

fn as_json(text: &str) -> Value {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true })
        .unwrap()
}

fn validator() -> jsonschema::Validator {
    jsonschema::validator_for(&config::schema()).unwrap()
}

fn keys_in_the_schema() -> Vec<String> {
    config::schema()["definitions"]["loop"]["properties"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect()
}

#[test]
fn the_schema_takes_what_the_parser_takes() {
    let validator = validator();
    let examples = MANUAL
        .split("```yaml\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let spellings = file_with(
        "run: x\npermissions: PLAN\nenabled: no\non: Dispatch.X\noutputs: [Reviews, Comments: {per-run: 2}]",
    );
    for text in examples.chain([
        EVERY_KEY,
        &spellings,
        "",
        "defaults: {run: x}\nloops: {a: }",
    ]) {
        loops_in(text);
        assert_eq!(
            validator
                .validate(&as_json(text))
                .err()
                .map(|error| error.to_string()),
            None,
            "{text}"
        );
    }
}

#[test]
fn the_schema_refuses_what_has_the_wrong_shape() {
    let validator = validator();
    let wrong = WRONG_SHAPES.map(|(keys, _)| file_with(&format!("run: x\n{keys}")));
    for text in wrong.iter().map(String::as_str).chain([
        "loop: {}",
        "loops: {a b: {run: x}}",
        "loops: {a: {schedule: daily}}",
    ]) {
        assert!(!validator.is_valid(&as_json(text)), "{text}");
    }
}

#[test]
fn no_value_that_the_parser_takes_for_any_key_is_marked_in_an_editor() {
    let validator = validator();
    let values = json!([null, true, "yes", 0, 3, 2.5, "3", "text", "AUTO", "none", "5m", [], ["a"], [1], [["a"]], {}, {"a": "b"}, {"run": 1}]);
    for key in keys_in_the_schema() {
        for value in values.as_array().unwrap() {
            let mut file = json!({"loops": {"a": {"prompt": "x"}}});
            file["loops"]["a"][&key] = value.clone();
            let parses = config::parse(&file.to_string(), config::Scope::Organisation).is_ok();
            assert!(!parses || validator.is_valid(&file), "{file}");
        }
    }
}

#[test]
fn the_schema_the_json_and_the_manual_have_the_same_keys() {
    let mut keys = keys_in_the_schema();
    for key in &keys {
        assert_says(MANUAL, &format!("`{key}`"));
    }
    let mut stored: Vec<_> = json!(config::Loop::default())
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect();
    keys.push("name".into());
    keys.sort();
    stored.sort();
    assert_eq!(keys, stored);
}
