//! What a provider's tokens cost.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use genai_prices::{Calculator, PriceRequest, ProviderInfo, UsageKey};

use super::usage::Usage;
use crate::run::Money;
use crate::settings::{Price, Provider, Settings};

const MILLION: u64 = 1_000_000;

/// Per million tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rates {
    pub input: Money,
    pub cache_read: Money,
    pub cache_write: Money,
    pub cache_write_hour: Money,
    pub output: Money,
}

impl Rates {
    pub fn cost(&self, usage: &Usage) -> Money {
        cost_of(&[
            (usage.input, self.input),
            (usage.cache_read, self.cache_read),
            (usage.cache_write, self.cache_write),
            (usage.cache_write_hour, self.cache_write_hour),
            (usage.output, self.output),
        ])
    }

    /// The most that one input token of a call can cost.
    pub fn dearest_input(&self, caches_for_an_hour: bool) -> Money {
        let hour = if caches_for_an_hour {
            self.cache_write_hour
        } else {
            Money::ZERO
        };
        self.input
            .max(self.cache_read)
            .max(self.cache_write)
            .max(hour)
    }

    fn dearer(self, other: Self) -> Self {
        Self {
            input: self.input.max(other.input),
            cache_read: self.cache_read.max(other.cache_read),
            cache_write: self.cache_write.max(other.cache_write),
            cache_write_hour: self.cache_write_hour.max(other.cache_write_hour),
            output: self.output.max(other.output),
        }
    }
}

impl From<Price> for Rates {
    fn from(price: Price) -> Self {
        Self {
            input: price.input,
            cache_read: price.cache_read,
            cache_write: price.cache_write,
            // Only Anthropic has it, at twice the input price.
            cache_write_hour: price.cache_write.max(price.input + price.input),
            output: price.output,
        }
    }
}

/// The sum of tokens times rates, rounded up.
pub fn cost_of(parts: &[(u64, Money)]) -> Money {
    let products = parts
        .iter()
        .map(|(tokens, rate)| u128::from(*tokens) * u128::from(rate.0.unsigned_abs()));
    let total = products
        .fold(0, u128::saturating_add)
        .div_ceil(MILLION.into());
    Money(total.try_into().unwrap_or(i64::MAX))
}

/// How many tokens `money` buys at `rate`.
pub fn tokens_for(money: Money, rate: Money) -> u64 {
    let money = u128::from(money.0.unsigned_abs()) * u128::from(MILLION);
    let tokens = money.checked_div(rate.0.unsigned_abs().into());
    tokens
        .and_then(|tokens| tokens.try_into().ok())
        .unwrap_or(u64::MAX)
}

/// One provider's prices. The table of list prices is loaded only when the operator's do not answer.
pub struct Prices {
    provider: String,
    url: String,
    /// The model that the loop or the operator named, as against one that a client names.
    chosen: String,
    operator: BTreeMap<String, Rates>,
    listing: OnceLock<Option<ProviderInfo<'static>>>,
    highest: OnceLock<Rates>,
}

impl Prices {
    pub fn new(name: &str, provider: &Provider, chosen: &str, settings: &Settings) -> Self {
        let operator = settings.prices.iter().filter_map(|(key, price)| {
            let model = key.strip_prefix(name)?.strip_prefix('/')?;
            Some((model.to_owned(), Rates::from(*price)))
        });
        Self {
            provider: name.to_owned(),
            url: provider.url.to_string(),
            chosen: chosen.to_owned(),
            operator: operator.collect(),
            listing: OnceLock::new(),
            highest: OnceLock::new(),
        }
    }

    /// Some prices rise with the size of the input.
    pub fn rates(&self, model: &str, input_tokens: u64) -> Rates {
        self.known(model, input_tokens)
            .unwrap_or_else(|| self.highest())
    }

    pub fn known(&self, model: &str, input_tokens: u64) -> Option<Rates> {
        if let Some(rates) = self.operator.get(model) {
            return Some(*rates);
        }
        let listed = match self.listing() {
            Some(listing) => list_price(Some(listing.id()), model, input_tokens),
            // A company's own proxy, say. A client is not believed when it names a cheap model there.
            None if model == self.chosen => list_price(None, model, input_tokens),
            None => None,
        }?;
        // Some servers answer with their one model whatever is named, so no name undercuts its price.
        let floor = self.operator.get(&self.chosen);
        Some(floor.map_or(listed, |floor| listed.dearer(*floor)))
    }

    fn listing(&self) -> Option<ProviderInfo<'static>> {
        *self.listing.get_or_init(|| {
            find_listing(None, Some(&self.url)).or_else(|| find_listing(Some(&self.provider), None))
        })
    }

    fn highest(&self) -> Rates {
        *self.highest.get_or_init(|| {
            let listed = self.listing().into_iter().flat_map(all_rates);
            let known = listed
                .chain(self.operator.values().copied())
                .reduce(Rates::dearer);
            // Unknown is never free: with nothing to go by, a well-known provider's prices stand in.
            known.unwrap_or_else(|| {
                let listed = find_listing(Some("anthropic"), None)
                    .into_iter()
                    .flat_map(all_rates);
                listed
                    .chain(list_price(None, &self.chosen, MILLION))
                    .fold(Rates::default(), Rates::dearer)
            })
        })
    }
}

fn find_listing(id: Option<&str>, url: Option<&str>) -> Option<ProviderInfo<'static>> {
    Calculator::bundled().find_provider(id, url).ok().flatten()
}

fn all_rates(listing: ProviderInfo<'static>) -> impl Iterator<Item = Rates> {
    listing
        .models()
        .filter_map(move |model| list_price(Some(listing.id()), model.id(), MILLION))
}

/// The table gives totals, not rates, so each rate is read off a call made of that kind of token.
fn list_price(provider: Option<&str>, model: &str, input_tokens: u64) -> Option<Rates> {
    let tokens = input_tokens.max(1) as f64;
    let price = |kinds: &[UsageKey]| {
        let mut usage = genai_prices::Usage::new();
        for kind in kinds
            .iter()
            .chain(&[UsageKey::INPUT_TOKENS, UsageKey::OUTPUT_TOKENS])
        {
            usage.insert(kind.clone(), tokens);
        }
        let mut request = PriceRequest::new(model, &usage);
        request.provider_id = provider;
        genai_prices::calculate(&request).ok()
    };
    let rate = |dollars: f64| Money::from_dollars(dollars / tokens * MILLION as f64);
    let input_rate = |kinds: &[UsageKey]| rate(price(kinds)?.input_price);
    let plain = price(&[])?;
    Some(Rates {
        input: rate(plain.input_price)?,
        cache_read: input_rate(&[UsageKey::CACHE_READ_TOKENS])?,
        cache_write: input_rate(&[UsageKey::CACHE_WRITE_TOKENS])?,
        cache_write_hour: input_rate(&[
            UsageKey::CACHE_WRITE_TOKENS,
            UsageKey::CACHE_WRITE_1H_TOKENS,
        ])?,
        output: rate(plain.output_price)?,
    })
}
