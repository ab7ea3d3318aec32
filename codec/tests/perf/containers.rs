//! Headers, attrs and the writer.

use profcodec::perf::*;
use profcodec::{ByteOrder, ErrorKind, SliceFile, WriteError};

use crate::bytes::{Bytes, ORDERS, attr};

const MAGIC: u64 = 0x3245_4c49_4652_4550;

fn header(start: Bytes, len: u64) -> Bytes {
    start.u64s(&[len, 80, 104, 80, 184, 8, 0, 0])
}

#[track_caller]
fn decoded(bytes: &Bytes) -> Header {
    (0..bytes.bytes.len()).for_each(|len| assert_eq!(Header::parse(&bytes.bytes[..len]), Ok(None)));
    let (header, mut buffer) = (Header::parse(&bytes.bytes).unwrap().unwrap(), [0; 104]);
    let len = header.emit(&mut buffer).unwrap();
    assert_eq!((&buffer[..len], header.order), (&bytes.bytes[..], bytes.order));
    header
}

#[test]
fn the_old_magic_and_the_header_without_features_open_in_either_order() {
    for order in ORDERS {
        let file = decoded(&header(Bytes::new(order).raw(b"PERFFILE"), 72)).file.unwrap();
        assert_eq!(
            (file.data, file.features.iter().count()),
            (Section { offset: 184, size: 8 }, 0)
        );
        assert_eq!(decoded(&Bytes::new(order).u64s(&[MAGIC, 16])).file, None);
    }
    assert_eq!(Header::parse(b"GIF89a..").unwrap_err().what, "the magic number");
}

#[test]
fn the_bitmap_of_a_32_bit_big_endian_machine_has_its_halves_swapped() {
    let start = || header(Bytes::new(ByteOrder::Big).u64s(&[MAGIC]), 104);
    let narrow = start().u32s(&[0b1_1100, 0b1000, 0, 0, 1, 0, 0, 0]);
    let wide = start().u64s(&[1 << 35 | 0b1_1100, 0, 1, 0]);
    for bytes in [narrow, wide] {
        let ids: Vec<_> = decoded(&bytes).file.unwrap().features.iter().map(|id| id.0).collect();
        assert_eq!(ids, [2, 3, 4, 35, 128]);
    }
}

fn attr_record(order: ByteOrder, size: u32, flags: u64, len: usize) -> Bytes {
    let mut bytes = Bytes::new(order).u32s(&[1, size]).u64s(&[0, 0, 0, 0, flags, 0, 0]);
    bytes.bytes.resize(len, 0x11);
    bytes.u64s(&[42]).record(64, 0)
}

fn attr_of(bytes: &Bytes) -> StoredAttr<'_> {
    let Body::HeaderAttr(event) = bytes.decoded(&Layout::default()).body else { panic!() };
    assert_eq!(event.ids, Words::new(&[42]));
    event.attr
}

#[test]
fn an_attr_of_any_length_opens_and_size_0_means_64() {
    for order in ORDERS {
        assert_eq!(attr_of(&attr_record(order, 0, 0, 64)).known_len, 64);
        for len in [64, 72, 80, 96, 104, 112, 120, 128, 136, 144, 160] {
            let bytes = attr_record(order, len as u32, 0, len);
            let stored = attr_of(&bytes);
            assert_eq!(
                (stored.attr.config2 != 0, stored.attr.config4 != 0, stored.tail.len()),
                (len >= 72, len >= 144, len.saturating_sub(144))
            );
            assert_eq!(StoredAttr::shortest(stored.attr).known_len, len.min(144));
        }
    }
}

#[test]
fn big_endian_attr_flags_fill_their_word_from_the_top_and_precise_ip_keeps_its_order() {
    let little = 1 | 1 << 15 | 1 << 18;
    let big = 1 << 63 | 1 << (64 - 15 - 2) | 1 << (63 - 18);
    for (order, word) in ORDERS.into_iter().zip([little, big]) {
        let flags = attr_of(&attr_record(order, 64, word, 64)).attr.flags;
        assert_eq!((flags, flags.precise_ip()), (AttrFlags(little), 1));
    }
}

#[test]
fn a_written_file_holds_what_perf_needs_and_no_cut_of_it_can_cause_a_panic() {
    let fields = SampleType::IDENTIFIER | SampleType::IP;
    let events = [
        Event { attr: attr(fields), name: "first".into(), ids: Words::new(&[1, 2]) },
        Event {
            attr: Attr { config2: 1, ..attr(fields | SampleType::RAW) },
            name: "second".into(),
            ids: Words::new(&[3]),
        },
    ];
    for order in ORDERS {
        let mut buffer = [0; 2048];
        let mut writer = Writer::file(SliceFile::new(&mut buffer), order, &events).unwrap();
        writer
            .write(1, &Record::user(Sample { ip: 7, raw: b"unaligned", ..Default::default() }))
            .unwrap();
        writer.write(0, &Record::kernel(TextPoke { addr: 1, old: b"a", new: b"" })).unwrap();
        let bytes = writer
            .finish(&[Feature::TotalMem(9).into(), Feature::Arch("s390x".into()).into()])
            .unwrap()
            .into_written();

        let file = File::parse(bytes).unwrap();
        assert_eq!(file.header.file.unwrap().attr_stride, 72 + 16);
        let table: Events<2, 3> = file.events().unwrap();
        let records: Vec<_> = file
            .records()
            .flatten()
            .map(|raw| (table.index_of(&raw).unwrap(), raw.size()))
            .collect();
        assert_eq!(records, [(1, 40), (0, 32)]);
        let env = file.env().unwrap();
        assert_eq!(
            (env.total_mem, env.arch, env.hostname.is_some()),
            (Some(9), Some("s390x".into()), order == ByteOrder::Big)
        );

        for cut in (104..bytes.len()).map(|len| File::parse(&bytes[..len]).unwrap()) {
            assert!(cut.env().is_err());
            assert!(
                cut.records().count() <= 2
                    && cut.events::<2, 3>().is_ok() | cut.records().all(|record| record.is_err())
            );
        }
    }
}

