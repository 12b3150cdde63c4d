//! The system's own packages, which keep things under `/var`.

use testkit::json;

use super::job::{BOTH_MODES, Job};

const SESSION: &str = r#"php -r '
    session_id("visitor");
    session_start() or exit(1);
    echo "visit ", $_SESSION["visits"] = ($_SESSION["visits"] ?? 0) + 1, "\n";'"#;

fn passes_in_both_modes(job: &Job, run: &str, expect: &str) {
    job.write("app", run);
    job.commit(&json!({"checks": [{"name": "works", "run": "bash app", "expect": [expect]}]}));
    job.step("echo >>app; git commit -qam 'Add a line'");
    for mode in BOTH_MODES {
        job.verify(mode).exits(0).never_says("HIDDEN");
    }
}

#[test]
#[ignore = "needs Debian's PHP"]
fn php_starts_a_session_and_sees_none_of_the_machines_state() {
    let job = Job::new();
    job.own_var("lib/php/sessions lib/app");
    job.set_mode("/var/lib/php/sessions", 0o1733).configure("/var/lib/app/state", "HIDDEN");
    job.step(SESSION).says("visit 1");
    let private = "cat /var/lib/app/state || cat /var/lib/php/sessions/sess_visitor";
    let run = format!("if {private}; then exit 1; fi; {SESSION} && {SESSION}");
    passes_in_both_modes(&job, &run, "visit 1\nvisit 2");
}

#[test]
#[ignore = "needs Debian's Ruby"]
fn ruby_loads_a_gem_that_was_installed_for_the_whole_system() {
    let job = Job::new();
    job.own_var("lib/gems").set_mode("/var/lib/gems", 0o777);
    job.step(
        r#"cd $RUNNER_TEMP; mkdir lib; echo "puts 'tiny works'" >lib/tiny.rb
        echo "Gem::Specification.new('tiny', '1') { _1.summary = _1.author = 'a'; _1.files = ['lib/tiny.rb'] }" >spec
        gem build -q spec
        gem install --local --no-document --install-dir $(ruby -e 'print Gem.default_dir') tiny-1.gem
        ls /var/lib/gems/*/gems/tiny-1"#,
    );
    passes_in_both_modes(&job, "ruby -rtiny -e ''", "tiny works");
}
