//! Who is signed in, and what GitHub last said they may see.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::TimeDelta;
use parking_lot::Mutex;
use secrecy::SecretString;
use tokio::sync::OnceCell;

use super::views::{Tallies, Viewer};
use super::{ActionError, ActionResult, Secret, Service};
use crate::github::{self, Reach, SignIn};
use crate::store::Time;

/// As long as GitHub's token lasts.
const SESSION: TimeDelta = TimeDelta::hours(8);
/// How long GitHub's word on somebody's access is believed.
const BELIEVED: TimeDelta = TimeDelta::minutes(2);

/// `None` once GitHub refuses the credential.
type Answer = Arc<OnceCell<Option<Arc<Reach>>>>;

/// What one node keeps between requests. Nothing is lost with it.
#[derive(Default)]
pub struct Sessions {
    answers: Mutex<HashMap<String, (Time, Answer)>>,
    tallies: Arc<Tallies>,
}

impl Sessions {
    /// `None` if the session has ended, here or at GitHub.
    pub async fn of_cookie(
        &self,
        service: Arc<Service>,
        cookie: &Secret,
    ) -> ActionResult<Option<Viewer>> {
        let id = session_id(cookie);
        let sealed = service
            .store
            .read()
            .await?
            .session_token(&id, service.clock.now())
            .await?;
        let Some(token) = sealed.and_then(|sealed| cookie.unseal(sealed)) else {
            return Ok(None);
        };
        let github = service.github.with_token(token);
        self.viewer(service, id, github.reach_through_app()).await
    }

    /// `None` if GitHub does not know the token as a person's.
    pub async fn of_token(
        &self,
        service: Arc<Service>,
        token: &str,
    ) -> ActionResult<Option<Viewer>> {
        let github = service.github.with_token(SecretString::from(token));
        self.viewer(
            service,
            Secret::from(token).derive("token"),
            github.reach_of_token(),
        )
        .await
    }

    /// Has GitHub asked again at this session's next request.
    pub fn refresh(&self, cookie: &Secret) {
        self.answers.lock().remove(&session_id(cookie));
    }

    async fn viewer(
        &self,
        service: Arc<Service>,
        key: String,
        ask: impl Future<Output = github::Result<Reach>>,
    ) -> ActionResult<Option<Viewer>> {
        let answer = self.answer(&key, service.clock.now());
        let reach = answer.get_or_try_init(|| async {
            match ask.await {
                Err(github::Error::Refused {
                    status: 401 | 403, ..
                }) => Ok(None),
                reach => reach.map(|reach| Some(Arc::new(reach))),
            }
        });
        let reach = reach.await.cloned();
        // Only people are kept, so that made-up tokens take no memory.
        if !matches!(reach, Ok(Some(_))) {
            self.answers.lock().remove(&key);
        }
        Ok(reach?.map(|reach| Viewer::new(service, reach, self.tallies.clone())))
    }

    fn answer(&self, key: &str, now: Time) -> Answer {
        let is_fresh = |asked: Time| (now - asked).abs() < BELIEVED;
        let mut answers = self.answers.lock();
        if let Some((_, answer)) = answers.get(key).filter(|(asked, _)| is_fresh(*asked)) {
            return answer.clone();
        }
        answers.retain(|_, (asked, _)| is_fresh(*asked));
        let answer = Answer::default();
        answers.insert(key.to_owned(), (now, answer.clone()));
        answer
    }
}

fn session_id(cookie: &Secret) -> String {
    cookie.derive("session")
}

/// A sign-in's `attempt` stays in the browser meanwhile, and is also its PKCE verifier.
impl Service {
    pub fn sign_in_url(&self, callback: String, attempt: &Secret) -> ActionResult<String> {
        // With no purpose, `derive` is plain SHA-256, as PKCE has it.
        Ok(self.github.sign_in_url(
            &self.sign_in(callback)?,
            &attempt.derive("state"),
            &attempt.derive(""),
        ))
    }

    /// Gives the new session's cookie.
    pub async fn finish_sign_in(
        &self,
        callback: String,
        attempt: &Secret,
        state: &str,
        code: &str,
    ) -> ActionResult<Secret> {
        if !attempt.vouches_for("state", state) {
            return Err(ActionError::Forbidden(
                "This sign-in was not started in this browser.".into(),
            ));
        }
        let token = match self
            .github
            .user_token(&self.sign_in(callback)?, code, attempt.expose())
            .await
        {
            Err(github::Error::Refused { message, .. }) => {
                return Err(ActionError::Forbidden(format!(
                    "GitHub did not sign you in: {message}"
                )));
            }
            token => token?,
        };
        let lasts = token.expires_in.map_or(SESSION, |seconds| {
            SESSION.min(TimeDelta::seconds(seconds.into()))
        });
        let (cookie, now) = (Secret::random(), self.clock.now());
        let mut db = self.store.write().await?;
        db.add_session(
            &session_id(&cookie),
            cookie.seal(&token.access_token)?,
            now,
            now + lasts,
        )
        .await?;
        db.commit().await?;
        Ok(cookie)
    }

    pub async fn sign_out(&self, cookie: &Secret) -> ActionResult<()> {
        let mut db = self.store.write().await?;
        db.delete_session(&session_id(cookie)).await?;
        Ok(db.commit().await?)
    }

    fn sign_in(&self, callback: String) -> ActionResult<SignIn<'_>> {
        let app = self.settings.app.as_ref();
        match app.and_then(|app| app.client_id.as_deref().zip(app.client_secret.as_ref())) {
            Some((client_id, client_secret)) => Ok(SignIn { client_id, client_secret, callback }),
            None => Err(ActionError::Invalid(
                "Signing in needs LOOPS_CLIENT_ID and LOOPS_CLIENT_SECRET, from the App's settings on GitHub.".into(),
            )),
        }
    }
}
