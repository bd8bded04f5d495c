use serde_json::json;

use crate::support::{Job, load, utf16};

fn job(paths: &[&str]) -> Job {
    Job::new("page.XML", json!({ "records": "List/P" }), paths)
}

fn list(records: &str) -> String {
    format!("<List>{records}</List>")
}

#[test]
fn names_match_whatever_their_namespace() {
    let page =
        r#"<s:E xmlns:s="s"><P/><n:List xmlns:n="n"><n:P n:code="7"><A x='1'><n:B>b</n:B></A ></n:P></n:List></s:E>"#;
    let records = job(&["@code", "A/B", "A/@x", "B", "A", "A/@y"]).read(page);
    assert_eq!(records.len(), 1);
    assert_eq!(records[0].values, ["7", "b", "1", "(missing)", "!the element holds", "(missing)"]);
    assert!(records[0].original.starts_with("<n:P ") && records[0].original.ends_with("</n:P>"));
    assert_eq!(records[0].line, None);
}

#[test]
fn a_repeated_element_must_be_chosen() {
    let record = "<P><D l='DE'>de</D><D l='EN'>en</D><T><X>de</X><L>DE</L></T><T><X>en</X><L> EN </L></T></P>";
    let job = job(&["D[@l='EN']", "T[L = \"EN\"]/X", "D[1]", "T[2]/L", "D[@l='EN'][1]", "D[@l='FR']", "D", "D/@l"]);
    let row = "en|en|de| EN |en|(missing)|!several elements match;|!several elements match;";
    assert_eq!(job.rows(list(&record.repeat(2))), [row, row]);
}

#[test]
fn a_name_nested_in_itself_is_a_child() {
    let job = Job::new("a.xml", json!({ "records": "P" }), &["I", "P/I", "P/P/I"]);
    assert_eq!(job.rows(list("<P><P><I>2</I><P><I>3</I></P></P><I>1</I></P>")), ["1|2|3"]);
}

#[test]
fn nil_is_known_by_its_namespace() {
    let page = r#"<List xmlns:i="http://www.w3.org/2001/XMLSchema-instance" xmlns:xsi="other">
        <P><A i:nil="true"/></P><P><A xsi:nil="true"/></P><P><A i:nil="false"></A></P><P/><P><A i:nil="1">x</A></P>
        <P xmlns:z="http://www.w3.org/2001/XMLSchema-instance"><A z:nil="1"> </A></P></List>"#;
    assert_eq!(job(&["A"]).rows(page), ["(null)", "", "", "(missing)", "!the element is", "(null)"]);
}

#[test]
fn text_is_unescaped_and_its_line_ends_are_normalised() {
    let page =
        list("<P a='x\r\ny&#10;&lt;'><A>&amp;&#233;&#xE9;<!-- </P> --><![CDATA[<b>&amp;\r\n]]>\r\n\r&#13;</A></P>");
    assert_eq!(job(&["A", "@a"]).rows(page), ["&éé<b>&amp;\n\n\n\r|x y\n<"]);
    assert_eq!(job(&["A"]).rows(list("<P><A>\r\r&#233;</A></P>")), ["\n\né"]);
}

#[test]
fn of_two_faults_the_first_is_named() {
    job(&["A"]).fails(b"<List><P><A></B>Gr\xf6\xdfe</P></List>", "expected `</A>`");
    job(&["A"]).fails(b"<List><P><A>Gr\xf6\xdfe</B></P></List>", "the text is not UTF-8");
}

#[test]
fn badly_escaped_text_costs_one_record() {
    for bad in ["R&D", "&nbsp;", "&#0;", "&#xD800;", "a <5mm", "x <y z", "&"] {
        let page = list(&format!("<P><A>1</A></P><P><A>{bad}</A></P><P><A>3</A></P>"));
        assert_eq!(job(&["A"]).rows(page), ["1", "fault malformed", "3"], "{bad}");
    }
}

#[test]
fn declared_entities_are_never_expanded() {
    let page = format!("<!DOCTYPE List [<!-- ' --><!ENTITY e 'a>b'>]>{}", list("<P><A>&e;</A></P><P><A>2</A></P>"));
    assert_eq!(job(&["A"]).rows(page), ["fault malformed", "2"]);
}

#[test]
fn the_encoding_is_declared_marked_or_set() {
    let declared = |name: &str| format!("<?xml version='1.0' encoding='{name}'?><List><P><A>é</A></P></List>");
    let latin = |text: String| text.chars().map(|letter| letter as u8).collect::<Vec<_>>();
    let marked = format!("\u{feff}{}", declared("UTF-8")).into_bytes();
    for bytes in [latin(declared("ISO-8859-1")), utf16(&declared("UTF-16")), declared("utf-16").into_bytes(), marked] {
        assert_eq!(job(&["A"]).rows(bytes), ["é"]);
    }
    job(&["A"]).fails(latin(declared("UTF-8")), "line 1, column 51: the text is not UTF-8. Set `encoding`");
    let set = Job::new("a.xml", json!({ "records": "P", "encoding": "windows-1252" }), &["A"]);
    assert_eq!(set.rows(latin(declared("UTF-8"))), ["é"]);
}

