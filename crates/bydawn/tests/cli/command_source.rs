//! A program's output as the feed: its failure is never a short list, and it does not outlive the run.

use std::time::Duration;

use crate::site::{Site, night};

const JOB: &str = r#"
item = { key = "id" }
format = { type = "csv" }
fields = { id = {}, v = {} }
[target]
type = "sql"
url = "sqlite:shop.db"
[[target.write]]
to = "t"
create = true
deactivate = { field = "active", active = true, inactive = false, at_most = "100%" }
[source]
type = "command"
run = ["sh", "program.sh"]
"#;

fn site_with(script: &str, more: &str) -> Site {
    let site = Site::new(&format!("{JOB}{more}"));
    site.write("program.sh", script);
    site
}

fn tap(more: &str) -> Site {
    let site = site_with("cat messages", &format!("protocol = 'singer'\nstream = 'items'\n{more}"));
    site.replace("job.toml", "format =", "#");
    site
}

const SCHEMA: &str = r#"{"type": "SCHEMA", "stream": "items", "schema": {}, "key_properties": []}"#;

#[test]
fn arguments_and_variables_reach_the_program_as_they_are_written() {
    let site = site_with(r#"printf 'id,v\n1,%s\n2,%s\n' "$1" "$DAY""#, "env = { DAY = '{{night:dd}} {{{{x}}' }");
    site.replace("job.toml", "\"program.sh\"", "'program.sh', '$HOME; a *'");
    site.bydawn("check job.toml").exits(0).says("`preview` runs it");
    site.night(7, "").exits(0).counts("created 2");
    assert_eq!(site.sql("SELECT v FROM t ORDER BY id"), ["$HOME; a *", "07 {{x}}"]);
}

#[test]
fn a_program_that_fails_or_prints_nothing_is_no_short_list() {
    let site = site_with("printf 'id,v\\n1,a\\n2,b\\n'", "timeout = '2s'");
    site.night(1, "").exits(0).counts("created 2");
    for (script, message) in [
        ("printf 'id,v\\n1,a\\n'; echo 'no route' >&2; exit 3", "it exited with code 3, and said last: no route"),
        ("printf 'id,v\\n1,a\\n'; exec >&-; sleep 0.2; exit 1", "it exited with code 1"),
        ("printf 'id,v\\n1,a\\n'; kill -9 $$", "it was ended by signal: 9"),
        ("printf 'id,v\\n1,a\\n'; sleep 60", "it printed nothing for 2s"),
        ("true", "it printed nothing, which is not taken for an empty list"),
    ] {
        site.write("program.sh", script);
        site.night(2, "").exits(1).counts("").says(message);
    }
    site.write("program.sh", "printf 'id,v\\n1,a\\n'; (sleep 0.2; echo 2,b) &");
    site.night(2, "").exits(0).counts("unchanged 2");
}

#[test]
fn no_output_is_a_night_without_changes_and_a_failure_is_retried_only_on_request() {
    let site = site_with("test -e tried || { touch tried; exit 1; }", "retry = { backoff = '1ms' }");
    site.replace("job.toml", "key = \"id\"", "key = 'id', feed = 'changes'");
    assert_eq!(site.night(1, "").exits(0).counts("").json()["retries"], 1);
}

#[test]
fn an_error_hides_the_secrets_that_the_program_repeats() {
    let script = r#"echo "refused: $1 $API_TOKEN $DB" >&2; exit 1"#;
    let site = site_with(script, "env = { DB = 'pg://me:in-the-url@db/erp' }");
    let site = site.env("PIN", "from-a-variable").env("API_TOKEN", "inherited-token");
    site.replace("job.toml", "\"program.sh\"", "'program.sh', '--pin=${PIN}'");
    let run = site.night(1, "").exits(1).says("refused: --pin=[secret] [secret] pg://me:[secret]@db/erp");
    let shown = format!("{run}{}", site.bydawn("check job.toml"));
    assert!(
        ["from-a-variable", "inherited-token", "in-the-url"].iter().all(|secret| !shown.contains(secret)),
        "{shown}"
    );
}

#[test]
fn a_secret_is_also_hidden_in_an_address_or_in_json() {
    let script = r#"printf '%s\n' '401 for /?key=k%2Fe%2By%22%3D with {"key":"k/e+y\"="}' >&2; exit 1"#;
    let site = site_with(script, "").env("API_TOKEN", "k/e+y\"=");
    site.bydawn("run job.toml").exits(1).says(r#"401 for /?key=[secret] with {"key":"[secret]"}"#);
}

#[cfg(target_os = "linux")]
#[test]
fn the_program_and_its_children_end_with_the_run_however_that_ends() {
    let is_alive = |process: &str| {
        std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    for signal in ["TERM", "KILL"] {
        let site = site_with("trap '' TERM; sleep 600 & echo $$ $! > ids.tmp; mv ids.tmp ids; wait", "");
        let mut running = site.start(&night(1, "")).until(|| site.path("ids").exists());
        running.signal(signal);
        assert_eq!(running.finish().code, (signal == "TERM").then_some(4));
        let have_ended = |_| {
            std::thread::sleep(Duration::from_millis(10));
            !site.read("ids").split_whitespace().any(is_alive)
        };
        assert!((0..1000).any(have_ended), "after {signal}");
    }
}

#[test]
fn a_tap_gives_the_records_of_one_stream_digit_for_digit() {
    let site = tap("");
    let messages = [
        SCHEMA,
        r#"{"type": "RECORD", "stream": "other", "record": {"id": "1", "v": "other"}}"#,
        r#"{"record": {"id": "1", "v": 12345678901234567.890}, "stream": "items", "type": "record"}"#,
        "",
        r#"{"type": "STATE", "value": {}}"#,
        r#"{"type": "ACTIVATE_VERSION", "stream": "items", "version": 1}"#,
        r#"{"type": "RECORD", "stream": "items", "record": {"id": "2", "v": "b"}}"#,
    ];
    site.write("messages", messages.join("\r\n"));
    site.night(1, "").exits(0).counts("created 2");
    assert_eq!(site.sql("SELECT v FROM t ORDER BY id"), ["12345678901234567.890", "b"]);
    for (messages, error) in [
        ("", "neither a schema nor a record for the stream `items`"),
        (&SCHEMA.replace("items", "Items"), "but has `Items`"),
        (&format!("{SCHEMA}\nINFO starting"), "line 2: it is not a Singer message"),
        (r#"{"type": "BATCH", "stream": "items", "manifest": []}"#, "sends its records as files"),
        (r#"{"type": "RECORD", "stream": "items"}"#, "the message has no record"),
    ] {
        site.write("messages", messages);
        site.night(2, "").exits(1).counts("").says(error);
    }
}

#[test]
fn a_tap_gets_since_in_its_configuration_which_is_removed_afterwards() {
    let site = tap("config = { start_date = '{{since}}', page = { size = 5 } }\n[incremental]\nfield = 'v'");
    site.replace("job.toml", "v = {}", "v = { type = 'datetime' }");
    site.write("program.sh", r#"echo "$1" > asked; cat "$2" >> asked; printf %s "$2" > file; cat messages"#);
    site.write(
        "messages",
        r#"{"type": "RECORD", "stream": "items", "record": {"id": 1, "v": "2024-03-01T12:00:00Z"}}"#,
    );
    site.night(1, "").exits(0).counts("created 1");
    site.write("messages", SCHEMA);
    site.night(2, "").exits(0).counts("");
    assert_eq!(site.read("asked"), "--config\n{\"start_date\":\"2024-03-01T11:45:00Z\",\"page\":{\"size\":5}}");
    assert!(!std::fs::exists(site.read("file")).unwrap());
}

#[test]
fn wrong_settings_are_named() {
    for (old, new, code, message) in [
        ("\"sh\", \"program.sh\"", "'sh program.sh'", 1, "Write each argument as a text of its own"),
        ("\"sh\", \"program.sh\"", "'./program.sh'", 1, "there is no such executable file"),
        ("\"program.sh\"", "'{{.Name}}'", 2, "write `{{{{` for `{{`"),
        ("run =", "protocol = 'singer'\nrun =", 2, "needs `stream`"),
        ("run =", "stream = 'items'\nrun =", 2, "needs `protocol = \"singer\"`"),
        ("format =", "#", 2, "a program's output has no name that tells its format"),
    ] {
        let site = site_with("", "");
        site.replace("job.toml", old, new);
        site.bydawn("check job.toml").exits(code).says(message);
    }
}
