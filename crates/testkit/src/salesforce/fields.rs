//! The fields of the org's objects.

/// Object, field, type, and length or scale.
pub(super) const FIELDS: [(&str, &str, &str, usize); 19] = [
    ("Account", "Id", "id", 18),
    ("Account", "Ext__c", "string", 40),
    ("Account", "Name", "string", 120),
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
];
pub(super) const EXTERNAL_IDS: [&str; 3] = ["Ext__c", "External_Id__c", "Number__c"];

pub(super) fn type_of(object: &str, name: &str) -> Option<&'static str> {
    FIELDS.iter().find(|field| field.0 == object && field.1.eq_ignore_ascii_case(name)).map(|field| field.2)
}
