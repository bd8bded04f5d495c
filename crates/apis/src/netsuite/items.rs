//! Which record type an item is. SuiteQL has one table for all items, and REST has a route for each type.

use crate::json::Record;

/// Columns that tell types apart, and that an account has only with the matching feature.
pub const OPTIONAL_COLUMNS: [&str; 3] = ["subtype", "islotitem", "isserialitem"];

pub fn is_item_type(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let families =
        ["inventory", "assembly", "kit", "service", "othercharge", "giftcertificate", "download", "discount"];
    let in_family =
        || families.iter().chain(&["markup", "payment", "subtotal", "description"]).any(|f| name.contains(f));
    name == "item" || name == "itemgroup" || (name.ends_with("item") && !name.starts_with("custom") && in_family())
}

pub fn record_type(row: &Record<'_>) -> Option<String> {
    let is = |column| row.text(column).as_deref() == Some("T");
    let tracked = |plain: &str, rest: &str| match (is("islotitem"), is("isserialitem")) {
        (true, _) => format!("lotNumbered{rest}Item"),
        (_, true) => format!("serialized{rest}Item"),
        _ => format!("{plain}Item"),
    };
    let by_subtype = |family: &str| {
        let subtype =
            row.text("subtype").filter(|subtype| ["Sale", "Purchase", "Resale"].contains(&subtype.as_str()))?;
        Some(format!("{family}{subtype}Item"))
    };
    Some(match row.text("itemtype")?.as_str() {
        "InvtPart" => tracked("inventory", "Inventory"),
        "Assembly" => tracked("assembly", "Assembly"),
        "NonInvtPart" => by_subtype("nonInventory")?,
        "Service" => by_subtype("service")?,
        "OthCharge" => by_subtype("otherCharge")?,
        "Group" => "itemGroup".into(),
        "GiftCert" => "giftCertificateItem".into(),
        "DwnLdItem" => "downloadItem".into(),
        plain @ ("Kit" | "Discount" | "Markup" | "Payment" | "Subtotal" | "Description") => {
            format!("{}Item", plain.to_lowercase())
        }
        _ => return None,
    })
}
