//! Detects a raw capture that was saved in text mode, and restores it where packet CRCs allow.

mod encoding;
mod framing;
mod line_endings;
mod signature;

use encoding::{CODE_PAGES, CodePage, Encoding, encode_code_page};
use framing::{MAX_PACKET_LEN, MIN_PACKET_LEN, insert_delimiters, is_packet, is_version_byte};
use signature::{has_raw_signature, has_stream_signature, has_undelimited_signature};

/// Detection examines at most this many bytes of a file.
const PROBE_LEN: usize = 1 << 20;

/// One packet can match by coincidence, as when a noisy link drops a byte that happens to be XON.
const MIN_EVIDENCE_COUNT: usize = 2;

/// XON and XOFF.
const FLOW_CONTROL_BYTES: [u8; 2] = [0x11, 0x13];

/// How many invalid packets are tested for a missing XON or XOFF.
const MAX_INSERTION_TEST_COUNT: usize = 32;

/// A terminal in canonical mode consumes fewer byte values than this.
const MAX_FILTERED_VALUE_COUNT: usize = 16;

/// A modification of the file that is not, or not completely, reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Corruption {
    LineEndings,
    FlowControl,
    Delimiters,
    Transcoding,
}

impl Corruption {
    /// Returns the cause and the remedy, to follow "the capture was".
    pub(super) fn format_advice(self) -> String {
        let effect = match self {
            Self::LineEndings => "converted its CR and LF bytes",
            Self::FlowControl => "removed its XON and XOFF bytes (0x11 and 0x13)",
            Self::Delimiters => "removed its NUL bytes",
            Self::Transcoding => "replaced its bytes above 0x7F, as PowerShell's `>` does",
        };
        format!(
            "saved in text mode, which {effect}. Record it again with `profcodec capture`, or in \
             binary mode with software flow control off"
        )
    }
}

/// The conversion of a whole file that precedes the repair of line endings in its packets.
#[derive(Clone, Copy)]
pub(super) struct Conversion(ConversionKind);

#[derive(Clone, Copy)]
enum ConversionKind {
    Identity,
    InsertDelimiters,
    Transcode(Encoding, CodePage),
}

/// The result of examining the start of a file.
#[derive(Default)]
pub(super) struct Diagnosis {
    /// Present if it recovers packets.
    pub(super) conversion: Option<Conversion>,
    pub(super) corruption: Option<Corruption>,
}

/// Examines the `head` of a file in which the decoder finds at least one packet.
pub(super) fn diagnose_stream(head: &[u8]) -> Diagnosis {
    let conversion = Conversion(ConversionKind::Identity);
    let restored = conversion.restore_stream(&head[..head.len().min(PROBE_LEN)]);
    Diagnosis {
        conversion: (restored.repaired_count > 0).then_some(conversion),
        corruption: restored.find_corruption(),
    }
}

/// Examines the `head` of a file in which the decoder finds no packet.
pub(super) fn diagnose_unknown_file(head: &[u8]) -> Diagnosis {
    let head = &head[..head.len().min(PROBE_LEN)];
    let has_nul = head.contains(&0);
    let encodings =
        Vec::from_iter(Encoding::ALL.into_iter().filter(|it| has_nul && it.is_valid(head)));
    let transcodings = (encodings.iter())
        .flat_map(|&encoding| CODE_PAGES.map(|page| ConversionKind::Transcode(encoding, page)));
    let first = if has_nul { ConversionKind::Identity } else { ConversionKind::InsertDelimiters };
    let candidates = [first].into_iter().chain(transcodings).map(|kind| {
        let restored = Conversion(kind).restore_stream(head);
        (restored.packet_count, Conversion(kind), restored.find_corruption())
    });
    let best = candidates
        .max_by_key(|&(packet_count, _, corruption)| (packet_count, corruption.is_some()));
    match best {
        Some((MIN_EVIDENCE_COUNT.., conversion, corruption)) => {
            Diagnosis { conversion: Some(conversion), corruption }
        }
        _ if encodings.iter().any(|it| has_stream_signature(&it.decode_text(head))) => {
            Diagnosis { conversion: None, corruption: Some(Corruption::Transcoding) }
        }
        Some((_, _, corruption @ Some(Corruption::FlowControl))) => {
            Diagnosis { conversion: None, corruption }
        }
        _ if !has_nul && has_undelimited_signature(head) => {
            Diagnosis { conversion: None, corruption: Some(Corruption::Delimiters) }
        }
        _ => Diagnosis::default(),
    }
}

