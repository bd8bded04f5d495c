//! Records that an API answers with a 500 hold up no others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bydawn_testkit::http::{Reply, Server};

use crate::one_table::{feed, rows};
use crate::site::{Site, night};

/// 400 records, of which every fourth gets a 500 for as long as the flag is set.
fn site_with_faults(retry: &str) -> (Site, Server, Arc<AtomicBool>) {
    let is_broken = Arc::new(AtomicBool::new(true));
    let flag = is_broken.clone();
    let api = Server::start(move |request| {
        let id: usize = request.path()[1..].parse().unwrap();
        Reply::status(if id.is_multiple_of(4) && flag.load(Relaxed) { 500 } else { 200 })
    });
    let site = Site::new(&format!(
        "item = {{ key = 'id' }}\nfields = {{ id = {{}}, v = {{}} }}\nsource = {{ type = 'file', path = 'feed.csv' }}\n\
         target = {{ type = 'http', url = '{}', retry = {{ {retry} }}, write = [{{ to = '{{{{id}}}}' }}] }}\n",
        api.url("/")
    ));
    site.write("feed.csv", feed(&rows(0..400, "x")));
    (site, api, is_broken)
}

#[test]
fn they_get_all_their_tries_after_the_others_have_had_their_first() {
    let (site, api, _) = site_with_faults("attempts = 3, backoff = '0s'");
    site.night(1, "").counts("created 300, failed 100");
    let ids: Vec<usize> = api.requests().iter().map(|request| request.path()[1..].parse().unwrap()).collect();
    assert_eq!(ids.len(), 600);
    assert!(ids[400..].iter().all(|id| id.is_multiple_of(4)));
}

#[test]
fn a_stopped_run_counts_what_landed_and_its_resume_counts_nothing_twice() {
    let (site, api, is_broken) = site_with_faults("backoff = '1h'");
    let mut running = site.start(&night(1, "")).until(|| api.requests().len() == 400);
    running.signal("TERM");
    running.finish().exits(4).counts("created 300");

    is_broken.store(false, Relaxed);
    site.night(1, "").exits(0).counts("created 400");
    assert_eq!(api.requests().len(), 500);
}
