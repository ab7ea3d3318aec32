use std::vec::Vec;

use proptest::prelude::*;

use super::*;

mod records;

const HEADER: Header = Header {
    architecture: Architecture::CORTEX_M,
    code_start: 0x0800_0400,
    code_len: 300,
    code_crc: 0x1234_0005,
    clock_hz: 64_000_000,
    period_ticks: 64_000,
};

#[derive(Clone, Debug, PartialEq)]
struct Owned {
    time: u32,
    context: Context,
    pc: u32,
    link: u32,
    callers: Vec<u32>,
}

impl Owned {
    fn borrow(&self) -> Sample<'_> {
        let Self { time, context, pc, link, .. } = *self;
        Sample { time, context, pc, link, callers: &self.callers }
    }
}

fn send<const N: usize>(encoder: &mut Encoder<N>, at_most: usize, link: &mut Vec<u8>) -> bool {
    let count = encoder.pending().len().min(at_most);
    link.extend(&encoder.pending()[..count]);
    encoder.consume(count);
    count > 0
}

/// Sends `step` bytes whenever the encoder is full, as a slow link would.
fn encode<const N: usize>(samples: &[Owned], step: usize) -> Vec<u8> {
    let mut encoder = Encoder::<N>::starting_at(samples.first().map_or(0, |sample| sample.time));
    let mut link = Vec::new();
    assert!(encoder.push_header(&HEADER));
    for sample in samples {
        while !encoder.push_sample(&sample.borrow()) {
            assert!(send(&mut encoder, step, &mut link), "full, with nothing to send");
        }
    }
    encoder.end_packet();
    while send(&mut encoder, step, &mut link) {}
    link
}

fn decode(stream: &[u8], chunk_len: usize) -> (Vec<Owned>, Counts) {
    let (mut decoder, mut samples) = (Decoder::new(), Vec::new());
    let mut keep = |_, event: Event<'_>| {
        if let Event::Sample(Sample { time, context, pc, link, callers }) = event {
            samples.push(Owned { time, context, pc, link, callers: callers.into() });
        }
    };
    stream.chunks(chunk_len).for_each(|chunk| decoder.feed(chunk, &mut keep));
    decoder.finish(keep);
    (samples, *decoder.counts())
}

fn steady_run(first_time: u32, count: u32) -> Vec<Owned> {
    let sample = |index: u32| Owned {
        time: first_time.wrapping_add(index),
        context: Context::Task((index / 7 % 3) as u16),
        pc: 0x0800_2000 + index * 38 % 900,
        link: 0x0800_1000,
        callers: (index % 5..9)
            .map(|depth| 0x0800_1000 + depth * 200 + index / 4 % 2 * 4)
            .collect(),
    };
    (0..count).map(sample).collect()
}

/// Frames `contents` with code that the encoder does not share.
fn framed(contents: &[u8]) -> Vec<u8> {
    let crc = ::crc::Crc::<u32>::new(&::crc::CRC_32_ISO_HDLC).checksum(contents);
    let mut stuffed = [0; 300];
    let len = cobs::encode(&[contents, &crc.to_le_bytes()].concat(), &mut stuffed);
    [&[0], &stuffed[..len], &[0]].concat()
}

#[test]
fn the_specifications_example_has_these_bytes() {
    let mut encoder = <Encoder>::new();
    assert!(encoder.push_header(&HEADER));
    assert!(encoder.push_task_name(1, b"io"));
    let first = Sample {
        time: 0,
        context: Context::Task(1),
        pc: 0x150,
        link: 0x120,
        callers: &[0x120, 0x40],
    };
    assert!(encoder.push_sample(&first));
    assert!(encoder.push_sample(&Sample {
        time: 3,
        pc: 0x118,
        link: 0,
        callers: &[0x40],
        ..first
    }));
    encoder.end_packet();

    let mut header = [0; 32];
    let fields: [u32; 6] = [1, 0x0800_0400, 300, 0x1234_0005, 64_000_000, 64_000];
    let header = &*postcard::to_slice(&fields, &mut header).unwrap();
    let expected = [
        &[0xc2, 0x05, 0x00, 0x1f],
        header,
        &[0x2f, 0x01, 0x02, b'i', b'o'],
        &[0x27, 0x02, 0x42, 0xe2, 0x01, 0x32],
        &[0x0f, 0x02, 0x18, 0x09, 0x00],
    ];
    assert_eq!(encoder.pending(), framed(&expected.concat()));
}

