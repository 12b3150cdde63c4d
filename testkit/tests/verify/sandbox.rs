//! What commands can and cannot reach.

use testkit::World;
use testkit::till::*;

use crate::{cause, sandboxed, till};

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
        sandboxed(&till, &format!("cat {} 2>&1; true", file.display()))
            .says("Permission denied")
            .never_says("HIDDEN");
    }
    let everywhere =
        "env; cat /proc/*/environ .git/config 2>/dev/null | tr '\\0' '\\n'; git log --oneline";
    sandboxed(&till, everywhere).exits(0).says("Open the till").never_says("HIDDEN");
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
fn commands_write_only_their_own_folders_and_cannot_signal_outside() {
    let till = till("");
    let outside = [
        (till.path().join("planted"), "in the workspace"),
        (till.path().join(".git/objects/planted"), "in the workspace"),
        (till.world().home().join("planted"), "`sandbox.write`"),
    ];
    for (path, hint) in outside {
        sandboxed(&till, &format!("touch {}", path.display())).exits(1).says(hint);
        assert!(!path.exists());
    }
    sandboxed(
        &till,
        "touch a ~/b $TMPDIR/c $PROOFRUN_ARTIFACTS/d && grep CapEff /proc/self/status",
    )
    .exits(0)
    .says("0000000000000000");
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
    let saved = std::fs::read_to_string(format!("{}/log", run.output("artifacts"))).unwrap();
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
    assert_eq!(world.sh("find out ! -type d").run().stdout, "out/c/d\n");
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
    let blame = verdict(INCORRECT, [fails("./report", "7", "Permission denied")]);
    till.script("report", &format!("cat {}", data.display())).commit("Add a report");
    till.verify_as(&blame).exits(2).says("`sandbox.read`");
    assert!(till.prompts().contains("stopped by the sandbox"));

    // If it worked before the change, the change is what reached outside.
    till.checkout("main").script("report", "echo 7").commit("Add a report");
    till.branch("reach").script("report", &format!("cat {}", data.display())).commit("Reach out");
    till.verify_as(&blame).exits(1).says("(regression)");
}
