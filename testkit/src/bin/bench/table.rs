//! The tables, printed a row at a time.

use std::fs;
use std::time::Duration;

use crate::meter::{Measure, Side};

/// The goal for any one process, unless a row has its own.
const MAX_MB: f64 = 20.0;

#[derive(Clone, Copy)]
pub enum Goal {
    /// At least this many times as fast as the baseline.
    Faster(f64),
    /// At most this many times as long as the baseline.
    AtMost(f64),
    /// At most this many milliseconds more than the baseline.
    Extra(f64),
    /// At most this many milliseconds.
    Within(f64),
    None,
}

pub fn head(heading: &str) {
    println!("### {heading}\n");
    println!("| Step | Baseline | Binary | Action | Peak MB | Goal | Met |");
    println!("|---|--:|--:|--:|--:|---|---|");
}

/// A row of times. The goal is the binary's, or the action's if it is alone.
pub fn timed(step: &str, goal: Goal, measures: &[Measure]) {
    timed_within(step, goal, Some(MAX_MB), measures);
}

/// The same, with its own goal for memory.
pub fn timed_within(step: &str, goal: Goal, max_mb: Option<f64>, measures: &[Measure]) {
    let of = |side| measures.iter().find(|measure| measure.side == side);
    let ms = |measure: &Measure| measure.median.as_secs_f64() * 1000.0;
    let mb = |measure: &Measure| measure.peak_kb.map(megabytes);
    let (baseline, ours) = (of(Side::Baseline), of(Side::Binary).or(of(Side::Action)).unwrap());
    let cell = |side| match (of(side).map(ms), baseline.map(ms), goal) {
        (None, ..) => String::new(),
        (Some(own), None, _) => time(own),
        (Some(own), ..) if side == Side::Baseline => time(own),
        (Some(own), Some(other), Goal::Faster(_)) => {
            format!("{} ({:.1}× as fast)", time(own), other / own)
        }
        (Some(own), Some(other), Goal::AtMost(_)) => {
            format!("{} ({:.2}× as long)", time(own), own / other)
        }
        (Some(own), Some(other), _) => {
            let sign = if own < other { '−' } else { '+' };
            format!("{} ({sign}{})", time(own), time((own - other).abs()))
        }
    };
    let (own, other) = (ms(ours), baseline.map_or(0.0, ms));
    let speed = match goal {
        Goal::Faster(times) => Some((format!("{times}× as fast"), other / own >= times)),
        Goal::AtMost(times) => Some((format!("{times}× as long"), own / other <= times)),
        Goal::Extra(most) => Some((format!("+{most} ms"), own - other <= most)),
        Goal::Within(most) => Some((format!("{most} ms"), own <= most)),
        Goal::None => None,
    };
    let memory = max_mb.zip(mb(ours)).map(|(most, used)| (format!("{most} MB"), used <= most));
    let (goals, met): (Vec<_>, Vec<_>) = speed.into_iter().chain(memory).unzip();
    row(
        step,
        [Side::Baseline, Side::Binary, Side::Action].map(cell),
        &mb(ours).map_or(String::new(), |used| format!("{used:.1}")),
        &goals.join(", "),
        !met.contains(&false),
    );
}

/// A row of anything. `cells` are the baseline's, the binary's and the action's.
pub fn row(step: &str, cells: [String; 3], memory: &str, goal: &str, met: bool) {
    let met = match (met, goal) {
        (false, _) => "**no**",
        (true, "") => "",
        (true, _) => "yes",
    };
    println!("| {step} | {} | {memory} | {goal} | {met} |", cells.join(" | "));
}

pub fn foot(seed: u64, took: Duration) {
    let read = |file| fs::read_to_string(file).unwrap_or_default();
    let cpu = read("/proc/cpuinfo");
    let model = cpu.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    println!(
        "{} cores of {}, Linux {}. Seed {seed}; the run took {} s.",
        std::thread::available_parallelism().unwrap(),
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        read("/proc/sys/kernel/osrelease").split(['-', '\n']).next().unwrap(),
        took.as_secs(),
    );
}

/// `50,000`.
pub fn thousands(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", thousands(count / 1000), count % 1000),
    }
}

pub fn megabytes(kb: u64) -> f64 {
    kb as f64 * 1024.0 / 1e6
}

pub fn duration(duration: Duration) -> String {
    time(duration.as_secs_f64() * 1000.0)
}

fn time(ms: f64) -> String {
    match ms {
        ..100.0 => format!("{ms:.1} ms"),
        ..1000.0 => format!("{ms:.0} ms"),
        _ => format!("{:.2} s", ms / 1000.0),
    }
}
