//! The fields of the org's objects.

/// Object, field, type, and length or scale.
pub(super) const FIELDS: [(&str, &str, &str, usize); 40] = [
    ("Account", "Id", "id", 18),
    ("Account", "Ext__c", "string", 40),
    ("Account", "Name", "string", 120),
    ("Account", "ParentId", "reference", 18),
    ("Account", "OwnerId", "reference", 18),
    ("Account", "SystemModstamp", "datetime", 0),
    ("Product2", "Id", "id", 18),
    ("Product2", "ProductCode", "string", 255),
    ("User", "Id", "id", 18),
    ("User", "Ext__c", "string", 40),
    ("User", "Email", "email", 128),
    ("Opportunity", "Id", "id", 18),
    ("Opportunity", "External_Id__c", "string", 40),
    ("Opportunity", "Code__c", "string", 40),
    ("Opportunity", "Number__c", "double", 0),
    ("Opportunity", "Name", "string", 120),
    ("Opportunity", "StageName", "picklist", 40),
    ("Opportunity", "Tier__c", "picklist", 40),
    ("Opportunity", "Amount", "currency", 2),
    ("Opportunity", "ExpectedRevenue", "currency", 2),
    ("Opportunity", "CloseDate", "date", 0),
    ("Opportunity", "Seen__c", "datetime", 0),
    ("Opportunity", "Description", "textarea", 32000),
    ("Opportunity", "IsClosed", "boolean", 0),
    ("Opportunity", "IsPrivate", "boolean", 0),
    ("Opportunity", "Active__c", "boolean", 0),
    ("Opportunity", "AccountId", "reference", 18),
    ("Opportunity", "OwnerId", "reference", 18),
    ("Opportunity", "WhatId", "reference", 18),
    ("Opportunity", "Origin__c", "string", 40),
    ("Opportunity", "Email__c", "email", 80),
    ("Opportunity", "Tiers__c", "multipicklist", 4099),
    (LINE, "Id", "id", 18),
    (LINE, "OpportunityId", "reference", 18),
    (LINE, "Position__c", "double", 0),
    (LINE, "Description", "string", 255),
    (LINE, "Product2Id", "reference", 18),
    (LINE, "Quantity", "double", 2),
    (LINE, "AccountId", "reference", 18),
    (LINE, "Seen__c", "datetime", 0),
];
/// The children of an opportunity. They have no external id, and are deleted with it.
pub const LINE: &str = "OpportunityLineItem";
/// They are createable, and not updateable.
pub(super) const SET_ONCE: [&str; 2] = ["Origin__c", "OpportunityId"];
/// It has a default, and is not nillable.
pub(super) const DEFAULTED: &str = "OwnerId";
pub(super) const EXTERNAL_IDS: [&str; 3] = ["Ext__c", "External_Id__c", "Number__c"];

pub(super) fn type_of(object: &str, name: &str) -> Option<&'static str> {
    FIELDS.iter().find(|field| field.0 == object && field.1.eq_ignore_ascii_case(name)).map(|field| field.2)
}

/// The objects that the parent in a reference field may be of.
pub(super) fn parents_of(field: &str) -> &'static [&'static str] {
    match field {
        "AccountId" | "ParentId" => &["Account"],
        "OpportunityId" => &["Opportunity"],
        "Product2Id" => &["Product2"],
        "OwnerId" => &["User"],
        "WhatId" => &["Account", "User"],
        _ => &[],
    }
}

/// The reference field, the parent's object and the parent's field in a column such as `User:What.Ext__c`.
pub(super) fn parent_column(column: &str) -> Option<(String, &'static str, &str)> {
    let (head, field) = column.split_once('.')?;
    let (object, relationship) = head.split_once(':').map_or((None, head), |(object, rest)| (Some(object), rest));
    let reference = format!("{relationship}Id");
    let parent = match (object, parents_of(&reference)) {
        (None, [only]) => only,
        (Some(object), several @ [_, _, ..]) => several.iter().find(|parent| **parent == object)?,
        _ => return None,
    };
    Some((reference, parent, field))
}

/// A value in the form in which a field keeps it.
pub(super) fn stored(kind: &str, value: &str) -> Option<String> {
    Some(match (kind, value) {
        ("boolean", "#N/A") => "false".into(),
        (_, "#N/A") => return None,
        ("email", _) => value.to_lowercase(),
        ("reference", short) if short.len() == 15 => format!("{short}AAA"),
        ("multipicklist", _) => value.rsplit(';').collect::<Vec<_>>().join(";"),
        _ => value.into(),
    })
}
