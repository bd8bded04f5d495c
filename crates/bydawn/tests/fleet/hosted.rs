//! Temporal as a host offers it: behind TLS, with an API key or a client certificate. nginx stands in for the host's gateway.

use std::net::TcpStream;
use std::process::Command;

use bydawn_testkit::http::Authority;
use bydawn_testkit::{Daemon, free_ports};

use crate::fleet::{Fleet, small_job, stop, tonight, within};
use crate::site::Site;

const KEY: &str = "t3mporal-api-key";

#[test]
#[ignore = "needs PostgreSQL, Temporal and nginx"]
fn a_worker_checks_the_servers_certificate_and_shows_its_key_or_its_own() {
    let (fleet, gateway, authority, [port]) = (Fleet::start(), Site::empty(), Authority::new("host"), free_ports());
    let (certificate, private_key) = authority.issue_pem("localhost");
    gateway.write("server.pem", certificate + &private_key);
    gateway.write("ca.pem", authority.pem());
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;"));
    let settings = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {} server {{
           listen 127.0.0.1:{port} ssl http2; ssl_certificate server.pem; ssl_certificate_key server.pem;
           ssl_client_certificate ca.pem; ssl_verify_client optional;
           location / {{
             set $proof $http_authorization$ssl_client_verify;
             if ($proof !~ '^(Bearer {KEY}NONE|SUCCESS)$') {{ return 401; }}
             grpc_read_timeout 120s; grpc_pass grpc://{}; }} }} }}",
        folders.concat(),
        fleet.temporal.address()
    );
    gateway.write("nginx.conf", settings);
    let mut nginx = Command::new("/usr/sbin/nginx");
    nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(gateway.path(""));
    let _nginx = Daemon::start(&mut nginx, &gateway.path(""), || TcpStream::connect(("127.0.0.1", port)).is_ok());

    let site = fleet.site().env("TEMPORAL_ADDRESS", &format!("localhost:{port}"));
    site.write("job.toml", small_job("job", &tonight()));
    site.write("ca.pem", authority.pem());
    let worker = |variables: String| {
        site.write("temporal.env", variables);
        site.start("worker . --env-file temporal.env")
    };
    let trust = "TEMPORAL_TLS_SERVER_CA_CERT_PATH=ca.pem";
    worker(format!("TEMPORAL_API_KEY={KEY}")).finish().exits(1).says("certificate");
    let refused = worker(format!("{trust}\nTEMPORAL_API_KEY=not-{KEY}")).finish().exits(1).says("TEMPORAL_API_KEY");
    let keyed = worker(format!("{trust}\nTEMPORAL_API_KEY={KEY}"));
    within(60, || fleet.complete_runs("job") == 1);
    assert!(!format!("{refused}{}", stop(keyed).says("https://localhost")).contains(KEY));

    let (certificate, private_key) = authority.issue_pem("worker");
    site.write("worker.pem", certificate + &private_key);
    site.write("other.toml", small_job("other", &tonight()));
    let own = "TEMPORAL_TLS_CLIENT_CERT_PATH=worker.pem\nTEMPORAL_TLS_CLIENT_KEY_PATH=worker.pem";
    let certified = worker(format!("{trust}\n{own}"));
    within(60, || fleet.complete_runs("other") == 1);
    stop(certified);
}
