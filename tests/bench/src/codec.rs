//! Decoding and encoding in memory.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use linux_perf_data::linux_perf_event_reader::{
    self as peer, EventRecord, RawData, RawEventRecord, RecordParseInfo,
};
use linux_perf_data::{PerfFileReader, PerfFileRecord};
use profcodec::perf::{Events, File, Layout, Misc, RawRecord, Record, RecordType, Sample, Words};

use crate::measure::{in_turn, print_row, time};

type Table = Events<8, 4096>;

/// What every decoder must find: it reads the ip, the time and each frame of each sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Digest {
    samples: u64,
    sum: u64,
    latest_ns: u64,
    /// How many samples are older than the one before.
    steps_back: u64,
}

impl Digest {
    #[inline(always)]
    fn add(&mut self, ip: Option<u64>, time_ns: Option<u64>, frames: impl Iterator<Item = u64>) {
        let time_ns = time_ns.unwrap_or_default();
        self.samples += 1;
        self.sum = frames.fold(
            self.sum.wrapping_add(ip.unwrap_or_default()).wrapping_add(time_ns),
            u64::wrapping_add,
        );
        self.steps_back += u64::from(time_ns < self.latest_ns);
        self.latest_ns = time_ns;
    }

    #[inline(always)]
    fn add_ours(&mut self, record: &RawRecord<'_>, layout: &Layout) -> profcodec::Result<()> {
        if record.kind == RecordType::SAMPLE {
            let sample = layout.sample(record)?;
            self.add(sample.ip(), sample.time_ns(), sample.callchain()?.iter());
        }
        Ok(())
    }

    #[inline(always)]
    fn add_theirs(&mut self, record: &RawEventRecord<'_>) -> Result<()> {
        if record.record_type == peer::RecordType::SAMPLE
            && let EventRecord::Sample(sample) = record.parse()?
        {
            let frames = sample
                .callchain
                .iter()
                .flat_map(|chain| (0..chain.len()).filter_map(|index| chain.get(index)));
            self.add(sample.ip, sample.timestamp, frames);
        }
        Ok(())
    }
}

pub(crate) fn run(path: &Path, runs: usize) -> Result<()> {
    let bytes = std::fs::read(path)?;
    let compare = |work,
                   peer,
                   target,
                   ours: fn(&[u8]) -> Result<Digest>,
                   theirs: fn(&[u8]) -> Result<Digest>| {
        let (mut our_answer, mut their_answer) = Default::default();
        let costs = in_turn(
            runs,
            [&mut || time(&mut our_answer, || ours(&bytes)), &mut || {
                time(&mut their_answer, || theirs(&bytes))
            }],
        )?;
        ensure!(
            our_answer == their_answer,
            "{work}: we found {our_answer:?}, {peer} {their_answer:?}"
        );
        print_row(work, path, costs, peer, target)
    };
    compare("decode", "linux-perf-event-reader", 2.5, decode, peer_decode)?;
    compare("decode in time order", "linux-perf-data", 5.0, decode_in_order, peer_decode_in_order)?;
    encode(path, &bytes, runs)
}

fn decode(bytes: &[u8]) -> Result<Digest> {
    let (file, mut digest) = (File::parse(bytes)?, Digest::default());
    let mut events: Table = file.events()?;
    for record in file.records() {
        let record = record?;
        digest.add_ours(&record, events.layout_for(&record)?)?;
    }
    Ok(digest)
}

/// That crate decodes single records, so this loop frames them for it.
fn peer_decode(bytes: &[u8]) -> Result<Digest> {
    let perf_file = PerfFileReader::parse_file(Cursor::new(bytes))?.perf_file;
    let info = RecordParseInfo::new(&perf_file.event_attributes()[0].attr, perf_file.endian());
    let data = File::parse(bytes)?.header.file.context("the peer needs a seekable file")?.data;
    let (mut rest, mut digest) =
        (&bytes[data.offset as usize..data.end() as usize], Digest::default());
    while let Some(&[k0, k1, k2, k3, m0, m1, s0, s1]) = rest.first_chunk() {
        let record = rest
            .split_off(..u16::from_ne_bytes([s0, s1]).into())
            .context("a record is cut short")?;
        let kind = peer::RecordType(u32::from_ne_bytes([k0, k1, k2, k3]));
        digest.add_theirs(&RawEventRecord::new(
            kind,
            u16::from_ne_bytes([m0, m1]),
            RawData::Single(&record[8..]),
            info,
        ))?;
    }
    Ok(digest)
}

fn decode_in_order(bytes: &[u8]) -> Result<Digest> {
    let (file, mut digest, mut failure) = (File::parse(bytes)?, Digest::default(), None);
    let mut events: Table = file.events()?;
    file.in_time_order::<4096, _, _>(&mut events, |record, layout| {
        if let Err(error) = digest.add_ours(record, layout) {
            failure = Some(error);
        }
    })?;
    failure.map_or(Ok(digest), |error| Err(error.into()))
}

fn peer_decode_in_order(bytes: &[u8]) -> Result<Digest> {
    let PerfFileReader { mut perf_file, mut record_iter } =
        PerfFileReader::parse_file(Cursor::new(bytes))?;
    let mut digest = Digest::default();
    while let Some(record) = record_iter.next_record(&mut perf_file)? {
        if let PerfFileRecord::EventRecord { record, .. } = record {
            digest.add_theirs(&record)?;
        }
    }
    Ok(digest)
}

/// A sample as a profiler would hold it.
struct Taken<'a> {
    misc: Misc,
    pid: i32,
    tid: i32,
    ip: u64,
    time_ns: u64,
    period: u64,
    callchain: Words<'a>,
}

fn encode(path: &Path, bytes: &[u8], runs: usize) -> Result<()> {
    let file = File::parse(bytes)?;
    let layout = Layout::new(&file.attrs()?.next().context("the file has no event")??.0.attr);
    let (mut samples, mut expected) = (Vec::new(), Vec::new());
    for record in file.records().flatten().filter(|record| record.kind == RecordType::SAMPLE) {
        let Sample { pid, tid, ip, time_ns, period, callchain, .. } =
            layout.sample(&record)?.parse()?;
        samples.push(Taken { misc: record.misc, pid, tid, ip, time_ns, period, callchain });
        expected.extend_from_slice(&bytes[record.offset as usize..][..record.size()]);
    }
    // Not zeros, so that the pages exist before the clock starts.
    let (mut encoded, mut copied) = (vec![1; expected.len()], vec![1; expected.len()]);
    let mut encode_all = || {
        let mut len = 0;
        for &Taken { misc, pid, tid, ip, time_ns, period, callchain } in &samples {
            let sample = Sample { pid, tid, ip, time_ns, period, callchain, ..Sample::default() };
            len +=
                Record::new(misc, sample).emit(&layout, file.header.order, &mut encoded[len..])?;
        }
        Ok(())
    };
    let mut copy_all = || {
        std::hint::black_box(&mut copied).copy_from_slice(&expected);
        Ok(())
    };
    let costs = in_turn(
        runs,
        [&mut || time(&mut (), &mut encode_all), &mut || time(&mut (), &mut copy_all)],
    )?;
    ensure!(
        encoded == expected,
        "the encoded samples differ from perf's; record with only -e cpu-clock -g"
    );
    print_row("encode", path, costs, "memcpy", 0.33)
}
