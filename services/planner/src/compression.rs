//! Large batches and snapshots are stored as Zstandard frames.

use salve_proto::wire::codec;

/// The fastest. The pods of a list still shrink to a tenth.
const LEVEL: i32 = 1;

pub(crate) fn compress(plain: &[u8]) -> Result<Vec<u8>, codec::Error> {
    zstd::bulk::compress(plain, LEVEL).map_err(|cause| codec::Error::Malformed(cause.to_string()))
}

pub(crate) fn expand(frame: &[u8], limit: usize) -> Result<Vec<u8>, codec::Error> {
    let malformed = |cause: std::io::Error| codec::Error::Malformed(cause.to_string());
    let stated = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten();
    let Some(size) = stated.and_then(|size| usize::try_from(size).ok()).filter(|size| *size <= limit) else {
        return Err(codec::Error::Malformed(format!("it is no compressed frame of at most {limit} bytes")));
    };
    zstd::bulk::decompress(frame, size).map_err(malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_that_would_outgrow_the_limit_is_refused_unread() {
        let frame = compress(&[7; 1000]).unwrap();
        assert_eq!(expand(&frame, 1000).unwrap(), [7; 1000]);
        assert!(expand(&frame, 999).unwrap_err().to_string().contains("at most 999 bytes"));
        assert!(expand(&frame[..frame.len() - 1], 1000).is_err());
    }
}
