//! A selector as `kubectl -l` takes it.

use std::str::FromStr;

use super::labels::{Operator, Requirement, Selector};
use crate::Name;

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_in_list = false;
        let ends_term = |letter| {
            is_in_list = letter == '(' || is_in_list && letter != ')';
            letter == ',' && !is_in_list
        };
        let read = |term: &str| {
            requirement(term.trim()).ok_or_else(|| {
                format!(
                    "{:?} is not a term such as pool=gpu, pool!=gpu, pool in (a,b), pool or !pool",
                    term.trim()
                )
            })
        };
        text.split(ends_term).map(read).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
        let (key, word) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let operator = match word {
            "in" => Operator::In,
            "notin" => Operator::NotIn,
            _ => return None,
        };
        (key, operator, Vec::from_iter(list.strip_suffix(')')?.split(',')))
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Operator::NotIn, vec![value])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, Operator::In, vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (term, Operator::Exists, Vec::new())
    };
    let values = values.into_iter().map(|value| word(value, "-_.")).collect::<Option<_>>()?;
    Some(Requirement { key: word(key, "-_./").filter(|key| !key.is_empty())?, operator, values })
}

fn word(text: &str, signs: &str) -> Option<Name> {
    let text = text.trim();
    text.chars().all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter)).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_and_prints_as_it_can_be_read_again() {
        let selector: Selector = " a=1,b == 2, c!=3 ,d in (x, y),e notin(z),k8s.io/f,!g,h=".parse().unwrap();
        let printed = selector.to_string();
        assert_eq!(printed, "a in (1),b in (2),c notin (3),d in (x,y),e notin (z),k8s.io/f,!g,h in ()");
        assert_eq!(printed.parse(), Ok(selector));
    }

    #[test]
    fn a_mistake_selects_nothing_by_accident() {
        for text in ["", "a=1,", "a=1 b=2", "a in (x", "a on (x)", "=1", "a>1", "a=(x)", "'a=1'", "a=1=2"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
