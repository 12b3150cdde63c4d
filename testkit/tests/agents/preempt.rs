use testkit::till::{Till, concludes, discount_works};
use testkit::{Model, Step, World, eventually};

use crate::*;

#[test]
fn a_preempt_frees_the_port_drops_the_queue_and_publishes_nothing_of_the_old_turn() {
    let world = World::new();
    let server = "import signal, socket, sys, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); \
        s = socket.create_server(('127.0.0.1', int(sys.argv[1]))); open('port', 'w').write(sys.argv[1]); time.sleep(int(sys.argv[2]))";
    let first = spawn(&world, &format!("setsid python3 -c \"{server}\" $PORT 600; echo stale"))
        .in_actions()
        .start();
    eventually("the server is up", || {
        world.state_dir().join("agents/swept").exists() && memory(&world, "port").exists()
    });
    follow_up(&world, "touch dropped").exits(0);
    let again = format!("python3 -c \"{server}\" $(cat port) 0 && ls");
    assert_eq!(follow_up(&world, &again).args(["--preempt", "--wait"]).exits(0).stdout, "port\n");
    assert_eq!(first.wait().exits(2).never_says("stale").output("phase"), "PHASE_CANCELED");
    world.assert_no_processes();
}

fn a_preempted_verifier_resumes_with_the_new_head(vendor: &str) {
    let steps = [
        Step::run("echo EARLIER-$((6 * 7))"),
        Step::run("trap '' TERM; sleep 601"),
        concludes(&discount_works()),
    ];
    let (world, model) = (World::new(), Model::start(steps));
    if vendor == "claude" {
        world.use_claude(&model)
    } else {
        world.use_codex(&model)
    };
    let till = Till::new(&world, "");
    till.overcharge();
    till.verify().flag("agent", vendor).flag("wait", "false").exits(0);
    eventually("the command is running", || {
        world.processes().iter().any(|it| it.command == "sleep 601")
    });
    let head = till.discount();
    till.queue_add()
        .args(["--slug", "pr", "--head", "HEAD", "--preempt", "true", "--wait", "true"])
        .exits(0);
    let resumed = model.last_request().text();
    assert!(resumed.contains("EARLIER-42") && resumed.contains(&format!("Verify commit {head}")));
    assert!(!till.record_file().exists(), "the first turn would have written it");
    world.assert_no_processes();

    // Its own last answer is in the conversation too.
    model.push([Step::say("Yes.")]);
    till.queue_add()
        .args(["--slug", "pr", "--prompt", "Sure?", "--wait", "true"])
        .exits(0)
        .says("Yes.");
    assert!(model.last_request().text().contains("I ran it."));

    // A conversation that was never saved starts afresh.
    let memory = testkit::till::agent_folder(&world, "pr").join("memory").join(vendor);
    world.sh("rm -rf projects sessions *.sqlite*").cwd(memory).exits(0);
    model.push([Step::run("sleep 0.1; echo ANEW-$((6 * 7))"), Step::say("Anew.")]);
    till.queue_add()
        .args(["--slug", "pr", "--prompt", "Again?", "--wait", "true"])
        .exits(0)
        .says("Anew.");
    assert!(model.saw("ANEW-42"));
}

#[test]
fn claude_resumes_after_a_preempt() {
    a_preempted_verifier_resumes_with_the_new_head("claude");
}

#[test]
fn codex_resumes_after_a_preempt() {
    a_preempted_verifier_resumes_with_the_new_head("codex");
}

#[test]
fn what_a_preempted_turn_spent_is_counted() {
    let dear = Step::run("sleep 601").tokens(100_000, 0);
    let (world, model) = (World::new(), Model::start([dear, concludes(&discount_works())]));
    let till = Till::new(world.use_claude(&model), "");
    till.discount();
    till.verify().flag("wait", "false").exits(0);
    eventually("the command is running", || {
        world.processes().iter().any(|it| it.command == "sleep 601")
    });
    let again = till.queue_add().args(["--slug", "pr", "--head", "HEAD", "--preempt", "--wait"]);
    again.flag("record-file", till.record_file()).exits(0);
    let spend = &till.record()["spend"];
    assert!(spend["total_dollars"].as_f64().unwrap() > 0.25, "{spend}");
}
