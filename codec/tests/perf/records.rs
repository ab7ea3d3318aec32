//! Records other than samples, and their framing.

use profcodec::perf::*;
use profcodec::{ByteOrder, ErrorKind};

use crate::bytes::{Bytes, ORDERS, attr};

#[track_caller]
fn check(kind: u32, body: impl Fn(Bytes) -> Bytes, expected: Body<'_>) {
    for order in ORDERS {
        let bytes = body(Bytes::new(order)).record(kind, 0);
        assert_eq!(bytes.decoded(&Layout::default()).body, expected);
    }
}

#[test]
fn types_that_no_real_file_has_decode_as_described() {
    let poke = TextPoke { addr: 0x10, old: b"ab", new: b"cde" };
    check(20, |b| b.u64s(&[0x10]).u16s(&[2, 3]).padded("abcde", 12), Body::TextPoke(poke));

    let place = AuxtraceErrorPlace { kind: 1, code: 2, cpu: 3, pid: 4, tid: 5, fmt: 0, ip: 6 };
    let error = AuxtraceError { place, message: "bad".into(), ..Default::default() };
    check(
        72,
        |b| b.u32s(&[1, 2, 3, 4, 5, 0]).u64s(&[6]).padded("bad", 8),
        Body::AuxtraceError(error),
    );
    let guest = AuxtraceErrorGuest { machine_pid: 8, vcpu: 9 };
    let error =
        AuxtraceError { place: AuxtraceErrorPlace { fmt: 2, ..place }, time_ns: 7, guest, ..error };
    check(
        72,
        |b| b.u32s(&[1, 2, 3, 4, 5, 2]).u64s(&[6, 7]).padded("bad", 64).u32s(&[8, 9]),
        Body::AuxtraceError(error),
    );

    let entries = [BpfMetadataEntry { key: "version".into(), value: "1".into() }];
    let metadata = BpfMetadata { program: "prog".into(), entries: entries[..].into() };
    check(
        84,
        |b| b.padded("prog", 512).u64s(&[1]).padded("version", 64).padded("1", 256),
        Body::BpfMetadata(metadata),
    );

    let cpu = SchedstatCpu {
        timestamp: 1,
        cpu: 2,
        version: 17,
        sched_count: 3,
        ttwu_local: 4,
        run_delay: 5,
        ..Default::default()
    };
    check(
        85,
        |b| b.u64s(&[1]).u32s(&[2]).u16s(&[17, 0]).u32s(&[0, 0, 3, 0, 0, 4]).u64s(&[0, 5, 0]),
        Body::SchedstatCpu(cpu),
    );
    let domain = SchedstatDomain {
        timestamp: 1,
        cpu: 2,
        version: 15,
        domain: 3,
        counters: List::new(&[4, 5]),
    };
    check(
        86,
        |b| b.u64s(&[1]).u32s(&[2]).u16s(&[15, 3]).u32s(&[4, 5]),
        Body::SchedstatDomain(domain),
    );

    let (entries, guests) = (
        [IdIndexEntry { id: 1, idx: 2, cpu: 3, tid: -1 }],
        [IdIndexGuest { machine_pid: 4, vcpu: 5 }],
    );
    let index = IdIndex { entries: entries[..].into(), guests: guests[..].into() };
    check(69, |b| b.u64s(&[1, 1, 2, 3, u64::MAX, 4, 5]), Body::IdIndex(index));
}

