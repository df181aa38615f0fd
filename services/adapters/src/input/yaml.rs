//! How YAML is read, and within which limits.

use serde_saphyr::budget::{EnforcingPolicy, check_yaml_budget};
use serde_saphyr::{Budget, NonFiniteFloatPolicy, Options};

/// The deepest CRD schemas nest about 40 levels.
pub(super) const YAML_DEPTH_MAX: usize = 64;
/// Values that aliases may add to one file, which stops a "billion laughs".
pub(super) const ALIAS_VALUES_MAX: usize = 250_000;
/// The same for their text, because one value may be long.
pub(super) const ALIAS_BYTES_MAX: usize = 64 << 20;

/// Each takes memory before it can be weighed.
pub(super) const DOCUMENTS_MAX: usize = 1_000_000;

/// The parser's own limit on aliases starts afresh in each document, so the file's events are counted first.
fn events_max(text: &str) -> usize {
    let written = || check_yaml_budget(text, budget(text, usize::MAX)?, EnforcingPolicy::AllContent).ok();
    let counted = text.contains('*').then(written).flatten().filter(|report| report.breached.is_none());
    counted.map_or(usize::MAX, |report| report.events + ALIAS_VALUES_MAX)
}

/// The file's size already bounds what is written out in it.
fn budget(text: &str, max_events: usize) -> Option<Budget> {
    serde_saphyr::budget! {
        max_depth: YAML_DEPTH_MAX,
        max_events: max_events,
        max_nodes: usize::MAX,
        max_documents: DOCUMENTS_MAX,
        max_total_scalar_bytes: text.len() + ALIAS_BYTES_MAX,
        max_aliases: usize::MAX,
        max_anchors: usize::MAX,
        max_merge_keys: usize::MAX,
        enforce_alias_anchor_ratio: false,
    }
}

pub(super) fn yaml_options(text: &str) -> Options {
    serde_saphyr::options! {
        budget: budget(text, events_max(text)),
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: ALIAS_VALUES_MAX },
        // Label values such as `no`, `007` and `1_0` stay the text that was typed.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        underscored_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // Unquoted, `!paused && healthy` is a tag, an anchor and `healthy`.
        reject_unsupported_tags: true,
        emit_comments: false,
        // A snippet could print a neighbouring line of a Secret.
        with_snippet: false,
    }
}
