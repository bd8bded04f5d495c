//! One small product job, from the fake SAP service into any kind of target, and what its nights must leave there.

use std::ops::Deref;

use bydawn_testkit::fake::{SECRET, Tables};
use bydawn_testkit::mysql::Mysql;
use bydawn_testkit::netsuite::NetSuite;
use bydawn_testkit::odata::{OData, ROOT};
use bydawn_testkit::postgres::Postgres;
use bydawn_testkit::salesforce::Salesforce;
use bydawn_testkit::sap::{self, Sap};

use crate::site::Site;

pub const NIGHT_1: &str = "created 58, invalid 2";
pub const NIGHT_2: &str = "created 4, updated 18, unchanged 37, invalid 2, deactivated 3";

const JOB: &str = r#"
[item]
key = ["sku"]

[source]
type = "soap"
url = "${SAP_URL}"
action = "urn:example:products/GetProducts"
request = "request.xml"
auth = { type = "basic", user = "sync", password = "${SAP_PASSWORD}" }
retry = { attempts = 3, backoff = "1ms" }
paging = { by = "page", size = 20, total = "TotalCount" }

[format]
records = "Products/Product"

[fields]
sku = "MaterialNumber"
name = "Description"
price = { from = "Price", type = "decimal" }

[target]
url = "${TARGET_URL}"
retry = { attempts = 4, backoff = "1ms" }
{target}

[[target.write]]
to = "{table}"
fields = { {sku} = "sku", {name} = "name", {price} = "price" }
deactivate = { field = "{active}", {flags} }
{write}
"#;

#[derive(Clone)]
pub struct Product {
    pub sku: String,
    pub name: String,
    pub price: String,
}

/// Sound products, `M-07` for 7.
pub fn products(numbers: impl IntoIterator<Item = usize>) -> Vec<Product> {
    let product = |n| Product { sku: format!("M-{n:02}"), name: format!("Pump {n}"), price: format!("{n}.25") };
    numbers.into_iter().map(product).collect()
}

/// Two products never have a price that can be read. On night 2, three leave, four come and every third is renamed.
pub fn catalogue(night: u32) -> Vec<Product> {
    let numbers = if night == 2 { 4..=64 } else { 1..=60 };
    let mut products = products(numbers.clone());
    for (product, number) in products.iter_mut().zip(numbers) {
        if [25, 45].contains(&number) {
            product.price = "on request".into();
        } else if night == 2 && number % 3 == 0 {
            product.name += " mk2";
        }
    }
    products
}

/// The [`Shop::rows`] that these feeds leave, one after the other.
pub fn rows_after(feeds: &[Vec<Product>]) -> Vec<String> {
    let mut rows = std::collections::BTreeMap::new();
    for Product { sku, name, price } in feeds.iter().flatten().filter(|it| it.price.parse::<f64>().is_ok()) {
        let listed = feeds[feeds.len() - 1].iter().any(|it| it.sku == *sku);
        rows.insert(sku, format!("{sku}|{name}|{price}|{}", if listed { "on" } else { "off" }));
    }
    let mut rows: Vec<_> = rows.into_values().collect();
    rows.sort();
    rows
}

pub enum Target {
    Sqlite,
    Postgres(Postgres),
    Mysql(Mysql),
    Salesforce(Salesforce),
    NetSuite(NetSuite),
    OData(OData),
}

impl Target {
    pub fn sqlite() -> Self {
        Self::Sqlite
    }

    pub fn postgres() -> Self {
        Self::Postgres(Postgres::start())
    }

    pub fn mysql() -> Self {
        Self::Mysql(Mysql::start())
    }

    pub fn salesforce() -> Self {
        Self::Salesforce(Salesforce::start(Default::default()))
    }

    pub fn netsuite() -> Self {
        Self::NetSuite(NetSuite::start(Default::default()))
    }

    pub fn odata() -> Self {
        Self::OData(OData::start(Default::default()))
    }

    pub fn is_sql(&self) -> bool {
        matches!(self, Self::Sqlite | Self::Postgres(_) | Self::Mysql(_))
    }

    fn url(&self) -> String {
        match self {
            Self::Sqlite => "sqlite:shop.db".into(),
            Self::Postgres(server) => server.url(),
            Self::Mysql(server) => server.url(),
            Self::Salesforce(fake) => fake.server.url(""),
            Self::NetSuite(fake) => fake.server.url(""),
            Self::OData(fake) => fake.server.url(ROOT),
        }
    }

