//! spawn, queue-add and kill on Murmur, beside curl and jq.

use testkit::murmur::{Murmur, Via};

use crate::meter::{ALL, Side, measure};
use crate::project;
use crate::release::{Release, baseline, step};
use crate::table::{self, Goal};

/// Each of ours, and the tool that it calls.
const CALLS: [(&str, &str); 3] =
    [("spawn --wait false", "spawn"), ("queue-add", "queue_add"), ("kill", "kill")];

pub fn rows(release: &Release) {
    let world = release.world();
    let (murmur, till) =
        (Murmur::start(world.add_tool("jq"), Via::Json), project::till(&world, &[]));
    let mut slugs = (0..).map(|number| format!("agent-{number}"));
    for (words, tool) in CALLS {
        for kb in if tool == "kill" { &[2][..] } else { &[2, 20] } {
            let prompt = project::text(kb * 1000);
            let times = measure(&world, ALL, |side, meter| {
                let slug = slugs.next().unwrap();
                if tool != "spawn" {
                    let first = ["--slug", &slug, "--prompt", "Start.", "--wait", "false"];
                    world.spawn().args(first).exits(0);
                    murmur.take_calls();
                }
                let step = match side {
                    Side::Baseline => baseline(&world, "murmur").arg(tool),
                    _ => step(&world, side, words),
                };
                let step = if tool == "kill" { step } else { step.input("prompt", &prompt) };
                meter.run(step.input("slug", &slug).cwd(&*till)).exits(0);

                assert_eq!(murmur.take_names(), [tool]);
                let agent = murmur.agent(&slug);
                match agent.queue.back().or(agent.prompts.last()) {
                    _ if tool == "kill" => assert_eq!(agent.phase, "CANCELED"),
                    last => assert!(last.unwrap().contains(&prompt)),
                }
            });
            let size = if tool == "kill" { String::new() } else { format!(", {kb} KB prompt") };
            table::timed(&format!("Murmur: `{words}`{size}"), Goal::Faster(4.0), &times);
        }
    }
}
