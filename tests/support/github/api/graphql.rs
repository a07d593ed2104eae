//! Enough GraphQL to pick what a query asks for out of a JSON tree.
//!
//! An object names its type in `__typename` and its interfaces in `__is`. A field that depends on
//! its argument is spelt `field(Status)`.

use std::collections::HashMap;
use std::iter::Peekable;
use std::sync::LazyLock;
use std::vec::IntoIter;

use regex::Regex;
use serde_json::{Map, Value, json};

pub enum Selection {
    Field(Field),
    On(String, Vec<Selection>),
    Fragment(String),
}

pub struct Field {
    alias: String,
    pub name: String,
    pub arguments: Value,
    selections: Vec<Selection>,
}

pub struct Document {
    operation: Vec<Selection>,
    fragments: HashMap<String, Selection>,
}

struct Parser<'a> {
    tokens: Peekable<IntoIter<&'a str>>,
    variables: &'a Value,
}

impl Document {
    pub fn parse(query: &str, variables: &Value) -> Option<Self> {
        static TOKEN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""[^"]*"|\.\.\.|[$0-9A-Za-z_]+|[^\s,]"#).unwrap());
        let tokens: Vec<_> = TOKEN.find_iter(query).map(|it| it.as_str()).collect();
        let mut parser = Parser {
            tokens: tokens.into_iter().peekable(),
            variables,
        };
        // The operation's name and the types of its variables.
        while parser.tokens.next_if(|&it| it != "{").is_some() {}
        let operation = parser.selections()?;
        let mut fragments = HashMap::new();
        while parser.eat("fragment") {
            fragments.insert(parser.word()?, parser.spread()?);
        }
        parser.tokens.next().is_none().then_some(Self {
            operation,
            fragments,
        })
    }

    /// The query's `data`, with `root` giving the object behind each of its top fields.
    pub fn answer(
        &self,
        mut root: impl FnMut(&Field) -> Result<Value, String>,
    ) -> Result<Value, String> {
        let mut data = Map::new();
        for selection in &self.operation {
            if let Selection::Field(field) = selection {
                data.insert(
                    field.alias.clone(),
                    self.pick(&root(field)?, &field.selections)?,
                );
            }
        }
        Ok(data.into())
    }

    fn pick(&self, value: &Value, selections: &[Selection]) -> Result<Value, String> {
        match value {
            Value::Array(items) => items
                .iter()
                .map(|item| self.pick(item, selections))
                .collect(),
            Value::Object(_) => {
                let mut picked = Map::new();
                selections
                    .iter()
                    .try_for_each(|it| self.pick_into(&mut picked, value, it))?;
                Ok(picked.into())
            }
            _ => Ok(value.clone()),
        }
    }

    fn pick_into(
        &self,
        picked: &mut Map<String, Value>,
        object: &Value,
        selection: &Selection,
    ) -> Result<(), String> {
        match selection {
            Selection::Field(field) => {
                let name = &field.name;
                let argument = field.arguments["name"].as_str().map(str::to_owned);
                let argument = argument.or(field.arguments.get("number").map(Value::to_string));
                let specific = argument.and_then(|it| object.get(format!("{name}({it})")));
                let value = specific.or(object.get(name));
                let value = value.ok_or(format!(
                    "Field '{name}' doesn't exist on type {}",
                    object["__typename"]
                ))?;
                picked.insert(field.alias.clone(), self.pick(value, &field.selections)?);
                Ok(())
            }
            Selection::On(kind, inner)
                if object["__typename"] == *kind || object["__is"] == *kind =>
            {
                inner
                    .iter()
                    .try_for_each(|it| self.pick_into(picked, object, it))
            }
            Selection::On(..) => Ok(()),
            Selection::Fragment(name) => {
                let fragment = self
                    .fragments
                    .get(name)
                    .ok_or(format!("Fragment {name} was used, but not defined"))?;
                self.pick_into(picked, object, fragment)
            }
        }
    }
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.tokens.next_if(|&it| it == token).is_some()
    }

    fn word(&mut self) -> Option<String> {
        self.tokens.next().map(str::to_owned)
    }

    fn selections(&mut self) -> Option<Vec<Selection>> {
        let mut selections = Vec::new();
        let opened = self.eat("{");
        while opened && !self.eat("}") {
            selections.push(if self.eat("...") {
                self.spread()?
            } else {
                self.field()?
            });
        }
        Some(selections)
    }

    fn spread(&mut self) -> Option<Selection> {
        Some(match self.eat("on") {
            true => Selection::On(self.word()?, self.selections()?),
            false => Selection::Fragment(self.word()?),
        })
    }

    fn field(&mut self) -> Option<Selection> {
        let alias = self.word()?;
        Some(Selection::Field(Field {
            name: if self.eat(":") {
                self.word()?
            } else {
                alias.clone()
            },
            alias,
            arguments: if self.eat("(") {
                self.pairs(")")?
            } else {
                Value::Null
            },
            selections: self.selections()?,
        }))
    }

    fn pairs(&mut self, end: &str) -> Option<Value> {
        let mut pairs = json!({});
        while !self.eat(end) {
            let name = self.word().filter(|_| self.eat(":"))?;
            pairs[name] = match self.tokens.next()? {
                "{" => self.pairs("}")?,
                token if token.starts_with('$') => self.variables[&token[1..]].clone(),
                token => token.parse().unwrap_or_else(|_| json!(token)),
            };
        }
        Some(pairs)
    }
}