#[test]
fn a_document_cut_anywhere_is_an_error() {
    let page = "<?xml version='1.0'?><List><P a='1'><A>é<![CDATA[x]]></A></P><!-- c --><P/></List>".as_bytes();
    for end in 0..page.len() {
        assert!(job(&["A"]).try_read(&page[..end]).is_err() && job(&[]).survey(&page[..end], &[]).is_err(), "{end}");
    }
}

#[test]
fn a_broken_structure_is_an_error_with_its_place() {
    job(&["A"]).fails("<List>\r\n<P>\r\n <A></B></P></List>", "line 3, column 5: expected `</A>`, found `</B>`");
    job(&["A"]).fails("<List><P/></List>junk", "more after the end");
    job(&["A"]).fails("<List><P/></List><List/>", "more after the end");
    job(&["A"]).fails("{}", "not XML");
    assert_eq!(job(&["A"]).read("<List><P/></List>\n<!-- done -->\n").len(), 1);
}

#[test]
fn a_wrong_records_path_suggests_the_right_one() {
    let wrong = "<R><Items><Item><A>1</A></Item><Item><A>2</A></Item></Items></R>";
    job(&["A"]).fails(wrong, "Did you mean `records = \"Items/Item\"`");
    job(&["A"]).fails("<List><p><A>1</A></p></List>", "records = \"List/p\"");
    Job::new("a.xml", json!({}), &["A"]).fails(wrong, "such as `records = \"Items/Item\"`");
    assert_eq!(job(&[]).survey(wrong, &[]).unwrap().records, 0);
}

#[test]
fn an_empty_list_stays_an_empty_list() {
    for page in ["<List/>", "<R><Total>0</Total></R>", "<R><List> </List><Log><I><T>a</T></I><I><T>b</T></I></Log></R>"]
    {
        assert_eq!(job(&["A"]).read(page), []);
    }
}

#[test]
fn probes_find_values_around_the_records() {
    let page = "<s:E xmlns:s='s'><Head n='2'><Skip/></Head><List><P><Total>9</Total></P> <P/></List>
        <Total> 2 </Total><RETURN><item><MESSAGE>fine</MESSAGE><TYPE>S</TYPE></item>
        <item><MESSAGE>a &amp; b</MESSAGE><TYPE>E</TYPE></item></RETURN><Next xsi:nil='true'/></s:E>";
    let probes = ["Total", "Head/@n", "RETURN/item[TYPE='E']/MESSAGE", "item/TYPE", "Head", "Next", "/Total", "@n"];
    let survey = job(&[]).survey(page, &probes).unwrap();
    assert_eq!((survey.root.as_str(), survey.records), ("E", 2));
    assert_eq!(survey.found.iter().map(|found| found.join(",")).collect::<Vec<_>>().join("|"), "2|2|a & b|S,E||||2");
    assert_eq!([4, 5, 6].map(|probe| survey.found[probe].len()), [1, 0, 0]);
}

#[test]
fn the_digest_covers_the_records_alone() {
    let digest = |page: &str| job(&[]).survey(page, &[]).unwrap().digest;
    assert_eq!(digest("<List at='1'><P>1</P></List>"), digest("<List at='2'>\n<P>1</P></List>"));
    assert_ne!(digest("<List><P>1</P></List>"), digest("<List><P>2</P></List>"));
}

#[test]
fn limits_are_named_when_passed() {
    let job =
        Job::new("a.xml", json!({ "records": "P", "max_record_size": "1KB", "max_depth": 4, "max_columns": 9 }), &[]);
    job.fails(list(&format!("<P>{}</P>", "x".repeat(1020))), "`max_record_size`");
    job.fails(list("<P><a><a><a/></a></a></P>"), "`max_depth`");
    job.fails(list(&format!("<P>{}</P>", "<a/>".repeat(200))), "more than 128 values");
    job.fails("<a>".repeat(5), "`max_depth`");
    job.fails(list(&format!("<P>{}</P>", (0..10).map(|n| format!("<a{n}/>")).collect::<String>())), "`max_columns`");
    assert_eq!(job.read(list(&"<P><a><a/></a></P>".repeat(500))).len(), 500);
}

#[test]
fn names_that_never_repeat_do_not_confuse_the_reader() {
    let records: String = (0..21_000).map(|n| format!("<P><n{n}/><A>{n}</A></P>")).collect();
    assert!(job(&["A"]).rows(list(&records)).iter().zip(0..).all(|(row, n)| *row == n.to_string()));
}

