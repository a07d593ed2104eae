//! Whatever a parser is given, it answers.

use chrono::{DateTime, TimeDelta};
use chrono_tz::TZ_VARIANTS;
use itertools::Itertools;
use loops::config::{self, Loop, Scope};
use loops::schedule::Timetable;
use loops::trigger::{Facts, Filter, commands_in};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{EVERY_KEY, seeded};

/// Mostly pieces of the language, which `|` separates, with any character now and then.
fn text_from(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    let piece = select(pieces.split('|').map(String::from).collect_vec());
    let piece = prop_oneof![20 => piece, 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..=most).prop_map(|pieces| pieces.concat())
}

const ENGLISH: &str = "every |other |2 |31|st |0|4294967295 |:|30 |.|am |at |on |the |of |month |week |day |hours |mins |mon |-|fri |, |and |last |noon |daily |İ";
const CRON_FIELD: &str = "*|*|*|*/7|0|7|29|1-5|2,31|sun|feb|/|-|,";
const FILTER: &str = "label:|field:|path:|base:|is:|no:|-|\"|“|,|=| |*|[|{|}|\\|open|a|:";
const COMMENT: &str = "/loops |\n/loop |run |new |deny |#1 |99999999999999999999|\n|\r|\n\n|> |`|```|    |\t|- |<pre>|</pre>|<!--|-->|-- |From:|[a]: b|é";
const YAML: &str = ": |- |\n|\r|\t|  |[|]|{|}|\"|'|&a |*a|*node|<<: |!|? |#|---\n|null|~|>|é|\u{feff}|\u{2028}|-1|1e99|99999999999999999999";

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_schedule_only_moves_forward(
        text in prop_oneof![text_from(ENGLISH, 5), prop::collection::vec(text_from(CRON_FIELD, 1), 5).prop_map(|fields| fields.join(" "))],
        zone in select(&TZ_VARIANTS[..]),
        seconds in 1_700_000_000..2_000_000_000_i64,
    ) {
        if let Ok(timetable) = Timetable::new(&[text], zone, None, None) {
            let after = DateTime::from_timestamp(seconds, 0).unwrap();
            let times = timetable.times_after(after).take(4).collect_vec();
            prop_assert!(times.first().is_none_or(|first| *first > after));
            for (earlier, later) in times.into_iter().tuple_windows() {
                prop_assert!(earlier < later);
                prop_assert_eq!(timetable.next_after(later - TimeDelta::milliseconds(1)), Some(later));
            }
        }
    }

    #[test]
    fn a_filter_is_read_back_from_its_text(text in text_from(FILTER, 6)) {
        if let Ok(filter) = text.parse::<Filter>() {
            filter.test(&Facts { paths: Some(vec![text.clone()]), base: Some(text), ..Facts::default() });
            prop_assert_eq!(filter.to_string().parse::<Filter>().unwrap(), filter);
        }
    }

    #[test]
    fn quoting_a_comment_silences_it(text in text_from(COMMENT, 20)) {
        prop_assert!(commands_in(&text).len() <= 10);
        let quoted = text.split(['\n', '\r']).map(|line| format!("> {line}")).join("\n");
        prop_assert_eq!(commands_in(&quoted), []);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_damaged_file_gives_loops_that_can_be_stored_or_errors_that_can_be_shown(
        damage in prop::collection::vec((any::<Index>(), 0..12_usize, text_from(YAML, 3)), 1..3),
    ) {
        let mut characters = EVERY_KEY.chars().collect_vec();
        for (at, length, inserted) in damage {
            let at = at.index(characters.len());
            characters.splice(at..(at + length).min(characters.len()), inserted.chars());
        }
        let text = String::from_iter(characters);
        match config::parse(&text, Scope::Organisation) {
            Ok(loops) => prop_assert_eq!(serde_json::from_value::<Vec<Loop>>(serde_json::json!(loops)).unwrap(), loops),
            Err(errors) => prop_assert!(errors.render(".loops.yml", &text, false).starts_with("error: ")),
        }
    }
}
