//! One metered call: reserve, forward, watch the answer, charge.

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::TryStreamExt;
use http::{HeaderMap, StatusCode, header};
use serde_json::{Value, json};

use super::meter::{Estimate, Meter, Reservation};
use super::prices::{Prices, cost_of};
use super::request::Inference;
use super::retry::{Setback, Trouble, asked_wait, pause};
use super::upstream::{Endpoint, LOOKUP_TIMEOUT, Upstream, complaint, describe};
use super::usage::{StreamTally, Tally, Usage};
use crate::gateway::status::Status;
use crate::run::{Cause, Failure, Money};

const LARGEST_ANSWER: usize = 32 << 20;
const COUNT_ATTEMPTS: u32 = 4;
const RETURNED_HEADERS: [&str; 4] = [
    "content-type",
    "request-id",
    "x-request-id",
    "x-codex-turn-state",
];

/// A provider, its prices, and the budget that calls to it draw on.
pub struct Route {
    pub upstream: Upstream,
    pub prices: Prices,
    pub meter: Arc<Meter>,
    pub status: Arc<Status>,
}

impl Route {
    /// Gives the provider's answer, or its objection to this request. An error has cut the run off.
    pub async fn call(
        self: &Arc<Self>,
        mut request: Inference,
        headers: &HeaderMap,
    ) -> Result<Response, Failure> {
        let name = &self.upstream.name;
        let estimate = self.estimate(&request, headers).await;
        let mut retries = 0;
        let failure = loop {
            let setback = match self.attempt(&mut request, headers, &estimate).await {
                Ok(Ok(response)) => return Ok(response),
                Ok(Err(setback)) => setback,
                Err(failure) => break failure,
            };
            let complaint = &setback.complaint;
            let Some(wait) = setback.wait(retries) else {
                break Cause::Machine.because(format!(
                    "The provider `{name}` still failed after {retries} retries ({complaint}). Run the loop again when it is back."
                ));
            };
            let seconds = wait.as_secs_f64();
            self.status.tell(&format!(
                "`{name}` failed ({complaint}); trying again in {seconds:.1} s"
            ));
            tokio::time::sleep(wait).await;
            retries += 1;
        };
        Err(self.status.cut_off(failure))
    }

    async fn estimate(&self, request: &Inference, headers: &HeaderMap) -> Estimate {
        let (name, model) = (&self.upstream.name, &request.model);
        let estimate = |tokens| {
            let rates = self.prices.known(model, tokens).unwrap_or_else(|| {
                self.status.note(&format!(
                    "The price of `{name}/{model}` is not known, so it was charged at the highest known one. The operator can set it under `[prices.\"{name}/{model}\"]`."
                ));
                self.prices.rates(model, tokens)
            });
            Estimate {
                input_cost: cost_of(&[(tokens, rates.dearest_input(request.caches_for_an_hour()))]),
                output_rate: rates.output,
                output_tokens: request.wanted_output(),
            }
        };
        let most = request.most_input_tokens();
        let by_length = estimate(most);
        if self.meter.fits(&by_length) {
            return by_length;
        }
        // The providers call their counts estimates.
        let with_margin = |count: u64| count.saturating_add(count / 50 + 100).min(most);
        self.count(request, headers)
            .await
            .map_or(by_length, |count| estimate(with_margin(count)))
    }

    /// The provider's own count of the input tokens, if it gives one.
    pub async fn count(&self, request: &Inference, headers: &HeaderMap) -> Option<u64> {
        let path = Endpoint::Count(request.protocol).path()?;
        // Without a count, a long conversation would seem not to fit, and the run would fail.
        for retries in 0..COUNT_ATTEMPTS {
            let counting = self.upstream.post(path, headers, request.to_count()).await;
            let asked_wait = match counting.ok()?.timeout(LOOKUP_TIMEOUT).send().await {
                Ok(response) if Trouble::of(response.status(), b"") == Trouble::Passing => {
                    asked_wait(response.headers())
                }
                Ok(response) => {
                    let body = read_whole(response.error_for_status().ok()?).await.ok()?;
                    return serde_json::from_slice::<Value>(&body).ok()?["input_tokens"].as_u64();
                }
                Err(_) => None,
            };
            tokio::time::sleep(pause(asked_wait, retries)).await;
        }
        None
    }