#[test]
fn a_reader_can_join_at_any_byte() {
    let samples = steady_run(0, 120);
    let stream = encode::<16>(&samples, 256);
    for start in 0..stream.len() {
        let (seen, counts) = decode(&stream[start..], 64);
        let whole_packets = stream[start.saturating_sub(1)..].split(|&byte| byte == 0);
        let whole_packets = whole_packets.skip(1).filter(|packet| !packet.is_empty()).count();
        assert!(samples.ends_with(&seen));
        assert_eq!(counts.packets, whole_packets as u64);
    }
}

#[test]
fn a_damaged_byte_costs_one_packet_and_is_counted() {
    let samples = steady_run(0, 120);
    let stream = encode::<16>(&samples, 256);
    let packets = decode(&stream, 64).1.packets;
    for at in 0..stream.len() {
        let without = [&stream[..at], &stream[at + 1..]].concat();
        let replaced = |byte: u8| [&stream[..at], &[byte], &stream[at + 1..]].concat();
        for damaged in [without, replaced(0), replaced(stream[at] ^ (1 << (at % 8)))] {
            let (seen, counts) = decode(&damaged, 64);
            assert!(seen.iter().all(|sample| *sample == samples[sample.time as usize]));
            assert!(counts.packets + 1 >= packets);
            let span = seen.last().unwrap().time - seen[0].time + 1;
            assert_eq!(counts.samples + counts.lost, span.into());
        }
    }
}

#[test]
fn text_between_packets_costs_nothing() {
    let samples = steady_run(0, 60);
    let log = "\x1b[32mINFO\x1b[0m température 21 °C\r\n".repeat(10);
    let stream = [
        log.as_bytes(),
        &encode::<16>(&samples[..30], 9),
        b"ok\n",
        &encode::<16>(&samples[30..], 9),
    ];
    let (seen, counts) = decode(&stream.concat(), 5);
    assert_eq!(seen, samples);
    assert_eq!((counts.text_bytes, counts.damaged_bytes), (log.len() as u64 + 3, 0));
}

#[test]
fn a_wrap_of_the_clock_differs_from_a_restart() {
    let across_wrap = encode::<16>(&steady_run(u32::MAX - 50, 100), 256);
    let (_, counts) = decode(&across_wrap, 64);
    assert_eq!((counts.samples, counts.clock_wraps, counts.restarts, counts.lost), (100, 1, 0, 0));

    for time_after_restart in [0, 10] {
        let again = encode::<16>(&steady_run(time_after_restart, 10), 256);
        let (_, counts) = decode(&[&across_wrap[..], &again].concat(), 64);
        assert_eq!((counts.clock_wraps, counts.restarts, counts.lost), (1, 1, 0));
    }
}

#[test]
fn addresses_that_need_more_room_than_usual_come_back_over_a_slow_link() {
    let mut samples = steady_run(0, 100);
    for (index, sample) in (0..).zip(&mut samples) {
        let far = |depth: u32| ((depth % 2) << 30) + 0x1000 + index % 3 * 2;
        sample.callers.splice(..0, (0..index % 30).map(far));
    }
    assert_eq!(decode(&encode::<16>(&samples, 7), 64).0, samples);
}

