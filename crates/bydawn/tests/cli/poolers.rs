//! A shared state and a target behind a real PgBouncer.

use bydawn_testkit::pgbouncer::PgBouncer;
use bydawn_testkit::postgres::Postgres;

use crate::site::Site;

const JOB: &str = r#"
name = "job"
item.key = "id"
fields = { id = {}, mood = {} }
source = { type = "file", path = "feed.csv" }
target = { type = "sql", url = "${TARGET}", write = [{ to = "t", create = true }] }
"#;

fn site(target: &str) -> Site {
    let site = Site::new(JOB).env("TARGET", target);
    site.write("feed.csv", "id,mood\n1,ok\n2,angry\n3,sad\n");
    site
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_shared_state_needs_a_pooler_that_keeps_sessions_whole() {
    let server = Postgres::start();
    let behind =
        |pooler: &PgBouncer| site("sqlite:shop.db").env("BYDAWN_STATE", &pooler.url()).env("BYDAWN_PARTS", "parts");
    for more in ["", "server_round_robin = 1\nmin_pool_size = 4", "default_pool_size = 1"] {
        let pooler = PgBouncer::start(&server, &format!("pool_mode = transaction\n{more}"));
        let site = behind(&pooler);
        site.bydawn("check job.toml").exits(1).says("pool_mode = session");
        site.night(1, "").exits(2).says("pool_mode = session");
    }
    assert_eq!(server.sql("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'bydawn%'"), ["0"]);

    let pooler = PgBouncer::start(&server, "pool_mode = session");
    let site = behind(&pooler);
    site.night(1, "").exits(0).counts("created 3");
    site.night(2, "").exits(0).counts("unchanged 3");
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_target_works_behind_a_transaction_pooler_and_leaves_nothing_in_its_sessions() {
    let server = Postgres::start();
    server.sql("CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE TABLE t (id text PRIMARY KEY, mood mood)");
    for (pool, is_one_session) in
        [("server_round_robin = 1\nmin_pool_size = 4", false), ("default_pool_size = 1", true)]
    {
        server.sql("DELETE FROM t");
        let pooler = PgBouncer::start(&server, &format!("pool_mode = transaction\n{pool}"));
        let site = site(&format!("{}?pgbouncer=true", pooler.url()));
        site.night(1, "").counts("created 2, failed 1");
        site.replace("feed.csv", "3,sad", "3,ok");
        site.night(2, "").counts("updated 1, unchanged 1, failed 1");
        site.bydawn("verify job.toml").exits(0);
        assert_eq!(server.sql("SELECT * FROM t ORDER BY id"), ["1|ok", "3|ok"]);
        if is_one_session {
            assert_eq!(pooler.sql("SELECT count(*) FROM pg_prepared_statements"), ["0"]);
        }
    }
}
