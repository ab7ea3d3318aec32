//! The one object that firmware holds, and its producer side, which runs in the sampling interrupt.

use core::cell::UnsafeCell;
use core::hint::cold_path;
use core::marker::PhantomData;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32};

use profcodec::wire::{
    Context, Crc32, MAX_CALLERS, MAX_STACK_WORDS, ScanHistory, TimerStatus, Weight,
};

use crate::clock::Clock;
use crate::queue::{Fill, GAP, Positions, Queue, QueueMemory};
use crate::rate::RateControl;
use crate::scan::scan;
use crate::stream::Stream;
use crate::timer::Timer;
use crate::walk::walk;
use crate::{Firmware, Registers, arch};

/// How much of a profiler's `QUEUE` the encoder of scans takes, in words.
pub const SCAN_HISTORY_WORDS: usize = size_of::<ScanHistory>() / 4;

/// A sampling profiler, to be kept in a `static`. It takes `4 * (QUEUE + SHARED) + 336` bytes.
///
/// - `QUEUE` is the queue's length in words. A sample takes 3 more than it has frames. Once the
///   queue is half full, the profiler lowers its rate and weights the samples. The default keeps
///   the full rate for about 10 periods between drains.
/// - `SHARED` is how many outer frames a sample can share with earlier ones. Deeper stacks are
///   still sent whole, but in more bytes.
///
/// `Profiler<F, 30, 14>` fits in 512 bytes. With [`Firmware::SCANS_STACK`], `SHARED` is unused and
/// [`SCAN_HISTORY_WORDS`] of `QUEUE` hold the encoder's state, so `Profiler<F, 384, 1>` is a good size.
///
/// The draining methods may be called from any task or interrupt. One that finds another at work
/// returns at once.
#[repr(C)] // The small fields come first, within the reach of 16-bit instructions.
pub struct Profiler<F, const QUEUE: usize = 256, const SHARED: usize = { MAX_CALLERS + 1 }> {
    /// Whoever sets this may use `producer`, and push to the queue.
    is_sampling: AtomicBool,
    /// Whoever sets this may use `stream`, and pop from the queue.
    pub(crate) is_draining: AtomicBool,
    is_stopped: AtomicBool,
    pub(crate) timer_status: AtomicU8,
    positions: Positions,
    producer: UnsafeCell<Producer>,
    pub(crate) sampling_interrupt: AtomicU16,
    pub(crate) code_crc: AtomicU32,
    dropped_count: AtomicU32,
    words: UnsafeCell<[u32; QUEUE]>,
    pub(crate) stream: UnsafeCell<Stream<SHARED>>,
    firmware: PhantomData<fn() -> F>,
}

struct Gap {
    paused: u32,
    dropped: u32,
}

#[repr(C)]
struct Producer {
    clock: Clock,
    timer_state: u32,
    /// The periods since the last queued entry that have no sample.
    gap: Gap,
    rate: RateControl,
}

// SAFETY: each cell has one user at a time, as the fields' comments say.
unsafe impl<F, const QUEUE: usize, const SHARED: usize> Sync for Profiler<F, QUEUE, SHARED> {}

impl<F: Firmware, const QUEUE: usize, const SHARED: usize> Default for Profiler<F, QUEUE, SHARED> {
    fn default() -> Self {
        Self::new()
    }
}

impl<F: Firmware, const QUEUE: usize, const SHARED: usize> Profiler<F, QUEUE, SHARED> {
    /// How many words at the end of `words` are not part of the queue.
    const HISTORY_WORDS: usize = if F::SCANS_STACK { SCAN_HISTORY_WORDS } else { 0 };

    /// A profiler that has not started. It is all zeros, so a `static` takes no flash.
    pub const fn new() -> Self {
        const {
            let range = QueueMemory::LEN_RANGE;
            assert!(range.start <= QUEUE && QUEUE < range.end, "`QUEUE` must be 5 to 32767 words");
            assert!(
                range.start + Self::HISTORY_WORDS <= QUEUE,
                "a scan needs a `QUEUE` of 128 words or more"
            );
        }
        Self {
            is_sampling: AtomicBool::new(false),
            is_draining: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
            timer_status: AtomicU8::new(0),
            positions: Positions::new(),
            producer: UnsafeCell::new(Producer {
                clock: Clock::new(),
                timer_state: 0,
                gap: Gap { paused: 0, dropped: 0 },
                rate: RateControl::new(),
            }),
            sampling_interrupt: AtomicU16::new(0),
            code_crc: AtomicU32::new(0),
            dropped_count: AtomicU32::new(0),
            words: UnsafeCell::new([0; _]),
            stream: UnsafeCell::new(Stream::new()),
            firmware: PhantomData,
        }
    }