    fn settings(&self) -> &'static str {
        match self {
            Self::Sqlite | Self::Postgres(_) | Self::Mysql(_) => "type = 'sql'",
            Self::Salesforce(_) => {
                "type = 'salesforce'\npoll = '1ms'\n\
                 auth = { type = 'client_credentials', client_id = 'sync', client_secret = '${SECRET}' }"
            }
            Self::NetSuite(_) => {
                "type = 'netsuite'\naccount = '123456_SB1'\n\
                 auth = { type = 'certificate', client_id = 'sync', certificate_id = 'cert-1', private_key = 'key.pem' }"
            }
            Self::OData(_) => "type = 'odata'\nauth = { type = 'basic', user = 'sync', password = '${SECRET}' }",
        }
    }

    /// Puts in this target's names for `{table}`, `{sku}`, `{name}`, `{price}` and `{active}`, and the test `{is_on}`.
    fn fill(&self, text: &str) -> String {
        let names = match self {
            Self::Sqlite | Self::Postgres(_) | Self::Mysql(_) => "products sku name price active active",
            Self::Salesforce(_) => "Opportunity External_Id__c Name Amount Active__c Active__c='true'",
            Self::NetSuite(_) => {
                "customrecord_item_copy custrecord_pim_id custrecord_name custrecord_price isInactive isinactive='F'"
            }
            Self::OData(_) => "Products material_number description price active active='true'",
        };
        let places = ["{table}", "{sku}", "{name}", "{price}", "{active}", "{is_on}"];
        places.iter().zip(names.split(' ')).fold(text.to_owned(), |text, (place, name)| text.replace(place, name))
    }
}

/// Makes a module of tests that call a function with each of these kinds of [`Target`], and with PostgreSQL and MariaDB.
macro_rules! on_targets {
    ($test:ident: $($kind:ident),*) => {
        mod $test {
            $(#[test]
            fn $kind() {
                super::$test(crate::shop::Target::$kind);
            })*

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn postgres() {
                super::$test(crate::shop::Target::postgres);
            }

            #[test]
            #[ignore = "needs MariaDB"]
            fn mysql() {
                super::$test(crate::shop::Target::mysql);
            }
        }
    };
    ($test:ident) => {
        crate::shop::on_targets!($test: sqlite, salesforce, netsuite, odata);
    };
}
pub(crate) use on_targets;

pub struct Shop {
    pub site: Site,
    pub sap: Sap,
    pub target: Target,
}

impl Deref for Shop {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Shop {
    /// With the first night's catalogue published.
    pub fn new(target: Target) -> Self {
        let on = !matches!(target, Target::NetSuite(_));
        let job = (target.fill(JOB).replace("{target}", target.settings()))
            .replace("{flags}", &format!("active = {on}, inactive = {}", !on))
            .replace("{write}", if target.is_sql() { "create = true" } else { "" });
        let sap = Sap::start(0);
        let site = Site::new(&job).env("SAP_URL", &sap.url()).env("SAP_PASSWORD", sap::PASSWORD);
        let site = site.env("TARGET_URL", &target.url()).env("SECRET", SECRET);
        site.write("request.xml", sap::REQUEST);
        if let Target::NetSuite(fake) = &target {
            fake.state().write_key(&site.path("key.pem"));
        }
        let shop = Self { site, sap, target };
        shop.publish(&catalogue(1));
        shop
    }

    /// Keeps the ledger on this server from now on, and the parts in a folder.
    pub fn shared_on(self, server: &Postgres) -> Self {
        Self { site: self.site.env("BYDAWN_STATE", &server.url()), ..self }
    }

    /// With the first night run, and the second night's catalogue published.
    pub fn before_night_2(target: Target) -> Self {
        let shop = Self::new(target);
        shop.night(1, "").exits(0).counts(NIGHT_1);
        shop.publish(&catalogue(2));
        shop
    }

    pub fn publish(&self, products: &[Product]) {
        let element =
            |name, text: &str| format!("<{name}>{}</{name}>", text.replace('&', "&amp;").replace('<', "&lt;"));
        self.sap.publish(products.iter().map(|it| {
            element("MaterialNumber", &it.sku) + &element("Description", &it.name) + &element("Price", &it.price)
        }));
    }

    /// Runs a statement in the target, as someone else than the job would. It may give one column.
    pub fn in_target(&self, statement: &str) -> Vec<String> {
        let sql = self.target.fill(statement);
        let select =
            |tables: &Tables| tables.select(&sql).unwrap().into_iter().flat_map(|it| it.into_values()).collect();
        match &self.target {
            Target::Sqlite => self.sql(&sql),
            Target::Postgres(server) => server.sql(&sql),
            // A created column shows 30 decimal places.
            Target::Mysql(server) => server.sql(&sql.replace("|| price ||", "|| (price + 0e0) ||")),
            Target::Salesforce(fake) => select(&fake.state().tables),
            Target::NetSuite(fake) => select(&fake.state().tables),
            Target::OData(fake) => select(&fake.state().tables),
        }
    }

    /// `M-07|Pump 7|7.25|on` for each row, sorted.
    pub fn rows(&self) -> Vec<String> {
        let mut rows = self.in_target(
            "SELECT {sku} || '|' || coalesce({name}, 'NULL') || '|' || {price} || \
             CASE WHEN {is_on} THEN '|on' ELSE '|off' END AS line FROM {table}",
        );
        rows.sort();
        rows
    }

    /// Checks that the target is as the [`catalogue`]s of these nights leave it.
    #[track_caller]
    pub fn is_as_after(&self, nights: &[u32]) {
        assert_eq!(self.rows(), rows_after(&nights.iter().copied().map(catalogue).collect::<Vec<_>>()));
    }
}
