//! Enums to which later releases add values, so that an older reader of JSON must bear with those.

use std::borrow::Cow;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize};

/// Like `named_enum`, with one more variant for any other name in JSON. That variant is not in `ALL`, is never
/// parsed from text, and has no position in the journal.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
            /// A value from a later release, whose name is not kept. Salve itself never publishes this.
            Unrecognized = 255,
        }

        impl $name {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                    Self::Unrecognized => "unrecognized",
                }
            }
        }

        const _: () = {
            use std::borrow::Cow;
            use std::fmt;
            use std::str::FromStr;

            use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
            use serde::{Deserialize, Deserializer, Serialize, Serializer};

            /// The same enum without the extra variant.
            mod closed {
                $(#[$doc])*
                #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
                pub enum $name {
                    $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)+
                }
            }

            impl fmt::Display for $name {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.pad(self.as_str())
                }
            }

            impl FromStr for $name {
                type Err = String;

                fn from_str(text: &str) -> Result<Self, String> {
                    let known = Self::ALL.iter().copied().find(|value| value.as_str() == text);
                    known.ok_or_else(|| format!("{text:?} is not one of {}", [$($text),+].join(", ")))
                }
            }

            impl Serialize for $name {
                fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                    match self {
                        $(Self::$variant => closed::$name::$variant.serialize(to),)+
                        Self::Unrecognized if to.is_human_readable() => to.serialize_str(self.as_str()),
                        Self::Unrecognized => {
                            Err(serde::ser::Error::custom("a value from a later release cannot be stored"))
                        }
                    }
                }
            }

            impl<'de> Deserialize<'de> for $name {
                fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                    if from.is_human_readable() {
                        return Ok(String::deserialize(from)?.parse().unwrap_or(Self::Unrecognized));
                    }
                    Ok(match closed::$name::deserialize(from)? {
                        $(closed::$name::$variant => Self::$variant,)+
                    })
                }
            }

            impl JsonSchema for $name {
                fn schema_name() -> Cow<'static, str> {
                    stringify!($name).into()
                }

                fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                    let later = json_schema!({"type": "string", "description": "A value from a later release."});
                    json_schema!({"anyOf": [closed::$name::json_schema(generator), later]})
                }
            }

            impl crate::open_enum::OpenEnum for $name {
                fn closed_schema(generator: &mut SchemaGenerator) -> Schema {
                    closed::$name::json_schema(generator)
                }
            }
        };
    };
}
pub(crate) use open_enum;

pub trait OpenEnum: FromStr<Err = String> + JsonSchema {
    fn closed_schema(generator: &mut SchemaGenerator) -> Schema;
}

/// A value in a request, where a name that this release does not know is a mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Known<T>(pub T);

impl<'de, T: OpenEnum> Deserialize<'de> for Known<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

impl<T: OpenEnum> JsonSchema for Known<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Known{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::closed_schema(generator)
    }
}
