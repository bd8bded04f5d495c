use bydawn_job::run_examples;

use crate::job::Job;

const JOB: &str = "remove_if = \"source.op == 'D'\"\n[fields]\nid = {}\nsizes = { list = true, split = ';', type = 'integer' }\n\
                   [children.lines]\nfrom = 'Line'\nkey = 'no'\nfields = { no = '@no', qty = { type = 'integer' }, of = '../id' }\n\
                   [children.tags]\nsplit = ','\nfields = { tag = '.' }\n\
                   [children.prices]\ncolumns = 'price-{code}'\nkey = 'code'\nfields = { code = '$code', amount = '.' }";

fn run(example: &str) -> Result<usize, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("job.examples.toml");
    std::fs::write(&path, format!("[[example]]\nname = 'one'\n{example}")).unwrap();
    run_examples(&path, &*Job::new("a.json", JOB).intake.mapper, Default::default()).map_err(|error| error.to_string())
}

const RECORD: &str = "record = { id = 1, sizes = ['01', 2], tags = 'a,b', price-EUR = '1.50', price-USD = '', \
                      Line = [{ '@no' = 'a', qty = '07' }, { '@no' = 'b' }] }\n";

#[test]
fn an_example_gives_and_expects_children_and_lists() {
    let expect = "expect = { sizes = [1, 2], lines = [{ no = 'a', qty = 7, of = '1' }, { no = 'b' }], \
                  tags = [{ tag = 'a' }, { tag = 'b', position = 2 }], prices = [{ code = 'EUR', amount = '1.50' }] }";
    assert_eq!(run(&format!("{RECORD}{expect}")), Ok(1));
    assert_eq!(run("record = { id = 1, Line = [{ '@no' = 'a', qty = 'x' }] }\ninvalid = ['lines.qty']"), Ok(1));
    assert_eq!(run("record = { id = 1, Line = [{ '@no' = 'a' }] }\nnull = ['lines.qty']"), Ok(1));
    assert_eq!(run("record = { id = 1, op = 'D' }\nremoved = true"), Ok(1));
}

#[test]
fn an_example_fails_where_a_child_differs() {
    for (example, words) in [
        (format!("{RECORD}expect.lines = [{{ qty = 8 }}, {{}}]"), r#"expected "8", found "7""#),
        (format!("{RECORD}expect.lines = []"), "expected 0 children, found 2"),
        (format!("{RECORD}expect.sizes = [2, 1]"), r#"found "[1,2]""#),
        (format!("{RECORD}expect.lines = [{{ qt = 8 }}, {{}}]"), "did you mean `qty`?"),
        (format!("{RECORD}null = ['lines.qty']"), r#"expected null, found "7""#),
        ("record = { id = 1, Line = [{ no = 'a' }] }".into(), "no field reads this; did you mean `@no`?"),
        ("record = { id = 1, op = 'D' }".into(), "`remove_if` holds"),
    ] {
        let report = run(&example).unwrap_err();
        assert!(report.contains(words), "expected `{words}` in: {report}");
    }
}
