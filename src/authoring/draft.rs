//! A model drafts a loop, and our own parser checks the draft and sends its errors back.

use askama::Template;
use chrono::{DateTime, Utc};
use comrak::nodes::NodeValue;

use super::{EditError, LoopsFile, Snippet};
use crate::config::{self, Money};

/// The most that one request may cost, repairs included.
pub const DRAFT_BUDGET: Money = Money::dollars(1);
const REPAIRS: usize = 2;
const LONGEST_WISH: usize = 8_000;
/// How a draft says that it has no schedule or event because the person wants none.
const ON_REQUEST: &str = "# Runs only on request";
const WHEN: &str = "When should it run? Give a schedule, such as \"every Monday at 9am\", or an event, \
                    such as \"when an issue is opened\", or say \"only on request\".";

#[derive(Clone, Copy, Debug)]
pub enum Task<'a> {
    New {
        wish: &'a str,
    },
    Edit {
        name: &'a str,
        wish: &'a str,
    },
    /// `evidence` tells of the failed run, and is untrusted.
    Fix {
        name: &'a str,
        evidence: &'a str,
    },
}

#[derive(Clone, Debug)]
pub enum Drafted {
    /// `file` has the new or changed loop. `remark` is what the model said beside it.
    Change {
        file: LoopsFile,
        name: String,
        remark: String,
    },
    /// A question, or for `Fix` an explanation that calls for no edit.
    Words(String),
}

#[derive(Debug, thiserror::Error)]
pub enum DraftError<E> {
    #[error(transparent)]
    Request(EditError),
    #[error(transparent)]
    Model(E),
    #[error("the draft was still wrong after {REPAIRS} repairs, so nothing was changed:\n\n{0}")]
    StillInvalid(EditError),
}

#[derive(Template)]
#[template(path = "prompts/draft-system.md")]
struct System {
    on_request: &'static str,
    example: &'static str,
    schema: String,
}

#[derive(Template)]
#[template(path = "prompts/draft-request.md")]
struct Request<'a> {
    task: Task<'a>,
    today: String,
    names: Vec<&'a str>,
    shared: String,
    current: String,
    /// The last answer, and what was wrong with it.
    mistake: Option<(String, String)>,
}

/// `ask` puts a system prompt and a request to the model.
pub async fn draft<E, F>(
    file: &LoopsFile,
    task: Task<'_>,
    now: DateTime<Utc>,
    ask: impl Fn(String, String) -> F,
) -> Result<Drafted, DraftError<E>>
where
    F: Future<Output = Result<String, E>>,
{
    let mut request = request(file, task, now).map_err(DraftError::Request)?;
    let system = System {
        on_request: ON_REQUEST,
        example: include_str!("../../templates/loops/docs-upkeep.yml"),
        schema: config::schema().to_string(),
    };
    let mut repairs = 0;
    loop {
        let answer = ask(system.to_string(), request.to_string())
            .await
            .map_err(DraftError::Model)?;
        match apply(file, task, &answer) {
            Ok(drafted) => return Ok(drafted),
            Err(error) if repairs == REPAIRS => return Err(DraftError::StillInvalid(error)),
            Err(error) => request.mistake = Some((answer, error.to_string())),
        }
        repairs += 1;
    }
}

fn request<'a>(
    file: &'a LoopsFile,
    task: Task<'a>,
    now: DateTime<Utc>,
) -> Result<Request<'a>, EditError> {
    if let Task::New { wish } | Task::Edit { wish, .. } = task {
        if wish.trim().is_empty() {
            return Err("say what the loop should do, and when".to_owned().into());
        }
        if wish.chars().count() > LONGEST_WISH {
            return Err(
                format!("the description is over {LONGEST_WISH} characters; shorten it").into(),
            );
        }
    }
    Ok(Request {
        task,
        today: now.format("%A %Y-%m-%d").to_string(),
        names: file.loops().iter().map(|it| it.name.as_str()).collect(),
        shared: file.shared_part()?,
        current: match task {
            Task::New { .. } => String::new(),
            Task::Edit { name, .. } | Task::Fix { name, .. } => {
                file.snippet(name)?.text().to_owned()
            }
        },
        mistake: None,
    })
}

fn apply(file: &LoopsFile, task: Task, answer: &str) -> Result<Drafted, EditError> {
    let Some((remark, yaml)) = split(answer) else {
        return match answer.trim() {
            "" => Err("the answer was empty".to_owned().into()),
            words => Ok(Drafted::Words(words.to_owned())),
        };
    };
    let snippet = Snippet::parse(&yaml)?;
    let changed = match task {
        Task::New { .. } => file.add(&snippet)?,
        Task::Edit { name, .. } | Task::Fix { name, .. }
            if name.eq_ignore_ascii_case(snippet.name()) =>
        {
            file.revise(name, &snippet)?
        }
        Task::Edit { name, .. } | Task::Fix { name, .. } => {
            return Err(format!("the loop must keep its name, `{name}`").into());
        }
    };
    let drafted = changed.find(snippet.name())?;
    let untriggered = drafted.schedule.is_empty() && drafted.on.is_empty();
    if matches!(task, Task::New { .. }) && untriggered && !yaml.contains(ON_REQUEST) {
        return Ok(Drafted::Words(WHEN.to_owned()));
    }
    Ok(Drafted::Change {
        name: drafted.name.clone(),
        file: changed,
        remark,
    })
}

/// What comes before the answer's last YAML block, and that block. An answer may be bare YAML too.
fn split(answer: &str) -> Option<(String, String)> {
    let arena = comrak::Arena::new();
    let root = comrak::parse_document(&arena, answer, &comrak::Options::default());
    let blocks = root.children().filter_map(|node| {
        let node = node.data.borrow();
        let NodeValue::CodeBlock(block) = &node.value else {
            return None;
        };
        let is_yaml =
            block.fenced && ["yaml", "yml", ""].contains(&block.info.to_lowercase().as_str());
        is_yaml.then(|| (node.sourcepos.start.line - 1, block.literal.clone()))
    });
    if let Some((line, yaml)) = blocks.last() {
        let remark: String = answer.split_inclusive('\n').take(line).collect();
        return Some((remark.trim().to_owned(), yaml));
    }
    let bare = Snippet::parse(answer).is_ok_and(|snippet| snippet.value().map().is_some());
    bare.then(|| (String::new(), answer.to_owned()))
}
