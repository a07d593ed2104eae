//! The shapes that values have. Each is a reader and a JSON Schema in one, so that the two agree.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};
use strum::VariantNames;

use super::diagnostic::{Diagnostics, Read, all};
use super::syntax::{PLAIN_SPACES, QUOTE_IT, has_odd_space};
use super::yaml::{Entry, Node, Value};
use crate::wording::{Mistake, quoted};

/// It is given the value's key too, for its messages.
type Reader<T> = Box<dyn Fn(&Node, &str) -> Read<T> + Send + Sync>;
type Setter<T> = Box<dyn Fn(&mut T, &Node, &str) -> Read<()> + Send + Sync>;

pub struct Shape<T> {
    pub schema: Json,
    reader: Reader<T>,
}

impl<T: 'static> Shape<T> {
    pub fn new(
        schema: Json,
        reader: impl Fn(&Node, &str) -> Read<T> + Send + Sync + 'static,
    ) -> Self {
        Self {
            schema,
            reader: Box::new(reader),
        }
    }

    pub fn read(&self, node: &Node, key: &str) -> Read<T> {
        (self.reader)(node, key)
    }

    /// Adds keywords to the schema, for what a later check will refuse.
    pub fn described(mut self, keywords: Json) -> Self {
        if let (Json::Object(schema), Json::Object(keywords)) = (&mut self.schema, keywords) {
            schema.extend(keywords);
        }
        self
    }

    pub fn then<U: 'static>(
        self,
        check: impl Fn(T) -> Result<U, Mistake> + Send + Sync + 'static,
    ) -> Shape<U> {
        let Self { schema, reader } = self;
        Shape::new(schema, move |node, key| {
            check(reader(node, key)?).map_err(|mistake| node.place.blame(mistake))
        })
    }

    pub fn map<U: 'static>(self, change: fn(T) -> U) -> Shape<U> {
        self.then(move |value| Ok(change(value)))
    }

    /// A written `null` undoes `defaults`. A value that was left out is still an error.
    pub fn optional(self) -> Shape<Option<T>> {
        let Self { schema, reader } = self;
        Shape::new(
            json!({"anyOf": [schema, {"type": "null"}]}),
            move |node, key| match node.value {
                Value::Null => Ok(None),
                Value::Blank => Err(wrong_kind(node, key, "")),
                _ => reader(node, key).map(Some),
            },
        )
    }

    pub fn list(self) -> Shape<Vec<T>> {
        self.list_of_at_most(1000)
    }

    /// One value will do for a list.
    pub fn list_of_at_most(self, most: usize) -> Shape<Vec<T>> {
        let Self { schema, reader } = self;
        let schema = json!({"anyOf": [{"type": "array", "items": schema, "maxItems": most}, schema, {"type": "null"}]});
        Shape::new(schema, move |node, key| match node.items().get(most) {
            Some(extra) => Err(extra.place.error(
                format!("`{key}` has more than {most} items"),
                "remove or join some",
            )),
            None => all(node.items().iter().map(|item| reader(item, key))),
        })
    }

    /// A map from names that the author chooses.
    pub fn by_name(
        self,
        pattern: &str,
        check: fn(&str) -> Result<String, Mistake>,
    ) -> Shape<BTreeMap<String, T>> {
        let Self { schema, reader } = self;
        let schema = json!({"type": ["object", "null"], "propertyNames": {"pattern": pattern}, "additionalProperties": schema});
        Shape::new(schema, move |node, key| {
            let read = |entry: &Entry| {
                let name = check(&entry.key).map_err(|mistake| entry.place.blame(mistake))?;
                Ok((name, reader(&entry.node, &entry.key)?))
            };
            all(entries(node, key)?.iter().map(read)).map(BTreeMap::from_iter)
        })
    }
}

fn wrong_kind(node: &Node, key: &str, expected: &str) -> Diagnostics {
    let key = quoted(key);
    let (found, help) = match &node.value {
        Value::Blank | Value::Null => {
            return node.place.error(
                format!("{key} has no value"),
                "give it one or remove it; a value that starts with `#` goes in quotes",
            );
        }
        Value::Text(text) if has_odd_space(text) => (quoted(text), PLAIN_SPACES.to_owned()),
        Value::Text(text) => (
            quoted(text),
            "write `key: value`, with a space after the colon, indented on the lines below"
                .to_owned(),
        ),
        Value::List(_) if expected == A_MAP => (
            "a list".to_owned(),
            "write `name: value` lines, without `-` before them".to_owned(),
        ),
        Value::List(_) => (
            "a list".to_owned(),
            format!("give one value, with several lines below a `|`; {QUOTE_IT}"),
        ),
        Value::Map(_) => ("a map".to_owned(), format!("`: ` makes a map; {QUOTE_IT}")),
    };
    node.place
        .error(format!("{key} takes {expected}, not {found}"), help)
}

const A_MAP: &str = "keys and values";

pub fn entries<'a>(node: &'a Node, key: &str) -> Read<&'a [Entry]> {
    match &node.value {
        Value::Map(entries) => Ok(entries),
        Value::Blank | Value::Null => Ok(&[]),
        _ => Err(wrong_kind(node, key, A_MAP)),
    }
}

