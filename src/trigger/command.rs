//! Slash commands.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::comment::{Addressed, addressed_lines};
use crate::wording::{nearest, quoted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    /// `name` is the first word unless that is an issue; `words` is the rest.
    Run {
        name: Option<String>,
        issues: Vec<u64>,
        words: Option<String>,
    },
    List,
    Status {
        name: String,
    },
    Help,
    Pause {
        name: String,
    },
    Resume {
        name: String,
    },
    Accept {
        name: String,
    },
    Cancel {
        run: Option<i64>,
    },
    Approve {
        id: i64,
    },
    Deny {
        id: i64,
        why: Option<String>,
    },
    Permissions {
        run: i64,
        mode: String,
    },
    New {
        text: String,
    },
    Edit {
        name: String,
        text: String,
    },
    Remember {
        name: String,
        text: String,
    },
    Delete {
        name: String,
    },
    Fix {
        run: i64,
    },
    Revise {
        text: String,
    },
    /// Addressed to us, but not understood. `problem` says how to write it.
    Mistyped {
        problem: String,
    },
}

/// Each command's verb, and what follows it.
const USAGE: [(&str, &str); 17] = [
    ("run", " [NAME] [#12 #13] [words for this run]"),
    ("list", ""),
    ("status", " NAME"),
    ("help", ""),
    ("pause", " NAME"),
    ("resume", " NAME"),
    ("accept", " NAME"),
    ("cancel", " [RUN]"),
    ("approve", " ID"),
    ("deny", " ID [why]"),
    ("permissions", " RUN MODE"),
    ("new", " TEXT"),
    ("edit", " NAME TEXT"),
    ("remember", " NAME TEXT"),
    ("delete", " NAME"),
    ("fix", " RUN"),
    ("revise", " TEXT"),
];

const MOST_IN_A_COMMENT: usize = 10;

/// The commands in a comment, outside quotes and code.
pub fn commands_in(comment: &str) -> Vec<Command> {
    let lines = addressed_lines(comment);
    if lines.len() > MOST_IN_A_COMMENT {
        let problem = format!(
            "A comment can hold {MOST_IN_A_COMMENT} commands at most, so none of these was carried out."
        );
        return vec![Command::Mistyped { problem }];
    }
    lines.iter().map(command).collect()
}

fn command(addressed: &Addressed) -> Command {
    let mut words = Words(&addressed.line);
    let Some(verb) = words.next().map(str::to_lowercase) else {
        return Command::Help;
    };
    arguments(&verb, words, &addressed.below).unwrap_or_else(|| {
        let meant = nearest(&verb, USAGE.map(|(verb, _)| verb));
        let problem = match USAGE.iter().find(|(known, _)| Some(*known) == meant) {
            Some((known, usage)) if *known == verb => {
                format!("Write that as `/loops {known}{usage}`.")
            }
            Some((known, usage)) => {
                format!(
                    "{} is not a command. Did you mean `/loops {known}{usage}`?",
                    quoted(&verb)
                )
            }
            None => format!(
                "{} is not a command. `/loops help` lists them.",
                quoted(&verb)
            ),
        };
        Command::Mistyped { problem }
    })
}

