use bydawn_core::format::Raw;
use bydawn_core::mapper::Mapped;

use crate::job::{Job, assert_mistake};

const ORDERS: &str = r#"
gross = { type = "decimal", expr = "net * 1.19", max = 1000 }
net = { type = "decimal", expr = "price * quantity" }
price = { type = "decimal" }
quantity = { type = "integer" }
status = {}

[rules]
filter = "quantity != 0 && !status.startsWith('draft')"
check = [{ that = "quantity <= 10 || price < 5", message = "at most 10 of a dear item", field = "price" }]
"#;

fn order(price: &str, quantity: &str, status: &str) -> Mapped {
    Job::new(ORDERS).map(&[
        ("price", Raw::Text(price)),
        ("quantity", Raw::Text(quantity)),
        ("status", Raw::Text(status)),
    ])
}

fn problems(mapped: &Mapped) -> Vec<(&str, &str)> {
    mapped.problems.iter().map(|problem| (problem.field.as_deref().unwrap_or(""), &*problem.code)).collect()
}

#[test]
fn computed_fields_may_read_later_ones() {
    let mapped = order("2.50", "4", "open");
    assert_eq!(mapped.row.row().to_string(), "11.9000|10.00|2.50|4|open");
    assert_eq!((problems(&mapped), mapped.filtered), (vec![], false));
}

#[test]
fn the_filter_leaves_out_a_record_that_is_invalid_elsewhere() {
    assert!(order("dear", "4", "draft").filtered && order("1", "some", "draft").filtered);
}

#[test]
fn an_invalid_field_is_reported_once_and_decides_nothing() {
    let mapped = order("9", "some", "open");
    assert_eq!((problems(&mapped), mapped.filtered), (vec![("quantity", "not_integer")], false));
    let job = Job::new("n = { type = 'integer' }\n[rules]\nfilter = 'try(n > 0, false)'");
    assert_eq!(["some", ""].map(|text| job.map(&[("n", Raw::Text(text))]).filtered), [false, true]);
}

#[test]
fn problems_come_in_column_order_with_the_checks_own_message() {
    let mapped = order("100", "11", "");
    assert_eq!(problems(&mapped), [("gross", "range"), ("price", "check"), ("", "expression")]);
    assert_eq!(mapped.problems[1].message, "at most 10 of a dear item");
}

#[test]
fn a_failing_expression_can_degrade() {
    let mapped = Job::field("expr = '1 / decimal(source.a)', on_invalid = 'null'").map(&[("a", Raw::Text("0"))]);
    assert_eq!((problems(&mapped), &mapped.degraded[..]), (vec![], &[0][..]));
}

#[test]
fn rules_are_checked_on_loading() {
    assert_mistake(&Job::mistakes("a = {}\n[rules]\nfilter = 'a'"), "rules.filter", "expected true or false");
    let check = "name = {}\n[[rules.check]]\nthat = 'true'\nmessage = 'm'\nfield = 'nane'";
    assert_mistake(&Job::mistakes(check), "rules.check.0.field", "did you mean `name`");
}
