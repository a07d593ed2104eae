//! Comments, in a conversation or on a line, and reactions.

use super::LONGEST_BODY;
use super::issues::EITHER;
use super::prelude::*;

pub const ROUTES: &[Route] = &[
    repo("GET issues/comments", EITHER, list),
    repo("GET issues/{issue_number}/comments", EITHER, list),
    repo("POST issues/{issue_number}/comments", EITHER, create),
    repo("GET issues/comments/{comment_id}", EITHER, get),
    repo("PATCH issues/comments/{comment_id}", EITHER, update),
    repo("DELETE issues/comments/{comment_id}", EITHER, delete),
    repo("GET pulls/{pull_number}/comments", "pull_requests", list),
    repo("GET pulls/comments/{comment_id}", "pull_requests", get),
    repo("PATCH pulls/comments/{comment_id}", "pull_requests", update),
    repo("GET issues/{issue_number}/reactions", EITHER, reactions),
    repo("POST issues/{issue_number}/reactions", EITHER, react),
    repo(
        "GET issues/comments/{comment_id}/reactions",
        EITHER,
        reactions,
    ),
    repo("POST issues/comments/{comment_id}/reactions", EITHER, react),
    repo(
        "DELETE issues/comments/{comment_id}/reactions/{reaction_id}",
        EITHER,
        unreact,
    ),
    repo(
        "GET pulls/comments/{comment_id}/reactions",
        "pull_requests",
        reactions,
    ),
    repo(
        "POST pulls/comments/{comment_id}/reactions",
        "pull_requests",
        react,
    ),
    repo(
        "DELETE pulls/comments/{comment_id}/reactions/{reaction_id}",
        "pull_requests",
        unreact,
    ),
];

#[derive(Clone, Debug, Default)]
pub struct Comment {
    pub id: u64,
    /// Of its issue or pull request.
    pub number: u64,
    pub author: String,
    pub body: String,
    /// What it said before each edit, oldest first.
    pub earlier: Vec<String>,
    pub reactions: Vec<Reaction>,
    /// For one on a line of a diff.
    pub place: Option<Place>,
    pub created_at: Time,
    pub updated_at: Time,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub path: String,
    pub line: u64,
    pub start_line: Option<u64>,
    pub side: String,
    pub commit: String,
    pub review: u64,
    pub in_reply_to: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Reaction {
    pub id: u64,
    pub user: String,
    /// `eyes`, `+1`.
    pub content: String,
}

pub fn body_of(call: &Call) -> Result<&str, Reply> {
    let body = call
        .limited("body", LONGEST_BODY)?
        .filter(|body| !body.trim().is_empty());
    body.ok_or_else(|| Reply::invalid("Body cannot be blank"))
}

impl Repository {
    /// Gives its id.
    pub fn add_comment(
        &mut self,
        user: &str,
        number: u64,
        body: &str,
        place: Option<Place>,
    ) -> Result<u64, Reply> {
        let now = self.issue_mut(number)?.updated_at;
        let comment = Comment {
            id: self.site.next_id(),
            number,
            author: user.to_owned(),
            body: body.to_owned(),
            place,
            created_at: now,
            updated_at: now,
            ..Comment::default()
        };
        self.emit_comment(&comment, "created", user, json!({}));
        Ok(self.comments.entry(comment.id).or_insert(comment).id)
    }

    pub fn comment_json(&self, comment: &Comment) -> Value {
        let Comment {
            id, number, author, ..
        } = comment;
        let common = json!({
            "id": id,
            "node_id": format!("IC_{id}"),
            "body": comment.body,
            "user": self.site.author(author),
            "author_association": self.association(author),
            "created_at": stamp(comment.created_at),
            "updated_at": stamp(comment.updated_at),
        });
        let more = match &comment.place {
            None => json!({
                "html_url": format!("{}/issues/{number}#issuecomment-{id}", self.html_url()),
                "issue_url": format!("{}/issues/{number}", self.url()),
                "performed_via_github_app": self.site.app_of(author),
            }),
            Some(place) => json!({
                "html_url": format!("{}/pull/{number}#discussion_r{id}", self.html_url()),
                "pull_request_url": format!("{}/pulls/{number}", self.url()),
                "pull_request_review_id": place.review,
                "in_reply_to_id": place.in_reply_to,
                "path": place.path,
                "line": place.line,
                "original_line": place.line,
                "start_line": place.start_line,
                "side": place.side,
                "commit_id": place.commit,
                "original_commit_id": place.commit,
            }),
        };
        merged(common, more)
    }