fn arguments(verb: &str, mut words: Words, below: &str) -> Option<Command> {
    Some(match verb {
        "run" => run(words),
        "list" => Command::List,
        "help" => Command::Help,
        "status" => Command::Status {
            name: words.name()?,
        },
        "pause" => Command::Pause {
            name: words.name()?,
        },
        "resume" => Command::Resume {
            name: words.name()?,
        },
        "accept" => Command::Accept {
            name: words.name()?,
        },
        "delete" => Command::Delete {
            name: words.name()?,
        },
        "cancel" if words.rest().is_none() => Command::Cancel { run: None },
        "cancel" => Command::Cancel {
            run: Some(words.only_id()?),
        },
        "approve" => Command::Approve {
            id: words.only_id()?,
        },
        "fix" => Command::Fix {
            run: words.only_id()?,
        },
        "deny" => Command::Deny {
            id: words.id()?,
            why: words.rest(),
        },
        "permissions" => Command::Permissions {
            run: words.id()?,
            mode: words.next()?.to_lowercase(),
        },
        "new" => Command::New {
            text: words.text(below)?,
        },
        "revise" => Command::Revise {
            text: words.text(below)?,
        },
        "edit" => Command::Edit {
            name: words.name()?,
            text: words.text(below)?,
        },
        "remember" => {
            let name = words.name()?;
            // One sentence, which a mail program may have wrapped.
            let text = words.text(below)?;
            let paragraph = text
                .lines()
                .map(str::trim)
                .take_while(|line| !line.is_empty());
            Command::Remember {
                name,
                text: paragraph.collect::<Vec<_>>().join(" "),
            }
        }
        _ => return None,
    })
}

fn run(mut words: Words) -> Command {
    let mut issues = words.issues();
    let name = issues.is_empty().then(|| words.name()).flatten();
    issues.extend(words.issues());
    Command::Run {
        name,
        issues,
        words: words.rest(),
    }
}

/// Takes from the start of `words` the links to issues of `repository`, which GitHub shows as `#12`.
pub fn take_linked_issues(words: &mut Option<String>, repository: &str) -> Vec<u64> {
    let number = |word: &str| {
        let (place, number) = word.rsplit_once(['#', '/'])?;
        let place = format!("/{}", place.to_lowercase());
        let is_ours = |end: &str| place.ends_with(&format!("/{}{end}", repository.to_lowercase()));
        number
            .parse()
            .ok()
            .filter(|_| ["", "/issues", "/pull"].into_iter().any(is_ours))
    };
    let text = words.take().unwrap_or_default();
    let (mut left, mut issues) = (Words(&text), Vec::new());
    let mut ahead = left;
    while let Some(issue) = ahead.next().and_then(number) {
        issues.push(issue);
        left = ahead;
    }
    *words = left.rest();
    issues
}

/// What is left of a command's line.
#[derive(Clone, Copy)]
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    /// The next word, without the punctuation that a sentence puts around it.
    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let (word, rest) = text
            .split_once(|c: char| c.is_whitespace() || c == ',')
            .unwrap_or((text, ""));
        self.0 = rest;
        let word = word.trim_matches(['.', ':', ';', '!', '?', '`', '"', '\'', '“', '”', '*']);
        (!word.is_empty()).then_some(word)
    }

    fn name(&mut self) -> Option<String> {
        self.next().map(str::to_owned)
    }

    fn id(&mut self) -> Option<i64> {
        self.next()?
            .trim_start_matches('#')
            .parse()
            .ok()
            .filter(|id| *id > 0)
    }

    /// A second id would be passed over in silence, so it is a mistake.
    fn only_id(&mut self) -> Option<i64> {
        let id = self.id()?;
        self.id().is_none().then_some(id)
    }

    /// `#12 #13`, or `#12, #13 and #14`.
    fn issues(&mut self) -> Vec<u64> {
        let mut issues = Vec::new();
        loop {
            let mut ahead = *self;
            let mut word = ahead.next();
            if !issues.is_empty() && word.is_some_and(|word| word.eq_ignore_ascii_case("and")) {
                word = ahead.next();
            }
            match word.and_then(|word| word.strip_prefix('#')?.parse().ok()) {
                Some(number) => issues.push(number),
                None => return issues.into_iter().unique().collect(),
            }
            *self = ahead;
        }
    }

    fn rest(self) -> Option<String> {
        self.text("")
    }

    fn text(self, below: &str) -> Option<String> {
        let text = format!("{}\n{below}", self.0);
        text.contains(char::is_alphanumeric)
            .then(|| text.trim().to_owned())
    }
}