    async fn attempt(
        self: &Arc<Self>,
        request: &mut Inference,
        headers: &HeaderMap,
        estimate: &Estimate,
    ) -> Result<Result<Response, Setback>, Failure> {
        let reservation = self.meter.reserve(estimate).await?;
        self.status.failure().map_or(Ok(()), Err)?;
        request.limit_output(reservation.output_tokens, self.upstream.chat_limit_field());
        self.meter.secure(&reservation).await.map_err(|error| {
            Cause::Machine.because(format!(
                "The run's spend cannot be recorded, so the model was not called: {error:#}."
            ))
        })?;

        let path = Endpoint::Inference(request.protocol)
            .path()
            .unwrap_or_default();
        let sending = self
            .upstream
            .post(path, headers, request.to_bytes())
            .await?;
        let mut bill = Bill {
            route: self.clone(),
            model: request.model.clone(),
            lowered: reservation.output_tokens < estimate.output_tokens,
            reservation,
            tally: None,
        };

        // From here on the provider may be at work, whether or not we hear of it.
        bill.update(Tally::Unknown);
        let response = match sending.send().await {
            Ok(response) => response,
            Err(error) => {
                let connected = !error.is_connect() && !error.is_builder();
                if !connected {
                    bill.waive();
                }
                return Ok(Err(Setback {
                    complaint: describe(error),
                    connected,
                    asked_wait: None,
                }));
            }
        };
        if !response.status().is_success() {
            bill.waive();
            return self.objection(response).await;
        }

        let mut answer = head_of(&response);
        let content_type = response.headers().get(header::CONTENT_TYPE);
        if content_type.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            let mut tally = StreamTally::new(request.protocol);
            let stream = response.bytes_stream().inspect_ok(move |chunk| {
                bill.update(tally.feed(chunk));
                if let Some(error) = tally.early_error.take() {
                    bill.route.hear_of(error);
                }
            });
            *answer.body_mut() = Body::from_stream(stream);
            return Ok(Ok(answer));
        }
        Ok(match read_whole(response).await {
            Ok(body) => {
                bill.update(Tally::of_whole(request.protocol, &body));
                Ok(answer.map(|_| body.into()))
            }
            Err(error) => Err(Setback {
                complaint: format!("its answer was cut short: {error}"),
                connected: true,
                asked_wait: None,
            }),
        })
    }

    async fn objection(
        &self,
        response: reqwest::Response,
    ) -> Result<Result<Response, Setback>, Failure> {
        let answer = head_of(&response);
        let asked_wait = asked_wait(response.headers());
        let body = read_whole(response).await.unwrap_or_default();
        let body = self.status.mask.hide(&String::from_utf8_lossy(&body));
        let complaint = complaint(answer.status(), body.as_bytes());
        match Trouble::of(answer.status(), body.as_bytes()) {
            Trouble::Request => Ok(Ok(answer.map(|_| body.into()))),
            Trouble::Passing => Ok(Err(Setback {
                complaint,
                connected: true,
                asked_wait,
            })),
            Trouble::Credentials => Err(self.refusal(&complaint)),
        }
    }

    /// In a stream, OpenAI says with status 200 that an account has no credit.
    fn hear_of(&self, error: Value) {
        let body = self.status.mask.hide(&json!({"error": error}).to_string());
        let status = StatusCode::TOO_MANY_REQUESTS;
        if Trouble::of(status, body.as_bytes()) == Trouble::Credentials {
            self.status
                .cut_off(self.refusal(&complaint(status, body.as_bytes())));
        }
    }

    fn refusal(&self, complaint: &str) -> Failure {
        Cause::Refused.because(format!(
            "The provider `{}` refuses the key ({complaint}). The operator should check the key and its account's credit.",
            self.upstream.name
        ))
    }
}

/// What one attempt owes so far.
struct Bill {
    route: Arc<Route>,
    model: String,
    /// The budget allowed less output than was asked for.
    lowered: bool,
    reservation: Reservation,
    /// `None` while nothing is owed.
    tally: Option<Tally>,
}

impl Bill {
    fn update(&mut self, tally: Tally) {
        let is_new = self.tally.replace(tally) != Some(tally);
        let limit = self.reservation.output_tokens;
        // The agent might take an answer that the budget cut short for a whole one.
        if is_new && self.lowered && matches!(tally, Tally::Final(usage) if usage.output >= limit) {
            let failure = self.route.meter.exhausted(self.owed());
            self.route.status.cut_off(failure);
        }
    }

    /// Thinking is not shown as it happens, so output that was never counted is charged at its limit.
    fn owed(&self) -> Money {
        let output = self.reservation.output_tokens;
        let usage = match self.tally {
            None => return Money::ZERO,
            Some(Tally::Unknown) => return self.reservation.amount,
            Some(Tally::Partial(usage)) => Usage { output, ..usage },
            Some(Tally::Final(usage)) => usage,
        };
        let rates = self.route.prices.rates(&self.model, usage.all_input());
        rates.cost(&usage)
    }

    fn waive(mut self) {
        self.tally = None;
    }
}

impl Drop for Bill {
    fn drop(&mut self) {
        self.reservation.owed = self.owed();
        self.reservation.usage = self.tally.and_then(Tally::usage).unwrap_or_default();
        if matches!(self.tally, Some(Tally::Unknown | Tally::Partial(_)))
            && self.reservation.owed > Money::ZERO
        {
            self.route.status.note("A model call ended without a count of its tokens, and was charged the most that it could have cost.");
        }
    }
}

fn head_of(response: &reqwest::Response) -> Response {
    let mut head = Response::new(Body::empty());
    *head.status_mut() = response.status();
    for name in RETURNED_HEADERS {
        if let Some(value) = response.headers().get(name) {
            head.headers_mut().insert(name, value.clone());
        }
    }
    head
}

async fn read_whole(response: reqwest::Response) -> Result<Bytes, axum::Error> {
    axum::body::to_bytes(Body::new(reqwest::Body::from(response)), LARGEST_ANSWER).await
}
