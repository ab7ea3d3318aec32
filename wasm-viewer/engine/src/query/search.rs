//! Finds functions by name.

use regex_lite::RegexBuilder;

use super::{Cost, Selection};
use crate::Profile;
use crate::profile::Id;

/// Whether each function of `profile` [`matches`] `pattern`.
pub fn matching_functions(profile: &Profile, pattern: &str) -> Vec<bool> {
    let matches = matches(pattern);
    profile.functions.rows().iter().map(|function| matches(&function.name)).collect()
}

/// A test of whether a name holds `pattern`, as plain text or as a regular expression, in either
/// letter case. Names are full of `[]()*+`, so one that is pasted must find itself.
pub fn matches(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let text = pattern.to_ascii_lowercase();
    let is_plain = regex_lite::escape(pattern) == pattern;
    let regex = (!is_plain).then(|| RegexBuilder::new(pattern).case_insensitive(true).build());
    let regex = regex.and_then(Result::ok);
    move |name| {
        name.to_ascii_lowercase().contains(&text)
            || regex.as_ref().is_some_and(|regex| regex.is_match(name))
    }
}

impl Selection {
    /// The cost of the paths that hold one of the `chosen` functions.
    pub fn cost_through(&self, chosen: &[bool]) -> Cost {
        let through = self.paths().filter(|(path, _)| path.iter().any(|id| chosen[id.index()]));
        through.map(|(_, cost)| cost).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_tried_as_text_and_as_an_expression() {
        assert!(matches("^PARSE_(a|b)$")("parse_b"));
        assert!(!matches("^parse$")("reparse"));
        assert!(matches("operator()(int*")("Less::operator()(int*, int*)"));
        assert!(matches("a+b")("a+b"));
    }
}