    /// Takes the checksum of the firmware's code, in about 10 instructions a byte, and starts the
    /// timer. With [`Firmware::set_timer`], it only sets the first interval: enable the timer and
    /// its interrupt after this.
    ///
    /// If one and a half periods exceed the timer's range, the timer is not started, and the host
    /// reports that.
    pub fn start(&self) {
        self.code_crc.store(Crc32::of(F::code()), Relaxed);
        let timer = F::timer();
        if F::period_ticks() > timer.max_ticks() / 3 * 2 {
            self.timer_status.store(TimerStatus::PERIOD_TOO_LONG.0, Relaxed);
        } else {
            timer.start(F::period_ticks());
        }
    }

    /// Stops taking samples. The timer keeps running, so the host knows the length of the pause.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    /// Takes samples again after [`Self::stop`].
    pub fn resume(&self) {
        self.is_stopped.store(false, Relaxed);
    }

    /// How many periods have no sample because the queue was full. It wraps.
    pub fn dropped_count(&self) -> u32 {
        self.dropped_count.load(Relaxed)
    }

    /// The state of the timer.
    pub fn timer_status(&self) -> TimerStatus {
        TimerStatus(self.timer_status.load(Relaxed))
    }

    /// Fails to compile if the timer is SysTick and `sample_on!` names another vector.
    #[doc(hidden)]
    #[inline(always)]
    pub fn check_vector<const IS_SYSTICK: bool>(&self) {
        fn check<T: Timer, const IS_SYSTICK: bool>(_: fn() -> T) {
            const { assert!(IS_SYSTICK || !T::IS_SYSTICK, "use `sample_on!(SysTick, ..)`") }
        }
        check::<_, IS_SYSTICK>(F::timer);
    }

    /// Whether [`Self::sample`] needs the exact stack pointer.
    #[doc(hidden)]
    #[inline(always)]
    pub fn scans_stack(&self) -> bool {
        F::SCANS_STACK
    }

    /// Sets the timer again, and queues a sample. `sample_on!` calls this; call it yourself only
    /// where an RTOS owns the interrupt's entry. A call that finds another running, as on a second
    /// core, takes no sample.
    ///
    /// # Safety
    ///
    /// `registers` must be those of code that stays interrupted during the call.
    #[inline(always)]
    pub unsafe fn sample(&self, registers: &Registers) {
        // SAFETY: as for this function.
        if self.with_producer(|producer| unsafe { self.produce(producer, registers) }).is_none() {
            cold_path();
            F::timer().set(F::period_ticks(), &mut 0);
        }
    }

    #[inline(always)]
    unsafe fn produce(&self, producer: &mut Producer, registers: &Registers) {
        let timer = F::timer();
        let now = timer.get_ticks(&mut producer.timer_state);
        let elapsed = producer.clock.advance(F::period_ticks(), now, &self.timer_status);
        timer.set(elapsed.ticks_to_deadline, &mut producer.timer_state);
        self.sampling_interrupt.store(arch::get_active_interrupt(), Relaxed);
        if self.is_stopped.load(Relaxed) {
            cold_path();
            producer.gap.paused = producer.gap.paused.wrapping_add(elapsed.periods);
            return;
        }
        let Some(periods) = producer.rate.advance(elapsed.periods) else { return };
        let has_gap = producer.gap.paused | producer.gap.dropped != 0;
        let fill = if has_gap && !self.push_gap(&mut producer.gap) {
            None
        } else {
            // SAFETY: as for `sample`.
            unsafe { self.push_sample(registers, Weight::new(periods, elapsed.is_late)) }
        };
        let fill = fill.unwrap_or_else(|| {
            cold_path();
            producer.gap.dropped = producer.gap.dropped.wrapping_add(periods);
            self.dropped_count.store(self.dropped_count().wrapping_add(periods), Relaxed);
            Fill::High
        });
        producer.rate.start_window(fill, || producer.clock.random_byte());
    }

