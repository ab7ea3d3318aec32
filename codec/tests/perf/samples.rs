//! SAMPLE records.

use profcodec::ByteOrder;
use profcodec::perf::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::bytes::{Bytes, ORDERS, attr};

/// Each field's bit and bytes, in wire order. Word `n` of the sample is `words[n]`.
fn fields(order: ByteOrder, words: &[u64; 24]) -> Vec<(u32, Vec<u8>)> {
    let new = || Bytes::new(order);
    let word = |index: usize| new().u64s(&[words[index]]);
    let halves = |index: usize| new().u32s(&[words[index] as u32, (words[index] >> 32) as u32]);
    let fields = [
        (16, word(0)),
        (0, word(1)),
        (1, halves(2)),
        (2, word(3)),
        (3, word(4)),
        (6, word(0)),
        (9, word(5)),
        (7, halves(6)),
        (8, word(7)),
        (4, word(8)),
        (5, new().u64s(&[2, words[9], words[10]])),
        (10, new().u32s(&[4]).raw(b"raw!")),
        (11, new().u64s(&[1, words[11], words[12], 0])),
        (12, new().u64s(&[2, words[13]])),
        (13, new().u64s(&[8]).raw(b"stack...").u64s(&[5])),
        (14, word(14)),
        (24, word(14)),
        (15, word(15)),
        (17, word(16)),
        (18, new().u64s(&[1, words[17], words[18]])),
        (19, word(19)),
        (21, word(20)),
        (22, word(21)),
        (23, word(22)),
        (20, new().u64s(&[8]).raw(b"hw trace")),
    ];
    fields.map(|(bit, bytes)| (bit, bytes.bytes)).into()
}

/// The kernel refuses both kinds of weight at once.
fn is_possible(bits: u64) -> bool {
    !SampleType(bits).contains(SampleType::WEIGHT | SampleType::WEIGHT_STRUCT)
}

fn check(
    bits: u64,
    order: ByteOrder,
    words: &[u64; 24],
    fields: &[(u32, Vec<u8>)],
    body: &mut Vec<u8>,
) {
    body.clear();
    fields
        .iter()
        .filter(|(bit, _)| bits >> bit & 1 == 1)
        .for_each(|(_, bytes)| body.extend_from_slice(bytes));
    let layout = Layout::new(&Attr {
        sample_regs_user: 0b100,
        sample_regs_intr: 0b1001,
        ..attr(SampleType(bits))
    });
    let raw = RawRecord { kind: RecordType::SAMPLE, misc: Misc(2), offset: 0, body, order };
    let view = layout.sample(&raw).unwrap();
    let sample = view.parse().unwrap();

    let join = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
    let word = |value: Option<u64>| value.unwrap_or_default();
    let decoded = [
        (1 << 16 | 1 << 6, 0, sample.id),
        (1 << 0, 1, sample.ip),
        (1 << 1, 2, join(sample.pid as u32, sample.tid as u32)),
        (1 << 2, 3, sample.time_ns),
        (1 << 3, 4, sample.addr),
        (1 << 9, 5, sample.stream_id),
        (1 << 7, 6, join(sample.cpu, sample.cpu_reserved)),
        (1 << 8, 7, sample.period),
        (1 << 4, 8, word(sample.counters.single.map(|counter| counter.value))),
        (1 << 5, 9, word(view.callchain().unwrap().get(0))),
        (1 << 5, 10, word(sample.callchain.get(1))),
        (1 << 11, 12, word(sample.branch_stack.branches.get(0).map(|branch| branch.to))),
        (1 << 12, 13, word(sample.regs_user.get(2))),
        (1 << 14 | 1 << 24, 14, sample.weight.to_bits()),
        (1 << 15, 15, sample.data_src.to_bits()),
        (1 << 17, 16, sample.transaction.to_bits()),
        (1 << 18, 18, word(sample.regs_intr.get(3))),
        (1 << 19, 19, sample.phys_addr),
        (1 << 21, 20, sample.cgroup),
        (1 << 22, 21, sample.data_page_size),
        (1 << 23, 22, sample.code_page_size),
    ];
    for (mask, index, value) in decoded {
        assert_eq!(
            value,
            if bits & mask != 0 { words[index] } else { 0 },
            "word {index} of {bits:#x}"
        );
    }
    for (bit, expected, bytes) in [
        (10, "raw!", sample.raw),
        (13, "stack", sample.stack_user.valid()),
        (20, "hw trace", sample.aux),
    ] {
        assert!(if bits >> bit & 1 == 1 { bytes == expected.as_bytes() } else { bytes.is_empty() });
    }
    let mut buffer = [0; 320];
    let len = Record::user(sample).emit(&layout, order, &mut buffer).unwrap();
    assert_eq!(buffer[8..len], body[..], "{bits:#x}");
}