fn scalar(schema: Json, expected: &'static str) -> Shape<String> {
    Shape::new(schema, move |node, key| match &node.value {
        Value::Text(text) if text.contains('\0') => Err(node.place.error(
            format!("{} holds a NUL character", quoted(key)),
            "remove it",
        )),
        Value::Text(text) => Ok(text.to_string()),
        _ => Err(wrong_kind(node, key, expected)),
    })
}

/// Any scalar, as it was written.
pub fn any_text() -> Shape<String> {
    scalar(json!({"type": ["string", "number", "boolean"]}), "text")
}

pub fn text() -> Shape<String> {
    let any = any_text().described(json!({"pattern": "\\S"}));
    Shape::new(any.schema.clone(), move |node, key| {
        match any.read(node, key)? {
            text if text.trim().is_empty() => Err(node.place.error(
                format!("{} is empty", quoted(key)),
                "give it a value, or remove it",
            )),
            text => Ok(text),
        }
    })
}

pub fn checked<T: 'static>(check: fn(&str) -> Result<T, Mistake>) -> Shape<T> {
    text().then(move |text| check(text.trim()))
}

pub fn flag() -> Shape<bool> {
    let schema = json!({"anyOf": [{"type": "boolean"}, {"type": "string", "pattern": in_any_case(&super::values::FLAGS)}]});
    scalar(schema, "`true` or `false`").then(|text| super::values::flag(&text))
}

pub fn count(range: RangeInclusive<u32>) -> Shape<u32> {
    let schema = json!({"type": ["integer", "string"], "minimum": range.start(), "maximum": range.end(), "pattern": "^[0-9]+$"});
    scalar(schema, "a number").then(move |text| super::values::count(&text, &range))
}

pub fn word<T: FromStr + VariantNames + 'static>(kind: &'static str) -> Shape<T> {
    scalar(words_schema(T::VARIANTS), "one word")
        .then(move |text| crate::wording::word(text.trim(), kind))
}

/// The `enum` gives editors something to complete; the pattern admits other letter cases.
pub fn words_schema(words: &[&str]) -> Json {
    json!({"type": "string", "anyOf": [{"enum": words}, {"pattern": in_any_case(words)}]})
}

/// JSON Schema's patterns have no flag for this.
pub fn in_any_case(words: &[&str]) -> String {
    let either_case = |character: char| format!("[{character}{}]", character.to_ascii_uppercase());
    let spell = |character: char| {
        if character.is_ascii_lowercase() {
            either_case(character)
        } else {
            character.to_string()
        }
    };
    format!(
        "^({})$",
        words
            .iter()
            .map(|word| word.chars().map(spell).join(""))
            .join("|")
    )
}

/// The fixed keys of a map, each of which sets a part of a `T`.
pub struct Keys<T> {
    /// Completes "`x` is not …".
    kind: &'static str,
    properties: Map<String, Json>,
    setters: Vec<(&'static str, Setter<T>)>,
}

impl<T: 'static> Keys<T> {
    pub fn new(kind: &'static str) -> Self {
        Self {
            kind,
            properties: Map::new(),
            setters: Vec::new(),
        }
    }

    pub fn key<V: 'static>(
        self,
        name: &'static str,
        about: &str,
        shape: Shape<V>,
        field: fn(&mut T) -> &mut V,
    ) -> Self {
        let Shape { schema, reader } = shape;
        self.key_that(name, about, schema, move |target, node, key| {
            reader(node, key).map(|value| *field(target) = value)
        })
    }

    /// A key that does more than replace one field.
    pub fn key_that(
        mut self,
        name: &'static str,
        about: &str,
        mut schema: Json,
        set: impl Fn(&mut T, &Node, &str) -> Read<()> + Send + Sync + 'static,
    ) -> Self {
        schema["description"] = about.into();
        self.properties.insert(name.to_owned(), schema);
        self.setters.push((name, Box::new(set)));
        self
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.setters.iter().map(|(name, _)| *name).collect()
    }

    pub fn schema(&self) -> Json {
        json!({"type": ["object", "null"], "properties": self.properties, "additionalProperties": false})
    }

    /// Sets what `name` stands for to `node`. `None` if there is no such key.
    pub fn set(&self, target: &mut T, name: &str, node: &Node) -> Option<Read<()>> {
        let (name, set) = self.setters.iter().find(|(known, _)| *known == name)?;
        Some(set(target, node, name))
    }

    pub fn apply(&self, target: &mut T, node: &Node, key: &str) -> Read<()> {
        let unknown = |entry: &Entry| {
            Err(entry
                .place
                .blame(Mistake::unknown(&entry.key, self.kind, &self.names())))
        };
        all(entries(node, key)?.iter().map(|entry| {
            self.set(target, &entry.key, &entry.node)
                .unwrap_or_else(|| unknown(entry))
        }))
        .map(drop)
    }

    pub fn shape(self) -> Shape<T>
    where
        T: Default,
    {
        Shape::new(self.schema(), move |node, key| {
            let mut value = T::default();
            self.apply(&mut value, node, key).map(|()| value)
        })
    }
}
