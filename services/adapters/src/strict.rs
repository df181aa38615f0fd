//! Turns a policy's JSON into a type: lenient about quoting, strict about names.

use std::fmt::{self, Display};
use std::iter::Peekable;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

/// A field that is wrong, as a path from the object's root, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub field: String,
    pub message: String,
}

impl Invalid {
    pub fn new(field: impl Display, message: impl Display) -> Self {
        Self { field: field.to_string(), message: message.to_string() }
    }

    /// Places an error that has no place yet; an inner one keeps its own.
    fn or_at(self, field: &str) -> Self {
        if self.field.is_empty() { Self::new(field, self.message) } else { self }
    }
}

/// Reads `value`, which stands at `path` in its object.
pub(crate) fn from_value<T: DeserializeOwned>(value: &Value, path: &str) -> Result<T, Invalid> {
    Field { value, path: path.to_owned() }.read(std::marker::PhantomData)
}

/// A field that slipped out of `spec`, or a misspelt `annotations`, would be dropped as silently as any other.
pub(crate) fn envelope(object: &Value) -> Result<(), Invalid> {
    const METADATA: &[&str] = &[
        "annotations",
        "clusterName",
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "finalizers",
        "generateName",
        "generation",
        "labels",
        "managedFields",
        "name",
        "namespace",
        "ownerReferences",
        "resourceVersion",
        "selfLink",
        "uid",
    ];
    only_fields(object, "", &["apiVersion", "kind", "metadata", "spec", "status"])?;
    only_fields(&object["metadata"], "metadata", METADATA)
}

/// Reads an object's `spec`.
pub(crate) fn spec<T: DeserializeOwned>(object: &Value) -> Result<T, Invalid> {
    from_value(&object["spec"], "spec")
}

/// Refuses a key of `value` that is not one of `names`.
pub(crate) fn only_fields(value: &Value, path: &str, names: &[&str]) -> Result<(), Invalid> {
    let mut keys = value.as_object().into_iter().flat_map(|map| map.keys());
    let Some(key) = keys.find(|key| !names.contains(&key.as_str())) else { return Ok(()) };
    let field = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
    if names.contains(&"matchLabels") && !key.to_lowercase().starts_with("match") {
        return Err(Invalid::new(field, "unknown field; a label goes under `matchLabels`"));
    }
    Err(Invalid::new(field, format!("unknown field; the nearest valid name is `{}`", nearest(key, names))))
}

pub(crate) fn nearest<'n>(word: &str, names: &[&'n str]) -> &'n str {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&word, &name.to_lowercase());
    names.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

impl Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

impl std::error::Error for Invalid {}

impl de::Error for Invalid {
    fn custom<T: Display>(message: T) -> Self {
        Self::new("", message)
    }

    fn unknown_variant(word: &str, names: &'static [&'static str]) -> Self {
        Self::custom(format!("unknown value `{word}`; the nearest valid one is `{}`", nearest(word, names)))
    }
}

struct Field<'v> {
    value: &'v Value,
    path: String,
}

impl Field<'_> {
    fn wrong(&self, expected: &str) -> Invalid {
        let found = match self.value {
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a mapping".to_owned(),
            scalar => scalar.to_string(),
        };
        Invalid::new(&self.path, format!("expected {expected}, found {found}"))
    }

    fn text(&self) -> Result<String, Invalid> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Null => Ok(String::new()),
            Value::Bool(flag) => Ok(flag.to_string()),
            // A fraction is refused, because 1.10 has become 1.1 by now.
            Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
            _ => Err(self.wrong("text in quotes")),
        }
    }

    fn entries<'de, V: Visitor<'de>>(&self, keep_nulls: bool, visitor: V) -> Result<V::Value, Invalid> {
        if !self.value.is_object() && !self.value.is_null() {
            return Err(self.wrong("a mapping"));
        }
        let entries = self.value.as_object().into_iter().flatten();
        let entries = entries
            .filter(|(_, value)| keep_nulls || !value.is_null())
            .map(|(key, value)| (key.as_str(), Field { value, path: format!("{}.{key}", self.path) }));
        visitor.visit_map(Children(entries.peekable()))
    }

    /// A type's own conversion fails without knowing where it is.
    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Invalid> {
        let path = self.path.clone();
        seed.deserialize(self).map_err(|error| error.or_at(&path))
    }
}

/// The entries of a mapping, or the items of a list.
struct Children<I>(I);

impl<'de, 'v, I: Iterator<Item = (&'v str, Field<'v>)>> MapAccess<'de> for Children<Peekable<I>> {
    type Error = Invalid;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Invalid> {
        self.0.peek().map(|(key, _)| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Invalid> {
        let (_, field) = self.0.next().ok_or_else(|| Invalid::new("", "a value without a key"))?;
        field.read(seed)
    }
}

impl<'de, 'v, I: Iterator<Item = Field<'v>>> SeqAccess<'de> for Children<I> {
    type Error = Invalid;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Invalid> {
        self.0.next().map(|field| field.read(seed)).transpose()
    }
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Invalid> {
            let number = crate::json::integer(self.value).ok_or_else(|| self.wrong("a whole number"))?;
            visitor.visit_i64(number).map_err(|_: Invalid| Invalid::new(&self.path, format!("{number} is out of range")))
        }
    )*};
}

impl<'de> Deserializer<'de> for Field<'_> {
    type Error = Invalid;

    integers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i32 deserialize_i64);

    serde::forward_to_deserialize_any! {
        i8 i16 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Invalid> {
        self.value.clone().deserialize_any(visitor).map_err(|error| Invalid::new(&self.path, error))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Invalid> {
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Invalid> {
        visitor.visit_bool(crate::json::boolean(self.value).ok_or_else(|| self.wrong("true or false"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Invalid> {
        self.deserialize_string(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Invalid> {
        visitor.visit_string(self.text()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Invalid> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Invalid> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Invalid> {
        let items = self.value.as_array().ok_or_else(|| self.wrong("a list"))?.iter().enumerate();
        let fields = items.map(|(index, value)| Field { value, path: format!("{}[{index}]", self.path) });
        visitor.visit_seq(Children(fields))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Invalid> {
        self.entries(true, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Invalid> {
        only_fields(self.value, &self.path, names)?;
        self.entries(false, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Invalid> {
        // An unquoted `status: False` arrives as a boolean, without its capital.
        let text = self.text()?;
        let name = names.iter().copied().find(|name| name.eq_ignore_ascii_case(&text)).unwrap_or(&text);
        visitor.visit_enum(name.into_deserializer())
    }
}
