//! Writes the stream, in little RAM and with no code that can panic.

#![expect(
    clippy::indexing_slicing,
    reason = "every index is bounded; the size test finds any panic"
)]

use super::layout::{
    ARGUMENT_SHIFT, CONTROL, CORE, CORE_SHIFT, DROPPED, FIRST_BYTE, FLAG, HEADER, MANY_ENTRIES,
    PAUSED, SCAN_MODE, STATUS, TASK_NAME, TICKS, WEIGHT, address_to_code,
};
use super::ring::Ring;
use super::{
    Context, Header, MAX_CALLERS, MAX_CORES, MAX_NAME_LEN, Sample, SampleInfo, Scan, ScanHistory,
    Status, Weight,
};

/// A packet ends once it is this long. What is left of the ring takes the start of the next one
/// while this one is being sent, so the link never has to wait.
const FULL_PACKET_LEN: u8 = 184;

/// What a sample needs for each address, unless they are megabytes apart.
const USUAL_ADDRESS_LEN: usize = 3;

/// Set in `Encoder::context_bits` once the open packet holds a scan.
const IS_SCAN_MODE: u32 = 1 << 31;

/// Turns samples into packets, which wait in a ring of 256 bytes until the caller sends them.
///
/// A `push` returns `false` when the ring is full: send some of [`Self::pending`] and try again.
///
/// A sample can share its outermost `SHARED - 1` callers with the one before. Each costs 4 bytes
/// of RAM; a deeper stack is still sent whole, but in more bytes.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)] // The small fields come first, within the reach of 16-bit instructions.
pub struct Encoder<const SHARED: usize = { MAX_CALLERS + 1 }> {
    context_bits: u32,
    weight: Weight,
    next_time: u32,
    /// The core and the image tag.
    source: u16,
    /// How many callers the previous sample had.
    history_len: u8,
    ring: Ring,
    /// The previous sample's callers, outermost first, and then its program counter.
    history: [u32; SHARED],
}

impl<const SHARED: usize> Default for Encoder<SHARED> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const SHARED: usize> Encoder<SHARED> {
    /// An encoder at time 0. It is all zeros, so a `static` takes no flash.
    pub const fn new() -> Self {
        Self::starting_at(0)
    }

    /// An encoder whose first sample is due at `time`.
    pub const fn starting_at(time: u32) -> Self {
        const { assert!(SHARED > 0) };
        Self {
            context_bits: 0,
            weight: Weight(0),
            next_time: time,
            source: 0,
            history_len: 0,
            ring: Ring::new(),
            history: [0; SHARED],
        }
    }

    /// Marks the packets from now on as those of `core`, modulo [`MAX_CORES`]. Each core's packets
    /// have their own time, so cores with an encoder each can share a link.
    #[inline]
    pub fn set_core(&mut self, core: u8) {
        let core = u16::from(core) % MAX_CORES as u16;
        self.source = core << CORE_SHIFT | Header::image_tag(self.source.into());
    }

    /// The time of a sample that would follow the last one without a gap.
    #[inline]
    pub fn next_time(&self) -> u32 {
        self.next_time
    }

    /// Advances the time past `periods` whose samples went to another output.
    #[inline]
    pub fn skip(&mut self, periods: u32) {
        self.ring.end_packet();
        self.next_time = self.next_time.wrapping_add(periods);
    }

    /// Adds a sample. Periods between the previous sample and this one are reported as dropped.
    #[must_use]
    pub fn push_sample(&mut self, sample: &Sample<'_>) -> bool {
        let mut addresses = [0; MAX_CALLERS + 2];
        let callers = sample.callers.iter().take(MAX_CALLERS).rev();
        let all = callers.chain([&sample.pc, &sample.link]);
        let len = addresses.iter_mut().zip(all).map(|(slot, &address)| *slot = address).count();
        self.push_addresses(sample.time, sample.context, addresses.get(..len).unwrap_or_default())
    }

    /// Like [`Self::push_sample`], but faster, for a sample that is already in the stream's order:
    /// at most [`MAX_CALLERS`] callers from the outermost in, the program counter, and the link
    /// register. For any other length it adds nothing and returns `false`, however empty the ring is.
    #[must_use]
    #[inline(always)]
    pub fn push_addresses(&mut self, time: u32, context: Context, addresses: &[u32]) -> bool {
        self.push_weighted(SampleInfo { time, weight: Weight::default(), context }, addresses)
    }

