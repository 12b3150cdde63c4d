use std::time::Duration;

use testkit::{Signal, World, eventually};

use crate::*;

fn kill_workers(world: &World) {
    for worker in world.processes().iter().filter(|it| it.command.contains("proofrun-spawn work "))
    {
        worker.signal(Signal::KILL);
    }
}

#[test]
fn after_its_worker_is_killed_the_next_command_runs_every_accepted_follow_up() {
    let world = World::new();
    spawn_busy(&world);
    follow_up(&world, "echo second >>log").exits(0);
    kill_workers(&world);
    world.assert_no_processes();
    world.write(memory(&world, "go"), "");
    let run = follow_up(&world, "cat log").flag("wait", "true").exits(0);
    assert_eq!(run.stdout, "first\nfirst\nsecond\n", "the interrupted turn starts again");
}

#[test]
fn a_waiting_client_replaces_a_killed_worker_and_a_killed_client_loses_nothing() {
    let world = World::new();
    spawn_busy(&world);
    let doomed = follow_up(&world, "echo second >>log").flag("wait", "true").start();
    eventually("it is queued", || state(&world)["queue"]["last_turn"] == 2);
    doomed.signal(Signal::KILL);
    let waiting = follow_up(&world, "tail -n 1 log").flag("wait", "true").start();
    eventually("it is queued", || state(&world)["queue"]["last_turn"] == 3);
    kill_workers(&world);
    world.write(memory(&world, "go"), "");
    assert_eq!(waiting.wait().exits(0).stdout, "second\n");
}

#[test]
fn two_hundred_racing_commands_and_kills_leave_one_state_and_the_latest_prompt() {
    let world = World::new();
    let turn = |name: &str| {
        format!("trap '' TERM; (setsid sleep 600 &); sleep 0.0$((RANDOM % 5)); echo {name}")
    };
    spawn(&world, "true").exits(0);
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let (world, turn) = (&world, &turn);
            scope.spawn(move || {
                let mut rng = fastrand::Rng::with_seed(seed);
                for round in 0..50 {
                    let prompt = turn(&format!("{seed}-{round}"));
                    let add = || follow_up(world, &prompt).flag("tolerate-not-running", "true");
                    let client = match rng.u8(..10) {
                        0 => world.kill().flag("slug", "a"),
                        1 | 2 => {
                            spawn(world, &prompt).args(["--force-new", "true", "--wait", "false"])
                        }
                        3..6 => add(),
                        _ => add().flag("preempt", "true"),
                    };
                    let client = client.start();
                    std::thread::sleep(Duration::from_micros(rng.u64(..25_000)));
                    match rng.u8(..8) {
                        0 => client.signal(Signal::KILL),
                        1 => kill_workers(world),
                        _ => {}
                    }
                    let run = client.wait();
                    assert!(matches!(run.code, None | Some(0)), "{}", run.text());
                }
            });
        }
    });

    // Whatever the race left is either a live agent or a killed one.
    let last =
        follow_up(&world, &turn("latest")).args(["--preempt", "true", "--wait", "true"]).run();
    let last =
        if state(&world)["ended"].is_null() { last } else { spawn(&world, &turn("latest")).run() };
    assert_eq!(last.exits(0).stdout, "latest\n");
    world.assert_no_processes();
    let state = state(&world);
    assert_eq!(
        (&state["queue"]["turns"], &state["published"]),
        (&testkit::json!([]), &state["queue"]["last_turn"])
    );
    assert!(state["published"].as_u64().unwrap() > 100, "{state}");
    assert_eq!(std::fs::read_dir(world.tmp()).unwrap().count(), 0);
}

#[test]
fn what_is_left_of_a_half_removed_agent_is_not_taken_for_a_new_answer() {
    let world = World::new();
    spawn(&world, "echo old").exits(0);
    world.assert_no_processes();
    std::fs::remove_file(agent_folder(&world, "a").join("agent.json")).unwrap();
    assert_eq!(spawn(&world, "echo new").exits(0).stdout, "new\n");
}
