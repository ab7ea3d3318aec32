//! The timer that the application chose at run time. Each `profcodec_start` function refers to one
//! table of functions, so the linker discards the other timers.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use profcodec_sampler::timer::{CustomTimer, Timer};

use crate::config::get_config;

/// Builds a timer from [`get_arguments`].
pub(crate) trait TimerKind {
    fn create() -> impl Timer;
}

pub(crate) struct Driver {
    start: fn(u32),
    get_ticks: fn(&mut u32) -> Option<u32>,
    set: fn(u32, &mut u32),
    max_ticks: fn() -> u32,
}

impl Driver {
    pub(crate) const fn of<K: TimerKind>() -> Self {
        Self {
            start: |ticks| K::create().start(ticks),
            get_ticks: |state| K::create().get_ticks(state),
            set: |ticks, state| K::create().set(ticks, state),
            max_ticks: || K::create().max_ticks(),
        }
    }
}

static DRIVER: AtomicPtr<Driver> = AtomicPtr::new(core::ptr::null_mut());
static ARGUMENTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

#[inline(always)]
pub(crate) fn select_driver(driver: &'static Driver, [first, second]: [usize; 2]) {
    ARGUMENTS[0].store(first, Relaxed);
    ARGUMENTS[1].store(second, Relaxed);
    DRIVER.store(core::ptr::from_ref(driver).cast_mut(), Relaxed);
}

#[cfg(target_os = "none")]
#[inline(always)]
pub(crate) fn get_arguments() -> [usize; 2] {
    [ARGUMENTS[0].load(Relaxed), ARGUMENTS[1].load(Relaxed)]
}

#[inline(always)]
fn get_driver() -> Option<&'static Driver> {
    // SAFETY: it is null or a static.
    unsafe { DRIVER.load(Relaxed).as_ref() }
}

/// Does nothing before the profiler has started.
pub(crate) struct SelectedTimer;

impl Timer for SelectedTimer {
    #[inline(always)]
    fn start(&self, ticks: u32) {
        get_driver().inspect(|driver| (driver.start)(ticks));
    }

    #[inline(always)]
    fn get_ticks(&self, state: &mut u32) -> Option<u32> {
        (get_driver()?.get_ticks)(state)
    }

    #[inline(always)]
    fn set(&self, ticks: u32, state: &mut u32) {
        get_driver().inspect(|driver| (driver.set)(ticks, state));
    }

    #[inline(always)]
    fn max_ticks(&self) -> u32 {
        get_driver().map_or(0, |driver| (driver.max_ticks)())
    }
}

/// The hooks `set_timer` and `get_ticks`.
pub(crate) struct Hooks;

impl TimerKind for Hooks {
    #[inline(always)]
    fn create() -> impl Timer {
        CustomTimer::new(
            |ticks| get_config().set_timer.map_or((), |set_timer| set_timer(ticks)),
            || get_config().get_ticks.map(|get_ticks| get_ticks()),
        )
    }
}
