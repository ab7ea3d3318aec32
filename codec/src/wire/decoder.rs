//! Finds packets among whatever else the link carried, and accounts for what is missing.

use heapless::Vec;

use super::layout::{MAGIC, MAX_PACKET_LEN};
use super::packet::Packet;
use super::scan::ScanDecoder;
use super::{Crc32, Header, MAX_CORES, Sample, SampleInfo, Scan, Status, VERSION, Weight};

/// Something found in the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Event<'a> {
    /// An intact packet begins. Its records follow.
    Packet {
        /// The firmware that sent it: see [`Header::image_tag`].
        image_tag: u16,
        /// The time of its first sample.
        time: u32,
    },
    /// Which firmware is running.
    Header(Header),
    /// The name of a task.
    TaskName {
        /// The number in [`Context::Task`](super::Context::Task).
        task: u16,
        /// UTF-8, perhaps cut short.
        name: &'a [u8],
    },
    /// The sampler's own set-up.
    Status(Status),
    /// A sample from a frame-pointer walk.
    Sample(Sample<'a>),
    /// The weight of the [`Self::Sample`] that comes next. It is left out for the default weight.
    Weight(Weight),
    /// A sample from a stack scan.
    Scan(SampleInfo, Scan<'a>),
    /// The exact time of the next sample.
    Ticks {
        /// The low 32 bits of the timer's count of ticks since start-up.
        ticks: u32,
    },
    /// The records up to the next such event describe this core. At first it is core 0.
    Core {
        /// Its number.
        core: u8,
    },
    /// The firmware's queue was full.
    Dropped {
        /// How many periods have no sample.
        samples: u32,
    },
    /// The firmware had stopped sampling on purpose.
    Paused {
        /// For how many periods.
        periods: u32,
    },
    /// A record of a kind that this decoder does not know. The rest of its packet is still read.
    UnknownRecord {
        /// The record's head.
        head: u32,
        /// Its bytes, after the length.
        payload: &'a [u8],
    },
    /// Packets before this one were damaged or never arrived.
    Lost {
        /// How many samples they stood for.
        samples: u32,
    },
    /// The firmware started again before this packet, or another one did.
    Restart,
    /// The 32-bit time went round, in the packet just read or in the gap before it.
    ClockWrap,
    /// Text between packets, such as a log.
    Text {
        /// Its length in bytes.
        len: u64,
    },
    /// Bytes that are neither a packet nor text.
    Damage {
        /// How many.
        len: u64,
    },
    /// An intact packet of a version that this decoder does not know.
    Unsupported {
        /// That version.
        version: u8,
    },
}

/// Totals of the [`Event`]s so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Counts {
    /// Intact packets.
    pub packets: u64,
    /// Samples read.
    pub samples: u64,
    /// Samples that the firmware had no room for.
    pub dropped: u64,
    /// Samples in packets that were damaged or never arrived.
    pub lost: u64,
    /// Restarts of the firmware.
    pub restarts: u64,
    /// Times that the 32-bit time went round.
    pub clock_wraps: u64,
    /// Bytes of text between packets.
    pub text_bytes: u64,
    /// Bytes that are neither a packet nor text.
    pub damaged_bytes: u64,
    /// Packets of an unknown version.
    pub unsupported: u64,
}

impl Counts {
    fn add(&mut self, event: &Event<'_>) {
        match *event {
            Event::Packet { .. } => self.packets += 1,
            Event::Sample(_) | Event::Scan(..) => self.samples += 1,
            Event::Dropped { samples } => self.dropped += u64::from(samples),
            Event::Lost { samples } => self.lost += u64::from(samples),
            Event::Restart => self.restarts += 1,
            Event::ClockWrap => self.clock_wraps += 1,
            Event::Text { len } => self.text_bytes += len,
            Event::Damage { len } => self.damaged_bytes += len,
            Event::Unsupported { .. } => self.unsupported += 1,
            _ => {}
        }
    }
}

/// Reads a stream from any byte on, in chunks cut anywhere.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Decoder {
    /// The bytes since the last zero, as far as a packet could reach.
    segment: Vec<u8, MAX_PACKET_LEN>,
    segment_offset: u64,
    segment_len: u64,
    segment_is_binary: bool,
    continuity: Continuity,
    counts: Counts,
}

