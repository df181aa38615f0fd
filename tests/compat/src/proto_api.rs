//! A program against all that fae9b55's salve-proto documents. The check is that it compiles.

include!("../fae9b55/interface/proto/items.rs");
include!("../fae9b55/interface/proto/exhaustive.rs");
