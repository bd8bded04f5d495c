use super::support::Job;

/// Where the mistakes are.
fn mistakes(source: &str, request: &str) -> Vec<String> {
    let job = Job::new(source);
    job.write("r.xml", request);
    let mistakes = job.load().err().unwrap();
    assert!(!format!("{mistakes:?}").contains("s3cret"));
    mistakes.found().iter().map(|mistake| mistake.path.join(".")).collect()
}

#[test]
fn all_mistakes_of_a_file_source_are_found_at_once() {
    let ready = "ready = { marker = '*.done', poll = '0s', stable_for = '1h' }";
    let sftp =
        "url = 'sftp://me:s3cret@127.0.0.1/p.csv'\nfingerprint = 'x'\nauth = { type = 'password', password = '' }";
    let found = mistakes(&format!("type = 'sftp'\n{sftp}\n{ready}"), "");
    assert_eq!(found, ["fingerprint", "url", "ready.marker", "ready.poll", "ready.stable_for"]);
    assert_eq!(mistakes("type = 'file'\npath = '{{date}}.csv'", ""), ["path"]);
}

#[test]
fn all_mistakes_of_a_web_source_are_found_at_once() {
    let source = "type = 'soap'\nurl = 'https://me:s3cret@127.0.0.1'\nrequest = 'r.xml'\nca = 'absent'\n\
                  paging = { by = 'page', next = 'n' }";
    assert_eq!(mistakes(source, "<a><b>"), ["request", "paging.size", "paging.next", "url", "ca"]);
    let odata = "type = 'odata'\nurl = 'http://127.0.0.1'\nversion = 3\npage_size = 5\nfilter = '{{day}}'";
    assert_eq!(mistakes(odata, ""), ["version", "page_size", "filter"]);
}

#[test]
fn paging_and_placeholders_must_agree() {
    let soap = "type = 'soap'\nurl = 'http://127.0.0.1'\nrequest = 'r.xml'\n";
    assert_eq!(mistakes(&format!("{soap}paging = {{ by = 'page', size = 9 }}"), "<a>1</a>"), ["paging.by"]);
    assert_eq!(mistakes(soap, "<a>{{page}}</a>"), ["request"]);
}
