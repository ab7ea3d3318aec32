//! Runs a task's job once each turn, under a watchdog.

use firmware_demo::{board, tasks};

const DEADLINE_TICKS: u32 = 500;

pub trait Job {
    fn run(&mut self);
}

#[inline(never)]
pub fn run_each_turn(job: &mut dyn Job) -> ! {
    loop {
        supervise(job);
        tasks::pass();
    }
}

#[inline(never)]
fn supervise(job: &mut dyn Job) {
    let start = board::ticks();
    job.run();
    let ticks = board::ticks() - start;
    if ticks > DEADLINE_TICKS {
        defmt::warn!("task {=u16} took {=u32} ticks", tasks::current(), ticks);
    }
}
