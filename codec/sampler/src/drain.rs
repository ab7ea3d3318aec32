//! The profiler's consumer side: moves samples from the queue to a link or a flight recorder.

use core::mem::replace;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;

use embedded_io::{Write, WriteReady};
use profcodec::wire::{Context, Header, Recorder, Sample, ScanHistory, Status, Weight};

use crate::profiler::with_lock;
use crate::queue::{Entry, GAP, Positions, Queue};
use crate::stream::{MetadataRate, Stream};
use crate::{Firmware, Profiler, arch};

/// A drain encodes no more samples once it has sent this many bytes. Otherwise, on a link that is
/// too slow for the sampling rate, it might not return.
const DRAIN_LIMIT: usize = 512;

/// A flush sends what is queued when it starts: at most this many bytes for each word.
const MAX_BYTES_PER_WORD: usize = 8;

/// What a consumer works on, besides the stream.
#[derive(Clone, Copy)]
struct Source<'a> {
    positions: &'a Positions,
    /// Valid if the firmware scans its stack.
    history: *mut ScanHistory,
    rate: MetadataRate,
}

impl<F: Firmware, const QUEUE: usize, const SHARED: usize> Profiler<F, QUEUE, SHARED> {
    /// Encodes the queued samples, and sends as much as `link` takes without blocking.
    ///
    /// Returns whether the stream is between packets, where other output does it no harm.
    pub fn poll<W: Write + WriteReady>(&self, link: &mut W) -> Result<bool, W::Error> {
        self.poll_with(|bytes| if link.write_ready()? { link.write(bytes) } else { Ok(0) })
    }

    /// Encodes the queued samples, and sends every packet that is full, waiting for `link`.
    pub fn drain<W: Write>(&self, link: &mut W) -> Result<(), W::Error> {
        self.poll_with(|bytes| link.write(bytes)).map(drop)
    }

    /// Like [`Self::drain`], but sends the last samples too, and flushes `link`. Call it at the end
    /// of a run.
    pub fn flush<W: Write>(&self, link: &mut W) -> Result<(), W::Error> {
        self.flush_with(|bytes| link.write(bytes))?;
        link.flush()
    }

    /// Like [`Self::poll`], for a link that does not implement this version of `embedded-io`.
    /// `write` returns how many bytes it took; 0 ends the call.
    #[inline(always)]
    pub fn poll_with<E>(&self, write: impl FnMut(&[u8]) -> Result<usize, E>) -> Result<bool, E> {
        self.send_to_link(false, write)
    }

    /// Like [`Self::poll_with`], but sends the last samples too. Returns whether it sent them all,
    /// which it cannot if `write` returns 0 or another draining method is at work.
    #[inline(always)]
    pub fn flush_with<E>(&self, write: impl FnMut(&[u8]) -> Result<usize, E>) -> Result<bool, E> {
        self.send_to_link(true, write)
    }

    /// [`Self::poll_with`] or, if `is_last`, [`Self::flush_with`].
    #[doc(hidden)]
    #[inline(always)]
    pub fn send_to_link<E>(
        &self,
        is_last: bool,
        write: impl FnMut(&[u8]) -> Result<usize, E>,
    ) -> Result<bool, E> {
        self.send(MetadataRate::LINK, is_last, write)
    }

    /// Like [`Self::drain`], but keeps the latest samples in RAM instead of sending them.
    pub fn record<const N: usize>(&self, recorder: &Recorder<N>) {
        self.record_with(N, false, |bytes| recorder.append(bytes));
    }

    /// Like [`Self::record`], but keeps the last samples too, even if it has interrupted another
    /// draining method. Call it in a fault handler.
    pub fn record_all<const N: usize>(&self, recorder: &Recorder<N>) {
        self.record_with(N, true, |bytes| recorder.append(bytes));
    }

    /// [`Self::record`] or, if `is_last`, [`Self::record_all`], for a ring of `capacity` bytes.
    #[doc(hidden)]
    #[inline(always)]
    pub fn record_with(&self, capacity: usize, is_last: bool, append: impl Fn(&[u8])) {
        let rate = MetadataRate::for_recorder(capacity, F::SCANS_STACK);
        let write = |bytes: &[u8]| {
            append(bytes);
            Ok::<_, !>(bytes.len())
        };
        let Ok(is_done) = self.send(rate, is_last, write);
        if is_last && !is_done {
            self.send_from_copy(rate, write);
        }
    }

    /// Finishes the work of an interrupted draining method, which may yet resume, on a copy of its
    /// state.
    #[cold]
    #[inline(never)]
    fn send_from_copy(&self, rate: MetadataRate, write: impl FnMut(&[u8]) -> Result<usize, !>) {
        // SAFETY: the stream is integers, and its methods are memory-safe for any values. The
        // method that holds it does not run during this call.
        let mut stream = unsafe { self.stream.get().read() };
        stream.encoder.recover();
        let positions = self.queue().copy_positions();
        let mut history = F::SCANS_STACK.then(ScanHistory::default);
        let history = history.as_mut().map_or(null_mut(), core::ptr::from_mut);
        let source = Source { positions: &positions, history, rate };
        // SAFETY: the positions are a private copy, and the real ones keep the entries allocated.
        let Ok(_) = unsafe { self.encode_and_send(&mut stream, source, true, write) };
    }