/// An optimised build goes through all 25 million; a debug build through every 1,021st.
#[test]
fn every_combination_of_sample_bits_decodes_in_wire_order_and_encodes_back() {
    let words =
        std::array::from_fn(|index| 0x0102_0304_0506_0708_u64.wrapping_mul(2 * index as u64 + 1));
    let run = |order| {
        let (fields, mut body) = (fields(order, &words), Vec::new());
        let all = (0..1 << 25).step_by(if cfg!(debug_assertions) { 1021 } else { 1 });
        all.filter(|&bits| is_possible(bits))
            .for_each(|bits| check(bits, order, &words, &fields, &mut body));
    };
    std::thread::scope(|scope| _ = ORDERS.map(|order| scope.spawn(move || run(order))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_values_survive(bits in 0..1_u64 << 25, words: [u64; 24], is_big: bool) {
        let order = ORDERS[usize::from(is_big)];
        let bits = if is_possible(bits) { bits } else { bits & !SampleType::WEIGHT.0 };
        check(bits, order, &words, &fields(order, &words), &mut Vec::new());
    }

    #[test]
    fn any_bytes_of_any_type_fail_cleanly_or_encode_to_what_decodes_the_same(
        kind in prop_oneof![0..90_u32, 32769..32780_u32],
        bits in 0..1_u64 << 25,
        read_format in 0..32_u64,
        words in prop::collection::vec(prop_oneof![0..4_u64, 0..4_u64, any::<u64>()], 0..40),
        is_big: bool,
    ) {
        let layout = Layout::new(&Attr { read_format: ReadFormat(read_format), ..attr(SampleType(bits)) });
        let bytes = Bytes::new(ORDERS[usize::from(is_big)]).u64s(&words);
        let raw = RawRecord { kind: RecordType(kind), misc: Misc(0), offset: 0, body: &bytes.bytes, order: bytes.order };
        if let Ok(record) = Record::parse(&raw, &layout) {
            let mut buffer = [0; 1024];
            let len = record.emit(&layout, raw.order, &mut buffer).unwrap();
            let again = Record::parse(&RawRecord { body: &buffer[8..len], ..raw }, &layout).unwrap();
            prop_assert_eq!(format!("{:?}", again.trailer), format!("{:?}", record.trailer));
            prop_assert_eq!(again.body.kind(), raw.kind);
        }
    }
}

fn sample_of<'a>(bytes: &'a Bytes, attr: Attr) -> Sample<'a> {
    match bytes.decoded(&Layout::new(&attr)).body {
        Body::Sample(sample) => sample,
        other => panic!("{other:?}"),
    }
}

#[test]
fn counters_follow_every_read_format() {
    for (order, format) in
        ORDERS.into_iter().flat_map(|order| (0..32).map(move |format| (order, format)))
    {
        let chosen = |words: &[(u64, u64)]| {
            words
                .iter()
                .filter(|(bit, _)| format & bit != 0)
                .map(|&(_, word)| word)
                .collect::<Vec<_>>()
        };
        let (times, extras) = (chosen(&[(1, 100), (2, 50)]), chosen(&[(4, 7), (16, 3)]));
        let is_group = format & 8 != 0;
        let words = if is_group {
            [&[2][..], &times, &[11], &extras, &[12], &extras].concat()
        } else {
            [&[11][..], &times, &extras].concat()
        };
        let bytes = Bytes::new(order).u64s(&words).u64s(&[1, 0xabc]).record(9, 2);
        let sample = sample_of(
            &bytes,
            Attr {
                read_format: ReadFormat(format),
                ..attr(SampleType::READ | SampleType::CALLCHAIN)
            },
        );
        let values: Vec<_> = sample
            .counters
            .values()
            .map(|counter| (counter.value, counter.id, counter.lost))
            .collect();
        let (id, lost) = (7 * (format >> 2 & 1), 3 * (format >> 4));
        assert_eq!(values, [(11, id, lost), (12, id, lost)][..1 + usize::from(is_group)]);
        assert_eq!(
            (sample.counters.time_enabled_ns, sample.counters.time_running_ns),
            (100 * (format & 1), 25 * (format & 2))
        );
        assert_eq!(sample.callchain.get(0), Some(0xabc));
    }
}

