//! What `$metadata` says of entity sets, their types and enumerations.

use std::collections::HashMap;
use std::io::BufRead;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

#[derive(Default)]
pub struct Metadata {
    /// These two go by qualified names.
    types: HashMap<String, EntityType>,
    enumerations: HashMap<String, Vec<String>>,
    namespaces_by_alias: HashMap<String, String>,
    pub sets: HashMap<String, Set>,
}

#[derive(Default)]
struct EntityType {
    base: Option<String>,
    open: bool,
    key: Vec<String>,
    properties: Vec<Property>,
}

pub struct Property {
    pub name: String,
    pub type_name: String,
    pub is_association: bool,
    pub max_length: Option<usize>,
    pub precision: Option<usize>,
    pub scale: Option<usize>,
}

pub struct Set {
    type_name: String,
    /// The entity set that each association leads to.
    pub bindings: HashMap<String, String>,
}

/// An entity type together with what it inherits.
pub struct Entity<'a> {
    /// Whether it takes properties that it does not declare.
    pub open: bool,
    pub key: Vec<&'a Property>,
    pub properties: Vec<&'a Property>,
}

impl Metadata {
    /// `None` if the document is not whole, or describes no entity set.
    pub fn parse(xml: impl BufRead) -> Option<Self> {
        let mut reader = quick_xml::Reader::from_reader(xml);
        let mut buffer = Vec::new();
        let mut metadata = Self::default();
        let mut namespace = String::new();
        let mut owner = String::new();
        loop {
            buffer.clear();
            match reader.read_event_into(&mut buffer).ok()? {
                Event::Start(tag) | Event::Empty(tag) => drop(metadata.note(&tag, &mut namespace, &mut owner)),
                Event::End(tag) if tag.local_name().as_ref() == "Edmx" => break,
                Event::Eof => return None,
                _ => {}
            }
        }
        (!metadata.sets.is_empty()).then_some(metadata)
    }

    /// `owner` is the type, enumeration or set that the elements which follow belong to.
    fn note(&mut self, tag: &BytesStart<'_>, namespace: &mut String, owner: &mut String) -> Option<()> {
        let get = |name| {
            Some(tag.try_get_attribute(name).ok()??.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
        };
        let number = |name| get(name)?.parse().ok();
        match tag.local_name().as_ref() {
            "Schema" => {
                *namespace = get("Namespace")?;
                self.namespaces_by_alias.insert(get("Alias")?, namespace.clone());
            }
            "ComplexType" | "Singleton" => owner.clear(),
            "EntityType" => {
                *owner = format!("{namespace}.{}", get("Name")?);
                let open = get("OpenType").as_deref() == Some("true");
                self.types.insert(owner.clone(), EntityType { base: get("BaseType"), open, ..EntityType::default() });
            }
            "PropertyRef" => self.types.get_mut(owner)?.key.push(get("Name")?),
            element @ ("Property" | "NavigationProperty") => self.types.get_mut(owner)?.properties.push(Property {
                name: get("Name")?,
                type_name: get("Type")?,
                is_association: element != "Property",
                max_length: number("MaxLength"),
                precision: number("Precision"),
                scale: number("Scale"),
            }),
            "EnumType" => *owner = format!("{namespace}.{}", get("Name")?),
            "Member" => self.enumerations.entry(owner.clone()).or_default().push(get("Name")?),
            "EntitySet" => {
                *owner = get("Name")?;
                self.sets.insert(owner.clone(), Set { type_name: get("EntityType")?, bindings: HashMap::new() });
            }
            "NavigationPropertyBinding" => {
                drop(self.sets.get_mut(owner)?.bindings.insert(get("Path")?, get("Target")?))
            }
            _ => {}
        }
        Some(())
    }

    fn qualified(&self, name: &str) -> String {
        let (prefix, rest) = name.rsplit_once('.').unwrap_or_default();
        self.namespaces_by_alias.get(prefix).map_or_else(|| name.to_owned(), |namespace| format!("{namespace}.{rest}"))
    }

    pub fn members(&self, type_name: &str) -> Option<&Vec<String>> {
        self.enumerations.get(&self.qualified(type_name))
    }

    /// `None` if the set's type is described in another document.
    pub fn entity(&self, set: &str) -> Option<Entity<'_>> {
        let find = |name: &str| self.types.get(&self.qualified(name));
        let own = find(&self.sets.get(set)?.type_name)?;
        let lineage: Vec<_> = std::iter::successors(Some(own), |child| find(child.base.as_ref()?)).take(32).collect();
        let properties: Vec<_> = lineage.iter().flat_map(|entity| &entity.properties).collect();
        let key = lineage.iter().flat_map(|entity| &entity.key);
        let key = key.map(|name| properties.iter().copied().find(|property| property.name == *name));
        let open = lineage.iter().any(|entity| entity.open) || lineage.last()?.base.is_some();
        Some(Entity { open, key: key.collect::<Option<_>>()?, properties })
    }
}
