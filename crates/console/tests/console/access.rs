use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bydawn_console::{Options, StartRequest};

use crate::site::{Client, JOB, Site, TOKEN};

/// The password is `open sesame`. Hashed by Python's hashlib, in few rounds to be quick.
const HASH: &str = "pbkdf2-sha256.10.c2FsdHNhbHQ.LwhcGmplgO8rHFWC2HVpgcjHmpfzi2Ftrpfx-qtgQFk";

fn users(site: &Site, roles: &[&str]) {
    site.write("users", &roles.iter().map(|it| format!("{it}:{HASH}\r\n")).collect::<String>());
}

fn log_in(client: &Client, name: &str) -> Client {
    let reply = client.send("POST", "/login", &format!("name={name}&password=open+sesame")).is(303).has("HttpOnly");
    client.with(&format!("Cookie: other=1; {}", reply.between("set-cookie: ", ';')))
}

#[test]
fn an_outside_address_is_refused_without_a_login() {
    let site = Site::new();
    let options = Options { listen: ([0, 0, 0, 0], 0).into(), ..site.options() };
    assert!(bydawn_console::start(options, site).unwrap_err().message().contains("without a login"));
}

#[test]
fn a_wrong_users_file_is_refused_by_its_line() {
    let site = Site::new();
    users(&site, &["ops:operator", "boss:admin"]);
    assert!(bydawn_console::start(site.options(), site).unwrap_err().message().contains("line 2"));
}

#[test]
fn only_health_is_told_without_a_login() {
    let site = Site::new();
    users(&site, &["ops:operator"]);
    let client = site.serve();
    client.get("/health").is(200);
    client.get("/jobs/shop/errors.csv").is(303).has("location: /login?next=%2Fjobs%2Fshop%2Ferrors.csv");
    client.send("POST", "/jobs/shop/run", "").is(303).has("location: /login");
    let basic = |text: &str| client.with(&format!("Authorization: Basic {}", BASE64_STANDARD.encode(text)));
    for path in ["/metrics", "/api/jobs"] {
        client.get(path).is(401);
        basic("ops:wrong").get(path).is(401);
        basic("nobody:open sesame").get(path).is(401);
        basic("ops:open sesame").get(path).is(200).has("shop");
    }
    client.send("POST", "/login", "name=ops&password=open+sesame&next=//elsewhere.example").has("location: /\r");
    assert_eq!(*site.orders.lock(), []);
}

#[test]
fn a_viewer_cannot_act_and_an_operator_is_recorded() {
    let site = Site::new();
    users(&site, &["ops:operator", "shop:viewer"]);
    let client = site.serve();
    let (operator, viewer) = (log_in(&client, "ops"), log_in(&client, "shop"));
    viewer.get("/jobs/shop").is(200).lacks("Run now");
    for action in ["run", "retry", "stop", "approve", "plan"] {
        viewer.post(&format!("/jobs/shop/{action}"), "").is(403).has("Only an operator");
    }
    let viewers_token = format!("token={}", viewer.get("/").field("token"));
    operator.send("POST", "/jobs/shop/run", &viewers_token).is(403);
    operator.post("/jobs/shop/run", "").is(303);
    assert!(matches!(site.orders.lock()[..], [StartRequest::Run { .. }]));
    let deeds = viewer.get("/api/jobs/shop/activity").json();
    assert_eq!(
        (deeds.as_array().unwrap().len(), &deeds[0]["by"], &deeds[0]["action"]),
        (1, &"ops".into(), &"run".into())
    );
}

#[test]
fn a_session_ends_on_logging_out_or_when_its_user_is_removed() {
    let site = Site::new();
    users(&site, &["ops:operator", "shop:viewer"]);
    let client = site.serve();
    let (operator, viewer) = (log_in(&client, "ops"), log_in(&client, "shop"));
    operator.post("/logout", "").is(303);
    operator.get("/").is(303);
    viewer.get("/").is(200);
    users(&site, &["ops:operator"]);
    viewer.get("/").is(303);
}