#[test]
fn addresses_of_an_invalid_length_are_rejected_and_count_as_dropped() {
    let mut encoder = <Encoder>::new();
    for (time, len) in (0..).zip([0, 1, MAX_CALLERS + 3]) {
        assert!(!encoder.push_addresses(time, Context::Task(0), &[0x100; 50][..len]));
    }
    encoder.end_packet();
    assert_eq!((encoder.pending(), encoder.next_time()), (&[][..], 0));

    for (time, len) in (3..).zip([2, MAX_CALLERS + 2]) {
        assert!(encoder.push_addresses(time, Context::Task(0), &[0x100; 50][..len]));
    }
    encoder.end_packet();
    let (_, counts) = decode(encoder.pending(), 64);
    assert_eq!((counts.samples, counts.dropped), (2, 3));
}

#[test]
fn versions_1_and_2_are_decoded_and_version_3_is_unsupported() {
    for (first_byte, expected) in [(0xc1, (1, 0)), (0xc2, (1, 0)), (0xc3, (0, 1))] {
        let (samples, counts) = decode(&framed(&[first_byte, 0x05, 0x00, 0x00, 0x42]), 64);
        assert_eq!((samples.len(), counts.unsupported), expected, "first_byte {first_byte:#x}");
    }
}

#[test]
fn a_recorder_keeps_the_latest_samples_in_order() {
    let samples = steady_run(0, 1000);
    let recorder = Recorder::<1024>::new();
    encode::<16>(&samples, 256).chunks(100).for_each(|chunk| recorder.append(chunk));
    let memory: Vec<u8> = [7; 33].into_iter().chain(recorder.dump()).chain([7; 33]).collect();
    let dump = RecorderDump::find(&memory).unwrap();
    let (seen, counts) = decode(&[dump.older, dump.newer].concat(), 64);
    assert!(seen.len() > 30 && samples.ends_with(&seen));
    assert_eq!((counts.restarts, counts.lost), (0, 0));
}

fn any_run() -> impl Strategy<Value = Vec<Owned>> {
    let address = || {
        let near = (0..3u32).prop_map(|index| 0x0800_0000 + index * 90);
        prop_oneof![8 => near, 1 => Just(0), 1 => Just(INTERRUPTED), 2 => any::<u32>().prop_map(|a| a & !1)]
    };
    let callers = prop::collection::vec(address(), 0..=MAX_CALLERS);
    let gap = prop_oneof![9 => Just(0), 1 => 0..1_000_000u32];
    let step = (gap, 0..0x2_0000u32, address(), address(), callers, 0..=MAX_CALLERS);
    prop::collection::vec(step, 0..40).prop_map(|steps| {
        let mut run: Vec<Owned> = Vec::new();
        for (gap, context, pc, link, mut callers, kept) in steps {
            let time = run.last().map_or(0, |last| last.time + 1 + gap);
            let outer = run.last().map_or(&[][..], |last| &last.callers);
            let outer = &outer[outer.len().saturating_sub(kept)..];
            callers.truncate(MAX_CALLERS - outer.len());
            callers.extend(outer);
            run.push(Owned { time, context: Context::from_bits(context), pc, link, callers });
        }
        run
    })
}

proptest! {
    #[test]
    fn any_run_comes_back(samples in any_run(), step in 1..300usize, chunk_len in 1..300usize) {
        for stream in
            [encode::<1>(&samples, step), encode::<16>(&samples, step), encode::<41>(&samples, step)]
        {
            let (seen, counts) = decode(&stream, chunk_len);
            prop_assert_eq!(&seen, &samples);
            let periods = samples.last().map_or(0, |last| last.time + 1);
            prop_assert_eq!(counts.samples + counts.dropped, periods.into());
            prop_assert_eq!(counts.lost + counts.damaged_bytes + counts.restarts, 0);
        }
    }

    #[test]
    fn nonsense_under_a_right_checksum_is_read_or_counted(
        first_byte in 0xc1..=0xc2u8,
        body in prop::collection::vec(prop_oneof![0..0x30u8, any::<u8>()], 0..240)
    ) {
        let (_, counts) = decode(&framed(&[&[first_byte], &body[..]].concat()), 64);
        prop_assert!(counts.packets == 1 || counts.damaged_bytes > 0);
    }
}
