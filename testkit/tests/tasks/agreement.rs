//! A task and a verification judge the same change alike.

use crate::scene::{FIX, Scene, approves, says, verdict};

#[test]
fn a_fix_that_deletes_the_script_of_an_earlier_checks_setup_passes_both_ways() {
    let wrong = "sed -i 's/ + 1//' src/add; echo true >src/prepare";
    let right = "sed -i 's/\\*/+/' src/add; rm src/prepare";
    let mut fault = verdict("src/add 20 30", "50", Some("600"));
    fault["setup"] = "if grep -q ' + 1' src/add; then true; else bash src/prepare; fi".into();
    let reviewer = format!("if [ -e src/prepare ]; then {}else {}fi", says(&fault), approves());

    let scene = Scene::new("");
    let writer = format!("if [ -e src/prepare ]; then {right}; else {wrong}; fi");
    scene.task(&writer, &reviewer).exits(0).says("Sending the findings back");
    scene.commit().exits(0);

    let record = scene.world.path("record.json");
    let verify = || {
        let spawn = scene.repo.spawn().args(["--agent", "command", "--agent-command", &reviewer]);
        spawn.flag("record-file", &record)
    };
    scene.repo.sh(wrong).exits(0);
    verify().exits(1);
    scene.repo.sh(right).exits(0);
    verify().flag("previous", &record).exits(0);
}

#[test]
fn an_earlier_failure_that_now_fails_in_another_way_goes_back_to_the_writer() {
    let writer = format!(
        "if [ -e src/two ]; then git checkout -q HEAD src/add; {FIX}; \
         elif [ -e src/one ]; then touch src/two; sed -i 's/^echo/[ $1 = 20 ] \\&\\& echo 7 || echo/; s/\\*/+/' src/add; \
         else touch src/one; sed -i 's/ + 1//' src/add; fi"
    );
    let fault = says(&verdict("src/add 20 30", "50", Some("600")));
    let careless = says(&verdict("src/add 30 30", "60", None));
    let reviewer = format!("if [ -e src/two ]; then {careless}else {fault}fi");
    let scene = Scene::new("");
    let run = scene.task(&writer, &reviewer).exits(0);
    assert_eq!(run.text().matches("Sending the findings back").count(), 2);
    assert_eq!(scene.stored("record.json")["failures"], testkit::json!([]));
}

#[test]
fn a_task_runs_the_project_and_the_kept_checks_that_its_change_selects() {
    let scene = Scene::new(
        "projects:
  sums: {paths: [src], build: cp src/add built}
  notes: {paths: [other], build: exit 1}",
    );
    let kept = "{paths: [src], projects: [sums], checks: [{name: runs, run: ./built 1 1}]}";
    scene.repo.write(".proofrun/checks/runs.yml", kept).commit("Keep a check");
    let writer = format!(
        "prompt=$(cat); [[ $prompt = *'cp src/add built'* && $prompt != *'exit 1'* ]] || exit 9
         if [ -e src/tried ]; then git checkout -q HEAD src/add; {FIX}
         else touch src/tried; echo 'exit 7' >>src/add; fi"
    );
    let run = scene.task(&writer, &approves()).exits(0).never_says("project `notes`");
    run.says("Sending the findings back: The check \"runs\" in .proofrun/checks/runs.yml");
}
