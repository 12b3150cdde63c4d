//! A change to one project of many, beside the same change where that project is the only one.

use testkit::{Repo, World, json};

use crate::meter::{Side, measure};
use crate::project::text;
use crate::release::Release;
use crate::table::{self, Goal};

const KEPT_FOR_EACH: usize = 10;

pub fn rows(_: &Release) {
    let world = World::new();
    let (alone, among_many) = (repository(&world, 1), repository(&world, 50));
    let measures = measure(&world, &[Side::Baseline, Side::Binary], |side, meter| {
        let repo = if side == Side::Baseline { &alone } else { &among_many };
        let verify = repo.spawn().args(["--agent", "none", "--base", "main", "--head", "change"]);
        meter.run(verify).exits(0).says("2 checks passed");
    });
    table::timed("One project of 50, with 500 kept checks", Goal::Extra(100.0), &measures);
}

/// Its branch `change` selects the first project and one of that project's kept checks.
fn repository(world: &World, count: usize) -> Repo {
    let repo = world.repo(&format!("projects-{count}"));
    let mut projects = json!({});
    for index in 0..count {
        let folder = format!("apps/app-{index}");
        let run = format!("{folder}/src/0.sh");
        repo.script(&run, "echo ready");
        projects[format!("app-{index}")] = json!({
            "paths": [format!("{folder}/**"), "packages/*/src/**"],
            "build": format!("mkdir -p {folder}/dist"),
            "checks": [{"name": "starts", "run": run, "expect": ["ready"]}],
        });
        for kept in 0..KEPT_FOR_EACH {
            let file = json!({
                "paths": [format!("{folder}/src/{kept}.sh"), format!("{folder}/lib/**/*.sh")],
                "projects": [format!("app-{index}")],
                "files": [{"path": "fixture.txt", "content": text(fastrand::usize(100..1000))}],
                "checks": [{"name": text(40), "run": run, "expect": ["ready"]}],
            });
            repo.write(&format!(".proofrun/checks/{index}-{kept}.yml"), file.to_string());
        }
    }
    repo.write(".proofrun/policy.yml", json!({"projects": projects}).to_string()).commit("Start");
    repo.branch("change").script("apps/app-0/src/0.sh", "echo ready now").commit("Change one");
    repo
}
