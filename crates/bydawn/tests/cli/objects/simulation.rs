//! Random histories of orders with lines, a customer to resolve and removals, with crashes, held against a model.
//!
//! `BYDAWN_TEST_HISTORIES` and `BYDAWN_TEST_SEED` set how many are tried on each database, and the first seed.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{DEACTIVATE, DELETE, Database};
use crate::shop::{Target, on_targets};
use crate::site::{Outcome, night};

const NIGHTS: u32 = 7;
const NUMBERS: [char; 4] = ['A', 'B', 'C', 'D'];
const CRASH_POINTS: [&str; 7] =
    ["part stored", "submitted", "doubt noted", "target written", "committed", "deactivated", "indexing"];

/// A line's product and quantity.
type Line = (u8, u8);

#[derive(Clone, Debug, Default, PartialEq)]
struct Order {
    customer: u8,
    note: u8,
    is_active: bool,
    lines: BTreeMap<u8, Line>,
}

type Orders = BTreeMap<char, Order>;

#[derive(Clone, Debug)]
struct Record {
    number: char,
    customer: u8,
    note: u8,
    /// `None` if it lacks the list. A line without values asks to be removed.
    lines: Option<BTreeMap<u8, Option<Line>>>,
    is_invalid: bool,
    is_removal: bool,
}

impl Record {
    fn json(&self) -> Value {
        let mut record =
            json!({ "number": self.number, "customer": format!("C{}", self.customer), "note": self.note.to_string() });
        let line = |(number, line): (&u8, &Option<Line>)| match line {
            Some((product, quantity)) => {
                json!({ "line": number, "product": format!("P{product}"), "quantity": quantity })
            }
            None => json!({ "line": number, "gone": true }),
        };
        if let Some(lines) = &self.lines {
            let bad = self.is_invalid.then(|| json!({ "line": 9, "product": "P1", "quantity": "two" }));
            record["lines"] = lines.iter().map(line).chain(bad).collect();
        }
        if self.is_removal {
            record["gone"] = true.into();
        }
        record
    }
}

#[derive(Clone, Copy, Debug)]
struct Setup {
    is_full: bool,
    deletes: bool,
    /// Whether a record has only the lines that changed.
    keeps_unlisted: bool,
}

impl Setup {
    fn remove(self, orders: &mut Orders, number: char) {
        if self.deletes {
            orders.remove(&number);
        } else {
            orders.entry(number).and_modify(|order| order.is_active = false);
        }
    }

    fn apply(self, orders: &mut Orders, record: &Record) {
        if record.is_removal {
            return self.remove(orders, record.number);
        }
        let order = orders.entry(record.number).or_default();
        (order.customer, order.note, order.is_active) = (record.customer, record.note, true);
        if record.lines.is_some() && !self.keeps_unlisted {
            order.lines.clear();
        }
        for (&number, line) in record.lines.iter().flatten() {
            match line {
                Some(line) => order.lines.insert(number, *line),
                None => order.lines.remove(&number),
            };
        }
    }
}

struct History {
    random: Rng,
    setup: Setup,
    shop: Database,
    /// The customers and the products up to this number exist. Feeds name the next one too.
    known: u8,
    /// What the target holds; in a feed of changes, once no error is open.
    model: Orders,
}

impl History {
    fn new(seed: u64, target: Target) -> Self {
        let mut random = Rng::with_seed(seed);
        let is_full = seed.is_multiple_of(2);
        let setup = Setup { is_full, deletes: random.bool(), keeps_unlisted: random.u8(..3) < 1 + u8::from(!is_full) };
        println!("seed {seed}: {setup:?}");
        let keys = [
            ("item", if is_full { "" } else { "feed = 'changes'\nduplicates = 'last'" }),
            ("item", "remove_if = 'has(source.gone)'"),
            ("lines", if setup.keeps_unlisted { "unlisted = 'keep'" } else { "" }),
            ("lines", "remove_if = 'has(source.gone)'\non_missing = 'keep'"),
            ("orders", if setup.deletes { DELETE } else { DEACTIVATE }),
        ];
        let shop = Database::of_orders(target, &keys);
        shop.replace("job.toml", "product = {}", "product = { on_missing = 'null' }");
        shop.replace(
            "job.toml",
            "quantity = { type = \"integer\" }",
            "quantity = { type = 'integer', on_missing = 'null' }",
        );
        Self { random, setup, shop, known: 2, model: Orders::new() }
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.random.u8(..times) == 0
    }

    fn customer_or_product(&mut self) -> u8 {
        if self.one_in(12) { self.known + 1 } else { self.random.u8(1..=2) }
    }

    fn record(&mut self, number: char) -> Record {
        let mut lines = BTreeMap::new();
        for _ in 0..self.random.u8(..4) {
            let line = (!self.one_in(6)).then(|| (self.customer_or_product(), self.random.u8(..2)));
            lines.insert(self.random.u8(..3), line);
        }
        let (is_removal, has_lines) = (self.one_in(8), !self.one_in(6));
        Record {
            number,
            customer: self.customer_or_product(),
            note: self.random.u8(..2),
            lines: has_lines.then_some(lines),
            // What becomes of an invalid change that later ones overtake in part has tests of its own.
            is_invalid: self.setup.is_full && has_lines && !is_removal && self.one_in(8),
            is_removal,
        }
    }

    fn feed(&mut self) -> Vec<Record> {
        let mut numbers = NUMBERS.to_vec();
        self.random.shuffle(&mut numbers);
        numbers.truncate(self.random.usize(2..=NUMBERS.len()));
        if !self.setup.is_full {
            numbers.extend_from_within(..self.random.usize(..3));
        }
        numbers.into_iter().map(|number| self.record(number)).collect()
    }

