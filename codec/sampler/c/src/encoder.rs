//! The stream's encoder alone, for firmware that gets its stacks in some other way.

use core::ffi::c_char;

use profcodec_sampler::wire::{self, Architecture, Context, Crc32};

/// Turns samples into packets. Set it up with `profcodec_encoder_init`.
///
/// A `push` returns false when the encoder is full: send some of what is pending, and try again.
#[repr(C)]
pub struct Encoder {
    opaque: [u32; 110],
}

const _: () = assert!(size_of::<Encoder>() == size_of::<wire::Encoder>());
const _: () = assert!(align_of::<Encoder>() == align_of::<wire::Encoder>());

impl Encoder {
    fn inner(&mut self) -> &mut wire::Encoder {
        // SAFETY: the layouts agree, and an encoder is integers, for which any bits are valid.
        unsafe { &mut *self.opaque.as_mut_ptr().cast() }
    }
}

/// Which firmware is running, and how it samples.
#[repr(C)]
pub struct Header {
    /// 1 for Cortex-M, 2 for RISC-V.
    pub architecture: u32,
    /// Where the `.text` section starts.
    pub code_start: u32,
    /// Its length in bytes.
    pub code_len: u32,
    /// Its `profcodec_crc32`.
    pub code_crc: u32,
    /// The sampling timer's ticks in a second.
    pub clock_hz: u32,
    /// Its ticks in a sampling period.
    pub period_ticks: u32,
}

/// One call-stack sample.
#[repr(C)]
pub struct Sample {
    /// The sampling period that it fell in, counted from 0.
    pub time: u32,
    /// The running task.
    pub task: u16,
    /// The interrupt being handled, or 0.
    pub interrupt: u16,
    /// The program counter.
    pub pc: u32,
    /// The link register.
    pub link: u32,
    /// The return addresses along the frame-pointer chain, innermost first. May be NULL.
    pub callers: *const u32,
    /// How many there are.
    pub caller_count: usize,
}

/// The CRC-32 of `len` bytes.
///
/// # Safety
///
/// They must be readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_crc32(bytes: *const u8, len: usize) -> u32 {
    // SAFETY: as for this function. Only a volatile read may be of flash at address 0.
    let byte_at = |index| unsafe { bytes.wrapping_add(index).read_volatile() };
    (0..len).map(byte_at).fold(Crc32::EMPTY, Crc32::push).value()
}

/// Sets up an encoder for the firmware that `header` describes, and pushes that header.
///
/// # Safety
///
/// `encoder` must be writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_encoder_init(encoder: *mut Encoder, header: &Header) {
    // SAFETY: as for this function.
    let encoder = unsafe {
        encoder.cast::<wire::Encoder>().write(wire::Encoder::new());
        &mut *encoder
    };
    profcodec_encoder_push_header(encoder, header);
}

/// Repeats the header. Do so about every 500 samples, for readers who join late.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_encoder_push_header(encoder: &mut Encoder, header: &Header) -> bool {
    let Header { architecture, code_start, code_len, code_crc, clock_hz, period_ticks } = *header;
    let architecture = Architecture(architecture);
    let header =
        wire::Header { architecture, code_start, code_len, code_crc, clock_hz, period_ticks };
    encoder.inner().push_header(&header)
}

/// Names a task. Repeat it with the header.
///
/// # Safety
///
/// `name` must be a NUL-terminated string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_encoder_push_task_name(
    encoder: &mut Encoder,
    task: u16,
    name: *const c_char,
) -> bool {
    // SAFETY: as for this function.
    encoder.inner().push_task_name(task, unsafe { crate::get_name_bytes(name) })
}

/// Adds a sample. Periods between the previous sample and this one are reported as dropped.
///
/// # Safety
///
/// `sample->callers` must be NULL, or hold `sample->caller_count` addresses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_encoder_push_sample(
    encoder: &mut Encoder,
    sample: &Sample,
) -> bool {
    let Sample { time, task, interrupt, pc, link, callers, caller_count } = *sample;
    let context = if interrupt == 0 { Context::Task(task) } else { Context::Interrupt(interrupt) };
    // SAFETY: as for this function.
    let callers = unsafe { core::ptr::slice_from_raw_parts(callers, caller_count).as_ref() };
    let callers = callers.unwrap_or_default();
    encoder.inner().push_sample(&wire::Sample { time, context, pc, link, callers })
}

/// Finishes the open packet, so that everything pushed so far is pending.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_encoder_end_packet(encoder: &mut Encoder) {
    encoder.inner().end_packet();
}

/// Points `*bytes` at the next bytes to send, and returns how many there are.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_encoder_pending(encoder: &mut Encoder, bytes: &mut *const u8) -> usize {
    let pending = encoder.inner().pending();
    *bytes = pending.as_ptr();
    pending.len()
}

/// Reports that the first `count` pending bytes were sent.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_encoder_consume(encoder: &mut Encoder, count: usize) {
    encoder.inner().consume(count);
}
