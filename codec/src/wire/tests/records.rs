//! The records that version 2 adds: scans, weights, ticks, cores and unknown records.

use std::vec::Vec;

use super::super::*;
use super::{framed, send};

/// A scan's info, `pc_offset` and words.
type OwnedScan = (SampleInfo, u32, Vec<StackWord>);

fn assert_events(stream: &[u8], expected: &[Event<'_>]) {
    let mut expected = expected.iter();
    Decoder::new().feed(stream, |_, event| assert_eq!(Some(&event), expected.next()));
    assert_eq!(expected.next(), None);
}

fn create_sample(time: u32) -> Sample<'static> {
    Sample { time, context: Context::Task(0), pc: 0x40, link: 0, callers: &[] }
}

fn create_scan(time: u32, word_count: u32) -> OwnedScan {
    let create_word = |index: u32| {
        let kind = match index % 7 {
            3 => WordKind::FramePointer { target: index },
            _ => WordKind::Code { offset: 0x200 + index * 0x46 },
        };
        StackWord::new(1 + 3 * index, kind)
    };
    let context = Context::Task((time % 3) as u16);
    let info = SampleInfo { time, weight: Weight::new(1, time % 4 == 1), context };
    (info, 0x1000 + 2 * time, (0..word_count).map(create_word).collect())
}

/// Returns the packets of `scans`, sent `chunk_len` bytes at a time.
fn encode_scans(
    encoder: &mut Encoder,
    history: &mut ScanHistory,
    scans: &[OwnedScan],
    chunk_len: usize,
) -> Vec<u8> {
    let mut stream = Vec::new();
    for (info, pc_offset, words) in scans {
        while !encoder.push_scan(history, *info, &Scan { pc_offset: *pc_offset, words }) {
            assert!(
                send(encoder, chunk_len, &mut stream),
                "push_scan failed with no pending bytes"
            );
        }
    }
    encoder.end_packet();
    while send(encoder, chunk_len, &mut stream) {}
    stream
}

fn decode_scans(stream: &[u8]) -> (Vec<OwnedScan>, Counts) {
    let (mut decoder, mut scans) = (Decoder::new(), Vec::new());
    decoder.feed(stream, |_, event| {
        if let Event::Scan(info, scan) = event {
            scans.push((info, scan.pc_offset, scan.words.to_vec()));
        }
    });
    (scans, *decoder.counts())
}

#[test]
fn scans_round_trip() {
    // The longest scan spans several packets.
    let word_counts = [1, 5, 5, 9, 3, MAX_STACK_WORDS as u32 + 1, 60, 2].repeat(8);
    let scans: Vec<_> = (0..).zip(word_counts).map(|(time, len)| create_scan(time, len)).collect();
    for chunk_len in [1, 7, 256] {
        let mut history = ScanHistory::default();
        let stream = encode_scans(&mut Encoder::new(), &mut history, &scans, chunk_len);
        let (decoded, counts) = decode_scans(&stream);
        assert_eq!(decoded, scans, "chunk_len {chunk_len}");
        assert_eq!((counts.lost, counts.dropped, counts.damaged_bytes), (0, 0, 0));
    }
}

#[test]
fn scans_after_a_lost_packet_are_unresolved_until_a_reset() {
    let (mut encoder, mut history) = (Encoder::new(), ScanHistory::default());
    let mut stream = Vec::new();
    for time in 0..4 {
        if time == 3 {
            history.reset();
        }
        let packet = encode_scans(&mut encoder, &mut history, &[create_scan(time, 6)], 256);
        if time != 1 {
            stream.extend(packet);
        }
    }
    let (decoded, counts) = decode_scans(&stream);
    let (info, pc_offset, _) = create_scan(2, 6);
    let words = [StackWord::new(0, WordKind::Unresolved), StackWord::new(1, WordKind::NextStack)];
    assert_eq!(decoded, [create_scan(0, 6), (info, pc_offset, words.into()), create_scan(3, 6)]);
    assert_eq!((counts.lost, counts.damaged_bytes), (1, 0));
}

#[test]
fn a_weight_advances_the_time_and_applies_until_the_next_weight() {
    let mut encoder = <Encoder>::new();
    let late_weight = Weight::new(3, true);
    for (time, weight) in [(0, late_weight), (3, late_weight), (6, Weight::default())] {
        let info = SampleInfo { time, weight, context: Context::Task(0) };
        assert!(encoder.push_weighted(info, &[0x40, 0]));
    }
    encoder.end_packet();
    let expected = [0xc2, 0, 0, 0x3f, 1, 5, 0, 0x42, 0, 2, 0x3f, 1, 0, 0, 2];
    assert_eq!((encoder.pending(), encoder.next_time()), (&framed(&expected)[..], 7));
    let expected = [
        Event::Packet { image_tag: 0, time: 0 },
        Event::Weight(late_weight),
        Event::Sample(create_sample(0)),
        Event::Weight(late_weight),
        Event::Sample(create_sample(3)),
        Event::Sample(create_sample(6)),
    ];
    assert_events(encoder.pending(), &expected);
}

#[test]
fn an_unknown_sized_record_is_skipped() {
    for (head, head_bytes) in [(0x7f, &[0x7f][..]), (0x12f, &[0xaf, 0x02])] {
        let contents = [&[0xc2, 5, 0], head_bytes, &[3, 0xff, 0, 0x0f], &[0, 0x42]].concat();
        let expected = [
            Event::Packet { image_tag: 5, time: 0 },
            Event::UnknownRecord { head, payload: &[0xff, 0, 0x0f] },
            Event::Sample(create_sample(0)),
        ];
        assert_events(&framed(&contents), &expected);
    }
}

#[test]
fn ticks_and_core_records_round_trip_and_the_core_resets_with_the_packet() {
    let mut encoder = <Encoder>::new();
    assert!(encoder.push_core(2) && encoder.push_ticks(300));
    assert!(encoder.push_sample(&create_sample(0)));
    encoder.end_packet();
    assert_eq!(encoder.pending(), framed(&[0xc2, 0, 0, 0x6f, 1, 2, 0x5f, 2, 0xac, 2, 0, 0x42]));
    assert!(encoder.push_sample(&create_sample(1)));
    encoder.end_packet();
    let expected = [
        Event::Packet { image_tag: 0, time: 0 },
        Event::Core { core: 2 },
        Event::Ticks { ticks: 300 },
        Event::Sample(create_sample(0)),
        Event::Core { core: 0 },
        Event::Packet { image_tag: 0, time: 1 },
        Event::Sample(create_sample(1)),
    ];
    assert_events(encoder.pending(), &expected);
}
