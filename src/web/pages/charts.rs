//! Where the bars of a loop's charts go, in percent of the picture.

use crate::config::Money;
use crate::service::views::Day;

pub struct Chart {
    pub bars: Vec<Bar>,
    /// What the highest bar stands for.
    pub peak: String,
}

pub struct Bar {
    pub x: f64,
    pub y: f64,
    pub height: f64,
    pub tone: &'static str,
    pub title: String,
}

pub fn outcomes(days: &[Day]) -> Chart {
    let parts = |day: &Day| {
        [
            (day.good, "good", "good"),
            (day.failed, "bad", "failed"),
            (day.skipped + day.cancelled, "quiet", "skipped or cancelled"),
        ]
        .map(|(count, tone, words)| (f64::from(count), tone, format!("{count} {words}")))
    };
    let (bars, peak) = stacked(days, parts);
    Chart {
        bars,
        peak: peak.to_string(),
    }
}

pub fn cost(days: &[Day]) -> Chart {
    let (bars, peak) = stacked(days, |day| {
        [(day.cost_usd.as_dollars(), "busy", day.cost_usd.to_string())]
    });
    Chart {
        bars,
        peak: Money::from_dollars(peak).unwrap_or_default().to_string(),
    }
}

fn stacked<const N: usize>(
    days: &[Day],
    parts: impl Fn(&Day) -> [(f64, &'static str, String); N],
) -> (Vec<Bar>, f64) {
    let peak = days
        .iter()
        .map(|day| parts(day).iter().map(|part| part.0).sum())
        .fold(0.0, f64::max);
    let mut bars = Vec::new();
    for (at, day) in days.iter().enumerate() {
        let (x, mut y) = (100.0 * at as f64 / days.len() as f64, 100.0);
        for (amount, tone, words) in parts(day).into_iter().filter(|part| part.0 > 0.0) {
            let height = 100.0 * amount / peak;
            y -= height;
            bars.push(Bar {
                x,
                y,
                height,
                tone,
                title: format!("{}: {words}", day.date.format("%-d %b")),
            });
        }
    }
    (bars, peak)
}
