//! The one profiler, and the functions that every processor has.

use core::ffi::c_void;
use core::slice;

use profcodec_sampler::wire::{RecorderHeader, TimerStatus};
use profcodec_sampler::{Profiler, QueueMemory, Registers, SCAN_HISTORY_WORDS};

use crate::config::{Config, Configured, Status, set_config};
use crate::timer::{Driver, Hooks, select_driver};

/// Sends up to `len` bytes, and returns how many it took. Return 0 to be called again later.
pub type WriteFn = extern "C" fn(context: *mut c_void, bytes: *const u8, len: usize) -> usize;

/// Its own queue is unused: see `Configured::queue_memory`.
static PROFILER: Profiler<Configured, { QueueMemory::LEN_RANGE.start + SCAN_HISTORY_WORDS }, 1> =
    Profiler::new();

/// # Safety
///
/// As for `profcodec_start`.
#[inline(never)]
pub(crate) unsafe fn start_with(
    config: &Config,
    driver: &'static Driver,
    arguments: [usize; 2],
) -> Status {
    // SAFETY: as for this function.
    let status = unsafe { set_config(config) };
    if status != Status::ProfcodecOk {
        return status;
    }
    select_driver(driver, arguments);
    PROFILER.start();
    match PROFILER.timer_status() {
        TimerStatus::PERIOD_TOO_LONG => Status::ProfcodecPeriodTooLong,
        _ => Status::ProfcodecOk,
    }
}

/// # Safety
///
/// `registers` must be those of code that stays interrupted during the call.
#[inline(never)]
pub(crate) unsafe fn take_sample(registers: &Registers) {
    // SAFETY: as for this function.
    unsafe { PROFILER.sample(registers) }
}

/// Starts the profiler on a timer of your own: takes the checksum of the code, and calls
/// `set_timer` for the first interval. Enable the timer and its interrupt after this. The
/// `profcodec_start_with` functions need no timer code.
///
/// # Safety
///
/// The sampling interrupt must not be enabled yet. `config` is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_start(config: &Config) -> Status {
    // SAFETY: as for this function.
    let status = unsafe { start_with(config, &const { Driver::of::<Hooks>() }, [0; 2]) };
    if status == Status::ProfcodecOk && config.set_timer.is_none() {
        Status::ProfcodecInvalidTimer
    } else {
        status
    }
}

/// Stops taking samples. The timer keeps running, so the host knows the length of the pause.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_stop() {
    PROFILER.stop();
}

/// Takes samples again after `profcodec_stop`.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_resume() {
    PROFILER.resume();
}

/// Returns how many periods have no sample because the queue was full. It wraps.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_get_dropped_count() -> u32 {
    PROFILER.dropped_count()
}

/// Takes a sample, where your own code is the interrupt's entry. `link` is `lr` or `ra`, `fp` is
/// `r7` or `s0`, and `sp` is the stack pointer before the interrupt. `interrupt` is the number of
/// the interrupt that the sampled code was itself handling, or 0.
///
/// # Safety
///
/// The registers must be those of the interrupted code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_take_sample(
    pc: u32,
    link: u32,
    sp: usize,
    fp: usize,
    interrupt: u16,
) {
    // SAFETY: as for this function.
    unsafe { take_sample(&Registers { pc, link, sp, fp, interrupt }) }
}

/// Encodes the queued samples, and passes each full packet to `write`. Call it every few
/// milliseconds; if it is called less often, or `write` cannot keep up, the profiler lowers its rate.
/// Returns whether the stream is between packets, where other output does no harm.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_drain(write: WriteFn, context: *mut c_void) -> bool {
    send(write, context, false)
}

/// Like `profcodec_drain`, but sends the last samples too. Returns false, and must be called again,
/// if `write` returned 0 or another task is draining.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_flush(write: WriteFn, context: *mut c_void) -> bool {
    send(write, context, true)
}

#[inline(never)]
fn send(write: WriteFn, context: *mut c_void, is_last: bool) -> bool {
    let write =
        |bytes: &[u8]| Ok::<_, !>(write(context, bytes.as_ptr(), bytes.len()).min(bytes.len()));
    let Ok(is_done) = PROFILER.send_to_link(is_last, write);
    is_done
}

/// The flight recorder: like `profcodec_drain`, but keeps the latest samples in `memory`. A raw
/// copy of that, or of all RAM, opens as a capture. Returns false if `size` is under 1048 bytes.
///
/// # Safety
///
/// `memory` must be `size` bytes that start as zeros, as in `static uint32_t recorder[1024]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_record(memory: *mut u32, size: usize) -> bool {
    // SAFETY: as for this function.
    unsafe { record(memory, size, false) }
}

/// Like `profcodec_record`, but keeps the last samples too, even if it has interrupted that
/// function. Call it in a fault handler.
///
/// # Safety
///
/// As for `profcodec_record`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_record_all(memory: *mut u32, size: usize) -> bool {
    // SAFETY: as for this function.
    unsafe { record(memory, size, true) }
}

#[inline(never)]
unsafe fn record(memory: *mut u32, size: usize, is_last: bool) -> bool {
    let capacity = size.saturating_sub(size_of::<RecorderHeader>());
    if capacity < RecorderHeader::MIN_CAPACITY {
        return false;
    }
    let header = memory.cast::<RecorderHeader>();
    // SAFETY: the memory is aligned and long enough, and both types are atomic integers.
    let (header, ring) =
        unsafe { (&*header, slice::from_raw_parts(header.add(1).cast(), capacity)) };
    PROFILER.record_with(capacity, is_last, |bytes| header.append(ring, bytes));
    true
}
