//! Bar charts in plain HTML, so that their text keeps its size on a phone and on paper.

use maud::{Markup, html};

/// Its name, and the class that gives its colour.
pub type Series = (&'static str, &'static str);

pub struct Bar {
    pub label: String,
    /// One for each series.
    pub values: Vec<u64>,
}

impl Bar {
    fn total(&self) -> u64 {
        self.values.iter().sum()
    }

    fn description(&self, series: &[Series]) -> String {
        let parts = self.values.iter().zip(series).map(|(value, (name, _))| format!("{value} {name}"));
        format!("{}: {}", self.label, Vec::from_iter(parts).join(", "))
    }

    fn stack(&self, series: &[Series], side: &str, most: u64) -> Markup {
        html! {
            @for (value, (_, class)) in self.values.iter().zip(series).filter(|(value, _)| **value > 0) {
                i class=(class) style=(format!("{side}:{:.2}%", *value as f64 * 100.0 / most as f64)) {}
            }
        }
    }
}

fn highest(bars: &[Bar]) -> Option<u64> {
    bars.iter().map(Bar::total).max().filter(|most| *most > 0)
}

fn caption(title: &str, series: &[Series], bars: &[Bar]) -> Markup {
    let is_used = |index: usize| series.len() > 1 && bars.iter().any(|bar| bar.values[index] > 0);
    html! {
        figcaption {
            b { (title) }
            @for (index, (name, class)) in series.iter().enumerate() {
                @if is_used(index) { span { i class=(class) {} (name) } }
            }
        }
    }
}

/// Upright bars along a time axis. Nothing if all are empty.
pub fn columns(title: &str, series: &[Series], bars: &[Bar]) -> Markup {
    html! {
        @if let Some(most) = highest(bars) {
            figure {
                (caption(title, series, bars))
                .columns data-most=(most) {
                    @for bar in bars {
                        @let said = bar.description(series);
                        div role="img" title=(said) aria-label=(said) { (bar.stack(series, "height", most)) }
                    }
                }
                .axis { @for bar in bars.first().into_iter().chain(bars[1..].last()) { span { (bar.label) } } }
            }
        }
    }
}

/// Level bars, each with its label and its total. Nothing if all are empty.
pub fn rows(title: &str, series: &[Series], bars: &[Bar]) -> Markup {
    html! {
        @if let Some(most) = highest(bars) {
            figure {
                (caption(title, series, bars))
                .rows {
                    @for bar in bars {
                        span { (bar.label) }
                        @let said = bar.description(series);
                        div role="img" title=(said) aria-label=(said) { (bar.stack(series, "width", most)) }
                        span { (bar.total()) }
                    }
                }
            }
        }
    }
}
