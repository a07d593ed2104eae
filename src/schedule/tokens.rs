//! The words and numbers of an English schedule.

use chrono::Weekday;

use crate::wording::{Mistake, did_you_mean, quoted};

pub const EXAMPLES: &str = "write something like `every weekday at 9am`, `every 2 weeks on Friday`, `first Monday of the month`, or five-field cron";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Number(u32),
    /// `two`: a count, never a time.
    Count(u32),
    Ordinal(u32),
    Clock(u32, u32),
    /// `:15`.
    PastTheHour(u32),
    Named(Weekday),
    Unit(Unit),
    /// `daily` and its like.
    Each(Unit),
    Every,
    Other,
    Last,
    Weekdays,
    Weekends,
    Morning,
    Noon,
    Midnight,
    Am,
    Pm,
    OClock,
    At,
    On,
    In,
    Of,
    The,
    From,
    To,
    And,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Minute,
    Hour,
    Day,
    Week,
    Month,
}

/// Each meaning with its spellings, in the singular.
const VOCABULARY: &[(Token, &[&str])] = &[
    (Token::Named(Weekday::Mon), &["monday", "mon"]),
    (Token::Named(Weekday::Tue), &["tuesday", "tue"]),
    (Token::Named(Weekday::Wed), &["wednesday", "wed"]),
    (Token::Named(Weekday::Thu), &["thursday", "thu", "thur"]),
    (Token::Named(Weekday::Fri), &["friday", "fri"]),
    (Token::Named(Weekday::Sat), &["saturday", "sat"]),
    (Token::Named(Weekday::Sun), &["sunday", "sun"]),
    (Token::Unit(Unit::Minute), &["minute", "min"]),
    (Token::Unit(Unit::Hour), &["hour", "hr"]),
    (Token::Unit(Unit::Day), &["day"]),
    (Token::Unit(Unit::Week), &["week"]),
    (Token::Unit(Unit::Month), &["month"]),
    (Token::Each(Unit::Hour), &["hourly"]),
    (Token::Each(Unit::Day), &["daily", "everyday"]),
    (Token::Each(Unit::Week), &["weekly"]),
    (Token::Each(Unit::Month), &["monthly"]),
    (Token::Ordinal(1), &["first"]),
    (Token::Ordinal(2), &["second"]),
    (Token::Ordinal(3), &["third"]),
    (Token::Ordinal(4), &["fourth"]),
    (Token::Ordinal(5), &["fifth"]),
    (Token::Every, &["every", "each"]),
    (Token::Other, &["other"]),
    (Token::Last, &["last"]),
    (Token::Weekdays, &["weekday"]),
    (Token::Weekends, &["weekend"]),
    (Token::Morning, &["morning"]),
    (Token::Noon, &["noon", "midday"]),
    (Token::Midnight, &["midnight"]),
    (Token::Am, &["am"]),
    (Token::Pm, &["pm"]),
    (Token::OClock, &["o'clock", "o’clock"]),
    (Token::At, &["at"]),
    (Token::On, &["on"]),
    (Token::In, &["in"]),
    (Token::Of, &["of"]),
    (Token::The, &["the"]),
    (Token::From, &["from"]),
    (Token::To, &["to", "through", "thru", "-", "–", "—"]),
    (Token::And, &["and", "&"]),
    (Token::Comma, &[",", "/"]),
];

const COUNTS: [&str; 12] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve",
];

/// Each token of `text`, which is in lower case, with the piece that it came from.
pub fn tokens(text: &str) -> Result<Vec<(Token, &str)>, Mistake> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(piece_length(rest));
        let bare = piece.trim_end_matches('.');
        let token = numeral(bare).or_else(|| word(&bare.replace("a.m", "am").replace("p.m", "pm")));
        tokens.push((token.ok_or_else(|| unknown(piece))?, piece));
        rest = after.trim_start();
    }
    Ok(tokens)
}