    fn emit_comment(&mut self, comment: &Comment, action: &str, sender: &str, mut more: Value) {
        let issue = &self.issues[&comment.number];
        more["comment"] = self.comment_json(comment);
        let (event, key, subject) = match comment.place {
            Some(_) => (
                "pull_request_review_comment",
                "pull_request",
                self.pull_json(issue),
            ),
            None => ("issue_comment", "issue", self.issue_json(issue)),
        };
        more[key] = subject;
        self.emit(event, action, sender, more);
    }
}

/// Whether the comment is of the kind that the path is for.
fn is_meant(call: &Call, comment: &Comment) -> bool {
    comment.place.is_some() == call.path.contains("/pulls/")
}

fn named<'a>(repository: &'a mut Repository, call: &Call) -> Result<&'a mut Comment, Reply> {
    let comment = repository.comments.get_mut(&call.number("comment_id"));
    comment
        .filter(|it| is_meant(call, it) && repository.issues.contains_key(&it.number))
        .ok_or_else(not_found)
}

fn list(repository: &mut Repository, call: &Call) -> Answer {
    let key = ["issue_number", "pull_number"]
        .into_iter()
        .find(|key| call.params.contains_key(key));
    let issue = key
        .map(|key| repository.issue(call.number(key)))
        .transpose()?;
    let mut comments: Vec<_> = repository
        .comments
        .values()
        .filter(|it| is_meant(call, it) && call.is_recent(it.updated_at))
        .filter(|it| issue.is_none_or(|issue| issue.number == it.number))
        .map(|comment| repository.comment_json(comment))
        .collect();
    if call.query("direction") == Some("desc") {
        comments.reverse();
    }
    call.page(comments)
}

fn create(repository: &mut Repository, call: &Call) -> Answer {
    let id = repository.add_comment(
        &call.actor,
        call.number("issue_number"),
        body_of(call)?,
        None,
    )?;
    created(repository.comment_json(&repository.comments[&id]))
}

fn get(repository: &mut Repository, call: &Call) -> Answer {
    let comment = named(repository, call)?.clone();
    ok(repository.comment_json(&comment))
}

fn update(repository: &mut Repository, call: &Call) -> Answer {
    let (now, body) = (repository.site.now(), body_of(call)?);
    let comment = named(repository, call)?;
    let from = std::mem::replace(&mut comment.body, body.to_owned());
    let changes = json!({"changes": {"body": {"from": from}}});
    comment.earlier.push(from);
    comment.updated_at = now;
    let comment = comment.clone();
    repository.emit_comment(&comment, "edited", &call.actor, changes);
    get(repository, call)
}

fn delete(repository: &mut Repository, call: &Call) -> Answer {
    let comment = named(repository, call)?.clone();
    repository.comments.remove(&comment.id);
    repository.emit_comment(&comment, "deleted", &call.actor, json!({}));
    Ok(Reply::empty(204))
}

fn reactions_on<'a>(
    repository: &'a mut Repository,
    call: &Call,
) -> Result<&'a mut Vec<Reaction>, Reply> {
    Ok(match call.params.contains_key("comment_id") {
        true => &mut named(repository, call)?.reactions,
        false => &mut repository.issue_mut(call.number("issue_number"))?.reactions,
    })
}

fn reaction_json(repository: &Repository, reaction: &Reaction) -> Value {
    json!({"id": reaction.id, "content": reaction.content, "user": repository.site.user(&reaction.user)})
}

fn reactions(repository: &mut Repository, call: &Call) -> Answer {
    let mut reactions = reactions_on(repository, call)?.clone();
    reactions.retain(|reaction| call.wants("content", &reaction.content));
    call.page(
        reactions
            .iter()
            .map(|it| reaction_json(repository, it))
            .collect(),
    )
}

/// Adds it unless its user has reacted so before, and gives the one that stands.
pub fn add_reaction(reactions: &mut Vec<Reaction>, new: Reaction) -> Reaction {
    let earlier = reactions
        .iter()
        .find(|it| it.user == new.user && it.content == new.content);
    earlier.cloned().unwrap_or_else(|| {
        reactions.push(new.clone());
        new
    })
}

fn react(repository: &mut Repository, call: &Call) -> Answer {
    let (id, content) = (
        repository.site.next_id(),
        call.required("content")?.to_owned(),
    );
    let new = Reaction {
        id,
        user: call.actor.clone(),
        content,
    };
    let reaction = add_reaction(reactions_on(repository, call)?, new);
    let status = if reaction.id == id { 201 } else { 200 };
    Ok(Reply::json(status, reaction_json(repository, &reaction)))
}

fn unreact(repository: &mut Repository, call: &Call) -> Answer {
    reactions_on(repository, call)?.retain(|it| it.id != call.number("reaction_id"));
    Ok(Reply::empty(204))
}
