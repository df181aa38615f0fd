//! The one place where a user's bytes become text.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Drops a byte-order mark, and converts the UTF-16 that PowerShell's `>` writes. Other bytes pass unchanged, so
/// that the caller can say where they are not UTF-8.
pub fn as_utf8(bytes: impl Read) -> impl BufRead {
    BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}