    /// # Safety
    ///
    /// As for [`Self::sample`], and the caller must hold the producer.
    #[inline(always)]
    unsafe fn push_sample(&self, registers: &Registers, weight: Weight) -> Option<Fill> {
        let Registers { pc, link, sp, fp, interrupt } = *registers;
        let context_bits = match interrupt {
            0 => Context::Task(F::task()).to_bits(),
            number => Context::Interrupt(number).to_bits(),
        };
        if !F::SCANS_STACK {
            let fixed = [pc & !1, link, weight.0, context_bits];
            // SAFETY: as for this function.
            return unsafe { self.queue().push(fixed, |slots| walk::<F>(sp, fp, slots)) };
        }
        let fixed = [(pc & !1).wrapping_sub(F::code().as_ptr() as u32), weight.0, context_bits];
        // SAFETY: as for this function. The scan writes at least the link register.
        unsafe { self.queue().push(fixed, |slots| scan::<F>(registers, slots)) }
    }

    /// Returns whether the queue had the capacity. `gap` is the producer's.
    #[cold]
    #[inline(never)]
    fn push_gap(&self, gap: &mut Gap) -> bool {
        let fixed = [GAP, gap.paused, gap.dropped, 0];
        // SAFETY: the caller has the producer's gap, so it holds the producer.
        let is_pushed = unsafe { self.queue().push(fixed, |slots| slots.len()) }.is_some();
        if is_pushed {
            *gap = Gap { paused: 0, dropped: 0 };
        }
        is_pushed
    }

    /// Queues the periods that were dropped after the last sample. Returns whether there were any.
    pub(crate) fn push_final_gap(&self) -> bool {
        self.with_producer(|producer| producer.gap.dropped != 0 && self.push_gap(&mut producer.gap))
            == Some(true)
    }

    #[inline(always)]
    pub(crate) fn queue(&self) -> Queue<'_> {
        // SAFETY: `new` checks the length, and the words are this profiler's.
        let own = unsafe { QueueMemory::new(self.words.get().cast(), QUEUE - Self::HISTORY_WORDS) };
        Queue {
            positions: &self.positions,
            memory: F::queue_memory().unwrap_or(own),
            max_stack_len: if F::SCANS_STACK { MAX_STACK_WORDS } else { MAX_CALLERS },
        }
    }

    /// The consumer's, if the firmware scans its stack. Any bits are a valid history.
    #[inline(always)]
    pub(crate) fn scan_history(&self) -> *mut ScanHistory {
        self.words.get().cast::<u32>().wrapping_add(QUEUE - Self::HISTORY_WORDS).cast()
    }

    #[inline(always)]
    fn with_producer<T>(&self, work: impl FnOnce(&mut Producer) -> T) -> Option<T> {
        // SAFETY: the flag guards the cell.
        unsafe { with_lock(&self.is_sampling, &self.producer, work) }
    }
}

/// Runs `work` on `value`, or returns `None` if `lock` is held.
///
/// # Safety
///
/// Every mutation of `value` must go through this function, with the same `lock`.
#[inline(always)]
pub(crate) unsafe fn with_lock<V, T>(
    lock: &AtomicBool,
    value: &UnsafeCell<V>,
    work: impl FnOnce(&mut V) -> T,
) -> Option<T> {
    if test_and_set(lock) {
        return None;
    }
    // SAFETY: this call took the lock.
    let result = work(unsafe { &mut *value.get() });
    lock.store(false, Release);
    Some(result)
}

/// `portable-atomic` would do this, but a library that turns on its critical sections cannot be
/// built with a HAL that tells it to assume a single core.
#[inline(always)]
fn test_and_set(flag: &AtomicBool) -> bool {
    #[cfg(target_has_atomic = "8")]
    return flag.swap(true, Acquire);
    #[cfg(not(target_has_atomic = "8"))]
    critical_section::with(|_| {
        let was_set = flag.load(Acquire);
        flag.store(true, Relaxed);
        was_set
    })
}
