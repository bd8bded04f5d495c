//! REST as target and as source, against Django REST framework.

use std::process::Command;

use bydawn_testkit::Daemon;

use crate::site::Site;

const FIELDS: &str = "item.key = 'sku'\nfields = { sku = {}, name = {}, price.type = 'decimal' }";

/// The API's process, and its address.
fn start(site: &Site) -> (Daemon, String) {
    let mut python = Command::new(std::env::var("BYDAWN_TEST_PYTHON").unwrap_or("python3".into()));
    python.args(["-W", "ignore", "-c", include_str!("django_api.py")]);
    let port = || site.read("server.log").split_once('\n')?.0.parse::<u16>().ok();
    let daemon = Daemon::start(&mut python, &site.path(""), || port().is_some());
    (daemon, format!("http://127.0.0.1:{}", port().unwrap()))
}

#[test]
#[ignore = "needs Python with tests/requirements.txt, named by BYDAWN_TEST_PYTHON"]
fn records_are_created_by_post_updated_at_their_address_and_read_back_by_link() {
    let site = Site::empty();
    let (_api, url) = start(&site);
    let source = "source = { type = 'file', path = 'feed.csv' }";
    let write = "to = 'products/{{sku}}/'\nmethod = 'PATCH'\ncreate_at = 'products/'\n\
                 deactivate = { field = 'active', active = true, inactive = false, at_most = '100%' }";
    site.write(
        "job.toml",
        format!("{FIELDS}\n{source}\n[target]\ntype = 'http'\nurl = '{url}'\n[[target.write]]\n{write}"),
    );
    site.write("feed.csv", "sku,name,price\nA,Pump,10.50\nB,Hose,2\n");
    site.night(1, "").exits(0).counts("created 2");
    site.write("feed.csv", "sku,name,price\nA,Pump,11.25\nC,Valve,3\nD,Far too long a name,4\n");
    site.night(2, "").counts("created 1, updated 1, failed 1, deactivated 1");
    site.bydawn("errors job.toml --format csv").says("no more than 10 characters");

    let copy = Site::new(&format!(
        "item.key = 'sku'\nfields = {{ sku = {{}}, price = {{}}, active = {{}} }}\nformat.records = 'results'\n\
         target = {{ type = 'sql', url = 'sqlite:shop.db', write = [{{ to = 'copy', create = true }}] }}\n\
         [source]\ntype = 'http'\nurl = '{url}/products/'\npaging = {{ by = 'link', next = 'next', total = 'count' }}"
    ));
    copy.night(1, "").exits(0).counts("created 3");
    assert_eq!(
        copy.sql("SELECT sku, price, active FROM copy ORDER BY sku"),
        ["A|11.25|true", "B|2.00|false", "C|3.00|true"]
    );

    // This API numbers its records itself, so it would get one more for every write.
    site.replace("job.toml", "products/{{sku}}", "numbered/{{id}}");
    site.replace("job.toml", "item.key = 'sku'\nfields = {", "item.key = 'id'\nfields = { id.type = 'integer',");
    site.write("feed.csv", "id,sku,name,price\n70,E,Seal,5\n");
    site.night(3, "--state other").exits(1).says("created a record under another `id`");
}
