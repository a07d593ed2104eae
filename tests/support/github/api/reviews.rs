//! Reviews, comments on lines, and asking for a review.

use super::comments::{Place, Reaction, body_of};
use super::prelude::*;
use super::pulls::team_json;
use super::{Comment, LONGEST_BODY};

const NEED: &str = "pull_requests";

pub const ROUTES: &[Route] = &[
    repo("GET pulls/{pull_number}/reviews", NEED, list),
    repo("POST pulls/{pull_number}/reviews", NEED, create),
    repo("GET pulls/{pull_number}/reviews/{review_id}", NEED, get),
    repo(
        "GET pulls/{pull_number}/reviews/{review_id}/comments",
        NEED,
        comments,
    ),
    repo("POST pulls/{pull_number}/comments", NEED, comment),
    repo(
        "POST pulls/{pull_number}/comments/{comment_id}/replies",
        NEED,
        reply,
    ),
    repo(
        "GET pulls/{pull_number}/requested_reviewers",
        NEED,
        requested,
    ),
    around(
        "POST pulls/{pull_number}/requested_reviewers",
        NEED,
        request,
    ),
];

#[derive(Clone, Debug, Default)]
pub struct Review {
    pub id: u64,
    pub number: u64,
    pub author: String,
    /// `COMMENTED`, `APPROVED`, `CHANGES_REQUESTED` or `PENDING`.
    pub state: &'static str,
    pub body: String,
    pub commit: String,
    pub comments: Vec<Comment>,
    pub reactions: Vec<Reaction>,
    pub submitted_at: Time,
}

/// For reviews, the entries of `errors` are plain strings.
fn unprocessable(reason: &str) -> Reply {
    Reply::failed("Unprocessable Entity", json!(reason))
}

impl Repository {
    /// With their comments.
    pub fn reviews_of(&self, number: u64) -> Vec<Review> {
        let mut reviews: Vec<_> = self
            .reviews
            .values()
            .filter(|it| it.number == number)
            .cloned()
            .collect();
        for review in &mut reviews {
            let belongs = |it: &&Comment| {
                it.place
                    .as_ref()
                    .is_some_and(|place| place.review == review.id)
            };
            review.comments = self.comments.values().filter(belongs).cloned().collect();
        }
        reviews
    }

    fn review_json(&self, review: &Review) -> Value {
        let Review { id, number, .. } = review;
        json!({
            "id": id,
            "node_id": format!("PRR_{id}"),
            "user": self.site.author(&review.author),
            "author_association": self.association(&review.author),
            "body": review.body,
            "state": review.state,
            "commit_id": review.commit,
            "html_url": format!("{}/pull/{number}#pullrequestreview-{id}", self.html_url()),
            "submitted_at": stamp(review.submitted_at),
        })
    }

    /// A review by the caller that says nothing yet.
    fn draft_review(&self, call: &Call) -> Result<Review, Reply> {
        let number = call.number("pull_number");
        let head = self.pull(number)?.head_sha.to_string();
        Ok(Review {
            id: self.site.next_id(),
            number,
            author: call.actor.clone(),
            state: "COMMENTED",
            commit: call.text("commit_id").map_or(head, str::to_owned),
            submitted_at: self.site.now(),
            ..Review::default()
        })
    }

    /// Where a comment of the review goes, if that lies within one hunk of the diff.
    fn place(&self, review: &Review, comment: &Value) -> Result<Place, Reply> {
        let mut pull = self.pull(review.number)?.clone();
        pull.head_sha = self.require_commit(&review.commit)?;
        let changes = self.changes_in(&pull);
        let change = changes.iter().find(|change| comment["path"] == change.path);
        let change = change.ok_or_else(|| unprocessable("Path could not be resolved"))?;
        let side = comment["side"].as_str().unwrap_or("RIGHT");
        let (line, start_line) = (
            comment["line"].as_u64().unwrap_or(0),
            comment["start_line"].as_u64(),
        );
        let mut hunks = change
            .hunks
            .iter()
            .map(|hunk| hunk[usize::from(side == "RIGHT")]);
        let within =
            hunks.any(|(start, lines)| start <= start_line.unwrap_or(line) && line < start + lines);
        if !within || start_line.is_some_and(|start| start >= line) {
            return Err(unprocessable("Line could not be resolved"));
        }
        Ok(Place {
            path: change.path.clone(),
            line,
            start_line,
            side: side.to_owned(),
            commit: review.commit.clone(),
            review: review.id,
            in_reply_to: None,
        })
    }

    /// Gives the id of the last comment.
    fn submit(&mut self, review: &Review, comments: Vec<(&str, Place)>) -> Result<u64, Reply> {
        let Review { number, author, .. } = review;
        self.reviews.insert(review.id, review.clone());
        if review.state != "PENDING" {
            self.pull_mut(*number)?.reviewers.retain(|it| it != author);
            // In a webhook the state is in lower case, and an empty body is null.
            let body = Some(&review.body).filter(|body| !body.is_empty());
            let changes = json!({"state": review.state.to_lowercase(), "body": body});
            let payload = json!({
                "review": merged(self.review_json(review), changes),
                "pull_request": self.simple_pull_json(self.issue(*number)?),
            });
            self.emit("pull_request_review", "submitted", author, payload);
        }
        let add = |_, (body, place)| self.add_comment(author, *number, body, Some(place));
        comments.into_iter().try_fold(0, add)
    }
}

