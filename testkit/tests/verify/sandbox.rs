//! What commands can and cannot reach.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use testkit::World;
use testkit::till::*;

use crate::{as_ordinary_user, cause, in_mode, sandboxed, till};

#[test]
fn credentials_the_real_repository_and_the_runners_files_are_unreadable() {
    let till = till("");
    let world = till.world();
    till.write(".gitignore", ".env\n").commit("Ignore");
    till.write(".env", "HIDDEN").git(["config", "http.extraheader", "HIDDEN"]);
    world
        .set_env("RUNNER_TEMP", world.mkdir("runner"))
        .set_env("GITHUB_TOKEN", "HIDDEN")
        .set_env("DEPLOY", "HIDDEN");
    // A folder on PATH is readable, but not what lies around it.
    world.add_to_path(&world.mkdir("home/.cargo/bin")).add_to_path(&world.mkdir("home/.local/bin"));
    world.add_to_path(world.root()).mkdir("home/.local/lib");
    let files = [
        "home/.ssh/id",
        "home/.cargo/credentials.toml",
        "home/.local/share/keys",
        "runner/x",
        "state/x",
    ];
    let files = files.map(|file| world.write(file, "HIDDEN"));
    for file in files.into_iter().chain([till.path().join(".env"), till.path().join(".git/config")])
    {
        for mode in ["true", "files"] {
            in_mode(&till, mode, &format!("cat {} 2>&1; echo tried", file.display()))
                .says("tried")
                .never_says("HIDDEN");
        }
    }
    let everywhere =
        "env; cat /proc/*/environ .git/config 2>/dev/null | tr '\\0' '\\n'; git log --oneline";
    for mode in ["true", "files"] {
        in_mode(&till, mode, everywhere).exits(0).says("Open the till").never_says("HIDDEN");
    }
}

#[test]
fn settings_are_passed_on_without_any_form_of_credential() {
    let till = till("");
    let world = till.world();
    let certificate = world.write("home/client.pem", "HIDDEN");
    world.set_env("PIP_CLIENT_CERT", &certificate).set_env("HTTPS_PROXY", "me:HIDDEN@127.0.0.1:9");
    let key = format!("sk_live_{}", "HIDDEN".repeat(4));
    world.write("home/.config/mise/config.toml", format!("[env]\nBILLING = '{key}'\n"));
    world.write("home/.pip/pip.conf", "[global]\nproxy = me:HIDDEN@127.0.0.1:9\n");
    // Upper case is folded, so that redaction could not hide a leak from this test.
    let files =
        format!("~/.config/mise/config.toml ~/.config/pip/pip.conf {}", certificate.display());
    sandboxed(&till, &format!("(env; cat {files}) | tr A-Z_ a-z-"))
        .says("https-proxy=127.0.0.1:9")
        .says("proxy = 127.0.0.1:9")
        .never_says("hidden");
}

#[test]
fn nothing_that_a_run_does_reaches_the_machine_or_the_next_run() {
    let till = till("");
    let world = till.world();
    world.write("home/.cache/pip/wheel", "theirs");
    world.write("home/.rustup/settings.toml", "theirs");
    world.write("home/notes", "theirs");
    world.set_env("RUNNER_TOOL_CACHE", world.mkdir("tools/node").parent().unwrap());
    let name = world.root().file_name().unwrap().display().to_string();
    let places = format!(
        ". .git/objects ~ ~/.cache/pip ~/.rustup {}/tools/node /tmp /var/tmp /dev/shm /usr/local",
        world.root().display()
    );
    let absent = format!("for it in {places}; do ! test -e $it/{name}-new || exit 9; done");
    let plant = format!(
        "set -e; {absent}; for it in {places}; do touch $it/{name}-new; done
        grep theirs ~/.cache/pip/wheel; echo ours >~/.cache/pip/wheel; rm ~/.rustup/settings.toml
        chmod 0 ~/notes || true; grep CapEff /proc/self/status"
    );
    for _ in 0..2 {
        sandboxed(&till, &plant).exits(0).says("0000000000000000");
    }
    till.sh(&absent).exits(0);
    let kept = "cat ~/.cache/pip/wheel ~/.rustup/settings.toml; find ~/notes -perm -u+r -printf +";
    assert_eq!(till.sh(kept).run().stdout, "theirstheirs+");
}

#[test]
fn in_files_mode_a_run_writes_only_its_own_folders() {
    let till = till("");
    for folder in [till.path().to_owned(), till.path().join(".git/objects"), till.world().home()] {
        in_mode(&till, "files", &format!("touch {}/new", folder.display())).exits(1);
        assert!(!folder.join("new").exists());
    }
    let own = "touch a ~/b $TMPDIR/c $PROOFRUN_ARTIFACTS/d && mkdir e && ln a e/a && mv a ~/a";
    in_mode(&till, "files", own).exits(0);
}

