//! Tasks' setups and checks take turns.

use testkit::{Signal, eventually, json};

use crate::scene::{FIX, POLICY, Scene, approves, with_agents};

#[test]
fn a_task_waits_for_the_lane_says_who_holds_it_and_gets_it_once_a_crash_is_cleaned_up() {
    let scene = Scene::new("");
    let up = scene.world.mkdir("only").join("up");
    let (only, shown) = (scene.world.path("only"), up.display());
    let policy = json!({
        "setup": format!("mkdir {shown}; ! test -e src/slow || sleep 600"),
        "teardown": format!("! test -e src/slow || sleep 0.5; rmdir {shown}"),
        "sandbox": {"write": [only]},
    });
    scene.repo.write(POLICY, policy.to_string()).commit("Add a setup");
    let holder = scene.repo.spawn().args(["--slug", "slow", "--prompt", "Wait.", "--owned", "src"]);
    with_agents(holder, "touch src/slow", &approves()).flag("wait", "false").exits(0);
    eventually("its setup is running", || up.exists());

    let waiter = scene.task(FIX, &approves()).start();
    waiter.until_it_says("Waiting for the lane, which is held by task `slow`");
    let text = waiter.text();
    assert!(!text.contains("Running the policy's"), "{text}");
    let pid = text.split_once("(process ").unwrap().1.split_once(')').unwrap().0.parse();
    let processes = scene.world.processes();
    processes.iter().find(|it| Ok(it.pid) == pid).unwrap().signal(Signal::KILL);
    waiter.wait().exits(0).never_says("in case it is a flake");
}

#[test]
fn reviews_of_software_that_can_run_only_once_take_turns_without_deadlock() {
    let scene = Scene::new("");
    let only = scene.world.mkdir("only");
    let only = only.display();
    let policy =
        format!("setup: mkdir {only}/up\nteardown: rmdir {only}/up\nsandbox: {{write: [{only}]}}");
    scene.repo.write(POLICY, policy).commit("Add a setup");
    let run = scene.task(FIX, &approves()).flag("risk", "ui,runtime").exits(0);
    run.never_says("A setup failed").never_says("teardown");
}

#[test]
fn reviews_of_a_server_on_a_fixed_port_take_turns() {
    let scene = Scene::new("");
    let free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = (0..100).map(|_| fastrand::u16(10_000..20_000)).find(free).unwrap();
    let serve = format!(
        "import os, socket, time\nserver = socket.create_server(('127.0.0.1', {port}))\n\
         if os.fork() == 0:\n    time.sleep(600)\n"
    );
    scene.repo.write("serve.py", serve).write(POLICY, "setup: python3 serve.py").commit("Serve");
    let reviewer = format!("sleep 0.3\n{}", approves());
    scene.task(FIX, &reviewer).flag("risk", "ui,runtime").exits(0).never_says("A setup failed");
}
