//! The application's description of itself, as a [`Firmware`].

use core::ffi::{c_char, c_void};
use core::ptr::null;

use profcodec_sampler::timer::Timer;
use profcodec_sampler::{DEFAULT_MAX_SCAN_WORDS, Firmware, StackEnd};

use crate::timer::SelectedTimer;

/// No microcontroller's `.text` is longer, so such a range is a mistake, and reading it may fault.
const MAX_CODE_LEN: usize = 16 << 20;

/// What the profiler needs to know about the firmware. `set_timer`, `get_ticks`, `task` and
/// `stack_end` run in the sampling interrupt.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    /// The sampling timer's ticks in a second.
    pub clock_hz: u32,
    /// Its ticks in a sampling period. 0 stands for `clock_hz / 1000`, which samples at 1 kHz.
    pub period_ticks: u32,
    /// For `profcodec_start` only: clears the timer's interrupt, and makes its next interval `ticks`
    /// long. With `get_ticks`, the interval must start at this call; the profiler restarts SysTick
    /// itself.
    pub set_timer: Option<extern "C" fn(ticks: u32)>,
    /// The start of the `.text` section. Its checksum tells the host which ELF file to accept, and
    /// only return addresses in its first 4 MB are found. See `PROFCODEC_TEXT_SECTION`.
    pub code_start: *const c_void,
    /// The end of that section.
    pub code_end: *const c_void,
    /// Returns the number of the running task. May be NULL.
    pub task: Option<extern "C" fn() -> u16>,
    /// Returns the name of a task from 0 to 510, or NULL if there is no such task. May be NULL.
    pub task_name: Option<extern "C" fn(task: u16) -> *const c_char>,
    /// Returns the end of the stack that `sp` points into, or 0 if that is not known. All memory
    /// between the two must be readable. With it, stacks are whole with or without frame pointers.
    /// If it is NULL, a sample has at most one caller.
    pub stack_end: Option<extern "C" fn(sp: usize) -> usize>,
    /// For `profcodec_start` only: returns a free-running 32-bit up-count at `clock_hz`. If it is
    /// NULL, time with interrupts masked is undercounted.
    pub get_ticks: Option<extern "C" fn() -> u32>,
    /// The most words of each stack that the interrupt reads, up to 2040. 0 stands for 1024.
    pub max_scan_words: u32,
}

/// The result of starting the profiler. After an error it takes no samples, and
/// `profcodec_drain` tells the host the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Status {
    /// The profiler has started.
    ProfcodecOk = 0,
    /// `code_start` and `code_end` are not the bounds of 1 byte to 16 MiB of code.
    ProfcodecInvalidCodeRange = 1,
    /// `clock_hz` is 0, the period is shorter than 8 ticks, or `set_timer` is missing.
    ProfcodecInvalidTimer = 2,
    /// One and a half periods exceed the timer's range.
    ProfcodecPeriodTooLong = 3,
}

/// A copy spares the interrupt a pointer and its test for null. `used` keeps the compiler from
/// splitting it into variables that each need their own address.
#[used]
static mut CONFIG: Config = Config {
    clock_hz: 0,
    period_ticks: 0,
    set_timer: None,
    code_start: null(),
    code_end: null(),
    task: None,
    task_name: None,
    stack_end: None,
    get_ticks: None,
    max_scan_words: 0,
};

#[inline(always)]
pub(crate) fn get_config() -> &'static Config {
    let config = &raw const CONFIG;
    // SAFETY: only `set_config` writes it, while nothing else of the profiler runs.
    unsafe { &*config }
}

/// Stores `config` with its defaults filled in, and checks it.
///
/// # Safety
///
/// No other function of the profiler may be running.
#[inline(always)]
pub(crate) unsafe fn set_config(config: &Config) -> Status {
    // No slice can start at null, where flash often does.
    let start = (config.code_start as usize & !1).max(4);
    let len = (config.code_end as usize).wrapping_sub(start);
    let is_code_valid = (1..=MAX_CODE_LEN).contains(&len);
    let or_default = |value: u32, default: u32| if value == 0 { default } else { value };
    let period_ticks = or_default(config.period_ticks, config.clock_hz / 1000);
    // SAFETY: as for this function.
    unsafe {
        CONFIG = Config {
            period_ticks,
            code_start: start as _,
            code_end: if is_code_valid { config.code_end } else { start as _ },
            max_scan_words: or_default(config.max_scan_words, DEFAULT_MAX_SCAN_WORDS as u32),
            ..*config
        };
    }
    match is_code_valid {
        false => Status::ProfcodecInvalidCodeRange,
        true if config.clock_hz == 0 || period_ticks < 8 => Status::ProfcodecInvalidTimer,
        true => Status::ProfcodecOk,
    }
}

// The default queue. Its symbols are weak, so that `PROFCODEC_DEFINE_QUEUE` replaces them.
#[cfg(target_os = "none")]
core::arch::global_asm!(
    ".pushsection .bss.profcodec_default_queue, \"aw\", %nobits",
    ".balign 4",
    ".weak profcodec_queue",
    ".type profcodec_queue, %object",
    ".size profcodec_queue, 4 * {len}",
    "profcodec_queue: .space 4 * {len}",
    ".popsection",
    ".pushsection .rodata.profcodec_default_queue_len, \"a\", %progbits",
    ".balign 4",
    ".weak profcodec_queue_len",
    "profcodec_queue_len: .4byte {len}",
    ".popsection",
    len = const 156,
);

pub(crate) struct Configured;

impl Firmware for Configured {
    const SCANS_STACK: bool = true;

    fn clock_hz() -> u32 {
        get_config().clock_hz
    }

    fn period_ticks() -> u32 {
        get_config().period_ticks
    }

    fn timer() -> impl Timer {
        SelectedTimer
    }

    fn task() -> u16 {
        get_config().task.map_or(0, |task| task())
    }

    fn task_name(id: u16) -> Option<impl AsRef<[u8]>> {
        let name = get_config().task_name?(id);
        // SAFETY: the hook returns a C string or NULL.
        (!name.is_null()).then(|| unsafe { crate::get_name_bytes(name) })
    }

    fn stack_end(sp: usize) -> StackEnd {
        let hook = get_config().stack_end;
        // SAFETY: the hook promises what `StackEnd::at` needs.
        hook.map_or(StackEnd::UNKNOWN, |stack_end| unsafe { StackEnd::at(stack_end(sp)) })
    }

    fn max_scan_words() -> usize {
        get_config().max_scan_words as usize
    }

    #[inline(always)]
    fn code() -> &'static [u8] {
        let Config { code_start, code_end, .. } = *get_config();
        if code_start.is_null() {
            return &[];
        }
        let len = code_end as usize - code_start as usize;
        // SAFETY: the section is readable, and never changes.
        unsafe { core::slice::from_raw_parts(code_start.cast(), len) }
    }

    #[cfg(target_os = "none")]
    #[inline(always)]
    fn queue_memory() -> Option<profcodec_sampler::QueueMemory> {
        unsafe extern "C" {
            static mut profcodec_queue: u32;
            static profcodec_queue_len: usize;
        }
        // SAFETY: the default and `PROFCODEC_DEFINE_QUEUE` both give an array of a valid length.
        Some(unsafe {
            profcodec_sampler::QueueMemory::new(&raw mut profcodec_queue, profcodec_queue_len)
        })
    }
}
