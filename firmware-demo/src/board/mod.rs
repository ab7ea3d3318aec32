//! One interface to the boards.
//!
//! Interrupts nest, from the most urgent down: the sampling timer, the tick, and the software
//! interrupt.

use core::cell::Cell;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use critical_section::Mutex;
use profcodec_sampler::Firmware;
use profcodec_sampler::timer::Timer;

#[cfg(target_arch = "arm")]
mod cortex_m;
#[cfg_attr(any(board = "an386", board = "an505"), path = "mps2.rs")]
#[cfg_attr(board = "microbit", path = "microbit.rs")]
#[cfg_attr(board = "virt", path = "virt.rs")]
mod machine;

pub use machine::{NAME, sleep, start_sampling_timer};
pub(crate) use machine::{start_uart, write_uart};

/// Ticks in a second.
pub const TICK_HZ: u32 = 1000;

/// Tells a profiler about the board and its tasks.
pub struct Board;

impl Firmware for Board {
    const SCANS_STACK: bool = cfg!(feature = "scan");

    /// `libraries` has a frame of over 4 KB.
    fn max_scan_words() -> usize {
        2040
    }

    fn clock_hz() -> u32 {
        machine::CLOCK_HZ
    }

    #[inline(always)]
    fn timer() -> impl Timer {
        machine::SAMPLING_TIMER
    }

    #[inline(always)]
    fn task() -> u16 {
        crate::tasks::current()
    }

    fn task_name(id: u16) -> Option<impl AsRef<[u8]>> {
        crate::tasks::name(id)
    }
}

type Callback = Mutex<Cell<Option<fn()>>>;

static TICKS: AtomicU32 = AtomicU32::new(0);
static ON_TICK: Callback = Mutex::new(Cell::new(None));
static ON_SOFTWARE_INTERRUPT: Callback = Mutex::new(Cell::new(None));

/// Calls `on_tick` from a device timer's interrupt, [`TICK_HZ`] times a second.
pub fn start_ticks(on_tick: fn()) {
    critical_section::with(|lock| ON_TICK.borrow(lock).set(Some(on_tick)));
    machine::start_tick_timer();
}

/// The ticks so far.
pub fn ticks() -> u32 {
    TICKS.load(Relaxed)
}

/// Sleeps until [`ticks`] reaches `tick`.
#[inline(never)]
pub fn sleep_until(tick: u32) {
    while ticks() < tick {
        sleep();
    }
}

/// Runs `work` in the software interrupt.
pub fn run_in_interrupt(work: fn()) {
    critical_section::with(|lock| ON_SOFTWARE_INTERRUPT.borrow(lock).set(Some(work)));
    machine::raise_software_interrupt();
}

/// Turns all interrupts off for good.
pub fn stop_interrupts() {
    // SAFETY: a critical section that is never left breaks no other.
    let _ = unsafe { critical_section::acquire() };
}

/// Where the code at `address` lies in the program's ELF file.
pub fn file_offset(address: u64) -> u64 {
    // The linker puts the code this far into the file, plus the low 16 bits of its address.
    const FIRST_PAGE: u64 = if cfg!(target_arch = "arm") { 0x1_0000 } else { 0x1000 };
    FIRST_PAGE + address - (Board::code().as_ptr() as u64 & !0xffff)
}

/// Ends QEMU.
pub fn exit() -> ! {
    semihosting::process::exit(0)
}

#[inline(always)]
fn tick() {
    TICKS.store(ticks() + 1, Relaxed);
    call(&ON_TICK);
}

#[inline(always)]
fn software_interrupt() {
    call(&ON_SOFTWARE_INTERRUPT);
}

#[inline(always)]
fn call(callback: &Callback) {
    if let Some(callback) = critical_section::with(|lock| callback.borrow(lock).get()) {
        callback();
    }
}

/// A device register.
#[derive(Clone, Copy)]
struct Register<T = u32>(*mut T);

impl<T> Register<T> {
    /// Only the board files make these, with addresses from the board's memory map.
    const fn at(address: usize) -> Self {
        Self(address as *mut T)
    }

    #[inline(always)]
    fn read(self) -> T {
        // SAFETY: the address is a device's, where no Rust value lives.
        unsafe { self.0.read_volatile() }
    }

    #[inline(always)]
    fn write(self, value: T) {
        // SAFETY: as for `read`.
        unsafe { self.0.write_volatile(value) }
    }
}