#[test]
fn every_mistake_is_noted_at_its_setting() {
    let settings = json!({ "type": "xml", "records": "A[1]", "encoding": "klingon", "sheet": "x" });
    let mistakes = load(settings, &["A[0]", "B", "C/../C", "D[@x=1]", "Unit Price"]).err().unwrap();
    let places: Vec<_> = mistakes.iter().map(|mistake| mistake.split(':').next().unwrap()).collect();
    assert_eq!(
        places,
        ["format.encoding", "format.sheet", "format.records", "fields.0", "fields.2", "fields.3", "fields.4"]
    );
    job(&["Unit Price"]).fails("<List/>", "fields.0: `Unit Price` is not a path into XML");
    Job::new("feed.dat", json!({}), &[]).fails("", "Set `type`");
}

#[test]
fn a_prefix_chooses_between_elements_of_one_name() {
    let page = "<List xmlns:m='media' xmlns:same='media' xmlns:dc='dc'><P><m:T>1</m:T><T>2</T></P><P><T>3</T></P>
        <P><same:T>4</same:T></P><P><dc:T>5</dc:T></P></List>";
    assert_eq!(job(&["m:T"]).rows(page), ["1", "(missing)", "4", "(missing)"]);
    assert_eq!(job(&["T"]).rows(page), ["2", "3", "4", "5"]);
    assert_eq!(job(&["T", "dc:T"]).rows(page)[3], "(missing)|5");
    // The document does not declare the job's prefix.
    assert_eq!(job(&["q:A"]).rows("<List><P xmlns='d'><A>1</A></P><P><A>2</A></P></List>"), ["1", "(missing)"]);
}

#[test]
fn a_reference_is_never_taken_for_an_empty_value() {
    let refers = "!the element only";
    let page = list("<P><A href='#id1'/><B xsi:type='t' enc:ref='id2'/></P><P href='#id0'/>");
    let job = job(&["A", "B/C", "B[L='EN']/C", "A/@href"]);
    assert_eq!(job.rows(page), [[refers, refers, refers, "#id1"].join("|"), [refers; 4].join("|")]);
    assert_eq!(job.read(list("<P><A href='#top' title='a link'/></P>"))[0].values[0], "");
    let attached = list("<P><A><xop:Include href='cid:1'/></A></P>");
    assert_eq!(job.read(attached)[0].values[0], "!the element refers");
}

#[test]
fn atoms_null_is_null() {
    assert_eq!(job(&["A"]).rows(list("<P><d:A m:null='true'/></P><P><d:A m:null='false'/></P>")), ["(null)", ""]);
}

#[test]
fn tags_within_a_text_are_kept_or_stripped() {
    let page = list(
        "<P><D>R&amp;D <b x='1'>hose</b><!-- c --><br/>1<![CDATA[<2]]></D></P><P><D>Plain</D></P><P><D xsi:nil='1'/></P>",
    );
    assert_eq!(
        job(&["D keep", "D strip"]).rows(page),
        ["R&amp;D <b x='1'>hose</b><br/>1&lt;2|R&D hose 1<2", "Plain|Plain", "(null)|(null)"]
    );
    assert!(load(json!({ "type": "csv" }), &["D keep"]).err().unwrap()[0].contains("`markup` is for XML"));
}

#[test]
fn a_document_sent_as_one_text_is_no_empty_list() {
    for text in ["\n &lt;List&gt;&lt;P/&gt;&lt;/List&gt;", "<![CDATA[<?xml version='1.0'?><List/>]]>"] {
        let page = format!("<E><Result>{text}</Result></E>");
        job(&["A"]).fails(&page, "`<Result>` holds a whole XML document as one escaped text");
        assert!(job(&["A"]).survey(&page, &[]).is_err());
    }
    assert_eq!(job(&["A"]).read("<E><Note>&lt;b&gt;None&lt;/b&gt;</Note><List/></E>"), []);
}

#[test]
fn a_reference_does_not_spoil_the_choice_of_its_sibling() {
    let page = list("<P><l href='#top'/><l rel='next' href='b'><T>x</T></l></P><P><l href='#top'/></P>");
    assert_eq!(job(&["l[@rel='next']/@href"]).rows(&page), ["b", "(missing)"]);
    let refers = "!the element only";
    assert_eq!(job(&["l[T='x']/@href"]).rows(&page), ["b", refers]);
    assert_eq!(job(&["l[T='x'][1]/@href"]).rows(&page), [refers, refers]);
}

#[test]
fn a_prefix_in_a_condition_means_its_namespace() {
    let page = "<List xmlns:m='media' xmlns:same='media' xmlns:dc='dc'><P><A><K>x</K><V>1</V></A></P>
        <P><A><dc:K>x</dc:K><V>2</V></A><A><same:K>x</same:K><V>3</V></A></P></List>";
    assert_eq!(job(&["A[m:K='x']/V"]).rows(page), ["(missing)", "3"]);
}

#[test]
fn a_waiting_record_keeps_the_default_namespace_that_its_paths_need() {
    let job = job(&["a:V"]);
    let (blocks, _) = job.split("<List xmlns='atom' xmlns:a='atom'><P><V>1</V></P></List>");
    assert_eq!(job.parse_stored(blocks[0].context(), blocks[0].get(0).text, None).unwrap().values, ["1"]);
}