#[test]
fn big_endian_branch_flags_fill_their_word_from_the_top() {
    let flags = BranchFlags {
        mispredicted: 1,
        cycles: 0x1234,
        kind: 5,
        speculation: 2,
        privilege: 3,
        ..Default::default()
    };
    let little = 1 | 0x1234 << 4 | 5 << 20 | 2 << 24 | 3 << 30;
    let big = 1 << 63 | 0x1234 << 44 | 5 << 40 | 2 << 38 | 3 << 31;
    let branch_sample_type = BranchSampleType::HW_INDEX | BranchSampleType::COUNTERS;
    for (order, word) in ORDERS.into_iter().zip([little, big]) {
        let bytes = Bytes::new(order).u64s(&[1, 9, 0x10, 0x20, word, 77]).record(9, 2);
        let stack =
            sample_of(&bytes, Attr { branch_sample_type, ..attr(SampleType::BRANCH_STACK) })
                .branch_stack;
        assert_eq!(stack.branches.get(0), Some(Branch { from: 0x10, to: 0x20, flags }));
        assert_eq!((stack.hw_index, stack.counters.get(0)), (9, Some(77)));
    }
}

#[test]
fn packed_words_have_named_fields_in_either_order() {
    for order in ORDERS {
        let words = [
            3 << 48 | 2 << 32 | 1,
            2 | 0x0a << 5 | 3 << 33 | 1 << 37 | 2 << 43 | 9 << 46,
            0xff << 32 | 0b10_0010,
        ];
        let bytes = Bytes::new(order).u64s(&words).record(9, 2);
        let sample = sample_of(
            &bytes,
            attr(SampleType::WEIGHT_STRUCT | SampleType::DATA_SRC | SampleType::TRANSACTION),
        );
        assert_eq!(sample.weight, Weight { var1_dw: 1, var2_w: 2, var3_w: 3 });
        assert_eq!(
            sample.data_src,
            DataSrc {
                op: 2,
                level: 0x0a,
                level_number: 3,
                remote: 1,
                hops: 2,
                region: 9,
                ..Default::default()
            }
        );
        assert_eq!(
            sample.transaction,
            Transaction { transaction: 1, conflict: 1, abort_code: 0xff, ..Default::default() }
        );
    }
}

#[test]
fn registers_have_names_and_a_kernel_thread_has_neither_registers_nor_a_stack_copy() {
    let attr = Attr {
        sample_regs_user: 1 << 7 | 1 << 8,
        ..attr(SampleType::REGS_USER | SampleType::STACK_USER)
    };
    let bytes = Bytes::new(ByteOrder::Little).u64s(&[2, 0x7ff0, 0x401000, 0]).record(9, 2);
    let registers = sample_of(&bytes, attr).regs_user;
    let x86 = Architecture::from_machine("x86_64").unwrap();
    assert_eq!(
        ["sp", "ip", "bp"].map(|name| registers.named(x86, name)),
        [Some(0x7ff0), Some(0x401000), None]
    );
    let bytes = Bytes::new(ByteOrder::Little).u64s(&[0, 0]).record(9, 1);
    assert_eq!(sample_of(&bytes, attr).regs_user.iter().count(), 0);
}

#[test]
fn a_false_count_is_an_error_that_names_the_field_and_the_place() {
    let bytes = Bytes::new(ByteOrder::Little).u64s(&[0x401000, 1 << 40]).record(9, 2);
    let layout = Layout::new(&attr(SampleType::IP | SampleType::CALLCHAIN));
    let error = Record::parse(&RawRecord { offset: 1000, ..bytes.framed() }, &layout).unwrap_err();
    assert_eq!(
        error.to_string(),
        "at byte 1024, a sample's call chain is cut short: it needs 8796093022208 bytes"
    );
}
