//! The grammar of an English schedule: clauses in any order, each kind at most once.
//!
//! ```text
//! phrase     = clause {[","] clause}
//! clause     = period | weekdays | month-days | times | [at] ":15" | [in the] morning
//! period     = daily | weekly | monthly | hourly | every [count] (unit | morning)
//! weekdays   = [every [count]] list of (day [to day] | weekdays | weekends)
//! month-days = [every] list of ((ordinal | last) [day name | "day"]) [of [the | every [count]] month]
//! times      = list of ([at] time)
//! ```

use chrono::{Weekday, WeekdaySet};

use super::days::MonthDay;
use super::tokens::{EXAMPLES, Token, Unit, tokens};
use crate::wording::{Mistake, quoted};

const WEEKEND: WeekdaySet = WeekdaySet::from_array([Weekday::Sat, Weekday::Sun]);
pub const WORKING_DAYS: WeekdaySet = WeekdaySet::ALL.difference(WEEKEND);

/// What the clauses said.
#[derive(Default)]
pub struct Phrase {
    pub period: Option<(u32, Unit)>,
    pub weekdays: Option<WeekdaySet>,
    pub month_days: Option<Vec<MonthDay>>,
    /// Minutes after midnight.
    pub times: Option<Vec<u32>>,
    pub past_the_hour: Option<u32>,
    pub morning: Option<()>,
}

/// `Ok(None)`: the next words are not of this kind.
type Parsed<T> = Result<Option<T>, Mistake>;

pub fn parse(text: &str) -> Result<Phrase, Mistake> {
    let text = text.to_lowercase();
    let mut parser = Parser {
        tokens: &tokens(&text)?,
        at: 0,
        phrase: Phrase::default(),
    };
    if parser.tokens.is_empty() {
        return Err(Mistake::new("the schedule is empty", EXAMPLES));
    }
    loop {
        if parser.attempt(Parser::clause)?.is_none() {
            let rest: Vec<_> = parser.tokens[parser.at..]
                .iter()
                .map(|(_, piece)| *piece)
                .collect();
            let message = match rest.as_slice() {
                [] => "the schedule ends too soon".to_owned(),
                _ => format!(
                    "the schedule makes no sense from {} on",
                    quoted(&rest.join(" "))
                ),
            };
            let help = if parser.eat(Token::And) {
                ONE_OF_EACH
            } else {
                EXAMPLES
            };
            return Err(Mistake::new(message, help));
        }
        if parser.at == parser.tokens.len() {
            return Ok(parser.phrase);
        }
        parser.eat(Token::Comma);
    }
}

const ONE_OF_EACH: &str =
    "one schedule has one set of days and one set of times; for more, give a list of schedules";

fn fill<T>(slot: &mut Option<T>, value: T, what: &str) -> Parsed<()> {
    match slot.replace(value) {
        None => Ok(Some(())),
        Some(_) => Err(Mistake::new(
            format!("the schedule says {what} twice"),
            ONE_OF_EACH,
        )),
    }
}

struct Parser<'a> {
    tokens: &'a [(Token, &'a str)],
    at: usize,
    phrase: Phrase,
}