/// The state that one packet leaves for the next.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
struct Continuity {
    /// For each core, the image tag and time of a packet that follows on from its last.
    expected: [Option<(u16, u32)>; MAX_CORES],
    scans: [ScanDecoder; MAX_CORES],
    /// The core of the latest [`Event::Core`].
    core: u8,
}

impl Decoder {
    /// A decoder at offset 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the next bytes. `visit` gets each event with the offset of its packet, text or damage.
    pub fn feed(&mut self, bytes: &[u8], mut visit: impl FnMut(u64, Event<'_>)) {
        for (index, piece) in bytes.split(|&byte| byte == 0).enumerate() {
            if index > 0 {
                self.finish(&mut visit);
                self.segment_offset += 1;
            }
            self.segment_len += piece.len() as u64;
            self.segment_is_binary = self.segment_is_binary || !is_text(piece);
            // What overflows is no packet, as `segment_len` will tell.
            let _ = self.segment.extend_from_slice(piece);
        }
    }

    /// Reads what is left at the end of the stream.
    pub fn finish(&mut self, mut visit: impl FnMut(u64, Event<'_>)) {
        let len = core::mem::take(&mut self.segment_len);
        if len == 0 {
            return;
        }
        let Self { segment, segment_offset, continuity, counts, .. } = self;
        let mut emit = |event: Event<'_>| {
            counts.add(&event);
            visit(*segment_offset, event);
        };
        let is_whole = len == segment.len() as u64;
        match is_whole.then(|| checked_contents(segment)).flatten() {
            Some([first, body @ ..]) if first & 0xf0 == MAGIC => match first & 0x0f {
                // Version 2 only adds records, so one reader serves both.
                1..=VERSION => {
                    if read_packet(body, continuity, &mut emit).is_none() {
                        emit(Event::Damage { len });
                    }
                }
                version => emit(Event::Unsupported { version }),
            },
            _ if self.segment_is_binary => emit(Event::Damage { len }),
            _ => emit(Event::Text { len }),
        }
        self.segment.clear();
        self.segment_offset += len;
        self.segment_is_binary = false;
    }

    /// Totals so far.
    pub fn counts(&self) -> &Counts {
        &self.counts
    }
}

/// Allows UTF-8, line ends, tabs and a terminal's colour codes.
fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| matches!(byte, 0x07..=0x0d | 0x1b | b' '..=0xbf | 0xc2..=0xf4))
}

/// Undoes COBS, and returns what comes before the checksum if that is right.
fn checked_contents(segment: &mut [u8]) -> Option<&[u8]> {
    let len = cobs::decode_in_place(segment).ok()?;
    let (contents, crc) = segment.get(..len)?.split_last_chunk()?;
    // A fuzzer cannot guess a checksum.
    (cfg!(fuzzing) || Crc32::of(contents) == u32::from_le_bytes(*crc)).then_some(contents)
}

fn read_packet(
    body: &[u8],
    continuity: &mut Continuity,
    emit: &mut impl FnMut(Event<'_>),
) -> Option<()> {
    let mut packet = Packet::new(body, &mut continuity.scans)?;
    let Packet { image_tag, core, time, .. } = packet;
    let expected = continuity.expected.get_mut(usize::from(core))?;
    if core != continuity.core {
        emit(Event::Core { core });
    }
    let mut since = time;
    if *expected != Some((image_tag, time)) {
        packet.scans.desynchronize();
    }
    if let Some((expected_tag, expected_time)) = *expected {
        let gap = time.wrapping_sub(expected_time);
        let went_back = gap > u32::MAX / 2 || (time == 0 && gap != 0);
        if went_back || image_tag != expected_tag {
            // Before its first sample, a firmware that has not started sends another tag.
            if expected_time != 0 {
                emit(Event::Restart);
            }
        } else {
            since = expected_time;
            if gap != 0 {
                emit(Event::Lost { samples: gap });
            }
        }
    }
    emit(Event::Packet { image_tag, time });
    let outcome = packet.read_records(&mut *emit);
    if outcome.is_none() {
        packet.scans.desynchronize();
    }
    if packet.time < since {
        emit(Event::ClockWrap);
    }
    *expected = Some((image_tag, packet.time));
    continuity.core = packet.core;
    outcome
}
