//! Timezones and local dates.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeZone, Utc};
use chrono_tz::{GapInfo, TZ_VARIANTS, Tz};

use crate::wording::{Mistake, did_you_mean, quoted};

/// An IANA timezone, in any letter case.
pub fn timezone(name: &str) -> Result<Tz, Mistake> {
    // The database keeps these for old systems. They mislead: `EST` has no summer time.
    const ABBREVIATIONS: [Tz; 7] = [
        Tz::EST,
        Tz::MST,
        Tz::HST,
        Tz::CET,
        Tz::EET,
        Tz::MET,
        Tz::WET,
    ];
    const USE_A_PLACE: &str = "use a name like `Europe/Berlin`, `America/Los_Angeles` or `UTC`";
    let zone = Tz::from_str_insensitive(name.trim()).map_err(|_| {
        // Abbreviations and offsets are near to too many names for a guess to help.
        let is_place = name.len() > 4 && !name.contains(|c: char| c.is_ascii_digit());
        let names = TZ_VARIANTS.iter().map(|zone| zone.name());
        let guess = is_place
            .then(|| did_you_mean(&name.replace(' ', "_"), names))
            .flatten();
        Mistake::new(
            format!("{} is not an IANA timezone", quoted(name)),
            guess.unwrap_or_else(|| USE_A_PLACE.to_owned()),
        )
    })?;
    if ABBREVIATIONS.contains(&zone) {
        return Err(Mistake::new(
            format!("{} is an abbreviation", quoted(name)),
            USE_A_PLACE,
        ));
    }
    Ok(zone)
}

/// A date written as YYYY-MM-DD.
pub fn date(text: &str) -> Result<NaiveDate, Mistake> {
    NaiveDate::parse_from_str(text.trim(), "%Y-%m-%d")
        .ok()
        .filter(|date| (1970..=9999).contains(&date.year()))
        .ok_or_else(|| {
            Mistake::new(
                format!("{} is not a date", quoted(text)),
                "write it as YYYY-MM-DD, like `2027-03-31`",
            )
        })
}

/// The first instant of a local date.
pub fn start_of_day(date: NaiveDate, timezone: Tz) -> DateTime<Utc> {
    first_instant(date.and_time(NaiveTime::MIN), timezone)
}

/// When the wall clock first shows `wall`, or jumps past it.
pub(super) fn first_instant(wall: NaiveDateTime, timezone: Tz) -> DateTime<Utc> {
    let shown = timezone.from_local_datetime(&wall).earliest();
    shown
        .or_else(|| GapInfo::new(&wall, &timezone)?.end)
        .map_or(wall.and_utc(), |time| time.to_utc())
}
