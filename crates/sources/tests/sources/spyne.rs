//! The SOAP client against a server that we did not write.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use bydawn_core::ErrorKind::{Lasting, Passing};

use super::resume::resumes_after_every_part;
use super::support::{Job, assert_fails};

const SERVICE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sources/spyne_service.py");
const REQUEST: &str = r#"<get_products xmlns="urn:example:products">
<plant>{{plant}}</plant><page>{{page}}</page><size>{{page_size}}</size></get_products>"#;

fn job(port: &str, version: &str, plant: &str, password: &str) -> Job {
    let mut job = Job::new(format!(
        "type = 'soap'\nurl = 'http://127.0.0.1:{port}'\nversion = '{version}'\naction = 'get_products'\n\
         request = 'r.xml'\nvalues = {{ plant = '{plant}' }}\nws_security = {{ user = 'me', password = '{password}' }}\n\
         paging = {{ by = 'page', size = 3, total = 'TotalCount' }}"
    ));
    job.write("r.xml", REQUEST);
    (job.records, job.key) = (Some("Products/Product"), "MaterialNumber");
    job
}

#[test]
#[ignore = "needs Python with tests/requirements.txt, named by BYDAWN_TEST_PYTHON"]
fn spyne_understands_our_requests_and_we_its_faults() {
    let python = std::env::var("BYDAWN_TEST_PYTHON").unwrap_or("python3".into());
    for version in ["1.1", "1.2"] {
        let mut command = Command::new(&python);
        command.args([SERVICE, version]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = command.spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().expect("spyne starts").unwrap();

        let sound = job(&port, version, "R&D <1>", "p<ss&word");
        resumes_after_every_part(&sound, "M-1 M-2 M-3 M-4 M-5 M-6 M-7", 3);
        assert_fails(job(&port, version, "other", "p<ss&word").read(), Passing, "Plant is locked");
        assert_fails(job(&port, version, "other", "wrong").read(), Lasting, "Wrong password");
        // spyne crashes when it writes a schema error as a 1.2 fault.
        if version == "1.1" {
            sound.write("r.xml", REQUEST.replace("size>", "length>"));
            assert_fails(sound.read(), Lasting, "Client.SchemaValidationError");
        }
        server.wait().unwrap();
    }
}
