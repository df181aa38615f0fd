//! Bounds on text from outside.

/// A decision's message, or that of an outcome.
pub const MESSAGE_BYTES_MAX: usize = 4096;
/// Kubernetes' own names have at most 253 bytes, and an image's 255 with its tag and digest besides.
pub const NAME_BYTES_MAX: usize = 512;

/// Cuts what goes beyond `bytes_max`, and marks the cut.
pub fn clip(text: &mut String, bytes_max: usize) {
    const MARK: &str = "...";
    if text.len() > bytes_max {
        text.truncate(text.floor_char_boundary(bytes_max - MARK.len()));
        text.push_str(MARK);
    }
}

pub fn clipped(text: &str, bytes_max: usize) -> String {
    let mut start = text[..text.ceil_char_boundary(bytes_max + 1)].to_owned();
    clip(&mut start, bytes_max);
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_too_long_is_cut_and_never_inside_a_character() {
        assert_eq!(["abcdef", "abcdefg", "ééééé"].map(|text| clipped(text, 6)), ["abcdef", "abc...", "é..."]);
    }
}