#[test]
fn a_run_has_the_standard_places_of_var_and_run_for_itself() {
    let places =
        "/var/lock /var/run /var/tmp /var/mail /var/spool/mail /var/log /run/lock /run/shm";
    let mut script = "set -e; test -k /run/lock".to_owned();
    for place in places.split(' ') {
        if let Ok(real) = std::fs::canonicalize(place) {
            script += &format!("\ntest $(realpath {place}) = {}", real.display());
            script += &format!("; flock {place}/of-a-run.lock true");
        }
    }
    sandboxed(&till(""), &format!("{script}\necho all $((1 + 1))")).exits(0).says("all 2");
    assert!(!std::path::Path::new("/run/lock/of-a-run.lock").exists());
}

#[test]
fn a_run_has_the_real_paths_and_an_ordinary_user_whoever_starts_it() {
    let till = till("");
    let (home, workspace) = (till.world().home(), till.path().display());
    let script = format!(
        "set -ex; test $PWD = {workspace}; test $HOME = {0}; test $(id -u) != 0
        test $(id -un) = $USER; test $(getent passwd $(id -u) | cut -d: -f6) = {0}
        ./price 3; ln rate ~/rate; test ! -e /etc/shadow; test $(ls -d /proc/[0-9]* | wc -l) -lt 9
        python3 -c 'import os; os.openpty()'",
        home.display()
    );
    sandboxed(&till, &script).exits(0).says("cents 300");
    let spawn = till.spawn().args(["--agent", "command", "--prompt", "go"]);
    as_ordinary_user(till.world(), spawn.flag("agent-command", script)).exits(0).says("cents 300");
}

#[test]
fn a_server_of_the_machines_on_a_fixed_port_cannot_answer_for_the_head() {
    let old_server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = old_server.local_addr().unwrap().port();
    let till = till(&format!(
        "setup: |
  python3 -m http.server -b 127.0.0.1 {port} &>/dev/null &
  until curl -sfm 9 127.0.0.1:{port} >/dev/null; do sleep 0.05; done
checks: [{{name: rate, run: 'curl -s 127.0.0.1:{port}/rate', expect: [rate=100]}}]"
    ));
    till.write("rate", "rate=7\n").commit("Break it");
    till.verify().flag("agent", "none").exits(1).says("rate=7").says("(regression");
    old_server.set_nonblocking(true).unwrap();
    assert!(old_server.accept().is_err());
}

#[test]
fn a_socket_of_the_machines_is_reached_only_through_sandbox_write() {
    for (policy, reached) in [("read", false), ("write", true)] {
        let world = World::new();
        let socket = world.mkdir("service").join("socket");
        let _listener = UnixListener::bind(&socket).unwrap();
        let folder = world.path("service");
        let till = Till::new(&world, &format!("sandbox: {{{policy}: [{}]}}", folder.display()));
        let connect = format!(
            "test -S {0} && python3 -c 'import socket; print(socket.socket(1).connect_ex(\"{0}\"))'",
            socket.display()
        );
        let error_number = sandboxed(&till, &connect).exits(0).stdout;
        assert_eq!(error_number.trim() == "0", reached, "{error_number}");
    }
}

#[test]
fn a_writable_folder_may_not_cover_what_is_private() {
    let world = World::new();
    let till = Till::new(&world, &format!("sandbox: {{write: [{}]}}", world.root().display()));
    sandboxed(&till, "touch new").exits(2).says("`sandbox.write` names").says("smaller folder");
    assert!(!till.path().join("new").exists());
}

#[test]
fn the_policys_env_reaches_every_command_and_a_bad_name_is_refused() {
    let good = till("env: {STAGE: test, WORKERS: 2, DEBUG: true}");
    for mode in ["true", "files", "false"] {
        in_mode(&good, mode, "echo $STAGE/$WORKERS/$DEBUG/$NO_COLOR.").says("test/2/true/.");
    }
    sandboxed(&till("env: {A-B: c}"), "true").exits(2).says("\"A-B\"");
    sandboxed(&till("env: {PATH: /bin}"), "true").exits(2).says("$PROOFRUN_ENV");
}