#[test]
fn the_writer_refuses_what_perf_could_not_read_and_writes_none_of_it() {
    fn kind<T, E>(result: Result<T, WriteError<E>>) -> Option<ErrorKind> {
        if let Err(WriteError::Encode(error)) = result { Some(error.kind) } else { None }
    }
    let event = Event::new(
        Attr { sample_regs_user: 0b11, ..attr(SampleType::CALLCHAIN | SampleType::REGS_USER) },
        "",
    );
    let (mut buffer, events) = (vec![0; 1 << 17], [event; 2]);
    assert_eq!(
        kind(Writer::pipe(&mut buffer[..], ByteOrder::Little, &events)),
        Some(ErrorKind::Invalid)
    );

    let mut writer = Writer::pipe(&mut buffer[..], ByteOrder::Little, &events[..1]).unwrap();
    let start = writer.position();
    let too_deep = Sample { callchain: Words::new(&[0; 8192]), ..Default::default() };
    assert_eq!(kind(writer.write(0, &Record::user(too_deep))), Some(ErrorKind::NoRoom));
    let regs_user = Registers { abi: RegistersAbi::ABI_64, mask: 1, values: Words::new(&[1]) };
    assert_eq!(
        kind(writer.write(0, &Record::user(Sample { regs_user, ..Default::default() }))),
        Some(ErrorKind::Invalid)
    );
    assert_eq!(kind(writer.write(1, &Record::user(Switch))), Some(ErrorKind::Invalid));
    assert_eq!(
        kind(writer.write_feature(Feature::Cmdline(List::new(&["word".into(); 1000])))),
        Some(ErrorKind::NoRoom)
    );
    assert_eq!(writer.position(), start);

    writer.write(0, &Record::user(Auxtrace { size: 8, ..Default::default() })).unwrap();
    assert_eq!(kind(writer.write(0, &Record::user(Switch))), Some(ErrorKind::Truncated));
    writer.write_payload(&[0; 8]).unwrap();
    writer.write(0, &Record::user(Switch)).unwrap();
}

#[test]
fn records_come_in_time_order_although_they_cross_one_round_mark() {
    const ROUND: u64 = u64::MAX;
    let in_time_order = |times: &[u64]| {
        let (mut buffer, events) = ([0; 2048], [Event::new(attr(SampleType::TIME), "")]);
        let mut writer =
            Writer::pipe(SliceFile::new(&mut buffer), ByteOrder::Big, &events).unwrap();
        for &time_ns in times {
            match time_ns {
                ROUND => writer.write(0, &Record::user(FinishedRound)),
                _ if time_ns % 2 == 0 => {
                    writer.write(0, &Record::user(Sample { time_ns, ..Default::default() }))
                }
                _ => writer.write(0, &Record::user(Switch).at(time_ns)),
            }
            .unwrap();
        }
        let (file, mut seen) =
            (File::parse(writer.into_inner().into_written()).unwrap(), Vec::new());
        let result = file.in_time_order::<5, 1, 0>(&mut Events::default(), |record, layout| {
            seen.extend(layout.time_ns(record))
        });
        (seen, result.map_err(|error| error.kind))
    };
    let rounds = [1, 5, 2, 3, ROUND, 6, 9, 4, 7, ROUND, 10, 12, 8, 11, ROUND, 13, ROUND, 15, 14];
    assert_eq!(in_time_order(&rounds), ((1..=15).collect(), Ok(())));
    assert_eq!(in_time_order(&[4, 5, 6, 1, 2, 3]), ((1..=6).collect(), Ok(())));
    assert_eq!(in_time_order(&[7, 6, 5, 4, 3, 2, 1]).1, Err(ErrorKind::NoRoom));
}

#[test]
fn a_killed_recording_runs_to_the_end_of_the_file_and_has_no_features() {
    let start =
        Bytes::new(ByteOrder::Little).u64s(&[MAGIC, 104, 80, 104, 0, 104, 0, 0, 0, 0xff8, 0, 0, 0]);
    let round = Bytes::new(ByteOrder::Little).record(68, 0).bytes;
    let bytes = start.raw(&round).raw(&round).raw(&round[..5]).bytes;
    let file = File::parse(&bytes).unwrap();
    assert_eq!(
        file.records().map(|record| record.is_ok()).collect::<Vec<_>>(),
        [true, true, false]
    );
    assert_eq!(file.features().count(), 0);
}
