//! The file as a whole: its top level, its limits and its schema.

use std::borrow::Cow;
use std::collections::HashMap;

use encoding_rs::{Encoding, UTF_8};
use serde_json::json;

use super::combinations::{Written, settle};
use super::diagnostic::{Diagnostics, Findings, Place, Read, lines};
use super::keys::{ABOUT_TIMEZONE, LOOP_KEYS};
use super::shape::entries;
use super::yaml::{self, Entry, Node};
use super::{Loop, values};
use crate::wording::{Mistake, did_you_mean, quoted};

pub const FILE_NAMES: [&str; 2] = [".loops.yml", ".loops.yaml"];
pub const MAX_BYTES: usize = 256 * 1024;
pub const MAX_ENABLED_LOOPS: usize = 50;
/// With those that are turned off, each of which still gets its own copy of `defaults`.
const MAX_LOOPS: usize = 200;
const MAX_INHERITED_BYTES: usize = 16 << 20;

const TOP_KEYS: [&str; 3] = ["timezone", "defaults", "loops"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Repository,
    /// The organisation's `.loops` repository, whose loops may have `repos`.
    Organisation,
}

pub fn parse_bytes(bytes: &[u8], scope: Scope) -> Result<Vec<Loop>, Diagnostics> {
    parse(&decode(bytes)?, scope)
}

/// The file's text. A byte order mark stays in it, so that an edit can keep it.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Diagnostics> {
    check_size(bytes.len())?;
    let encoding = Encoding::for_bom(bytes).map_or(UTF_8, |(encoding, _)| encoding);
    match encoding.decode_without_bom_handling(bytes) {
        (text, false) => Ok(text),
        (text, true) => Err(place_of(char::REPLACEMENT_CHARACTER, &text)
            .error("the file is not UTF-8 text", SAVE_AS_UTF_8)),
    }
}

const SAVE_AS_UTF_8: &str = "save it as UTF-8";

fn place_of(wanted: char, text: &str) -> Place {
    let found = lines(text).enumerate().find_map(|(line, text)| {
        Some((
            line,
            text.chars().position(|character| character == wanted)?,
        ))
    });
    found.map_or(Place::START, |(line, column)| Place {
        line: line + 1,
        column: column + 1,
        width: 1,
    })
}

fn check_size(bytes: usize) -> Read<()> {
    if bytes > MAX_BYTES {
        let message = format!("the file is larger than {} KiB", MAX_BYTES / 1024);
        return Err(Place::START.error(
            message,
            "move long instructions into files of their own, and name those in `context`",
        ));
    }
    Ok(())
}

/// The loops in the order of the file, or all that is wrong with it.
pub fn parse(text: &str, scope: Scope) -> Result<Vec<Loop>, Diagnostics> {
    check_size(text.len())?;
    // The YAML parser would take it for the end of the file.
    if text.contains('\0') {
        return Err(place_of('\0', text).error("the file holds a NUL character", SAVE_AS_UTF_8));
    }
    let mut findings = Findings::default();
    let loops = yaml::load(text, &mut findings).and_then(|root| read(&root, scope, &mut findings));
    let loops = findings.keep(loops).unwrap_or_default();
    findings.finish(loops)
}