#[test]
fn the_policys_processes_cannot_read_a_command_agents_key() {
    // The setup leaves a process that lists every environment it can read, when the agent asks.
    let till = till(
        r"setup: |
  mkfifo ~/ask ~/tell
  (read <~/ask; cat /proc/[0-9]*/environ 2>/dev/null | tr 'a-z\0' 'A-Z\n' >~/tell) &",
    );
    till.discount();
    let agent =
        format!("echo >~/ask; cat ~/tell >$PROOFRUN_MEMORY/prompts; {}", answer(&discount_works()));
    for mode in ["true", "files"] {
        till.verify_with(&agent)
            .flag("sandbox", mode)
            .env("PROOFRUN_API_KEY", "dummy-k3y")
            .exits(0);
        let seen = till.prompts();
        assert!(seen.contains("PROOFRUN_RUN_ID=RUN") && !seen.contains("DUMMY-K3Y"), "{seen}");
    }
}

#[test]
fn without_namespaces_no_agent_is_asked_and_files_mode_works_and_says_so() {
    let till = till("");
    till.discount();
    // The limit is that of a user namespace which this test makes for itself.
    let forbid = "echo 0 >/proc/sys/user/max_user_namespaces && exec \"$@\"";
    let verify = || {
        let how = ["--map-root-user", "sh", "-c", forbid, "sh"];
        till.verify_as(&discount_works()).under("unshare".into(), how)
    };
    verify().exits(2).says("cannot have namespaces").says("--sandbox files");
    assert_eq!((cause(&till).as_str(), till.prompts().as_str()), (Some("sandbox"), ""));
    verify().flag("sandbox", "files").exits(0).says("ran under `--sandbox files`").says("(new)");
}

#[test]
fn with_docker_each_run_has_a_compose_project_which_is_removed() {
    let world = World::new();
    let log = world.mkdir("log").display().to_string();
    world.script("bin/docker", &format!("echo \"$COMPOSE_PROJECT_NAME $*\" >>{log}/calls"));
    let policy = format!("setup: docker compose up\nsandbox: {{docker: true, write: [{log}]}}");
    let till = Till::new(&world, &policy);
    till.discount();
    till.verify_as(&discount_works()).exits(0).says("which `sandbox.docker` implies");
    let calls = world.read("log/calls");
    let projects: Vec<_> = calls.lines().filter_map(|it| it.strip_suffix(" compose up")).collect();
    assert!(projects.len() >= 2, "{calls}");
    for project in projects {
        assert_eq!(calls.matches(&format!("{project} compose up")).count(), 1, "{calls}");
        assert!(calls.contains(&format!("--project-name {project} down --volumes")), "{calls}");
    }
}

#[test]
fn the_model_key_reaches_the_agent_and_no_check() {
    let till = till("checks: [{name: no key, run: './price 1 && test -z \"$PROOFRUN_API_KEY\"'}]");
    till.discount();
    let keyless = passes("test -z \"$PROOFRUN_API_KEY\" && ./price 20", "1900");
    let agent = format!(
        "test \"$PROOFRUN_API_KEY\" = a-dummy-key && {}",
        answer(&verdict(CORRECT, [keyless]))
    );
    till.verify_with(&agent).env("PROOFRUN_API_KEY", "a-dummy-key").exits(0);
}

#[test]
fn a_denial_names_the_key_that_allows_it_and_is_not_the_changes_fault() {
    let world = World::new();
    let data = world.set_env("TAX_RATE", "7").write("data/rates", "7").display().to_string();
    let policy = format!(
        "checks: [{{name: reads, run: 'cat {data} && ./price ${{TAX_RATE?is not set}}', expect: [700]}}]\n"
    );
    let till = Till::new(&world, &policy);
    till.discount();
    let verify = || till.verify().flag("agent", "none");
    verify().exits(2).says(&format!("add {data} to `sandbox.read`"));
    assert_eq!(cause(&till), "sandbox");
    verify().flag("sandbox", "files").exits(2).says(&format!("add {data} to `sandbox.read`"));
    verify().flag("sandbox", "false").exits(2).says("TAX_RATE: is not set");
    till.move_base(".proofrun/policy.yml", &format!("{policy}sandbox: {{read: [{data}]}}"));
    verify().exits(2).says("withholds $TAX_RATE").says("`sandbox.env`");
    till.move_base(
        ".proofrun/policy.yml",
        &format!("{policy}sandbox: {{read: [{data}], env: [TAX_RATE]}}"),
    );
    verify().exits(0);
}

