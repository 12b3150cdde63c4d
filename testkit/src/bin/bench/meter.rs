//! Timing the sides of a row in turn, and finding their peak memory.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use testkit::{Cmd, Run, World, bin_dir, tools};

const MIN_ROUNDS: usize = 3;
const MAX_ROUNDS: usize = 41;
/// Once a row has taken this long, it stops at the next odd number of rounds.
const ROW_BUDGET: Duration = Duration::from_millis(1500);
/// A long row is measured only once if its first round takes more than this.
const LONG_ROUND: Duration = Duration::from_secs(8);
/// The same, for a row that has no goal for its time.
const ROUGH_ROUND: Duration = Duration::from_millis(2500);

/// How often the processes are looked at during long work.
const SELDOM: Duration = Duration::from_millis(50);

/// Who does the work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Baseline,
    Binary,
    /// bash, the launcher and the binary, as an `action.yml` has the runner start them.
    Action,
}

pub const ALL: &[Side] = &[Side::Baseline, Side::Binary, Side::Action];
pub const BESIDE: &[Side] = &[Side::Baseline, Side::Binary];
pub const OURS: &[Side] = &[Side::Binary, Side::Action];

#[derive(Clone, Copy)]
pub struct Measure {
    pub side: Side,
    pub median: Duration,
    pub peak_kb: Option<u64>,
}

/// One sample. Only the commands that go through it count.
pub struct Meter {
    pub elapsed: Duration,
    /// Where GNU time reports, in the round that weighs.
    scale: Option<PathBuf>,
    peak_kb: u64,
}

impl Meter {
    pub fn run(&mut self, command: Cmd) -> Run {
        let Some(scale) = &self.scale else {
            let run = command.run();
            self.elapsed += run.elapsed;
            return run;
        };
        let words = ["--quiet", "--format=%M", "--output", scale.to_str().unwrap()];
        let run = command.under(tools::path("time"), words).run();
        self.elapsed += run.elapsed;
        let kb = fs::read_to_string(scale).unwrap().trim().parse().unwrap();
        self.peak_kb = self.peak_kb.max(kb);
        run
    }
}

/// A first round warms the caches and weighs. The timed rounds each start with another side.
pub fn measure(
    world: &World,
    sides: &[Side],
    mut sample: impl FnMut(Side, &mut Meter),
) -> Vec<Measure> {
    let every = Duration::from_millis(1);
    let peak = |&side| {
        forget_builds(world);
        weigh(world, every, |it| sample(side, it)).peak_kb
    };
    let peaks: Vec<_> = sides.iter().map(peak).collect();
    let (started, mut times) = (Instant::now(), vec![Vec::new(); sides.len()]);
    for round in 0..MAX_ROUNDS {
        if round >= MIN_ROUNDS && round % 2 == 1 && started.elapsed() > ROW_BUDGET {
            break;
        }
        for index in (0..sides.len()).map(|turn| (round + turn) % sides.len()) {
            let mut meter = Meter { elapsed: Duration::ZERO, scale: None, peak_kb: 0 };
            forget_builds(world);
            sample(sides[index], &mut meter);
            times[index].push(meter.elapsed);
        }
    }
    let measure = |(index, times)| Measure {
        side: sides[index],
        median: median(times),
        peak_kb: Some(peaks[index]),
    };
    times.into_iter().enumerate().map(measure).collect()
}

/// For work that takes seconds, and whose caches are already warm. Every round both times and
/// weighs, and looks at the processes seldom enough not to slow them.
pub fn measure_long(
    world: &World,
    sides: &[Side],
    sample: impl FnMut(Side, &mut Meter),
) -> Vec<Measure> {
    measure_once_if_over(LONG_ROUND, world, sides, sample)
}

/// The same, for a row that only has to show whether time grows out of proportion.
pub fn measure_roughly(
    world: &World,
    sides: &[Side],
    sample: impl FnMut(Side, &mut Meter),
) -> Vec<Measure> {
    measure_once_if_over(ROUGH_ROUND, world, sides, sample)
}

/// One sample of one long command, with whatever builds are stored.
pub fn measure_once(world: &World, side: Side, command: Cmd) -> (Measure, Run) {
    let mut run = None;
    let meter = weigh(world, SELDOM, |meter| run = Some(meter.run(command)));
    (Measure { side, median: meter.elapsed, peak_kb: Some(meter.peak_kb) }, run.unwrap())
}

/// The same, for a command that itself waits for a build, whose compilers GNU time would weigh.
pub fn measure_builder(world: &World, command: Cmd) -> (Measure, Run) {
    let mut run = None;
    let peak_kb = Some(weigh(world, SELDOM, |_| run = Some(command.run())).peak_kb);
    let run = run.unwrap();
    (Measure { side: Side::Binary, median: run.elapsed, peak_kb }, run)
}

fn measure_once_if_over(
    limit: Duration,
    world: &World,
    sides: &[Side],
    mut sample: impl FnMut(Side, &mut Meter),
) -> Vec<Measure> {
    let started = Instant::now();
    let (mut times, mut peaks) = (vec![Vec::new(); sides.len()], vec![0; sides.len()]);
    for round in 0..MIN_ROUNDS {
        if round == 1 && started.elapsed() > limit {
            break;
        }
        for (index, &side) in sides.iter().enumerate() {
            forget_builds(world);
            let meter = weigh(world, SELDOM, |it| sample(side, it));
            times[index].push(meter.elapsed);
            peaks[index] = meter.peak_kb.max(peaks[index]);
        }
    }
    let measure = |(index, times)| Measure {
        side: sides[index],
        median: median(times),
        peak_kb: Some(peaks[index]),
    };
    times.into_iter().enumerate().map(measure).collect()
}

/// Empties the store of builds, so that a sample does not use what the one before it built.
pub fn forget_builds(world: &World) {
    let store = world.home().join(".cache/proofrun/builds");
    if store.exists() {
        world.sh(r#"chmod -R u+rwX "$0" && rm -r "$0""#).arg(store).exits(0);
    }
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The largest resident size of any one process. GNU time knows those that were waited for. Nobody
/// waits for a worker or its supervisors, so the kernel's high-water marks are read as they run.
fn weigh(world: &World, every: Duration, sample: impl FnOnce(&mut Meter)) -> Meter {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let scale = Some(world.path("peak"));
    let mut meter = Meter { elapsed: Duration::ZERO, scale, peak_kb: 0 };
    let (done, homes) = (AtomicBool::new(false), [bin_dir(), world.root().to_owned()]);
    let detached = thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = 0;
            while !done.load(Ordering::Relaxed) {
                peak = peak.max(largest_from(&homes));
                thread::sleep(every);
            }
            peak
        });
        let stop = Stop(&done);
        sample(&mut meter);
        drop(stop);
        watcher.join().unwrap()
    });
    Meter { peak_kb: meter.peak_kb.max(detached), ..meter }
}

/// The highest mark among the processes that run a `proofrun-spawn` from under these folders.
fn largest_from(homes: &[PathBuf]) -> u64 {
    let mark = |process: PathBuf| {
        let program = fs::read_link(process.join("exe")).ok()?;
        let ours = homes.iter().any(|home| program.starts_with(home));
        (ours && program.ends_with("proofrun-spawn")).then_some(())?;
        let status = fs::read_to_string(process.join("status")).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    };
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes.filter_map(|entry| mark(entry.path())).max().unwrap_or(0)
}