    /// Passes the oldest queued sample to `use_sample` instead of the stream, to be written in some
    /// other format. A sample that stands for several periods is passed once for each. With
    /// [`Firmware::SCANS_STACK`] it has no callers, since only the host can find them.
    pub fn take_sample<T>(&self, use_sample: impl FnOnce(Sample<'_>) -> T) -> Option<T> {
        let mut use_sample = Some(use_sample);
        let mut result = None;
        self.with_consumer(|stream| {
            let mut take = |Entry { words, weight, context_bits }: Entry<'_>| {
                if let [.., GAP, paused] = *words {
                    stream.encoder.skip(paused.wrapping_add(*weight));
                    return true;
                }
                let Some(use_sample) = use_sample.take() else { return false };
                let time = stream.encoder.next_time();
                let context = Context::from_bits(context_bits);
                words.reverse();
                if let [link, pc, ref callers @ ..] = *words {
                    let mut sample = Sample { time, context, pc, link, callers };
                    if F::SCANS_STACK {
                        let pc = link.wrapping_add(F::code().as_ptr() as u32);
                        sample = Sample { pc, link: 0, callers: &[], ..sample };
                    }
                    result = Some(use_sample(sample));
                }
                words.reverse();
                stream.encoder.skip(1);
                let periods = Weight(*weight).periods();
                replace(weight, Weight::new(periods - 1, false).0) >> 1 == 0
            };
            // SAFETY: this is the only consumer.
            while unsafe { self.queue().pop_if(&mut take) } {}
        });
        result
    }

    #[inline(always)]
    fn send<E>(
        &self,
        rate: MetadataRate,
        is_last: bool,
        write: impl FnMut(&[u8]) -> Result<usize, E>,
    ) -> Result<bool, E> {
        let source =
            Source { positions: self.queue().positions, history: self.scan_history(), rate };
        // SAFETY: this is the only consumer.
        let send = |stream: &mut _| unsafe { self.encode_and_send(stream, source, is_last, write) };
        self.with_consumer(send).unwrap_or(Ok(false))
    }

    /// Returns whether the stream is between packets.
    ///
    /// # Safety
    ///
    /// The caller must be the only user of `source`.
    #[inline(always)]
    unsafe fn encode_and_send<E>(
        &self,
        stream: &mut Stream<SHARED>,
        source: Source<'_>,
        is_last: bool,
        mut write: impl FnMut(&[u8]) -> Result<usize, E>,
    ) -> Result<bool, E> {
        let queue = Queue { positions: source.positions, ..self.queue() };
        if stream.encoder.next_time() == 0 && (stream.count_empty_drain() || is_last) {
            // No sample has been taken. The header and status tell the host why.
            self.push_metadata(stream);
            stream.encoder.end_packet();
        }
        let mut budget = DRAIN_LIMIT + if is_last { MAX_BYTES_PER_WORD * queue.len() } else { 0 };
        loop {
            let mut is_full = false;
            while budget > 0 && !is_full && !queue.is_empty() {
                // SAFETY: as for this function.
                is_full = !unsafe { self.encode_entry(stream, source) };
            }
            if is_last && !is_full && stream.encoder.pending().is_empty() {
                if budget > 0 && self.push_final_gap() {
                    continue;
                }
                stream.encoder.end_packet();
                budget = 0;
            }
            let count = match stream.encoder.pending() {
                [] => return Ok(true),
                bytes => write(bytes)?,
            };
            if count == 0 {
                return Ok(false);
            }
            stream.encoder.consume(count);
            budget = budget.saturating_sub(count);
        }
    }

    /// Returns `false` if the encoder is full. It is out of line, so that each way to drain shares
    /// one copy.
    #[inline(never)]
    unsafe fn encode_entry(
        &self,
        stream: &mut Stream<SHARED>,
        Source { positions, history, rate }: Source<'_>,
    ) -> bool {
        let queue = Queue { positions, ..self.queue() };
        // SAFETY: as for `encode_and_send`.
        unsafe {
            let history = F::SCANS_STACK.then(|| &mut *history);
            queue
                .pop_if(|entry| stream.push::<F>(entry, history, rate, |it| self.push_metadata(it)))
        }
    }

    /// Adds the header and the status. Returns `false` if the encoder is full.
    #[cold]
    #[inline(never)]
    fn push_metadata(&self, stream: &mut Stream<SHARED>) -> bool {
        if F::core() != 0 {
            stream.encoder.set_core(F::core());
        }
        let code = F::code();
        let sampling_interrupt = self.sampling_interrupt.load(Relaxed);
        stream.encoder.push_header(&Header {
            architecture: arch::ARCHITECTURE,
            code_start: code.as_ptr() as u32,
            code_len: code.len() as u32,
            code_crc: self.code_crc.load(Relaxed),
            clock_hz: F::clock_hz(),
            period_ticks: F::period_ticks(),
        }) && stream.encoder.push_status(&Status {
            timer: self.timer_status(),
            sampling_interrupt,
            blocking_interrupt: arch::find_blocking_interrupt(sampling_interrupt),
        })
    }

    #[inline(always)]
    fn with_consumer<T>(&self, work: impl FnOnce(&mut Stream<SHARED>) -> T) -> Option<T> {
        // SAFETY: the flag guards the cell.
        unsafe { with_lock(&self.is_draining, &self.stream, work) }
    }
}