#[test]
fn five_wrong_passwords_lock_the_name() {
    let site = Site::new();
    users(&site, &["ops:operator"]);
    let client = site.serve();
    for _ in 0..5 {
        client.send("POST", "/login", "name=ops&password=wrong").is(401);
    }
    client.send("POST", "/login", "name=ops&password=open+sesame").is(429);
}

#[test]
fn another_site_can_neither_read_nor_act() {
    let site = Site::new();
    let mut client = site.serve();
    client.send("POST", "/jobs/shop/run", "").is(403);
    client.with("Origin: https://elsewhere.example").post("/jobs/shop/run", "").is(403);
    client.with("Sec-Fetch-Site: same-site").post("/jobs/shop/run", "").is(403);
    client.get("/jobs/shop/run").is(405);
    assert_eq!(*site.orders.lock(), []);
    for (host, status) in
        [("elsewhere.example", 403), ("sync.example:8443", 200), ("localhost:1", 200), ("[::1]:1", 200)]
    {
        client.host = host.into();
        client.get("/api/jobs").is(status);
    }
}

#[test]
fn without_users_only_health_and_metrics_are_told_without_the_token() {
    let site = Site::new();
    site.night(1, "a,1\nb,confidential");
    let stranger = site.serve_to_stranger();
    stranger.get("/health").is(200);
    stranger.get("/metrics").is(200).lacks("confidential");
    stranger.get("/login").is(200).has(r#"name="token""#);
    for wrong in ["", &TOKEN[1..], &format!("{TOKEN}x")] {
        let guesser = stranger.with(&format!("Authorization: Bearer {wrong}"));
        guesser.get("/api/jobs/shop/errors").is(401).has("Bearer realm");
        guesser.get("/jobs/shop/errors").is(303).lacks("confidential");
        guesser.get(&format!("/login?token={wrong}")).is(401).lacks("set-cookie");
        guesser.send("POST", "/jobs/shop/run", "").is(303).has("location: /login");
    }
    assert!(site.orders.lock().is_empty());

    let program = stranger.with(&format!("Authorization: Bearer {TOKEN}"));
    program.get("/api/jobs/shop/errors").is(200).has("confidential");
    program.send("POST", "/jobs/shop/run", "").is(303);
    assert_eq!(site.orders.lock().len(), 1);
    stranger.send("POST", "/login", &format!("token={TOKEN}")).is(303).has("HttpOnly");
}

#[test]
fn every_reply_has_the_safety_headers_and_a_form_has_a_limit() {
    let client = Site::new().serve();
    for (path, status) in [("/", 200), ("/health", 200), ("/api/nothing", 404), ("/nothing", 404), ("/jobs/shop/", 308)]
    {
        let reply = client.get(path).is(status).has("content-security-policy: default-src 'none'");
        reply.has("x-content-type-options: nosniff").has("referrer-policy: same-origin").has("cache-control: no-store");
    }
    client.send("PUT", "/jobs/shop", "").is(405);
    client.send("POST", "/jobs/shop/note", &"x".repeat((64 << 10) + 1)).is(413);
}

#[test]
fn a_note_that_is_sent_after_the_login_has_lapsed_is_kept_until_it_is_saved() {
    let site = Site::new();
    users(&site, &["shop:viewer"]);
    site.night(1, "a,x");
    let stranger = site.serve();
    let earlier = log_in(&stranger, "shop").get("/jobs/shop/errors");
    let typed = format!("found_by=1&entry={}&note=Asked+%3Cthem%3E", earlier.field("entry"));
    let form = format!("token={}&{typed}", earlier.field("token"));
    let login = stranger.send("POST", "/jobs/shop/note", &form).is(401).has("What you wrote is kept");
    assert_eq!(login.field("kept.note"), "Asked &lt;them&gt;");

    let kept = format!("kept={}&kept.{}", login.field("kept"), typed.replace('&', "&kept."));
    stranger.send("POST", "/login", &format!("name=shop&password=wrong&{kept}")).is(401).has("Asked &lt;them&gt;");
    let again = stranger.send("POST", "/login", &format!("name=shop&password=open+sesame&{kept}")).is(200);
    let browser = stranger.with(&format!("Cookie: {}", again.between("set-cookie: ", ';')));
    browser.send("POST", "/jobs/shop/note", &form).is(403).has("Not saved yet").has("Asked &lt;them&gt;");
    browser.get("/jobs/shop/errors").lacks("Asked");
    browser.send("POST", "/jobs/shop/note", &format!("token={}&{typed}", again.field("token"))).is(303);
    browser.get("/jobs/shop/errors").has("Asked &lt;them&gt;");
}

#[test]
fn only_an_editor_corrects_and_dismisses_and_only_an_operator_undoes() {
    let site = Site::new();
    users(&site, &["ann:editor", "bob:viewer"]);
    site.night(1, "a,x\nb,1");
    let client = site.serve();
    let (editor, viewer) = (log_in(&client, "ann"), log_in(&client, "bob"));
    viewer.get("/jobs/shop/errors").lacks("Correct price").lacks("Dismiss<");
    for action in ["correct", "dismiss", "reopen", "corrections/remove"] {
        viewer.post(&format!("/jobs/shop/{action}"), "key=a&reason=r").is(403).has("Only an editor");
    }
    viewer.upload("filled.csv", "key,corrected price\na,1\n").is(403).has("Only an editor");
    editor.get("/jobs/shop/errors").has("Correct price").lacks("Run now");
    editor.post("/jobs/shop/runs/1/undo", "").is(403).has("Only an operator");
    editor.post("/jobs/shop/correct", "key=a&column=price&value=1&reason=r").is(303);
    let trail = viewer.get("/api/jobs/shop/activity").json();
    assert_eq!((trail.as_array().unwrap().len(), &trail[0]["by"]), (1, &"ann".into()));
}

#[test]
fn a_user_who_is_limited_to_some_jobs_sees_nothing_of_the_others() {
    let site = Site::new();
    site.write("prices.toml", JOB);
    site.write("users", &format!("ann:operator:{HASH}:prices\n"));
    site.night(1, "a,x");
    let ann = log_in(&site.serve(), "ann");
    for path in ["/", "/api/jobs", "/metrics"] {
        ann.get(path).is(200).has("prices").lacks("shop");
    }
    for path in ["/jobs/shop", "/jobs/shop/errors.xlsx", "/jobs/shop/runs/1/changes", "/api/jobs/shop/errors"] {
        ann.get(path).is(404);
    }
    ann.post("/jobs/shop/run", "").is(404);
    ann.post("/jobs/prices/run", "").is(303);
}

#[test]
fn two_people_who_edit_one_entry_lose_nothing_of_each_other() {
    let site = Site::new();
    users(&site, &["ann:viewer", "bob:viewer"]);
    site.night(1, "a,x");
    let client = site.serve();
    let (ann, bob) = (log_in(&client, "ann"), log_in(&client, "bob"));
    let opened =
        format!("found_by=1&entry={}&key=a&old_assignee=&old_note=", ann.get("/jobs/shop/errors").field("entry"));
    ann.post("/jobs/shop/note", &format!("{opened}&assignee=&note=Asked")).is(303);
    bob.post("/jobs/shop/note", &format!("{opened}&assignee=Pricing&note=")).is(303);
    bob.post("/jobs/shop/note", &format!("{opened}&assignee=&note=Phoned")).is(422).has("Asked (ann)\nPhoned");
    let page = ann.get("/jobs/shop/errors").has("Owner: Pricing").has("Assigned by bob");
    page.has(r#"Asked</p><p class="hint">ann, "#);
}
