//! Pushes to apps with slow builds, where what proofrun has stored decides the time.
//!
//! `BENCH_APP` names the only app to run, `BENCH_SCALE` is their size in percent, and `BENCH_ROUNDS`
//! is how often each is measured. With `BENCH_VERBOSE`, proofrun's log is shown.

mod apps;
mod round;

use std::env;
use std::time::Duration;

use self::apps::{Scale, SlowApp};
use self::round::{Push, Round};
use crate::meter::{Measure, Side, median};
use crate::release::Release;
use crate::table::{self, Goal};

/// A shorter build would leave the rows to proofrun's fixed costs.
const MIN_BASELINE: Duration = Duration::from_secs(30);

pub fn rows(release: &Release) {
    let number = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let (scale, rounds) = (Scale(number("BENCH_SCALE", 100)), number("BENCH_ROUNDS", 1));
    let only = env::var("BENCH_APP").ok();
    let is_wanted =
        |it: &&SlowApp| only.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(it.app.name));
    for app in apps::ALL.iter().filter(is_wanted) {
        let rounds: Vec<_> = (0..rounds).map(|_| Round::run(release, app, scale)).collect();
        app_rows(app, &rounds);
    }
}

fn app_rows(app: &SlowApp, rounds: &[Round]) {
    let name = app.app.name;
    let of = |pick: &dyn Fn(&Round) -> Measure| Measure {
        median: median(rounds.iter().map(|round| pick(round).median).collect()),
        peak_kb: rounds.iter().filter_map(|round| pick(round).peak_kb).max(),
        ..pick(&rounds[0])
    };
    let as_baseline = |measure| Measure { side: Side::Baseline, ..measure };

    let by_hand = of(&|it| it.by_hand);
    let cells = [table::duration(by_hand.median), String::new(), String::new()];
    let step = format!("{name}: a clean build and the checks by hand");
    table::row(&step, cells, "", "at least 30 s", by_hand.median >= MIN_BASELINE);

    let (whole_goal, asking_goal) = if app.is_incremental {
        (Goal::Faster(2.0), Goal::None)
    } else {
        (Goal::None, Goal::AtMost(1.1))
    };
    let push_rows = |step: &str, pick: fn(&Round) -> &Push| {
        table::timed(step, whole_goal, &[by_hand, of(&|it| pick(it).whole)]);
        let until_asked = of(&|it| pick(it).until_asked);
        table::timed("… until the model is asked", asking_goal, &[by_hand, until_asked]);
        table::timed("… the probed build and run", Goal::None, &[of(&|it| pick(it).probing)]);
    };
    push_rows(&format!("{name}: a push with a warm base"), |it| &it.push);
    let builds = rounds[0].push.builds;
    let cells = ["1 + 0".into(), builds.to_string(), String::new()];
    let is_head_only = (builds.head, builds.base) == (1, 0);
    table::row("… builds of the head + the base", cells, "", "1 + 0", is_head_only);

    let push = of(&|it| it.push.whole);
    for (what, ours) in
        [("the job run again", of(&|it| it.again)), ("a rebase", of(&|it| it.rebase))]
    {
        let step = format!("{name}: {what}, beside the push");
        table::timed(&step, Goal::AtMost(1.0), &[as_baseline(push), ours]);
    }

    table::timed(&format!("{name}: `warm --save`"), Goal::None, &[by_hand, of(&|it| it.warm)]);
    let megabytes = rounds[0].archive_bytes as f64 / 1e6;
    let step = format!("{name}: unpacking its {megabytes:.0} MB, beside tar with zstd");
    table::timed(&step, Goal::AtMost(1.2), &[0, 1].map(|side| of(&|it| it.unpacking[side])));
    push_rows(&format!("{name}: restoring the build and a push, as actions"), |it| &it.action);

    if rounds[0].nothing_stored.is_some() {
        let both = [0, 1].map(|side| of(&|it| it.nothing_stored.unwrap()[side]));
        let step = format!("{name}: a push with nothing stored, beside commit 3285839");
        table::timed(&step, Goal::AtMost(1.0), &both);
    }
}
