use crate::job::{Job, assert_mistake};

const XML: &str = "[format]\nrecords = 'all/p'\n";
const LINES: &str = "[fields]\nid = {}\n[children.lines]\nkey = 'no'\n";
const LINE_FIELDS: &str = "fields = { no = {}, qty = { type = 'integer' } }\n";

fn lines(file_name: &str, settings: &str) -> Job {
    let format = if file_name.ends_with("xml") { XML } else { "" };
    Job::new(file_name, &format!("{format}{LINES}{settings}\n{LINE_FIELDS}"))
}

/// What becomes of an item with this member beside its key.
fn json_item(job: &Job, member: &str) -> String {
    job.read(&format!(r#"{{"id": 1, {member}}}"#)).remove(0)
}

#[test]
fn repeated_elements_are_children_and_none_is_an_empty_list() {
    let file = "<all><p><lines><no>a</no><qty>1</qty></lines><id>1</id><lines><no>b &amp; c</no></lines></p>\
                <p><id>2</id></p><p><id>3</id><lines xsi:nil='true'/></p><p><id>4</id><lines href='#id1'/></p></all>";
    assert_eq!(lines("a.xml", "").read(file), ["1 (a 1, b & c -)", "2 ()", "3 ()", "!lines unreadable"]);
    assert_eq!(lines("a.xml", "on_missing = 'keep'").read(file)[1..3], ["2 keep", "3 ()"]);
    assert_eq!(lines("a.xml", "on_missing = 'invalid'").read(file)[1], "!lines required");
}

#[test]
fn a_json_list_that_is_missing_is_kept_and_one_that_is_empty_is_not() {
    let job = lines("a.jsonl", "");
    for (member, expected) in [
        (r#""lines": [{"no": "a", "qty": 1}, {"no": "b"}]"#, "1 (a 1, b -)"),
        (r#""other": []"#, "1 keep"),
        (r#""lines": []"#, "1 ()"),
        (r#""lines": null"#, "1 ()"),
        (r#""lines": {"no": "a"}"#, "1 (a -)"),
        (r#""lines": {"results": [{"no": "a"}], "__count": "1"}"#, "1 (a -)"),
        (r#""lines": [7]"#, "!lines.no unreadable !lines.qty unreadable"),
        (r#""lines": [], "lines": []"#, "!lines unreadable"),
    ] {
        assert_eq!(json_item(&job, member), expected, "{member}");
    }
    assert_eq!(json_item(&lines("a.jsonl", "on_missing = 'empty'"), r#""other": 1"#), "1 ()");
}

#[test]
fn a_list_that_a_service_has_cut_is_never_taken_as_whole() {
    for (from, member) in [
        ("lines", r#""lines": [{"no": "a"}], "lines@odata.nextLink": "x""#),
        ("lines", r#""lines@nextLink": "x""#),
        ("lines", r#""lines": {"results": [{"no": "a"}], "__next": "x"}"#),
        ("lines.results", r#""lines": {"results": [{"no": "a"}], "__next": "x"}"#),
        ("lines", r#""lines": {"__deferred": {"uri": "x"}}"#),
        ("lines.results", r#""lines": {"__deferred": {"uri": "x"}}"#),
        ("lines.records", r#""lines": {"records": [{"no": "a"}], "nextRecordsUrl": "x"}"#),
        ("lines.items", r#""lines": {"items": [{"no": "a"}], "hasMore": true}"#),
        ("boxes.lines", r#""boxes": [{"lines": []}, {"lines": [], "lines@odata.nextLink": "x"}]"#),
    ] {
        assert_eq!(json_item(&lines("a.jsonl", &format!("from = '{from}'")), member), "!lines unreadable", "{member}");
        for kind in ["list = true", "type = 'json'"].into_iter().filter(|_| from == "lines") {
            let job = Job::new("a.jsonl", &format!("[fields]\nid = {{}}\nlines = {{ {kind} }}"));
            assert_eq!(json_item(&job, member), "!lines unreadable", "{kind}: {member}");
        }
    }
}

#[test]
fn grandchildren_reach_up_to_their_parent_and_their_item() {
    let job = "[fields]\nid = {}\n[children.bins]\nfrom = 'plants/bins'\nkey = ['plant', 'bin']\n\
               fields = { plant = '../code', bin = '.', item = '../../id' }";
    let xml = "<all><p><plants><bins>A</bins><bins>B</bins><code>n</code></plants><plants><code>e</code></plants>\
               <plants><bins>A</bins><code>s</code></plants><id>1</id></p></all>";
    let json =
        r#"{"plants": [{"bins": ["A", "B"], "code": "n"}, {"code": "e"}, {"bins": ["A"], "code": "s"}], "id": 1}"#;
    assert_eq!(Job::new("a.xml", &format!("{XML}{job}")).read(xml), ["1 (n A 1, n B 1, s A 1)"]);
    assert_eq!(Job::new("a.jsonl", job).read(json), ["1 (n A 1, n B 1, s A 1)"]);
}

#[test]
fn a_path_may_choose_among_the_children() {
    let xml = "<all><p><id>1</id><l k='x'><no>a</no></l><l k='y'><no>b</no></l></p></all>";
    assert_eq!(lines("a.xml", r#"from = "l[@k='y']""#).read(xml), ["1 (b -)"]);
    let job = lines("a.jsonl", r#"from = "l[k='y']""#);
    assert_eq!(json_item(&job, r#""l": [{"k": "x", "no": "a"}, {"k": "y", "no": "b"}]"#), "1 (b -)");
    assert_eq!(json_item(&job, r#""l": [{"k": "x", "no": "a"}]"#), "1 ()");
}

#[test]
fn the_members_of_an_object_can_be_children() {
    let job =
        "[fields]\nid = {}\n[children.names]\nfrom = 'names.*'\nkey = 'lang'\nfields = { lang = '$key', name = '.' }";
    assert_eq!(json_item(&Job::new("a.jsonl", job), r#""names": {"de": "Hut", "en": "hat"}"#), "1 (de Hut, en hat)");
}

#[test]
fn a_split_text_gives_the_same_children_in_every_format() {
    let job = |from| {
        format!(
            "[fields]\nid = {{}}\n[children.tags]\nfrom = '{from}'\nsplit = ','\nfields = {{ tag = '.', of = '../id' }}"
        )
    };
    let expected = ["1 (a 1 1, b 1 2)", "2 ()"];
    assert_eq!(Job::new("a.csv", &job("tags")).read("id,tags\n1,\"a, b,\"\n2,\n"), expected);
    assert_eq!(Job::new("a.json", &job("tags")).read(r#"[{"id":1,"tags":"a, b,"},{"id":2,"tags":""}]"#), expected);
    let xml = "<all><p t='a, b'><id>1</id><t>a</t><t>b,</t></p><p t=''><id>2</id><t/></p></all>";
    for from in ["t", "@t"] {
        assert_eq!(Job::new("a.xml", &format!("{XML}{}", job(from))).read(xml), expected);
    }
}

const PRICES: &str = "[fields]\nid = {}\n[children.prices]\ncolumns = 'price-{currency}'\nkey = 'currency'\n\
                      fields = { currency = '$currency', amount = { from = '.', type = 'decimal' }, unit = '../unit' }";

#[test]
fn each_filled_column_that_fits_the_pattern_is_a_child() {
    let expected = ["1 (EUR 1.50 kg, USD 2 kg)", "2 ()"];
    let job = Job::new("a.csv", PRICES);
    assert_eq!(job.read("id,Price-EUR,unit,old price-CHF,price-USD\n1,1.50,kg,9,2\n2, ,kg,9,\n"), expected);
    let json = r#"[{"id":1,"price-EUR":1.50,"price-USD":2,"unit":"kg"},{"id":2,"price-EUR":null}]"#;
    assert_eq!(Job::new("a.json", PRICES).read(json), expected);
    assert_eq!(job.message("id,unit,price-EUR,price-USD\n1,kg,1,dear\n").split(':').next(), Some(r#"currency "USD""#));
    let error = job.try_map("id,unit,prize-EUR\n1,kg,1\n").unwrap_err();
    assert!(error.contains("`price-{currency}` is missing"), "{error}");
}

#[test]
fn a_childs_problem_names_its_field_and_its_key() {
    let job = lines("a.jsonl", "");
    let file = r#"{"id": 1, "lines": [{"no": 10}, {"no": 770, "qty": "two"}]}"#;
    assert_eq!(job.read(file), ["!lines.qty not_integer"]);
    assert!(job.message(file).starts_with(r#"no "770": "two""#));
    assert!(job.message(r#"{"id": 1, "lines": [{"no": 10}, {"qty": 1}]}"#).starts_with("child 2: is required"));
    assert_eq!(json_item(&job, r#""lines": [{"no": "a"}, {"no": "A"}, {"no": " a"}]"#), "!lines.no duplicate_child");
}

#[test]
fn a_filter_leaves_out_a_child_with_its_problems_and_reads_the_item() {
    let job = "[fields]\nid = {}\nplant = {}\n[children.lines]\nfilter = 'plant == item.plant'\n\
               fields = { plant = {}, qty = { type = 'integer' }, label = { expr = \"id + '/' + plant\" } }";
    let member = r#""plant": "n", "lines": [{"plant": "s", "qty": "x"}, {"plant": "n", "qty": 2}]"#;
    assert_eq!(json_item(&Job::new("a.jsonl", job), member), "1 n (n 2 1/n 1)");
}

#[test]
fn what_is_removed_needs_only_its_key() {
    let job = format!(
        "remove_if = \"source.op == 'D'\"\n[fields]\nid = {{}}\nname = {{ required = true }}\n\
                       [children.lines]\nkey = 'no'\nremove_if = \"source.op == 'D'\"\n{LINE_FIELDS}"
    );
    let job = Job::new("a.jsonl", &job);
    assert!(job.intake.mapper.may_remove());
    let file = r#"{"id": 1, "op": "D", "lines": [{}]}
        {"op": "D"}
        {"id": 3, "name": "x", "lines": [{"no": "a", "op": "D", "qty": "?"}, {"no": "b"}]}
        {"id": 4, "name": "x", "lines": [{"op": "D"}]}"#;
    assert_eq!(job.read(file), ["removed 1 - keep", "!id required", "3 x (removed a ?, b -)", "!lines.no required"]);
}

#[test]
fn rows_are_children_and_say_which_of_the_head_they_leave_blank() {
    let job = "[fields]\nid = {}\nday = { type = 'date', required = true }\nkind = { value = 'x' }\n\
               year = { expr = 'string(day)' }\n[rules]\nfilter = 'day != null'\n\
               [children.lines]\nrows = true\nfields = { qty = { type = 'integer' } }";
    let mapped = Job::new("a.csv", job).try_map("id,day,qty\n1,2027-01-10,5\n1,,6\n1,2027-01-10,\n").unwrap();
    let found = mapped.iter().map(|it| (it.blank.clone(), it.filter_is_blank, it.problems.len()));
    assert_eq!(found.collect::<Vec<_>>(), [(vec![], false, 0), (vec![1, 3], true, 1), (vec![], false, 0)]);
    let valid = mapped.into_iter().map(|it| crate::job::show(&bydawn_core::mapper::Mapped { problems: vec![], ..it }));
    assert_eq!(valid.map(|it| it.split_once('(').unwrap().1.to_owned()).collect::<Vec<_>>(), ["5 -)", "6 -)", ")"]);
}

#[test]
fn an_item_past_a_limit_is_invalid_and_the_next_is_not() {
    let file = |count: usize| {
        let lines: Vec<_> = (0..count).map(|no| format!(r#"{{"no": {no}}}"#)).collect();
        format!("{{\"id\": 1, \"lines\": [{}]}}\n{{\"id\": 2, \"lines\": []}}", lines.join(","))
    };
    let usual = lines("a.jsonl", "");
    assert!(usual.try_map(&file(10_000)).unwrap()[0].problems.is_empty());
    assert_eq!(usual.read(&file(10_001)), ["!lines too_many_children", "2 ()"]);
    let limited = |limit| Job::new("a.jsonl", &format!("{limit}\n{LINES}{LINE_FIELDS}"));
    assert_eq!(limited("max_size = '1KB'").read(&file(500)), ["!lines item_too_large", "2 ()"]);
    assert_eq!(limited("max_children = 2").read(&file(3))[0], "!lines too_many_children");
    let split =
        Job::new("a.csv", "max_children = 2\n[fields]\nid = {}\n[children.t]\nsplit = ' '\nfields = { t = '.' }");
    assert_eq!(split.read("id,t\n1,a b\n2,a b c\n"), ["1 (a 1, b 2)", "!t too_many_children"]);
}

#[test]
fn settings_that_cannot_work_are_mistakes() {
    for (file_name, children, words) in [
        ("a.json", "key = 'nr'\nfields = { no = {} }", "`nr` is not one of the child's fields; did you mean `no`?"),
        ("a.json", "from = 'x'\nrows = true\nfields = { a = {} }", "children come from one of"),
        ("a.json", "unlisted = 'keep'\nfields = { a = {} }", "needs a `key`"),
        ("a.json", "fields = { position = {} }", "set `key`, or rename the field"),
        ("a.json", "key = 'a'\nfields = { a = { list = true } }", "cannot be a list"),
        ("a.json", "fields = { a = { expr = 'nme' } }", "did you mean `name`?"),
        ("a.jsonl", "fields = { a = '../../x' }", "nothing around their records"),
        ("a.csv", "fields = { a = '.' }", "set `split`"),
        ("a.csv", "split = ','\nfields = { a = 'name' }", "the row's column is `../name`"),
        ("a.csv", "columns = 'price'\nfields = { a = '.' }", "placeholders"),
        ("a.csv", "columns = 'p-{code}'\nfields = { a = '$cod' }", "did you mean `code`?"),
        ("a.csv", "rows = true\nfields = { a = '../name' }", "nothing around its rows"),
        ("a.csv", "rows = true\nfields = { a = { expr = 'name' } }", "later rows may leave empty"),
    ] {
        assert_mistake(file_name, &format!("[fields]\nid = {{}}\nname = {{}}\n[children.c]\n{children}"), words);
    }
}
