//! Reads text as UTF-8, whichever way a shell saved it: PowerShell's `>` writes UTF-16.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, UTF_8};

pub(super) struct Text<R> {
    input: R,
    /// Goes by the byte-order mark, if there is one. None after the end.
    decoder: Option<Decoder>,
}

impl<R: BufRead> Text<R> {
    /// The buffer also ensures that a read has room for a whole character.
    pub fn new(input: R) -> BufReader<Self> {
        BufReader::new(Self { input, decoder: Some(UTF_8.new_decoder()) })
    }
}

impl<R: BufRead> Read for Text<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let bytes = self.input.fill_buf()?;
            let is_end = bytes.is_empty();
            let (_, read, written, _) = decoder.decode_to_utf8(bytes, out, is_end);
            self.input.consume(read);
            self.decoder.take_if(|_| is_end);
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