fn list(repository: &mut Repository, call: &Call) -> Answer {
    repository.pull(call.number("pull_number"))?;
    let reviews = repository.reviews_of(call.number("pull_number"));
    call.page(
        reviews
            .iter()
            .map(|it| repository.review_json(it))
            .collect(),
    )
}

fn named(repository: &Repository, call: &Call) -> Result<Review, Reply> {
    let mut reviews = repository
        .reviews_of(call.number("pull_number"))
        .into_iter();
    reviews
        .find(|it| it.id == call.number("review_id"))
        .ok_or_else(not_found)
}

fn get(repository: &mut Repository, call: &Call) -> Answer {
    ok(repository.review_json(&named(repository, call)?))
}

fn comments(repository: &mut Repository, call: &Call) -> Answer {
    let comments = named(repository, call)?.comments;
    call.page(
        comments
            .iter()
            .map(|it| repository.comment_json(it))
            .collect(),
    )
}

fn create(repository: &mut Repository, call: &Call) -> Answer {
    let mut review = repository.draft_review(call)?;
    call.limited("body", LONGEST_BODY)?
        .unwrap_or_default()
        .clone_into(&mut review.body);
    review.state = match call.text("event") {
        Some("COMMENT") => "COMMENTED",
        Some("APPROVE") => "APPROVED",
        Some("REQUEST_CHANGES") => "CHANGES_REQUESTED",
        _ => "PENDING",
    };
    let own = repository.issue(review.number)?.author == call.actor;
    let inline = elements(&call.body["comments"]);
    match review.state {
        "APPROVED" if own => Err(unprocessable(
            "Review Can not approve your own pull request",
        )),
        "CHANGES_REQUESTED" if own => Err(unprocessable(
            "Review Can not request changes on your own pull request",
        )),
        "COMMENTED" | "CHANGES_REQUESTED" if review.body.is_empty() && inline.is_empty() => {
            Err(unprocessable("Review body can't be blank"))
        }
        _ => Ok(()),
    }?;
    let mut comments = Vec::new();
    for comment in inline {
        comments.push((
            comment["body"].as_str().unwrap_or_default(),
            repository.place(&review, comment)?,
        ));
    }
    repository.submit(&review, comments)?;
    ok(repository.review_json(&review))
}

/// A comment on its own comes with an empty review.
fn comment(repository: &mut Repository, call: &Call) -> Answer {
    let review = repository.draft_review(call)?;
    let place = repository.place(&review, &call.body)?;
    let id = repository.submit(&review, vec![(body_of(call)?, place)])?;
    created(repository.comment_json(&repository.comments[&id]))
}

fn reply(repository: &mut Repository, call: &Call) -> Answer {
    let (review, parent) = (repository.draft_review(call)?, call.number("comment_id"));
    let place = repository
        .comments
        .get(&parent)
        .and_then(|it| it.place.clone())
        .ok_or_else(not_found)?;
    let place = Place {
        review: review.id,
        in_reply_to: place.in_reply_to.or(Some(parent)),
        ..place
    };
    let id = repository.submit(&review, vec![(body_of(call)?, place)])?;
    created(repository.comment_json(&repository.comments[&id]))
}

fn requested(repository: &mut Repository, call: &Call) -> Answer {
    let pull = repository.pull(call.number("pull_number"))?;
    let teams: Vec<_> = pull.teams.iter().map(|slug| team_json(slug)).collect();
    ok(json!({"users": repository.site.users(&pull.reviewers), "teams": teams}))
}

fn request(world: &mut World, call: &Call) -> Answer {
    let [users, teams] =
        ["reviewers", "team_reviewers"].map(|key| call.texts(key).unwrap_or_default());
    let owner = world.repository(call.repository).owner.login.clone();
    let known = world
        .organization(&owner)
        .map(|it| it.teams.clone())
        .unwrap_or_default();
    let (repository, number) = (
        world.repository(call.repository),
        call.number("pull_number"),
    );
    if users.contains(&repository.issue(number)?.author) {
        return Err(Reply::error(
            422,
            "Review cannot be requested from pull request author.",
        ));
    }
    if !users
        .iter()
        .all(|it| repository.roles.contains_key(&it.to_lowercase()))
        || !teams.iter().all(|it| known.contains_key(it))
    {
        return Err(Reply::error(
            422,
            "Reviews may only be requested from collaborators. One or more of the users or teams you specified is not a collaborator of the repository.",
        ));
    }
    for (name, is_team) in users
        .iter()
        .map(|it| (it, false))
        .chain(teams.iter().map(|it| (it, true)))
    {
        let user = repository.site.user(name);
        let pull = repository.pull_mut(number)?;
        let (asked, payload) = match is_team {
            true => (&mut pull.teams, json!({"requested_team": team_json(name)})),
            false => (&mut pull.reviewers, json!({"requested_reviewer": user})),
        };
        if !asked.contains(name) {
            asked.push(name.clone());
            repository.emit_about(number, "review_requested", &call.actor, payload);
        }
    }
    created(repository.simple_pull_json(repository.issue(number)?))
}