    /// Like [`Self::push_addresses`], for a sample of any weight.
    #[must_use]
    #[inline(always)]
    pub fn push_weighted(&mut self, info: SampleInfo, addresses: &[u32]) -> bool {
        let [callers @ .., _pc, link] = addresses else { return false };
        if callers.len() > MAX_CALLERS {
            return false;
        }
        self.begin_sample(info, 0);

        let shared = self.count_shared_callers(callers);
        let count = callers.len() - shared;
        let has_link = *link != callers.last().copied().unwrap_or(0);
        let removed = u32::from(self.history_len) - shared as u32;
        let mut head = removed << ARGUMENT_SHIFT | if has_link { FLAG } else { 0 };
        if count as u32 >= MANY_ENTRIES {
            self.ring.put(head | MANY_ENTRIES);
            head = 0;
        }
        if !self.ring.has_capacity(USUAL_ADDRESS_LEN * (count + 2)) {
            return self.reject_record();
        }
        let addresses = if has_link { addresses } else { &addresses[..=callers.len()] };
        let mut base = self.history[shared.min(SHARED - 1)] & !1;
        let is_complete = self.ring.write(|cursor| {
            cursor.put(head | count as u32);
            let mut depth = shared;
            while let Some(&address) = addresses.get(depth) {
                if !cursor.has_capacity(0) {
                    return false;
                }
                if let Some(slot) = self.history.get_mut(depth) {
                    *slot = address;
                }
                depth += 1;
                cursor.put(address_to_code(address, &mut base));
            }
            true
        });
        if !is_complete {
            // Part of the history is overwritten, so no other sample can follow in this packet.
            self.ring.end_packet();
            return false;
        }
        self.history_len = callers.len() as u8;
        self.commit_sample(info, 0, true);
        true
    }

    /// Returns how many of `callers`, from the outermost, need not be sent again.
    #[inline(always)]
    fn count_shared_callers(&self, callers: &[u32]) -> usize {
        let shareable = usize::from(self.history_len).min(SHARED - 1).min(callers.len());
        let mut shared = 0;
        while shared < shareable && callers[shared] == self.history[shared] {
            shared += 1;
        }
        shared
    }

    /// Adds a scan of 1 to [`MAX_STACK_WORDS`](super::MAX_STACK_WORDS) + 1 words. Part of it may be
    /// written when this returns `false`, so the next sample that is pushed must be the same one.
    #[must_use]
    #[inline(always)]
    pub fn push_scan(
        &mut self,
        history: &mut ScanHistory,
        info: SampleInfo,
        scan: &Scan<'_>,
    ) -> bool {
        self.begin_sample(info, IS_SCAN_MODE);
        let Some(is_complete) = history.write(&mut self.ring, scan, &mut self.history[0]) else {
            return self.reject_record();
        };
        self.commit_sample(info, IS_SCAN_MODE, is_complete);
        is_complete || self.reject_record()
    }

    /// Adds the header. Push it first, and repeat it now and then for readers who join late.
    #[must_use]
    #[inline(always)]
    pub fn push_header(&mut self, header: &Header) -> bool {
        let Header { architecture, code_start, code_len, code_crc, clock_hz, period_ticks } =
            *header;
        self.source = self.source >> CORE_SHIFT << CORE_SHIFT | Header::image_tag(code_crc);
        let fields = [architecture.0, code_start, code_len, code_crc, clock_hz, period_ticks];
        self.push_record(HEADER, &fields)
    }

    /// Adds the sampler's status. Push it after each header.
    #[must_use]
    #[inline(always)]
    pub fn push_status(&mut self, status: &Status) -> bool {
        let Status { timer, sampling_interrupt, blocking_interrupt } = *status;
        let fields = [timer.0.into(), sampling_interrupt.into(), blocking_interrupt.into()];
        self.push_record(STATUS, &fields)
    }

    /// Reports that the next `periods` have no samples: because sampling was stopped if
    /// `is_paused`, or else because they were dropped.
    #[must_use]
    #[inline(always)]
    pub fn push_gap(&mut self, periods: u32, is_paused: bool) -> bool {
        let is_pushed = self.push_record(if is_paused { PAUSED } else { DROPPED }, &[periods]);
        if is_pushed {
            self.next_time = self.next_time.wrapping_add(periods);
        }
        is_pushed
    }

