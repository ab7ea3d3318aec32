//! The codec's perf.data readers.

use profcodec::perf::{Decoder, Env, Events, File, Layout, Piece, RawRecord, Record, SampleType};

type Table = Events<16, 256>;

/// A whole file in memory: its header, attrs, features and records, in both orders.
pub fn perf_file(bytes: &[u8]) {
    let Ok(file) = File::parse(bytes) else { return };
    let mut buffer = vec![0; bytes.len()];
    let len = file.header.emit(&mut buffer).unwrap();
    assert_eq!(profcodec::perf::Header::parse(&buffer[..len]), Ok(Some(file.header)));

    let mut env = Env::default();
    for raw in file.features().flatten() {
        if let Ok(section) = env.absorb(&raw) {
            let len = section.emit(raw.order, &mut buffer).unwrap();
            assert_eq!(buffer[..len], *raw.bytes, "{section:?}");
        }
    }

    let Ok(events): Result<Table, _> = file.events() else { return };
    let (mut in_file_order, mut seen) = (events.clone(), Vec::new());
    for raw in file.records().flatten() {
        if let Ok(layout) = in_file_order.layout_for(&raw) {
            round_trip(&raw, layout, &mut buffer);
        }
        seen.push(raw.offset);
    }
    let mut sorted = Vec::new();
    if file.in_time_order::<64, _, _>(&mut { events }, |raw, _| sorted.push(raw.offset)).is_ok() {
        sorted.sort_unstable();
        assert_eq!(sorted, seen);
    }
}

/// Chunks cut anywhere, which must give the records of the whole.
pub fn perf_pipe(bytes: &[u8]) {
    let whole = File::parse(bytes);
    let mut expected = whole.iter().flat_map(File::records).flatten();
    let (mut carry, mut buffer) = (vec![0; bytes.len() + 128], vec![0; bytes.len()]);
    let (mut decoder, mut events) = (Decoder::new(&mut carry), Table::default());
    let fed = crate::chunks(bytes).try_for_each(|chunk| {
        decoder.feed(chunk, |piece| {
            if let Piece::Record(raw) = piece {
                assert_eq!(Some(raw), expected.next());
                if let Ok(layout) = events.layout_for(&raw) {
                    round_trip(&raw, layout, &mut buffer);
                }
            }
        })
    });
    if fed.and_then(|()| decoder.finish()).is_ok() {
        assert_eq!(expected.next(), None);
    }
}

fn round_trip(raw: &RawRecord<'_>, layout: &Layout, buffer: &mut [u8]) {
    if let Ok(record) = Record::parse(raw, layout) {
        let len = record.emit(layout, raw.order, buffer).unwrap();
        let (header, body) = buffer[..len].split_at(8);
        assert_eq!(header, raw.header_bytes(), "{record:?}");
        // The two copies of an id are one field, so copies that disagree come back alike.
        if !layout.sample_type().contains(SampleType::ID | SampleType::IDENTIFIER) {
            assert_eq!(body, raw.body, "{record:?}");
        }
    }
}
