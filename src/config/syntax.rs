//! YAML's own errors, with the fix that a person most likely needs.

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use super::diagnostic::{Diagnostics, Place, lines};

pub const QUOTE_IT: &str = "if it is meant as text, put the whole value in quotes";

pub const PLAIN_SPACES: &str =
    "replace the no-break spaces, which come with text copied from a web page, with plain ones";

/// Whether a no-break space stands where YAML needs a plain one.
pub fn has_odd_space(line: &str) -> bool {
    line.trim_start_matches([' ', '-']).starts_with('\u{a0}') || line.contains(":\u{a0}")
}

pub fn explain(error: &ScanError, source: &str) -> Diagnostics {
    let (line, column) = (error.marker().line(), error.marker().col());
    let place = Place {
        line,
        column: column + 1,
        width: 1,
    };
    let text = lines(source)
        .nth(line.saturating_sub(1))
        .unwrap_or_default();
    let indentation = &text[..text.len() - text.trim_start().len()];
    // A key without its plain space is only noticed on the next line.
    let mut nearby = lines(source).take(line).skip(line.saturating_sub(2));
    let help = match error.kind() {
        _ if nearby.any(has_odd_space) => PLAIN_SPACES,
        _ if text.starts_with("```") => "remove the lines of backticks, which are Markdown's",
        _ if indentation.contains(|character| character != ' ') => {
            "indent with plain spaces, not tabs"
        }
        _ if ["<<<<<<<", "=======", ">>>>>>>"]
            .iter()
            .any(|mark| text.starts_with(mark)) =>
        {
            "finish resolving the merge conflict"
        }
        ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName => {
            let help = "put cron and globs in quotes, as in `\"*/15 * * * *\"`; an alias needs its `&anchor` above it";
            return place.error(
                "YAML reads a value that starts with `*` as an alias, and there is no such anchor",
                help,
            );
        }
        ErrorKind::RecursionLimitExceeded => {
            return place.error("the file is nested too deeply", "flatten it");
        }
        ErrorKind::UnexpectedCharacter { .. } => QUOTE_IT,
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "text that holds `: ` goes in quotes, or below a `|`; a key lines up with the keys beside it"
        }
        ErrorKind::UnknownQuotedScalarEscape => {
            "use single quotes, in which `\\` is an ordinary character"
        }
        ErrorKind::UnclosedQuotedScalar | ErrorKind::InvalidQuotedScalarIndent => "close the quote",
        ErrorKind::InvalidTrailingDoubleQuotedScalar
        | ErrorKind::InvalidTrailingSingleQuotedScalar => {
            "put the whole value in the other kind of quotes, or below a `|`"
        }
        ErrorKind::UnclosedFlowCollection { .. }
        | ErrorKind::MismatchedFlowCollectionEnd { .. }
        | ErrorKind::ExpectedFlowMappingSeparator
        | ErrorKind::ExpectedFlowSequenceSeparator => {
            "close each bracket, put commas between items, and quote an item that holds a bracket, like `\"dependabot[bot]\"`"
        }
        _ => "check the indentation here and on the line above, and that each key ends with `: `",
    };
    place.error(format!("this is not valid YAML: {}", error.kind()), help)
}
