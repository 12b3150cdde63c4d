//! A migration meets the rows that the base wrote, in SQLite and in a PostgreSQL that the run starts.

use testkit::till::Till;
use testkit::{Cmd, json, tools};

use crate::{as_user, till};

/// PostgreSQL needs a user that has a name.
const NOBODY: u32 = 65_534;
const MODES: [&str; 3] = ["true", "files", "false"];

const SQLITE: &str = r#"
setup: |
  echo "SQL=sqlite3 -bail $PROOFRUN_DATA/app.db" >>"$PROOFRUN_ENV"
  SQL="sqlite3 -bail $PROOFRUN_DATA/app.db" ./migrate
"#;

const POSTGRES: &str = r#"
setup: |
  [ -d "$PROOFRUN_DATA/pg" ] || initdb --no-sync --auth=trust --username=app "$PROOFRUN_DATA/pg"
  pg_ctl -D "$PROOFRUN_DATA/pg" -l ~/pg.log -o "-F -h 127.0.0.1 -k '' -p $PORT" start
  if grep -q 'not properly shut down' ~/pg.log; then exit 9; fi
  export SQL="psql -h 127.0.0.1 -p $PORT -U app -v ON_ERROR_STOP=1 -Atq postgres"
  echo "SQL=$SQL" >>"$PROOFRUN_ENV"
  ./migrate
"#;

const SEED: &str = r#"
seed: echo "insert into users (name) values ('ada'), ('bo')" | $SQL
"#;

const MIGRATE: &str = r#"set -e
echo 'create table if not exists migrations (name text)' | $SQL
for file in migrations/*; do
  echo "select name from migrations" | $SQL | grep -qx "$file" && continue
  $SQL <"$file"
  echo "insert into migrations values ('$file')" | $SQL
done"#;

const ONE_DEFAULT: &str = "alter table users add column token text default 'none';
create unique index tokens on users (token);";
const ONE_EACH: &str = "alter table users add column token text; update users set token = name;
create unique index tokens on users (token);";

fn app(policy: &str, expect: &str) -> Till {
    let checks = json!([{"name": "users", "run": "./users", "expect": [expect]}]);
    let till = till(&format!("{policy}checks: {checks}\n"));
    till.world().add_to_path(&tools::path("initdb").with_file_name(""));
    till.checkout("main").script("migrate", MIGRATE);
    till.script(
        "users",
        "set -e\ncount=$(echo 'select count(*) from users' | $SQL)\necho $count users",
    );
    till.write("migrations/1.sql", "create table users (name text);").commit("Store users");
    till.git(["checkout", "-qB", "change"]);
    till
}

/// PostgreSQL refuses to run as root, and without namespaces commands run as proofrun does.
fn verify(till: &Till, migration: &str, mode: &str) -> Cmd {
    till.write("migrations/2.sql", migration).commit("Give each user a token");
    let verify = till.verify().args(["--agent", "none", "--sandbox", mode]);
    if mode == "true" { verify } else { as_user(NOBODY, till.world(), verify) }
}

fn only_a_migration_that_suits_the_rows_passes(setup: &str, mode: &str, complaint: &str) {
    let policy = format!("{setup}{SEED}");
    let till = app(&policy, "2 users");
    let run = verify(&till, ONE_DEFAULT, mode).exits(1).says(complaint);
    let run = run.says("This change breaks the policy's setup, which works on the base.");
    let log = run.says("started with the seed's data").text();
    assert_eq!(log.matches("Seeding on").count(), 1, "{log}");
    assert_eq!(till.record()["results"][0]["label"], "regression");

    let till = app(&policy, "2 users");
    verify(&till, ONE_EACH, mode).exits(0).never_says("SIGTERM").never_says("seed ran on the head");
    till.world().assert_no_processes();
}

#[test]
fn without_a_seed_a_migration_that_fails_on_rows_passes() {
    verify(&app(SQLITE, "0 users"), ONE_DEFAULT, "true").exits(0).never_says("seed");
}

#[test]
fn sqlite_meets_the_bases_rows_under_each_kind_of_sandbox() {
    for mode in MODES {
        only_a_migration_that_suits_the_rows_passes(SQLITE, mode, "UNIQUE constraint failed");
    }
}

fn with_postgresql(mode: &str) {
    only_a_migration_that_suits_the_rows_passes(POSTGRES, mode, "could not create unique index");
}

#[test]
fn postgresql_meets_the_bases_rows_in_namespaces() {
    with_postgresql("true");
}

#[test]
fn postgresql_meets_the_bases_rows_under_landlock_alone() {
    with_postgresql("files");
}

#[test]
fn postgresql_meets_the_bases_rows_with_no_sandbox() {
    with_postgresql("false");
}

#[test]
fn a_migration_that_only_fails_on_a_new_database_is_a_regression_too() {
    let till = app(&format!("{SQLITE}{SEED}"), "2 users");
    let needs_a_row = "create table owner (name text not null);
        insert into owner values ((select min(name) from users));";
    let run = verify(&till, needs_a_row, "true").exits(1).says("NOT NULL constraint failed");
    run.says("started without the seed's data").says("which works on the base");
}
