use std::fmt::Display;

/// The most for a single value. A snapshot is a sequence of them.
pub const MAX_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has format {found}, and this release reads formats up to {newest}; upgrade Salve")]
    NewerFormat { found: u8, newest: u8 },
    #[error("it has a field or variant of {0} that this release does not know; upgrade Salve")]
    NewerTerm(&'static str),
    #[error("it takes {0} bytes, and the limit is {MAX_BYTES}")]
    TooLarge(usize),
    #[error("it is malformed: {0}")]
    Malformed(String),
}

impl Error {
    #[cold]
    pub(super) fn malformed(cause: impl Display) -> Self {
        Self::Malformed(cause.to_string())
    }
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self::malformed(cause)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self::malformed(cause)
    }
}