#[test]
fn every_encoding_of_a_cpu_map_lists_its_cpus() {
    for order in ORDERS {
        let new = || Bytes::new(order);
        let maps = [
            (new().u16s(&[0, 2, 0xffff, 5]), vec![None, Some(5)]),
            (new().u16s(&[1, 2, 4]).u32s(&[0b10, 1]), vec![Some(1), Some(32)]),
            (new().u16s(&[1, 2, 8, 0, 0]).u64s(&[0b10, 1]), vec![Some(1), Some(64)]),
            (new().u16s(&[2]).raw(&[1, 0]).u16s(&[3, 4]), vec![None, Some(3), Some(4)]),
        ];
        for (body, expected) in maps {
            let (bytes, mut cpus) = (body.record(74, 0), Vec::new());
            let Body::CpuMap(map) = bytes.decoded(&Layout::default()).body else { panic!() };
            map.for_each(|cpu| cpus.push(cpu));
            assert_eq!(cpus, expected);
        }
    }
}

#[test]
fn the_trailer_is_read_from_the_end_however_the_name_is_padded_and_tool_records_have_none() {
    let layout = Layout::new(&attr(
        SampleType::TID | SampleType::TIME | SampleType::CPU | SampleType::IDENTIFIER,
    ));
    for (order, name_len) in ORDERS.into_iter().flat_map(|order| [3, 8, 64].map(|len| (order, len)))
    {
        let bytes = Bytes::new(order)
            .u32s(&[1, 2])
            .padded("sh", name_len)
            .u32s(&[3, 4])
            .u64s(&[5])
            .u32s(&[6, 0])
            .u64s(&[7])
            .record(3, 0);
        let record = bytes.decoded(&layout);
        assert_eq!(record.body, Body::Comm(Comm { pid: 1, tid: 2, name: "sh".into() }));
        assert_eq!(
            record.trailer,
            SampleId { pid: 3, tid: 4, time_ns: 5, cpu: 6, id: 7, ..Default::default() }
        );
        let round = Bytes::new(order).u64s(&[1, 2]).record(77, 0);
        assert_eq!(round.decoded(&layout).body, Body::StatRound(StatRound { kind: 1, time_ns: 2 }));
    }
}

#[test]
fn unknown_types_flags_and_tails_survive() {
    let layout = Layout::new(&attr(SampleType::TIME));
    let unknown = Bytes::new(ByteOrder::Big).raw(b"new kind").u64s(&[9]).record(40, 0x0ff8);
    let record = unknown.decoded(&layout);
    assert_eq!(
        (record.body, record.trailer.time_ns),
        (Body::Unknown(Unknown { kind: RecordType(40), bytes: b"new kind" }), 9)
    );
    let longer = Bytes::new(ByteOrder::Big).u64s(&[1, 2]).raw(b"newfield").u64s(&[9]).record(2, 0);
    assert_eq!(longer.decoded(&layout).tail, b"newfield");
}

#[test]
fn a_record_belongs_to_the_event_whose_id_it_holds_and_id_0_to_the_first() {
    let fields = SampleType::IP
        | SampleType::TIME
        | SampleType::ID
        | SampleType::STREAM_ID
        | SampleType::CPU;
    let mut events = Events::<2, 4>::default();
    events.add(&attr(fields), Words::new(&[10, 11])).unwrap();
    events.add(&attr(fields | SampleType::PERIOD), Words::new(&[20])).unwrap();
    let owner = |kind, words: &[u64]| {
        events
            .index_of(&Bytes::new(ByteOrder::Big).u64s(words).record(kind, 0).framed())
            .map_err(|error| error.value)
    };
    assert_eq!(owner(9, &[10, 10, 20, 10, 10, 10]), Ok(1));
    assert_eq!(owner(2, &[10, 10, 10, 20, 10, 10]), Ok(1));
    assert_eq!(owner(2, &[20, 20, 20, 0, 20, 20]), Ok(0));
    assert_eq!(owner(77, &[20, 20, 20, 20, 20, 20]), Ok(0));
    assert_eq!(owner(9, &[10, 10, 99, 10, 10]), Err(99));
    assert_eq!(events.add(&attr(fields), Words::default()).unwrap_err().kind, ErrorKind::NoRoom);
}

