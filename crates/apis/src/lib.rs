//! bydawn's web API targets: Salesforce, NetSuite, OData and REST.
