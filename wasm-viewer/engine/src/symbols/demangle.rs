//! Readable names for Rust and C++ symbols.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// Each reference to an earlier part can double a C++ name. One that outgrows this stays mangled.
const MAX_LEN: usize = 64 << 10;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.0.push_str(part);
        if self.0.len() > MAX_LEN { Err(fmt::Error) } else { Ok(()) }
    }
}

/// The name as perf shows it: without Rust's hash, or C++'s parameters and return type.
pub(crate) fn demangle(symbol: &[u8]) -> String {
    let name = String::from_utf8_lossy(symbol);
    // A version or `@plt` follows the mangled name.
    if let Some(at) = symbol.iter().position(|&byte| byte == b'@').filter(|_| name.starts_with('_'))
    {
        return demangle(&symbol[..at]) + &String::from_utf8_lossy(&symbol[at..]);
    }
    if let Some(rust) = demangle_rust(&name) {
        return rust;
    }
    // Without the prefix, the C++ grammar would read a C function called `f` as the type `float`.
    let cpp = name.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let options = DemangleOptions::new().no_params().no_return_type();
    let mut out = Bounded(String::new());
    let cpp = cpp.and_then(|symbol| symbol.structured_demangle(&mut out, &options).ok());
    cpp.map_or_else(|| name.into_owned(), |()| as_in_source(&out.0))
}

/// Without a suffix such as `.cold`, which marks a part of the same function.
pub(super) fn demangle_rust(symbol: &str) -> Option<String> {
    let end = match symbol.starts_with("_R") {
        true => symbol.find('.'),
        false => symbol.rfind("E.").map(|at| at + 1),
    };
    let mut candidates = end.map(|end| &symbol[..end]).into_iter().chain([symbol]);
    let name = candidates.find_map(|symbol| rustc_demangle::try_demangle(symbol).ok())?;
    Some(format!("{name:#}"))
}

/// cpp_demangle casts numbers, keeps the comma before an empty parameter pack, and leaves a
/// lambda's `const` where its parameters were. perf and gdb do not.
fn as_in_source(name: &str) -> String {
    const SUFFIXES: [(&str, &str); 5] = [
        ("(unsigned int)", "u"),
        ("(long)", "l"),
        ("(unsigned long)", "ul"),
        ("(long long)", "ll"),
        ("(unsigned long long)", "ull"),
    ];
    let name = name.trim_end_matches(" const").replace(", >", ">");
    if !name.contains('(') {
        return name;
    }
    SUFFIXES.into_iter().fold(name, |name, (cast, suffix)| {
        let mut parts = name.split(cast);
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |name, part| {
            let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
            match &part[..part.len() - rest.len()] {
                "" => name + cast + rest,
                number => name + number + suffix + rest,
            }
        })
    })
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn rust_and_cpp_names_are_demangled_and_c_names_are_left_alone() {
        assert_eq!(demangle(b"_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle(b"_RNvCs1234_7mycrate3foo"), "mycrate::foo");
        assert_eq!(demangle(b"_ZN4llvm5Value7setNameERKNS_5TwineE"), "llvm::Value::setName");
        assert_eq!(demangle(b"_Znwm@plt"), "operator new@plt");
        assert_eq!(demangle(b"_RNvCs1234_7mycrate3foo.llvm.123.cold"), "mycrate::foo");
        assert_eq!(demangle(b"_ZN3SetIiLj8EJEE3addEj"), "Set<int, 8u>::add");
        assert_eq!(demangle(b"f"), "f");
    }

    #[test]
    fn a_name_that_doubles_with_each_part_stays_mangled() {
        let name = |parts| {
            let pair = |part| format!("S0_IS{part}_S{part}_E");
            let digits = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars().take(parts);
            format!("_Z1fI1PIiiE{}Evv", String::from_iter(digits.map(pair)))
        };
        assert_eq!(demangle(name(1).as_bytes()), "f<P<int, int>, P<P<int, int>, P<int, int> > >");
        assert_eq!(demangle(name(35).as_bytes()), name(35));
    }
}