    /// Gives the next sample an exact time: the low 32 bits of the ticks since start-up.
    #[must_use]
    #[inline]
    pub fn push_ticks(&mut self, ticks: u32) -> bool {
        self.push_record(TICKS, &[ticks])
    }

    /// Attributes the records up to the end of the packet to `core`, for cores that share one
    /// encoder. Push it before each sample, since a packet can end at any record.
    #[must_use]
    #[inline]
    pub fn push_core(&mut self, core: u8) -> bool {
        self.push_record(CORE, &[core.into()])
    }

    /// Names a task, in UTF-8. Repeat it with the header.
    #[must_use]
    #[inline]
    pub fn push_task_name(&mut self, task: u16, name: &[u8]) -> bool {
        let name = name.get(..MAX_NAME_LEN).unwrap_or(name);
        self.begin_record();
        self.ring.put_record(TASK_NAME, &[task.into(), name.len() as u32]);
        for &byte in name {
            self.ring.put_byte(byte.into());
        }
        self.end_record()
    }

    /// Finishes the open packet, so that everything pushed so far is pending.
    #[inline]
    pub fn end_packet(&mut self) {
        self.ring.end_packet();
    }

    /// Like [`Self::end_packet`], for a copy of an encoder that was interrupted within one of its
    /// methods, as by a fault. A record that was not yet complete is left out.
    pub fn recover(&mut self) {
        self.ring.undo_stuffing();
        self.ring.end_packet();
    }

    /// The next bytes to send. More may follow once these are consumed. When there are none, the
    /// stream is between packets, and other output can share the link without harm.
    #[inline]
    pub fn pending(&self) -> &[u8] {
        self.ring.pending()
    }

    /// Reports that the first `count` bytes of [`Self::pending`] were sent.
    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.ring.consume(count);
    }

    #[inline(never)]
    fn push_record(&mut self, head: u32, fields: &[u32]) -> bool {
        self.begin_record();
        self.ring.put_record(head, fields);
        self.end_record()
    }

    /// Writes the records that `info` needs before its sample.
    #[inline(always)]
    fn begin_sample(&mut self, info: SampleInfo, mode: u32) {
        if if mode == 0 { self.context_bits & IS_SCAN_MODE != 0 } else { self.history_len != 0 } {
            // A packet's samples are all of one kind.
            self.ring.end_packet();
        }
        let dropped = info.time.wrapping_sub(self.next_time);
        self.begin_record();
        if dropped != 0 {
            self.ring.put_record(DROPPED, &[dropped]);
        }
        if mode != 0 && self.context_bits & IS_SCAN_MODE == 0 {
            self.ring.put_record(SCAN_MODE, &[]);
        }
        let context_bits = info.context.to_bits();
        if context_bits != self.context_bits & !mode {
            self.ring.put(context_bits << ARGUMENT_SHIFT | CONTROL);
        }
        if info.weight != self.weight {
            self.ring.put_record(WEIGHT, &[info.weight.0]);
        }
    }

    #[inline(always)]
    fn commit_sample(&mut self, info: SampleInfo, mode: u32, is_complete: bool) {
        self.context_bits = info.context.to_bits() | mode;
        self.weight = info.weight;
        self.next_time =
            info.time.wrapping_add(if is_complete { info.weight.periods() } else { 0 });
        self.ring.commit();
    }

    /// Starts a packet too, if none is open or the open one is full.
    #[inline(never)]
    fn begin_record(&mut self) {
        self.ring.begin_record();
        if self.ring.open_packet_len().wrapping_sub(1) < FULL_PACKET_LEN {
            return;
        }
        self.ring.end_packet();
        self.ring.begin_record();
        self.history_len = 0;
        self.history[0] = 0;
        self.context_bits = 0;
        self.weight = Weight::default();
        // The opening zero, and a zero that becomes the first COBS distance.
        self.ring.put_record(0, &[0]);
        self.ring.put_byte(FIRST_BYTE.into());
        self.ring.put(self.source.into());
        self.ring.put(self.next_time);
    }

    #[inline(always)]
    fn end_record(&mut self) -> bool {
        if !self.ring.has_capacity(0) {
            return self.reject_record();
        }
        self.ring.commit();
        true
    }

    /// Returns `false`, for a record that does not fit.
    #[inline(always)]
    fn reject_record(&mut self) -> bool {
        // With nothing left to send, only a new packet can free the ring.
        if !self.ring.has_pending() {
            self.ring.end_packet();
        }
        false
    }
}