impl Parser<'_> {
    fn take<T>(&mut self, wanted: impl FnOnce(Token) -> Option<T>) -> Option<T> {
        let value = wanted(self.tokens.get(self.at)?.0)?;
        self.at += 1;
        Some(value)
    }

    fn eat(&mut self, wanted: Token) -> bool {
        self.take(|token| (token == wanted).then_some(())).is_some()
    }

    /// Passes over those of `optional` that come next, in that order.
    fn skip(&mut self, optional: &[Token]) {
        for token in optional {
            self.eat(*token);
        }
    }

    /// Goes back to where it was if `rule` does not apply.
    fn attempt<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let start = self.at;
        let parsed = rule(self)?;
        if parsed.is_none() {
            self.at = start;
        }
        Ok(parsed)
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        let mut next = self.attempt(item)?;
        while let Some(value) = next {
            items.push(value);
            next = self.attempt(|parser| {
                let separated = parser.eat(Token::Comma) | parser.eat(Token::And);
                if separated { item(parser) } else { Ok(None) }
            })?;
        }
        Ok((!items.is_empty()).then_some(items))
    }

    fn clause(&mut self) -> Parsed<()> {
        if self.attempt(Self::period)?.is_some() {
            return Ok(Some(()));
        }
        if let Some(days) = self.list(Self::weekday_range)? {
            return self.set_weekdays(days);
        }
        if let Some(days) = self.list(Self::month_day)? {
            return self.set_month_days(days);
        }
        if let Some(times) = self.list(Self::time)? {
            return fill(&mut self.phrase.times, times, "the time");
        }
        self.eat(Token::At);
        if let Some(minute) = self.take(|token| {
            if let Token::PastTheHour(minute) = token {
                Some(minute)
            } else {
                None
            }
        }) {
            return fill(
                &mut self.phrase.past_the_hour,
                minute_of_day(0, minute)?,
                "the minute",
            );
        }
        self.skip(&[Token::In, Token::The]);
        if self.eat(Token::Morning) {
            fill(&mut self.phrase.morning, (), "the time")
        } else {
            Ok(None)
        }
    }

    fn set_period(&mut self, count: u32, unit: Unit) -> Parsed<()> {
        fill(&mut self.phrase.period, (count, unit), "how often")
    }

    fn set_weekdays(&mut self, days: Vec<WeekdaySet>) -> Parsed<()> {
        let days = days.into_iter().fold(WeekdaySet::EMPTY, WeekdaySet::union);
        fill(&mut self.phrase.weekdays, days, "the days")
    }

    fn count(&mut self) -> Parsed<u32> {
        const MOST: u32 = 100_000;
        let count = self.take(|token| match token {
            Token::Number(count) | Token::Count(count) => Some(count),
            Token::Other => Some(2),
            _ => None,
        });
        match count {
            Some(count) if !(1..=MOST).contains(&count) => Err(Mistake::new(
                format!("`every {count}` is not an interval"),
                format!("use a number from 1 to {MOST}"),
            )),
            count => Ok(count),
        }
    }

    fn period(&mut self) -> Parsed<()> {
        if let Some(unit) = self.take(|token| {
            if let Token::Each(unit) = token {
                Some(unit)
            } else {
                None
            }
        }) {
            return self.set_period(1, unit);
        }
        self.eat(Token::On);
        if !self.eat(Token::Every) {
            return Ok(None);
        }
        let count = self.count()?;
        if let Some(unit) = self.take(|token| {
            if let Token::Unit(unit) = token {
                Some(unit)
            } else {
                None
            }
        }) {
            return self.set_period(count.unwrap_or(1), unit);
        }
        if self.eat(Token::Morning) {
            self.set_period(count.unwrap_or(1), Unit::Day)?;
            return fill(&mut self.phrase.morning, (), "the time");
        }
        let Some(count) = count else { return Ok(None) };
        if self.eat(Token::Weekdays) {
            let help = "write `every 2 weeks on weekdays`, or name the days: `Mon, Wed and Fri`";
            return Err(Mistake::new(
                "counting weekdays can mean more than one schedule",
                help,
            ));
        }
        let Some(days) = self.list(Self::weekday_range)? else {
            return Ok(None);
        };
        self.set_period(count, Unit::Week)?;
        self.set_weekdays(days)
    }

    fn weekday(&mut self) -> Option<Weekday> {
        self.take(|token| {
            if let Token::Named(day) = token {
                Some(day)
            } else {
                None
            }
        })
    }

    fn weekday_range(&mut self) -> Parsed<WeekdaySet> {
        self.skip(&[Token::On, Token::At, Token::Every, Token::The, Token::From]);
        if self.eat(Token::Weekdays) {
            return Ok(Some(WORKING_DAYS));
        }
        if self.eat(Token::Weekends) {
            return Ok(Some(WEEKEND));
        }
        let Some(first) = self.weekday() else {
            return Ok(None);
        };
        let last = if self.eat(Token::To) {
            self.weekday()
        } else {
            Some(first)
        };
        Ok(last.map(|last| {
            WeekdaySet::ALL
                .iter(first)
                .take(last.days_since(first) as usize + 1)
                .collect()
        }))
    }

    /// A day of the month, and whether it is a bare ordinal that a later day name may complete.
    fn month_day(&mut self) -> Parsed<(MonthDay, bool)> {
        self.skip(&[Token::On, Token::Every, Token::The]);
        let day = self.take(|token| match token {
            Token::Ordinal(date) => Some(MonthDay::Date(date)),
            Token::Last => Some(MonthDay::LastDay),
            _ => None,
        });
        let Some(day) = day else { return Ok(None) };
        if let MonthDay::Date(date @ (0 | 32..)) = day {
            return Err(Mistake::new(
                format!("no month has a day {date}"),
                "use the 1st to the 31st, or `last day`",
            ));
        }
        if let Some(weekday) = self.weekday() {
            let not_always = || {
                Mistake::new(
                    "not every month has more than four of a weekday",
                    "use first to fourth, or last",
                )
            };
            return Ok(Some((
                with_weekday(day, weekday).ok_or_else(not_always)?,
                false,
            )));
        }
        Ok(Some((day, !self.eat(Token::Unit(Unit::Day)))))
    }

    fn set_month_days(&mut self, mut days: Vec<(MonthDay, bool)>) -> Parsed<()> {
        // In "first and third Monday", both are Mondays.
        let mut shared = None;
        for (day, bare) in days.iter_mut().rev() {
            match *day {
                MonthDay::Nth(_, weekday) | MonthDay::Last(weekday) => shared = Some(weekday),
                _ if *bare => {
                    *day = shared
                        .and_then(|weekday| with_weekday(*day, weekday))
                        .unwrap_or(*day)
                }
                _ => shared = None,
            }
        }
        if let [(Token::Comma, _), (Token::Number(_), number)] = &self.tokens[self.at..] {
            return Err(Mistake::new(
                format!("`{number}` could be a day or a time"),
                format!("write `{number}th`, or `at {number}`"),
            ));
        }
        fill(
            &mut self.phrase.month_days,
            days.into_iter().map(|(day, _)| day).collect(),
            "the days",
        )?;
        if !(self.eat(Token::Of) || self.eat(Token::In)) {
            return Ok(Some(()));
        }
        let count = if self.eat(Token::Every) {
            self.count()?
        } else {
            None
        };
        self.eat(Token::The);
        if !self.eat(Token::Unit(Unit::Month)) {
            return Ok(None);
        }
        match (count, self.phrase.period) {
            // In "every 3 months on the 1st of the month", the last words add nothing.
            (None, Some((_, Unit::Month))) => Ok(Some(())),
            _ => self.set_period(count.unwrap_or(1), Unit::Month),
        }
    }

    fn time(&mut self) -> Parsed<u32> {
        self.eat(Token::At);
        let clock = self.take(|token| match token {
            Token::Number(hour) => Some((hour, 0)),
            Token::Clock(hour, minute) => Some((hour, minute)),
            _ => None,
        });
        self.eat(Token::OClock);
        if clock.is_none_or(|clock| clock == (12, 0)) {
            if self.eat(Token::Noon) {
                return Ok(Some(12 * 60));
            }
            if self.eat(Token::Midnight) {
                return Ok(Some(0));
            }
        }
        let Some((hour, minute)) = clock else {
            return Ok(None);
        };
        let half = self.take(|token| match token {
            Token::Am => Some(0),
            Token::Pm => Some(12),
            _ => None,
        });
        match half {
            None => minute_of_day(hour, minute).map(Some),
            Some(half) if (1..=12).contains(&hour) => {
                minute_of_day(hour % 12 + half, minute).map(Some)
            }
            Some(_) => Err(Mistake::new(
                format!("there is no hour {hour} with am or pm"),
                "use 1 to 12, or leave out am and pm",
            )),
        }
    }
}

fn with_weekday(day: MonthDay, weekday: Weekday) -> Option<MonthDay> {
    match day {
        MonthDay::Date(nth @ 1..=4) => Some(MonthDay::Nth(nth, weekday)),
        MonthDay::LastDay => Some(MonthDay::Last(weekday)),
        _ => None,
    }
}

fn minute_of_day(hour: u32, minute: u32) -> Result<u32, Mistake> {
    match (hour, minute) {
        (24.., _) => Err(Mistake::new(
            format!("there is no hour {hour}"),
            "use 0 to 23, as in `16:30`; midnight is `0:00`",
        )),
        (_, 60..) => Err(Mistake::new(
            format!("there is no minute {minute}"),
            "use 00 to 59",
        )),
        _ => Ok(hour * 60 + minute),
    }
}