fn frames(bytes: &Bytes) -> Vec<String> {
    let (mut framer, mut input, mut frames) =
        (Framer::new(bytes.order, 0), &bytes.bytes[..], Vec::new());
    while let Some(frame) = framer.next(&mut input).transpose() {
        frames.push(match frame {
            Ok(Frame::Record(record)) => format!("{:?} {}", record.kind, record.size()),
            Ok(Frame::Payload(bytes)) => format!("payload {}", bytes.len()),
            Err(error) => error.to_string(),
        });
    }
    frames
}

#[test]
fn payloads_lie_beyond_the_record_except_from_old_simpleperf() {
    for order in ORDERS {
        let new = || Bytes::new(order);
        let round = new().record(68, 0).bytes;
        let old = new().u32s(&[5]).record(66, 0).raw(b"hello").raw(&round);
        assert_eq!(frames(&old), ["HEADER_TRACING_DATA 12", "payload 5", "FINISHED_ROUND 8"]);
        let padded = new().u32s(&[5, 0]).record(66, 0).raw(b"hello").raw(&round);
        assert_eq!(frames(&padded), ["HEADER_TRACING_DATA 16", "payload 5", "FINISHED_ROUND 8"]);
        let inside = new().u32s(&[5]).padded("hello", 64).record(66, 0).raw(&round);
        assert_eq!(frames(&inside), ["HEADER_TRACING_DATA 76", "FINISHED_ROUND 8"]);
        let trace = new().u64s(&[70_000, 0, 0, 0, 0]).record(71, 0).raw(&[0; 70_000]).raw(&round);
        assert_eq!(frames(&trace), ["AUXTRACE 48", "payload 70000", "FINISHED_ROUND 8"]);
    }
}

#[test]
fn simpleperf_keeps_the_top_half_of_a_size_in_misc() {
    let bytes = Bytes::new(ByteOrder::Little)
        .u32s(&[32769])
        .u16s(&[1, 12])
        .u32s(&[0x1_0000])
        .raw(&[b'x'; 0x1_0000]);
    assert_eq!(frames(&bytes), ["SIMPLEPERF_KERNEL_SYMBOL 65548"]);
    let record = Record::parse(&bytes.framed(), &Layout::default()).unwrap();
    let mut buffer = vec![0; bytes.bytes.len()];
    record.emit(&Layout::default(), bytes.order, &mut buffer).unwrap();
    assert!(buffer == bytes.bytes);
}

#[test]
fn a_framing_error_is_given_once_and_ends_the_input() {
    let round = Bytes::new(ByteOrder::Little).record(68, 0);
    let bytes = round.clone().u32s(&[9]).u16s(&[0, 0]).raw(&round.bytes);
    assert_eq!(frames(&bytes), ["FINISHED_ROUND 8", "at byte 8, a record's size cannot be 0"]);
}

#[test]
fn a_build_id_has_its_length_only_where_a_flag_says_so() {
    let body = Bytes::new(ByteOrder::Little)
        .u32s(&[u32::MAX])
        .padded("12345678", 20)
        .raw(&[8, 0, 0, 0])
        .padded("/bin/sh", 12);
    for (misc, len) in [(0x8002, 8), (2, 20)] {
        let bytes = body.clone().record(67, misc);
        let Record { body: Body::HeaderBuildId(file), misc, .. } =
            bytes.decoded(&Layout::default())
        else {
            panic!()
        };
        assert_eq!(file.id(misc).len(), len);
    }
    let bytes = Bytes::new(ByteOrder::Big)
        .u32s(&[1, 1])
        .u64s(&[0, 0, 0])
        .raw(&[3, 0, 0, 0])
        .padded("abc", 20)
        .u32s(&[5, 2])
        .padded("/a", 8)
        .record(10, 0x4002);
    let Body::Mmap2(Mmap2 { identity: FileIdentity::BuildId(id), .. }) =
        bytes.decoded(&Layout::default()).body
    else {
        panic!()
    };
    assert_eq!(id.id(), b"abc");
}