/// A run of digits or of letters, with the marks that belong inside it; else one character.
fn piece_length(text: &str) -> usize {
    let run = |from: usize, belongs: fn(char) -> bool| {
        text[from..]
            .find(|c| !belongs(c))
            .map_or(text.len(), |length| from + length)
    };
    let letters = |from| run(from, |c| c.is_alphabetic() || ".'’".contains(c));
    let digits = run(0, |c| c.is_ascii_digit() || ":.".contains(c));
    match text[digits..letters(digits)].trim_end_matches('.') {
        "st" | "nd" | "rd" | "th" => letters(digits),
        _ if digits > 0 => digits,
        "" => text.chars().next().map_or(0, char::len_utf8),
        _ => letters(0),
    }
}

fn numeral(piece: &str) -> Option<Token> {
    if let Some((hour, minute)) = piece.split_once([':', '.']) {
        let minute = minute.parse().ok().filter(|_| minute.len() == 2)?;
        return Some(if piece.starts_with(':') {
            Token::PastTheHour(minute)
        } else {
            Token::Clock(hour.parse().ok()?, minute)
        });
    }
    match ["st", "nd", "rd", "th"]
        .iter()
        .find_map(|suffix| piece.strip_suffix(suffix))
    {
        Some(number) => number.parse().ok().map(Token::Ordinal),
        None => piece.parse().ok().map(Token::Number),
    }
}

fn word(word: &str) -> Option<Token> {
    let singular = word.strip_suffix('s').unwrap_or(word);
    let listed = VOCABULARY
        .iter()
        .find(|(_, spellings)| spellings.contains(&singular));
    match listed {
        // "seconds" is a unit that no schedule has, not a plural of "2nd".
        Some((Token::Ordinal(_), _)) if singular != word => None,
        Some((token, _)) => Some(*token),
        None => (1..)
            .zip(COUNTS)
            .find_map(|(count, name)| (name == word).then_some(Token::Count(count))),
    }
}

pub fn weekday(name: &str) -> Option<Weekday> {
    match word(name)? {
        Token::Named(day) => Some(day),
        _ => None,
    }
}

fn unknown(piece: &str) -> Mistake {
    let ambiguous = |help| {
        Mistake::new(
            format!("{} can mean more than one schedule", quoted(piece)),
            help,
        )
    };
    let help = match piece {
        "bi" | "biweekly" => {
            return ambiguous("write `every 2 weeks`, or name the days: `Mondays and Thursdays`");
        }
        "bimonthly" => {
            return ambiguous("write `every 2 months`, or `the 1st and 15th of the month`");
        }
        "once" | "twice" | "thrice" | "times" | "often" | "so" | "few" => {
            return ambiguous("name the days and times, as in `Mondays and Thursdays at 9am`");
        }
        "night" | "nights" | "nightly" | "evening" | "evenings" | "afternoon" | "afternoons" => {
            return ambiguous(
                "leave that word out and give the time with am or pm, as in `daily at 7pm`",
            );
        }
        "fortnight" | "fortnightly" => "write `every 2 weeks`".to_owned(),
        "quarter" | "quarterly" => "write `every 3 months`".to_owned(),
        "year" | "years" | "yearly" | "annually" => {
            "write `every 12 months` with `starts`, or cron like `0 9 1 1 *`".to_owned()
        }
        "between" | "during" | "except" => {
            "list the days and times, or write cron like `0 9-17 * * 1-5`".to_owned()
        }
        "utc" | "gmt" | "cet" | "est" | "pst" => {
            "give the timezone by itself, as `timezone`".to_owned()
        }
        "seconds" => "the shortest interval is `every 5 minutes`".to_owned(),
        _ => {
            let words = VOCABULARY
                .iter()
                .map(|(_, spellings)| spellings[0])
                .filter(|word| word.len() > 3);
            did_you_mean(piece, words)
                .filter(|_| piece.len() > 3)
                .unwrap_or_else(|| EXAMPLES.to_owned())
        }
    };
    Mistake::new(format!("{} is not part of a schedule", quoted(piece)), help)
}
