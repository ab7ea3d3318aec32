//! The sampler and the stream's encoder for C firmware. `include/profcodec.h` is generated from
//! this crate, so the comments on its items are written for C.

#![cfg_attr(target_os = "none", no_std)]
// Every function here is called from C, with raw pointers.
#![allow(unsafe_code)]

pub mod config;
#[cfg(all(target_arch = "arm", target_os = "none"))]
pub mod cortex_m_entry;
pub mod encoder;
#[cfg(all(target_arch = "riscv32", target_os = "none"))]
pub mod riscv_entry;
pub mod sampler;
mod timer;

#[cfg(all(target_arch = "arm", not(target_has_atomic = "8")))]
use cortex_m as _;
#[cfg(all(target_arch = "riscv32", not(target_has_atomic = "8")))]
use riscv as _;

/// A static library must have one, though nothing here can panic.
#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}

/// The bytes of a C string, as far as the stream would send them.
///
/// # Safety
///
/// `name` must point to a NUL-terminated string that outlives `'a`.
unsafe fn get_name_bytes<'a>(name: *const core::ffi::c_char) -> &'a [u8] {
    // `CStr` would need the C library's `strlen`, which firmware may not link.
    // SAFETY: the search stops at the NUL.
    unsafe {
        let limit = profcodec_sampler::wire::MAX_NAME_LEN;
        let len = (0..limit).take_while(|&index| *name.add(index) != 0).count();
        core::slice::from_raw_parts(name.cast(), len)
    }
}
