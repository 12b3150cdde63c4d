//! pip, uv and Poetry.

use testkit::{json, tools};

use super::job::{BOTH_MODES, Job, NAMESPACES};

const PUBLISH: &str = r#"cd /home/mirror; mkdir -p simple/tiny
for n in 1 2; do
    mkdir -p $n/tiny-$n.dist-info; cd $n
    # Python would take a file of the same size and second for the one that it has compiled.
    echo "def main(): print('tiny $n') # $(seq -s . $n)" >tiny.py
    printf 'Metadata-Version: 2.1\nName: tiny\nVersion: %s\n' $n >tiny-$n.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-$n.dist-info/WHEEL
    printf '[console_scripts]\ntiny = tiny:main\n' >tiny-$n.dist-info/entry_points.txt
    printf '%s,,\n' tiny.py tiny-$n.dist-info/{METADATA,WHEEL,entry_points.txt,RECORD} >tiny-$n.dist-info/RECORD
    wheel=tiny-$n-py3-none-any.whl
    python3 -m zipfile -c ../$wheel *; cd ..
    echo "<a href='/$wheel#sha256=$(sha256sum <$wheel | cut -c-64)'>$wheel</a>" >>simple/tiny/index.html
done
"#;
const PREFIX: &str = "/opt/hostedtoolcache/Python/3/x64";

/// A Python in the tool cache, as from `actions/setup-python`, that pip may install into.
fn python_job() -> Job {
    let mut job = Job::new();
    job.step(&format!(
        r#"python3 -m venv --without-pip {PREFIX}
        cp -r /usr/lib/python3/dist-packages/pip {PREFIX}/lib/python3*/site-packages
        printf '#!/bin/sh\nexec python -m pip "$@"' >{PREFIX}/bin/pip; chmod +x {PREFIX}/bin/pip
        mkdir -p ~/.config/pip
        printf '[global]\nindex-url = %s\n' $LOGIN_MIRROR/simple >~/.config/pip/pip.conf
        {PUBLISH}"#
    ));
    job.export(&format!("PATH={PREFIX}/bin:$PATH"));
    job
}

/// As `astral-sh/setup-uv` leaves it.
pub fn uv_job() -> Job {
    let mut job = python_job();
    job.provide(&tools::path("uv"), "/opt/hostedtoolcache/uv/0/x86_64/uv");
    job.export(
        "PATH=/opt/hostedtoolcache/uv/0/x86_64:$PATH UV_CACHE_DIR=$RUNNER_TEMP/setup-uv-cache \
        UV_PYTHON_INSTALL_DIR=$RUNNER_TEMP/uv-python-dir",
    );
    job.step(
        r#"mkdir ~/.config/uv
        printf '[[index]]\nurl = "%s"\ndefault = true\n' $LOGIN_MIRROR/simple >~/.config/uv/uv.toml"#,
    );
    job
}

#[test]
#[ignore = "installs packages"]
fn pip() {
    let build = "pip install tiny==$(cat version)
        python -m venv --without-pip .venv; pip --python .venv install tiny==$(cat version)";
    python_job().works(NAMESPACES, build, "test \"$(tiny)\" = \"$(.venv/bin/tiny)\" && tiny");
}

#[test]
#[ignore = "needs uv"]
fn uv() {
    let build = "uv init --bare --name app; uv add tiny==$(cat version)";
    let check = "test \"$(uv tool run tiny@$(cat version))\" = \"$(uv run tiny)\" && uv run tiny";
    uv_job().works(BOTH_MODES, build, check);
}

/// uv's own builds are not in any package registry, so the one that it downloads here is made from
/// the system's Python.
#[test]
#[ignore = "needs uv"]
fn uv_installs_a_python() {
    let mut job = uv_job();
    job.export("UV_PYTHON_INSTALL_MIRROR=$MIRROR");
    job.step(
        r#"version=$(python -c 'import platform; print(platform.python_version())'); short=${version%.*}
        mkdir -p $RUNNER_TEMP/python/{bin,lib}; cd $RUNNER_TEMP
        cp /usr/bin/python$short python/bin; cp -rL /usr/lib/python$short python/lib
        tar czf /home/mirror/python.tar.gz python
        cat >$GITHUB_WORKSPACE/pythons.json <<END
{"cpython": {"name": "cpython", "arch": {"family": "$(uname -m)"}, "os": "linux", "libc": "gnu",
 "major": 3, "minor": ${short#*.}, "patch": ${version##*.}, "prerelease": "",
 "url": "https://github.com/astral-sh/python-build-standalone/releases/download/python.tar.gz"}}
END"#,
    );
    let build = "uv python install --reinstall --python-downloads-json-url pythons.json 3";
    let check = r#"$(uv python find --managed-python) -c 'print("tiny", open("version").read())'"#;
    job.works(BOTH_MODES, build, check);
    assert_eq!(job.downloads(), ["python.tar.gz"; 3]);
}

/// As the image's pipx installs it.
#[test]
#[ignore = "needs Poetry"]
fn poetry() {
    let mut job = python_job();
    job.provide(&tools::package("poetry"), "/opt/poetry").step(
        r#"venv=/opt/pipx/venvs/poetry; mkdir /opt/pipx_bin; /usr/bin/python3 -m venv --without-pip $venv
        echo /opt/poetry >$(echo $venv/lib/python3*/site-packages)/poetry.pth
        sed "1s|.*|#!$venv/bin/python|" /opt/poetry/bin/poetry >$venv/bin/poetry
        chmod +x $venv/bin/poetry; ln -s $venv/bin/poetry /opt/pipx_bin"#,
    );
    job.export("PATH=/opt/pipx_bin:$PATH PIPX_HOME=/opt/pipx");
    job.step("poetry config keyring.enabled false; poetry config http-basic.firm me $PASSWORD");
    let build = r#"printf '%s\n' '[tool.poetry]' 'package-mode = false' '[tool.poetry.dependencies]' \
        'python = "^3.9"' "tiny = '$(cat version)'" '[[tool.poetry.source]]' 'name = "firm"' \
        'url = "MIRROR/simple"' >pyproject.toml; poetry install"#;
    job.works(BOTH_MODES, &build.replace("MIRROR", &job.mirror()), "poetry run tiny");
}

#[test]
#[ignore = "installs packages"]
fn a_cached_virtual_environment_does_not_hide_a_removed_requirement() {
    let job = python_job();
    let build =
        "test -d env || python -m venv --without-pip env; pip --python env install -r deps.txt";
    job.write("deps.txt", "tiny==1\n").write(".gitignore", "env");
    job.write("app.py", "import tiny; tiny.main()").step(build);
    let check = json!({"name": "works", "run": "env/bin/python app.py", "expect": ["tiny 1"]});
    job.commit(&json!({"cache": ["env"], "build": build, "checks": [check]}));
    job.step("echo '# Nothing.' >deps.txt; git commit -qam 'Need nothing'");
    job.verify("true").exits(1).says("No module named 'tiny'");
}
