//! A database in each run, filled in `build` and started in `setup`.

use testkit::tools;

use super::job::{BOTH_MODES, Job};

#[test]
#[ignore = "fills a database three times"]
fn postgresql() {
    let mut job = Job::new();
    job.export(&format!("PATH={}:$PATH", tools::path("initdb").with_file_name("").display()));
    let start = "pg_ctl -D ~/data -l ~/log -t 300 -o \"-k ~/data -h ''\" start";
    let sql = "psql -h ~/data postgres -Atc";
    let build = format!(
        "initdb -N ~/data; {start}
        {sql} \"create table t as select 'tiny $(cat version)'\"; pg_ctl -D ~/data -t 300 stop"
    );
    job.works_after_setup(BOTH_MODES, &build, start, &format!("{sql} 'table t'"));
}

#[test]
#[ignore = "needs Redis"]
fn redis() {
    let start =
        "redis-server --port 0 --unixsocket ~/socket --dir ~ --daemonize yes --pidfile ~/pid
        until redis-cli -s ~/socket ping | grep PONG; do sleep 0.05; done";
    let build = format!(
        "{start}; redis-cli -s ~/socket set it \"tiny $(cat version)\"; redis-cli -s ~/socket shutdown save"
    );
    Job::new().works_after_setup(BOTH_MODES, &build, start, "redis-cli -s ~/socket get it");
}