    fn stored(&self) -> Orders {
        let rows = self.shop.query(
            "SELECT number, c.code, note, o.active, line, product, quantity FROM orders o \
             JOIN customers c ON c.id = customer_id LEFT JOIN order_lines l ON o.id = order_id",
        );
        let mut orders = Orders::new();
        for row in rows {
            let cells: Vec<_> = row.split('|').collect();
            let number = |cell: usize| cells[cell].trim_start_matches(['C', 'P']).parse::<u8>().ok();
            let order = orders.entry(cells[0].parse().unwrap()).or_default();
            (order.customer, order.note, order.is_active) = (number(1).unwrap(), number(2).unwrap(), cells[3] == "1");
            order.lines.extend(number(4).zip(number(5).zip(number(6))));
        }
        orders
    }

    fn make_next_known(&mut self) {
        self.known += 1;
        self.shop.query(&format!("INSERT INTO customers (code) VALUES ('C{}')", self.known));
        self.shop.query(&format!("INSERT INTO products VALUES ('P{}')", self.known));
    }

    /// Whether the night's process died at a random crash point.
    fn crashes(&mut self, day: u32) -> bool {
        let point = format!("{}:1", self.random.choice(CRASH_POINTS).unwrap());
        let outcome =
            Outcome::from(self.shop.command(&night(day, "")).env("BYDAWN_CRASH_AT", &point).output().unwrap());
        assert!(matches!(outcome.code, None | Some(0 | 3)), "{outcome}");
        println!("  crash at {point}: {}", outcome.code.is_none());
        outcome.code.is_none()
    }

    fn open_errors(&self) -> Vec<char> {
        self.shop.errors("", &["key"]).iter().map(|key| key.parse().unwrap()).collect()
    }

    /// Each sound record is delivered, each other one is in the queue, and a crash leaves every order whole.
    fn full_night(&mut self, day: u32, feed: &[Record]) {
        let (before, mut after, mut errors) = (self.model.clone(), self.model.clone(), Vec::new());
        for record in feed {
            let products = record.lines.iter().flatten().filter_map(|line| Some(line.1.as_ref()?.0));
            let is_known = products.chain([record.customer]).all(|number| number <= self.known);
            match record.is_removal || (is_known && !record.is_invalid) {
                true => self.setup.apply(&mut after, record),
                false => errors.push(record.number),
            }
        }
        for number in NUMBERS.into_iter().filter(|number| feed.iter().all(|record| record.number != *number)) {
            self.setup.remove(&mut after, number);
        }
        let mut is_only_run = true;
        if self.random.bool() {
            is_only_run = false;
            if self.crashes(day) {
                self.model = self.stored();
                for number in &NUMBERS {
                    let states = [before.get(number), after.get(number)];
                    assert!(states.contains(&self.model.get(number)), "{number} is half written: {:?}", self.model);
                }
                if self.random.bool() {
                    return;
                }
            }
        }
        let run = self.shop.night(day, "").completes();
        errors.sort_unstable();
        assert_eq!((self.stored(), self.open_errors()), (after.clone(), errors), "{run}");
        self.shop.bydawn("verify job.toml").exits(0);
        self.model = after;
        if is_only_run && self.model != before && self.one_in(3) {
            println!("  undo");
            self.shop.bydawn("undo job.toml --yes").exits(0);
            assert_eq!(self.stored(), before, "after the undo");
            self.model = before;
        }
    }

    /// An order with no open error is as if each of its changes had been delivered in turn.
    fn night_of_changes(&mut self, day: u32, feed: &[Record]) {
        feed.iter().for_each(|record| self.setup.apply(&mut self.model, record));
        let is_done = self.random.bool() && !self.crashes(day);
        let is_given_up = !is_done && (2..NIGHTS).contains(&day) && self.one_in(4);
        if is_given_up {
            println!("  given up");
            return;
        }
        if !is_done {
            self.shop.night(day, "").completes();
        }
        let (stored, errors) = (self.stored(), self.open_errors());
        // What a removal has overtaken need not be delivered, so only the flag of an inactive order counts.
        let visible = |orders: &Orders, number| orders.get(number).filter(|order| order.is_active).cloned();
        for number in NUMBERS.iter().filter(|number| !errors.contains(number)) {
            assert_eq!(visible(&stored, number), visible(&self.model, number), "order {number}");
        }
        assert!(day < NIGHTS || errors.is_empty(), "{errors:?} still wait");
    }

    fn play(&mut self) {
        for day in 1..=NIGHTS {
            let feed = self.feed();
            if day == NIGHTS || self.one_in(3) {
                self.make_next_known();
            }
            println!("night {day}, with {} customers and products", self.known);
            feed.iter().for_each(|record| println!("  {}", record.json()));
            self.shop.publish(day, &feed.iter().map(Record::json).collect::<Vec<_>>());
            if self.setup.is_full { self.full_night(day, &feed) } else { self.night_of_changes(day, &feed) }
        }
    }
}

on_targets!(after_any_history_the_orders_are_the_models: sqlite);
fn after_any_history_the_orders_are_the_models(target: fn() -> Target) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let usual = if matches!(target(), Target::Sqlite) { 16 } else { 2 };
    let first = setting("BYDAWN_TEST_SEED", 1);
    for seed in first..first + setting("BYDAWN_TEST_HISTORIES", usual) {
        History::new(seed, target()).play();
    }
}
