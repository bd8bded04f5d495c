//! Understanding, finding, correcting and closing errors.

use std::sync::Arc;

use crate::morning::keys;
use crate::site::{Client, JOB, Site};

const HEADER: &str = "#MATNR,MAKTX,PREIS,LAND";

/// Its source has names of its own for the fields.
fn products(lines: &str) -> (Arc<Site>, Client) {
    let site = Site::new();
    let fields = r#"sku = { from = "MATNR", strip_zeros = true }, name = "MAKTX",
        price = { from = "PREIS", type = "decimal" }, country = { from = "LAND", pattern = "[A-Z]{2}" }"#;
    let job = JOB.replace(r#"sku = {}, price = { type = "decimal" }"#, &fields.replace('\n', ""));
    site.write("shop.toml", &job.replace(r#"["sku"]"#, r#"["sku"], label = "name""#));
    site.night(1, &format!("{HEADER}\n{lines}"));
    let client = site.serve();
    (site, client)
}

fn delivered(client: &Client) -> Vec<String> {
    client.get("/jobs/shop/rows.csv").is(200).body().lines().skip(1).map(str::to_owned).collect()
}

#[test]
fn an_error_is_told_by_label_and_column_in_plain_words() {
    let (_site, client) = products("0017,Ball valve,1.50,Canada\n18,Pump,2,DE");
    let page = client.get("/jobs/shop/errors").has("<bdi>Ball valve</bdi>").has("LAND: not in the expected form");
    let page = page.has("&quot;Canada&quot; does not have the expected form").has("<td>PREIS</td>");
    page.lacks("`").lacks("country:");
    client.get("/jobs/shop/explain?key=000017").has("Ball valve").has("<b>LAND: </b>").lacks("`");
}

#[test]
fn a_record_with_two_faults_is_under_each_kind() {
    let (_site, client) = products("1,Both,ask,Canada\n2,Price,ask,DE\n3,Land,1,Peru\n4,Sound,1,DE");
    let page = client.get("/jobs/shop/errors").has("<h2>3 records</h2>");
    page.has("PREIS: not a number</span><b>2</b>").has("LAND: not in the expected form</span><b>2</b>");
    client.get("/jobs/shop/errors.csv?code=not_decimal&field=price").has("Both").has("Price").lacks("Peru");
    client.get("/jobs/shop/errors.csv?code=pattern&field=country").has("Both").has("Peru").lacks("Price");
}

#[test]
fn a_value_is_checked_at_once_and_delivered_by_the_next_run() {
    let lines = "1,Valve,ask,DE\n2,Pump,2,DE";
    let (site, client) = products(lines);
    let correct = |rest: &str| client.post("/jobs/shop/correct", &format!("key=1&column=PREIS&was=ask&{rest}"));
    let refused = correct("value=dear&reason=List").is(422).has("PREIS: &quot;dear&quot; is not a");
    assert_eq!([refused.field("value"), refused.field("reason")], ["dear", "List"]);
    correct("value=&reason=List").is(422).has("Type the right value");
    correct("value=12.50&reason=+").is(422).has("Give a reason");
    client.get("/jobs/shop/corrections").has("No corrections");

    correct("value=12.50&reason=List").is(303);
    client.get("/jobs/shop/errors").has("The next run applies 1 new correction.").has("Corrected by local user");
    site.night(2, &format!("{HEADER}\n{lines}"));
    assert!(delivered(&client)[0].starts_with("1,Valve,12.50,DE"));
    client.get("/jobs/shop/errors").has("Nothing here").lacks("The next run applies");
    client.get("/jobs/shop/runs/2").has("1 record corrected");
    client.get("/jobs/shop/explain?key=1").has("Corrected by local user");
    client.get("/jobs/shop/activity").has("Corrected PREIS of 1");

    let id = format!("id={}", client.get("/jobs/shop/corrections").field("id"));
    client.post("/jobs/shop/corrections/remove", &id).is(303);
    site.night(3, &format!("{HEADER}\n{lines}"));
    assert_eq!(keys(&client, ""), ["1"]);
}

#[test]
fn one_bad_value_is_corrected_everywhere() {
    let lines = "1,Valve,1,Canada\n2,Pump,2,Canada\n3,Pipe,3,Peru";
    let (site, client) = products(lines);
    client.post("/jobs/shop/correct", "key=1&column=LAND&was=Canada&value=CA&everywhere=on&reason=Code").is(303);
    let page = client.get("/jobs/shop/errors").has("It mends that value in 2 records");
    assert_eq!(page.0.matches("Corrected by").count(), 2);
    site.night(2, &format!("{HEADER}\n{lines}\n4,Tap,4,Canada"));
    assert_eq!(keys(&client, ""), ["3"]);
    assert_eq!(delivered(&client).iter().filter(|row| row.contains(",CA")).count(), 3);
}

#[test]
fn a_filled_in_export_is_taken_whole_or_not_at_all() {
    let (_site, client) = products("1,Valve,ask,DE\n2,Pump,ask,DE\n3,Pipe,3,DE");
    client.get("/jobs/shop/errors.csv").has(",PREIS,corrected PREIS,");
    let file = |second: &str| format!("key,PREIS,corrected PREIS\n1,ask,1.10\n2,ask,{second}\n");
    client.upload("filled.csv", &file("dear")).is(422).has("2: PREIS");
    client.upload("filled.pdf", &file("2.20")).is(422).has(".csv or .xlsx");
    client.upload("filled.xlsx", "no workbook").is(422);
    client.get("/jobs/shop/corrections").has("No corrections");
    client.upload("filled.csv", &file("2.20")).is(303);
    client.get("/jobs/shop/corrections").has("Took 2 corrections from filled.csv");
    assert_eq!(client.get("/api/jobs/shop/corrections").json()[1]["value"], "2.20");
}

#[test]
fn a_dismissed_error_leaves_the_list_and_can_be_opened_again() {
    let (_site, client) = products("1,Valve,ask,DE\n2,Pump,2,DE");
    client.post("/jobs/shop/dismiss", "key=1&reason=").is(400);
    for _ in 0..2 {
        client.post("/jobs/shop/dismiss", "key=1&reason=Discontinued").is(303);
    }
    client.get("/").has("Complete, with nothing to mend");
    client.get("/jobs/shop/errors?list=dismissed").has("Valve").has("Discontinued").has("Dismissed by local user");
    client.post("/jobs/shop/reopen", "key=1").is(303);
    assert_eq!(keys(&client, ""), ["1"]);
    assert_eq!(client.get("/api/jobs/shop/activity").json().as_array().unwrap().len(), 2);
}

#[test]
fn many_are_assigned_at_once() {
    let (_site, client) = products("1,Valve,ask,DE\n2,Pump,ask,DE\n3,Pipe,3,Peru\n4,Tap,4,Chile");
    client.post("/jobs/shop/assign", "assignee=Sales&all=1&code=pattern&field=country").is(303).has("code=pattern");
    let page = client.get("/jobs/shop/errors").has("Assigned 2 records to Sales");
    client.post("/jobs/shop/assign", &format!("assignee=Pricing&ticked={}", page.field("ticked"))).is(303);
    client.post("/jobs/shop/assign", "assignee=Nobody").is(303);
    client.get("/jobs/shop/errors").has("Nothing was assigned");
    assert_eq!(keys(&client, "owner=Sales"), ["3", "4"]);
    assert_eq!(keys(&client, "owner=Pricing"), ["1"]);
}

#[test]
fn a_search_finds_any_case_padded_numbers_and_other_lists_and_keeps_its_kind() {
    let (site, client) = products("MOTORÖL-5,Oil,ask,DE\n42,Öler,1,Peru\nGEAR-7,Gear,ask,DE\n9,Sound,1,DE");
    site.night(2, &format!("{HEADER}\nMOTORÖL-5,Oil,ask,DE\n42,Öler,1,Peru\nGEAR-7,Gear,7,DE\n9,Sound,1,DE"));
    assert_eq!(keys(&client, "q=%C3%B6l"), ["MOTORÖL-5", "42"]);
    assert_eq!(keys(&client, "q=000000000000000042"), ["42"]);
    client.get("/jobs/shop/errors?q=ear-").has("explain?key=GEAR-7").has("Mended");
    let of_kind = client.get("/jobs/shop/errors?code=pattern&field=country");
    assert_eq!(
        of_kind.0.split_once(r#"role="search""#).unwrap().1.split("</form>").next().unwrap().matches("pattern").count(),
        1
    );
    client.get("/jobs/shop/errors?code=pattern&field=country&q=motor").has("Search all types");

    let site = Site::new();
    let feed = |price: &str| (0..60).map(|n| format!("P{n},{price}\n")).collect::<String>();
    site.night(1, &feed("9.50"));
    site.night(2, &feed(""));
    site.serve().get("/jobs/shop/errors?q=p59").has("explain?key=P59").has(r#"<span class="tag">Held back"#);
}

#[test]
fn keys_with_outer_spaces_or_a_bar_link_to_their_own_story() {
    let site = Site::new();
    site.write("shop.toml", &JOB.replace("sku = {}", "sku = { trim = false }"));
    site.night(1, "a,1\n\" a \",spaced\na|b,barred");
    let client = site.serve();
    client.get("/jobs/shop/errors").has("explain?key=%20a%20\"").has("explain?key=a%7Cb\"");
    client.get("/jobs/shop/explain?key=%20a%20").has("spaced").lacks("As delivered");
    client.get("/jobs/shop/explain?key=a%7Cb").has("barred").lacks("As delivered");
    client.get("/jobs/shop/explain?key=a%20").has("As delivered");
}

#[test]
fn in_a_feed_of_changes_a_mended_date_closes_its_error_and_an_unmended_one_escalates() {
    let site = Site::new();
    let job = JOB.replace(r#"["sku"]"#, r#"["sku"], feed = "changes", effective_from = "day""#);
    site.write("shop.toml", &job.replace("sku = {}", r#"sku = {}, day = { type = "date" }"#));
    site.night(1, "#sku,price,day\na,1,soon\nb,1,later\nc,1,2027-01-01");
    site.night(2, "#sku,price,day\na,1,2027-01-02");
    site.night(3, "#sku,price,day\nc,2,2027-01-03");
    let client = site.serve();
    assert_eq!(keys(&client, ""), ["b"]);
    client.get("/jobs/shop/errors").has("3 nights running").has(">Escalated<");
}

#[test]
fn a_runs_changes_are_listed_by_kind_and_downloaded() {
    let site = Site::new();
    let sound: String = (0..60).map(|n| format!("P{n},1\n")).collect();
    site.night(1, &format!("{sound}a,1.50\nb,1"));
    site.night(2, &format!("{sound}a,1.75\nc,1"));
    let client = site.serve();
    client.get("/jobs/shop/runs/2").has("See what it changed");
    let page = client.get("/jobs/shop/runs/2/changes").has("changed: 3 rows").has("1.50").has("1.75");
    page.has("Updated 1").has("Added 1").has("Deactivated 1");
    client.get("/jobs/shop/runs/2/changes?action=deactivate").has("explain?key=b").lacks("explain?key=a");
    client.get("/jobs/shop/runs/2/changes.csv").has("a,products,update,price,1.50,1.75");
    client.get("/jobs/shop/runs/2/changes.xlsx").has("spreadsheetml").has("xl/workbook.xml");
    assert_eq!(client.get("/jobs/shop/runs/1/changes?page=2").0.matches("<article").count(), 12);
}

#[test]
fn each_childs_value_has_a_form_of_its_own() {
    let site = Site::new();
    let job = r#"
        item = { key = ["sku"] }
        source = { type = "file", path = "feed.csv" }
        fields = { sku = {} }
        children.lines = { rows = true, key = ["pos"], fields = { pos = {}, qty = { from = "QTY", type = "integer" } } }
        [target]
        type = "sql"
        url = "sqlite:shop.db"
        write = [{ to = "orders", create = true }, { to = "lines", each = "lines", create = true }]
    "#;
    site.write("shop.toml", job);
    let feed = "#sku,pos,QTY\na,1,many\na,2,few\nb,1,3";
    site.night(1, feed);
    let client = site.serve();
    client.get("/jobs/shop/errors").has("Correct QTY “many”").has("Correct QTY “few”");
    for (was, value) in [("few", 2), ("many", 90)] {
        client.post("/jobs/shop/correct", &format!("key=a&column=QTY&was={was}&value={value}&reason=Asked")).is(303);
    }
    site.night(2, feed);
    client.get("/jobs/shop/rows.csv").has(",1,90").has(",2,2");
}

#[test]
fn the_form_for_a_missing_value_is_refused_once_the_source_has_sent_one() {
    let site = Site::new();
    let fields = r#"sku = {}, name = { required = true }, price = { type = "decimal" }"#;
    let job = JOB.replace(r#"sku = {}, price = { type = "decimal" }"#, fields);
    site.write("shop.toml", &format!("format = {{ type = 'jsonl' }}{job}"));
    let feed = |valve: &str| format!("#{valve}\n{}", r#"{"sku": "2", "price": "2", "name": "Pump"}"#);
    site.night(1, &feed(r#"{"sku": "1", "price": "1"}"#));
    let client = site.serve();
    assert_eq!(client.get("/jobs/shop/errors").field("was"), "");
    site.night(2, &feed(r#"{"sku": "1", "price": "1", "name": "Valve"}"#));
    client.post("/jobs/shop/correct", "key=1&column=name&was=&value=Guess&reason=Late").is(422).has("Valve");
}