#[test]
fn secrets_that_a_check_prints_are_redacted_everywhere() {
    let till = till("");
    let (model_key, cloud_key) = ("a-dummy-model-key-123", format!("AKIA{}", "Q7".repeat(8)));
    // Each is put together only as it is printed, and one across two reads of the pipe.
    till.script(
        "leak",
        "printf a-dummy-mo; sleep 0.2; echo del-key-123; printf 'AK%s\\n' IAQ7Q7Q7Q7Q7Q7Q7Q7",
    );
    till.overcharge();
    let check = fails("./leak | tee $PROOFRUN_ARTIFACTS/log; ./price 10", "1000", "1100");
    let verify = till.verify_as(&verdict(INCORRECT, [check])).env("PROOFRUN_API_KEY", model_key);
    let run = verify
        .in_actions()
        .exits(1)
        .says("[redacted]")
        .never_says(model_key)
        .never_says(&cloud_key);
    let saved =
        std::fs::read_to_string(format!("{}/head/agent/log", run.output("artifacts"))).unwrap();
    assert_eq!(saved, "[redacted]\n[redacted]\n");
    let line = till
        .world()
        .sh("cut -c11- | tr _- /+ | { base64 -d 2>/dev/null || true; } | gunzip")
        .stdin(run.output("record"));
    line.run().says("[redacted]").never_says(model_key).never_says(&cloud_key);
    till.world().sh(&format!("grep -r -e {model_key} -e {cloud_key} state record.json")).exits(1);
}

#[test]
fn an_artifact_that_is_a_link_is_not_followed() {
    let world = World::new();
    let secret = world.write("home/.ssh/id", "HIDDEN");
    let run = format!(
        "./price 1 && cd $PROOFRUN_ARTIFACTS && ln -s {} a && ln -s {} b && mkdir c && echo kept >c/d",
        secret.display(),
        world.home().display()
    );
    let till = Till::new(&world, &format!("checks: [{{name: links, run: '{run}'}}]"));
    till.discount();
    till.verify().flag("agent", "none").flag("artifacts-dir", world.path("out")).exits(0);
    let kept = world.sh("find out ! -type d | sort").run().stdout;
    assert_eq!(kept, "out/head/policy/c/d\nout/report.html\n");
}

#[test]
fn without_landlock_nothing_runs_unless_the_sandbox_is_turned_off() {
    // A seccomp filter has the kernel answer Landlock's first system call with ENOSYS.
    let old_kernel = "import ctypes, os, struct, sys
code = b''.join(struct.pack('HBBI', *op) for op in [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7fff0000)])
code, libc = ctypes.create_string_buffer(code), ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack('HP', 4, ctypes.addressof(code))) == 0
os.execvp(sys.argv[1], sys.argv[1:])";
    let till = till("checks: [{name: one, run: ./price 1}]");
    till.discount();
    let spawn = || {
        let python = till.world().command("python3").cwd(till.path());
        python.args(["-c", old_kernel, "proofrun-spawn", "--agent", "none"])
    };
    spawn().exits(2).says("no Landlock").says("--sandbox false");
    spawn().flag("sandbox", "false").exits(0);
}

#[test]
fn an_agent_cannot_blame_the_change_for_what_the_sandbox_denied() {
    let till = till("");
    let data = till.world().write("data/rates", "7");
    let blame = verdict(INCORRECT, [fails("./report", "7 per cent", "rates: No such file")]);
    till.script("report", &format!("cat {}", data.display())).commit("Add a report");
    till.verify_as(&blame).exits(2).says("`sandbox.read`");
    assert!(till.prompts().contains("stopped by the sandbox"));

    // By hand it would work, so it is no fault even if the base did without the file.
    till.checkout("main").script("report", "echo 7 per cent").commit("Add a report");
    till.branch("reach").script("report", &format!("cat {}", data.display())).commit("Reach out");
    till.verify_as(&blame).exits(2).says("`sandbox.read`");
}

#[test]
fn a_read_only_folder_in_an_agents_memory_neither_costs_its_answer_nor_outlives_it() {
    let world = testkit::World::new();
    let script = "cd $PROOFRUN_MEMORY; echo found: $(ls); mkdir -p cache/module; chmod a-w cache";
    let ask = |flags: &[&str]| {
        let spawn = world.spawn().args(["--prompt", "go", "--agent", "command"]).args(flags);
        let run = as_ordinary_user(&world, spawn.flag("agent-command", script)).exits(0);
        world.assert_no_processes();
        run
    };
    ask(&[]).says("found:").never_says("left behind");
    ask(&["--slug", "a", "--on-idle", "sleep"]);
    assert_eq!(ask(&["--slug", "a", "--force-new"]).stdout, "found:\n");
}

#[test]
fn a_command_agent_runs_when_the_home_folder_is_reached_through_a_link() {
    let till = crate::till("");
    till.world().sh("ln -s home linked").exits(0);
    let linked = till.world().path("linked");
    till.world().set_env("HOME", &linked).set_env("PROOFRUN_STATE_DIR", linked.join("state"));
    crate::sandboxed(&till, "echo kept >$PROOFRUN_MEMORY/note; cat $PROOFRUN_MEMORY/note")
        .exits(0)
        .says("kept");
}
