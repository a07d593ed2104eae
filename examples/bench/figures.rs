//! Medians, spreads, and what a process uses.

use std::process::{Command, Stdio};
use std::time::Instant;

pub const REPEATS: usize = 5;

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

pub fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

/// Prints the median, then the least and the most.
pub fn row(name: &str, values: &[f64], unit: &str) {
    let digits = usize::from(median(values) < 100.0);
    let [middle, least, most] =
        [0.5, 0.0, 1.0].map(|share| format!("{:.digits$}", quantile(values, share)));
    println!("| {name} | {middle} {unit} ({least} to {most}) |");
}

pub fn ratio(name: &str, one: &[f64], other: &[f64]) {
    println!("| {name} | {:.2} times |", median(one) / median(other));
}

pub fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

/// In milliseconds. The command must succeed.
pub fn time(command: &mut Command) -> f64 {
    let start = Instant::now();
    let output = command.stdout(Stdio::null()).output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    milliseconds_since(start)
}

/// `VmRSS` for now, `VmHWM` for the peak.
pub fn mebibytes(process: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

pub fn cpu_seconds(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let ticks: f64 = stat
        .split_whitespace()
        .skip(13)
        .take(2)
        .map(|field| field.parse::<f64>().unwrap())
        .sum();
    ticks / rustix::param::clock_ticks_per_second() as f64
}
