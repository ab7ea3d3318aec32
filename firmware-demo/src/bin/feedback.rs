//! Counts its own calls and blocks, and sends them to the UART as an FB file.
//!
//! The program follows the Collatz sequence of each number up to 1000. Each counter takes its line
//! and column from where it is written. QEMU has no cycle counter, so the cycles stay 0.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::panic::Location;

use defmt_semihosting as _;
use firmware_demo::uart::Uart;
use firmware_demo::{board, entry};
use heapless::LinearMap;
use profcodec::fb::{BlockId, Builder, CallId, Layout, ProcedureId};

#[entry]
fn main() -> ! {
    let mut counts = Counts::default();
    let (start, steps) = longest_sequence(&mut counts, black_box(1000));
    defmt::info!("{=u32} takes {=u32} steps", start, steps);
    defmt::unwrap!(counts.builder.write(&mut Uart::start(), Layout::NATIVE));
    board::exit()
}

fn longest_sequence(counts: &mut Counts, limit: u32) -> (u32, u32) {
    counts.procedure("longest_sequence", |counts| {
        let mut longest = (1, 0);
        for start in 1..=limit {
            let steps = steps_to_one(counts.block().call(), start);
            if steps > longest.1 {
                counts.block();
                longest = (start, steps);
            }
        }
        longest
    })
}

fn steps_to_one(counts: &mut Counts, mut number: u32) -> u32 {
    counts.procedure("steps_to_one", |counts| {
        let mut steps = 0;
        while number != 1 {
            (number, steps) = (next(counts.block().call(), number), steps + 1);
        }
        steps
    })
}

fn next(counts: &mut Counts, number: u32) -> u32 {
    counts.procedure("next", |counts| {
        if number.is_multiple_of(2) {
            counts.block();
            number / 2
        } else {
            counts.block();
            3 * number + 1
        }
    })
}

type Place = &'static Location<'static>;

/// Declares each counter to the builder when it is first reached.
#[derive(Default)]
struct Counts {
    builder: Builder<'static, 4, 4, 8>,
    procedures: LinearMap<Place, ProcedureId, 4>,
    calls: LinearMap<Place, CallId, 4>,
    blocks: LinearMap<Place, BlockId, 8>,
    running: Option<ProcedureId>,
    /// The call that is being made.
    calling: Option<Place>,
}

impl Counts {
    /// Runs the `body` of a procedure.
    #[track_caller]
    fn procedure<T>(&mut self, name: &'static str, body: impl FnOnce(&mut Self) -> T) -> T {
        let (builder, at) = (&mut self.builder, Location::caller());
        let id =
            declared(&mut self.procedures, at, || builder.procedure(name, at.file(), at.line()));
        let caller = self.running.replace(id);
        match caller.zip(self.calling.take()) {
            Some((caller, at)) => {
                let call =
                    declared(&mut self.calls, at, || builder.call_site(caller, at.line(), id));
                builder.count_call(call, 1);
            }
            None => builder.count_entry(id, 1),
        }
        let result = body(self);
        self.running = caller;
        result
    }

    /// Marks the call that takes the result as its argument.
    #[track_caller]
    fn call(&mut self) -> &mut Self {
        self.calling = Some(Location::caller());
        self
    }

    /// Counts a run of the block that it stands in.
    #[track_caller]
    fn block(&mut self) -> &mut Self {
        let (builder, at) = (&mut self.builder, Location::caller());
        let owner = defmt::unwrap!(self.running);
        let id =
            declared(&mut self.blocks, at, || builder.block(owner, at.line(), at.column() as u16));
        builder.count_block(id, 1);
        self
    }
}

fn declared<T: Copy, const N: usize>(
    known: &mut LinearMap<Place, T, N>,
    place: Place,
    declare: impl FnOnce() -> profcodec::Result<T>,
) -> T {
    known.get(&place).copied().unwrap_or_else(|| {
        let id = defmt::unwrap!(declare());
        defmt::assert!(known.insert(place, id).is_ok());
        id
    })
}
