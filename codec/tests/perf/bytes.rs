//! Builds expected bytes without the codec.

use profcodec::ByteOrder;
use profcodec::perf::{Attr, AttrFlags, Frame, Framer, Layout, RawRecord, Record, SampleType};

pub(crate) const ORDERS: [ByteOrder; 2] = [ByteOrder::Little, ByteOrder::Big];

#[derive(Clone)]
pub(crate) struct Bytes {
    pub(crate) order: ByteOrder,
    pub(crate) bytes: Vec<u8>,
}

impl Bytes {
    pub(crate) fn new(order: ByteOrder) -> Self {
        Self { order, bytes: Vec::new() }
    }

    fn int(mut self, value: u64, len: usize) -> Self {
        match self.order {
            ByteOrder::Little => self.bytes.extend(&value.to_le_bytes()[..len]),
            ByteOrder::Big => self.bytes.extend(&value.to_be_bytes()[8 - len..]),
        }
        self
    }

    pub(crate) fn u16s(self, values: &[u16]) -> Self {
        values.iter().fold(self, |bytes, &value| bytes.int(value.into(), 2))
    }

    pub(crate) fn u32s(self, values: &[u32]) -> Self {
        values.iter().fold(self, |bytes, &value| bytes.int(value.into(), 4))
    }

    pub(crate) fn u64s(self, values: &[u64]) -> Self {
        values.iter().fold(self, |bytes, &value| bytes.int(value, 8))
    }

    pub(crate) fn raw(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend(bytes);
        self
    }

    pub(crate) fn padded(self, text: &str, len: usize) -> Self {
        self.raw(text.as_bytes()).raw(&vec![0; len - text.len()])
    }

    /// The string of feature sections.
    pub(crate) fn strings(self, texts: &[&str]) -> Self {
        texts.iter().fold(self, |bytes, text| bytes.u32s(&[64]).padded(text, 64))
    }

    /// These bytes as the body of a record.
    pub(crate) fn record(self, kind: u32, misc: u16) -> Self {
        Self::new(self.order)
            .u32s(&[kind])
            .u16s(&[misc, 8 + self.bytes.len() as u16])
            .raw(&self.bytes)
    }

    pub(crate) fn framed(&self) -> RawRecord<'_> {
        match Framer::new(self.order, 0).next(&mut &self.bytes[..]) {
            Ok(Some(Frame::Record(record))) => record,
            other => panic!("{other:?}"),
        }
    }

    /// Decodes the record, and checks that it encodes back and that no cut of it can cause a panic.
    #[track_caller]
    pub(crate) fn decoded(&self, layout: &Layout) -> Record<'_> {
        let raw = self.framed();
        let record = Record::parse(&raw, layout).unwrap();
        let mut buffer = vec![0xaa; self.bytes.len()];
        assert_eq!(record.emit(layout, self.order, &mut buffer), Ok(buffer.len()));
        assert_eq!(buffer, self.bytes);
        for len in 0..raw.body.len() {
            assert!(record.emit(layout, self.order, &mut buffer[..len]).is_err());
            _ = Record::parse(&RawRecord { body: &raw.body[..len], ..raw }, layout);
        }
        record
    }
}

pub(crate) fn attr(sample_type: SampleType) -> Attr {
    Attr { sample_type, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() }
}
