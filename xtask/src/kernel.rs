//! `cargo xtask test-kernel`.

use crate::Result;
use crate::project::{self, Run, cargo};

/// One for each thing that a run is kept from. Emulation is too slow for more.
const ISOLATION: [&str; 9] = [
    "sandbox::credentials_the_real_repository_and_the_runners_files_are_unreadable",
    "sandbox::nothing_that_a_run_does_reaches_the_machine_or_the_next_run",
    "sandbox::a_run_has_the_real_paths_and_an_ordinary_user_whoever_starts_it",
    "sandbox::a_socket_of_the_machines_is_reached_only_through_sandbox_write",
    "sandbox::the_policys_processes_cannot_read_a_command_agents_key",
    "sandbox::in_files_mode_a_run_writes_only_its_own_folders",
    "network::public_names_work_on_the_web_ports_and_unknown_names_fail_as_by_hand",
    "network::a_link_local_or_private_address_cannot_be_reached_in_any_spelling",
    "network::a_service_on_the_machines_loopback_cannot_be_reached",
];

#[derive(clap::Args)]
pub struct TestKernel {
    /// The whole names of other tests in testkit/tests/verify to run instead
    #[arg(default_values = ISOLATION, hide_default_value = true)]
    names: Vec<String>,
}

impl TestKernel {
    pub fn run(self) -> Result {
        let spawn = project::build()?.join("proofrun-spawn");
        let build = ["build", "--workspace", "--locked", "--test=verify", "--message-format=json"];
        let mut tests = None;
        for line in cargo().args(build).read()?.lines() {
            let message: serde_json::Value = serde_json::from_str(line)?;
            if message["target"]["name"] == "verify" {
                tests = message["executable"].as_str().map(str::to_owned);
            }
        }
        let mut boot = project::command(project::root().join("testkit/test-kernel"));
        boot.arg(spawn).arg(tests.ok_or("cargo built no test binary")?).args(self.names).run()
    }
}
