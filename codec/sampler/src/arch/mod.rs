//! What differs between processors. Public only for the macros' sake.

pub use crate::walk::FrameRecord;

/// Returns whether `name` is `expected`. The linker ignores a handler whose name is misspelt, so
/// this fails to compile for a name that differs only in case or by a suffix.
pub const fn is_vector(name: &str, expected: &str) -> bool {
    let Some((prefix, suffix)) = name.split_at_checked(expected.len()) else { return false };
    if !prefix.eq_ignore_ascii_case(expected) {
        return false;
    }
    let mut index = 0;
    while index < prefix.len() && prefix.as_bytes()[index] == expected.as_bytes()[index] {
        index += 1;
    }
    assert!(
        index == prefix.len() && suffix.is_empty(),
        "the runtime's vectors are spelt `SysTick` and `MachineTimer`"
    );
    true
}

/// The address of a symbol from the linker script.
#[cfg(target_os = "none")]
macro_rules! linker_symbol {
    ($name:ident) => {{
        unsafe extern "C" {
            static $name: u8;
        }
        (&raw const $name) as usize
    }};
}

#[cfg(all(target_arch = "arm", target_os = "none"))]
mod cortex_m;
#[cfg(all(target_arch = "arm", target_os = "none"))]
pub use cortex_m::*;
#[cfg(all(target_arch = "arm", target_os = "none"))]
mod nvic;

#[cfg(any(test, all(target_arch = "arm", target_os = "none")))]
mod exc_return;

#[cfg(all(target_arch = "riscv32", target_os = "none"))]
mod riscv;
#[cfg(all(target_arch = "riscv32", target_os = "none"))]
pub use riscv::*;

#[cfg(not(all(target_arch = "arm", target_os = "none")))]
mod without_nvic;
#[cfg(not(all(target_arch = "arm", target_os = "none")))]
pub(crate) use without_nvic::*;

#[cfg(not(target_os = "none"))]
mod hosted;
#[cfg(not(target_os = "none"))]
pub(crate) use hosted::*;

/// The `.text` section, as `cortex-m-rt` and `riscv-rt` both mark it.
#[cfg(target_os = "none")]
#[inline]
pub(crate) fn code() -> &'static [u8] {
    // No slice can start at null, where some RISC-V parts start their code. On Cortex-M the
    // vector table comes first.
    let lowest = if cfg!(target_arch = "arm") { 0 } else { 4 };
    let (start, end) = (linker_symbol!(__stext).max(lowest), linker_symbol!(__etext));
    // SAFETY: the section is readable, and never changes.
    unsafe { core::slice::from_raw_parts(start as *const u8, end - start) }
}
