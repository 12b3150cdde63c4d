//! Comparisons: what two screenshots cost, and how time and memory grow with an output.

use png::{ColorType, Encoder};
use testkit::till::Till;
use testkit::{Cmd, World, json};

use crate::meter::{BESIDE, Side, measure, measure_roughly};
use crate::project;
use crate::release::Release;
use crate::table::{self, Goal};

const WIDTH: usize = 1280;
const HEIGHT: usize = 800;

pub fn rows(release: &Release) {
    screenshots(&release.world());
    for megabytes in [10, 100] {
        output(&release.world(), megabytes);
    }
}

/// The ordinary check comes first, so that the comparison needs no control.
fn comparing(world: &World, run: &str) -> Till {
    let checks =
        json!([{"name": "one", "run": "./price 1"}, {"name": "all", "run": run, "same": true}]);
    Till::new(world, &json!({"checks": checks}).to_string())
}

fn verify(till: &Till) -> Cmd {
    till.verify().flag("agent", "none").flag("fresh", "true")
}

/// Files with the same bytes are not decoded, so the baseline has all the other work. In the other
/// pair every pixel is a shade off, so each is looked at and none differs. The base has both
/// pictures, so that the two changes edit the same files.
fn screenshots(world: &World) {
    let is_text = |at: usize| at / WIDTH % 24 < 12 && at % WIDTH % 320 < 240;
    let grey = |at| if is_text(at) && fastrand::u8(..3) == 0 { fastrand::u8(1..) } else { 255 };
    let page: Vec<_> = (0..WIDTH * HEIGHT).map(grey).collect();
    let till =
        comparing(world, "source ./rate; cp ${shade:-light}.png $PROOFRUN_ARTIFACTS/page.png");
    till.checkout("main").write("light.png", png(page.iter().copied()));
    till.write("darker.png", png(page.iter().map(|it| it - 1))).commit("Add two pictures");
    till.checkout("change").git(["rebase", "-q", "main"]);
    let [same, darker] = ["light", "darker"]
        .map(|shade| till.write("rate", format!("rate=100\nshade={shade}\n")).commit("Shade it"));
    let times = measure(world, BESIDE, |side, meter| {
        till.git(["reset", "-q", "--hard", if side == Side::Baseline { &same } else { &darker }]);
        meter.run(verify(&till)).exits(0);
    });
    table::timed_within("Two screenshots of 1280x800", Goal::Extra(50.0), None, &times);
}

fn png(greys: impl Iterator<Item = u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(ColorType::Rgb);
    let pixels: Vec<_> = greys.flat_map(|grey| [grey; 3]).collect();
    encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
    bytes
}

/// No two lines are alike, and the first and the last vary, so no run can be compared by its hash.
fn output(world: &World, megabytes: usize) {
    let words = project::text(200).replace(|it: char| !it.is_ascii_alphabetic(), " ");
    let (line, count) = (&words[..90], megabytes * 10_000);
    let print = format!("date +%N; seq -f '%08.0f {line}' {count}; date +%N");
    let till = comparing(world, &print);
    till.discount();
    let by_hand = format!("for run in 1 2 3; do ({print}) >$run; done; diff 1 3; diff 1 2");
    let times = measure_roughly(world, BESIDE, |side, meter| {
        match side {
            Side::Baseline => meter.run(world.sh(&format!("set +e; {by_hand}"))).exits(1),
            _ => meter.run(verify(&till)).exits(0),
        };
    });
    table::timed_within(&format!("{megabytes} MB of output"), Goal::None, None, &times);
}