fn read(root: &Node, scope: Scope, findings: &mut Findings) -> Read<Vec<Loop>> {
    let unknown = entries(root, FILE_NAMES[0])?
        .iter()
        .filter(|entry| !TOP_KEYS.contains(&&*entry.key) && !entry.key.starts_with("x-"));
    findings.keep_all::<()>(unknown.map(|entry| Err(entry.place.blame(unknown_at_the_top(entry)))));

    let mut base = Loop::default();
    if let Some(read) = root
        .entry("timezone")
        .and_then(|entry| LOOP_KEYS.set(&mut base, "timezone", &entry.node))
    {
        findings.keep(read);
    }
    let defaults = root.entry("defaults").map(|entry| &entry.node);
    let defaults_are_sound = defaults.is_none_or(|node| {
        findings
            .keep(LOOP_KEYS.apply(&mut base, node, "defaults"))
            .is_some()
    });

    let listed = root
        .entry("loops")
        .map_or(Ok(&[][..]), |entry| entries(&entry.node, "loops"))?;
    if let Some(extra) = listed.get(MAX_LOOPS) {
        let message = format!(
            "the file has more than {MAX_LOOPS} loops, and at most {MAX_ENABLED_LOOPS} may be enabled"
        );
        return Err(extra.place.error(message, "remove some"));
    }
    // Defaults that could not be read may be as deep as aliases can make them, so they are not measured.
    if !defaults_are_sound {
        base = Loop {
            enabled: base.enabled,
            ..Loop::default()
        };
    } else if let Some(defaults) =
        defaults.filter(|node| node.bytes() * listed.len() > MAX_INHERITED_BYTES)
    {
        let message = format!(
            "written out for every loop, `defaults` is larger than {} MiB",
            MAX_INHERITED_BYTES >> 20
        );
        return Err(defaults.place.error(
            message,
            "give the long values only to the loops that need them",
        ));
    }
    let mut loops = Vec::new();
    let mut first_lines = HashMap::new();
    let mut enabled = 0;
    for own in listed {
        findings.keep(values::name(&own.key).map_err(|mistake| own.place.blame(mistake)));
        if let Some(first) = first_lines.insert(own.key.to_lowercase(), own.place.line) {
            let message = format!(
                "{} is repeated; it is first on line {first}",
                quoted(&own.key)
            );
            findings.add(own.place.error(
                message,
                "rename one of them; names are compared without letter case",
            ));
        }
        let mut it = Loop {
            name: own.key.to_string(),
            ..base.clone()
        };
        let read = LOOP_KEYS.apply(&mut it, &own.node, &own.key);
        enabled += usize::from(it.enabled);
        if it.enabled && enabled == MAX_ENABLED_LOOPS + 1 {
            let message = format!("the file has more than {MAX_ENABLED_LOOPS} enabled loops");
            findings.add(
                own.place
                    .error(message, "remove some, or set `enabled: false` on them"),
            );
        }
        // A key that could not be read would only be reported again as missing.
        if findings.keep(read).is_some() && defaults_are_sound {
            loops.extend(findings.keep(settle(it, &Written { own, defaults }, scope)));
        }
    }
    Ok(loops)
}

fn unknown_at_the_top(entry: &Entry) -> Mistake {
    let key = &*entry.key;
    let help = if LOOP_KEYS.names().contains(&key) {
        "it is a key of a loop: put it under `defaults`, or under a loop's name in `loops`"
            .to_owned()
    } else if entry
        .node
        .entry("prompt")
        .or(entry.node.entry("run"))
        .is_some()
    {
        "a loop goes under `loops`, indented".to_owned()
    } else {
        did_you_mean(key, TOP_KEYS).unwrap_or("use `timezone`, `defaults` or `loops`; a key that starts with `x-` is free for anchors".to_owned())
    };
    Mistake::new(format!("{} is not a top-level key", quoted(key)), help)
}

/// The JSON Schema of the file, for editors. It knows keys and kinds of values, but not the grammars
/// of schedules and filters, nor which keys go together.
pub fn schema() -> serde_json::Value {
    let a_loop = LOOP_KEYS.schema();
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": FILE_NAMES[0],
        "description": "Recurring work for coding agents, run by Loops.",
        "type": ["object", "null"],
        "properties": {
            "timezone": {"type": "string", "description": ABOUT_TIMEZONE},
            "defaults": {
                "description": "Keys for every loop. A loop's own value replaces one, but budget merges by period.",
                "allOf": [{"$ref": "#/definitions/loop"}],
            },
            "loops": {
                "description": "The loops, by name.",
                "type": ["object", "null"],
                "maxProperties": MAX_LOOPS,
                "propertyNames": {"pattern": values::NAME_PATTERN},
                "additionalProperties": {"$ref": "#/definitions/loop"},
            },
        },
        "patternProperties": {"^x-": true},
        "additionalProperties": false,
        // Unless `defaults` gives it one, each loop needs a prompt or a command.
        "if": {"required": ["defaults"], "properties": {"defaults": {"$ref": "#/definitions/work"}}},
        "else": {"properties": {"loops": {"additionalProperties": {"$ref": "#/definitions/work"}}}},
        "definitions": {
            "loop": a_loop,
            "work": {"type": "object", "anyOf": [{"required": ["prompt"]}, {"required": ["run"]}]},
        },
    })
}
