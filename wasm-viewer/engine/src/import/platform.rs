//! The machines that OProfile and FB files can be written for.

use profcodec::oprofile::Platform;

use crate::{Error, Result};

const PLATFORMS: [(&[&str], Platform); 6] = [
    (&["native"], Platform::NATIVE),
    (&["x86_64", "x86-64", "amd64", "aarch64", "arm64", "ppc64le", "riscv64"], Platform::X86_64),
    (&["i386", "i686", "x86"], Platform::I386),
    (&["arm", "mipsel", "riscv32"], Platform::ARM),
    (&["ppc", "ppc32", "mips"], Platform::PPC),
    (&["ppc64", "s390x", "mips64"], Platform::PPC64),
];

/// The C compiler that `name`, such as `arm`, stands for.
pub(super) fn platform(name: &str) -> Result<Platform> {
    let is_named = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    PLATFORMS.into_iter().find(|(names, _)| is_named(names)).map(|(_, found)| found).ok_or_else(
        || {
            let all = PLATFORMS.map(|(names, _)| names.join(", ")).join(", ");
            Error::Choice(format!("no ABI is called {name}; the names are {all}"))
        },
    )
}