impl Conversion {
    pub(super) fn restore_stream(self, bytes: &[u8]) -> Restored {
        let bytes = match self.0 {
            ConversionKind::Identity => bytes,
            ConversionKind::InsertDelimiters => &insert_delimiters(bytes),
            ConversionKind::Transcode(encoding, code_page) => {
                &encode_code_page(&encoding.decode_text(bytes), code_page)
            }
        };
        let mut restored = Restored {
            stream: Vec::with_capacity(bytes.len() + 1),
            kind: self.0,
            packet_count: 0,
            repaired_count: 0,
            invalid_count: 0,
        };
        bytes.split(|&byte| byte == 0).for_each(|segment| restored.push_segment(segment));
        restored.stream.pop();
        restored
    }
}

pub(super) struct Restored {
    pub(super) stream: Vec<u8>,
    kind: ConversionKind,
    /// Valid packets, including the repaired ones.
    packet_count: usize,
    repaired_count: usize,
    /// Segments that start like a packet and are not valid.
    invalid_count: usize,
}

impl Restored {
    /// Appends `segment`, repaired if possible, and a NUL.
    fn push_segment(&mut self, segment: &[u8]) {
        let mut repaired = None;
        if is_packet(segment) {
            self.packet_count += 1;
        } else if starts_like_packet(segment) {
            repaired = line_endings::restore_packet(segment);
            self.packet_count += usize::from(repaired.is_some());
            self.repaired_count += usize::from(repaired.is_some());
            self.invalid_count += usize::from(repaired.is_none());
        }
        self.stream.extend_from_slice(repaired.as_deref().unwrap_or(segment));
        self.stream.push(0);
    }

    fn iter_invalid_packets(&self) -> impl Iterator<Item = &[u8]> {
        let segments = self.stream.split(|&byte| byte == 0);
        segments.filter(|segment| starts_like_packet(segment) && !is_packet(segment))
    }

    /// Returns the text mode modification that explains the packets that are still invalid.
    pub(super) fn find_corruption(&self) -> Option<Corruption> {
        match self.kind {
            ConversionKind::InsertDelimiters => Some(Corruption::Delimiters),
            _ if self.invalid_count == 0 => None,
            _ if self.lacks_flow_control_bytes() => Some(Corruption::FlowControl),
            ConversionKind::Transcode(..) if self.invalid_count > self.packet_count => {
                Some(Corruption::Transcoding)
            }
            _ if self.repaired_count >= MIN_EVIDENCE_COUNT => (self.iter_invalid_packets())
                .any(line_endings::exceeds_search_limit)
                .then_some(Corruption::LineEndings),
            _ => None,
        }
    }

    fn lacks_flow_control_bytes(&self) -> bool {
        if FLOW_CONTROL_BYTES.iter().any(|byte| self.stream.contains(byte)) {
            return false;
        }
        let mut is_absent = [true; 256];
        self.stream.iter().for_each(|&byte| is_absent[usize::from(byte)] = false);
        let absent_count = is_absent.into_iter().filter(|&is_absent| is_absent).count();
        // If other control bytes were removed too, no single insertion restores a packet.
        let is_filtered = absent_count <= MAX_FILTERED_VALUE_COUNT
            && self.invalid_count > self.packet_count.max(MAX_INSERTION_TEST_COUNT)
            && has_raw_signature(&self.stream[..self.stream.len().min(PROBE_LEN)]);
        let tested = self.iter_invalid_packets().take(MAX_INSERTION_TEST_COUNT);
        is_filtered
            || tested
                .filter(|segment| is_valid_after_insertion(segment))
                .nth(MIN_EVIDENCE_COUNT - 1)
                .is_some()
    }
}

/// The COBS code before the version byte may have been expanded to CRLF, or removed.
fn starts_like_packet(segment: &[u8]) -> bool {
    (MIN_PACKET_LEN - 1..=2 * MAX_PACKET_LEN).contains(&segment.len())
        && segment[..3].iter().any(|&byte| is_version_byte(byte))
}

fn is_valid_after_insertion(segment: &[u8]) -> bool {
    (0..=segment.len()).any(|index| {
        let (before, after) = segment.split_at(index);
        FLOW_CONTROL_BYTES.iter().any(|&byte| is_packet(&[before, &[byte], after].concat()))
    })
}
