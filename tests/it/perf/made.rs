//! Small recordings, written for one test each.

use profcodec::perf::{
    Attr, AttrFlags, Comm, Event, FeatureSection, Fork, Misc, Mmap, Record, RecordBody, Sample,
    SampleType, Seekable, Words, Writer,
};
use profcodec::{ByteOrder, SliceFile};

pub(super) struct Recorder<'a>(Writer<'a, SliceFile<'a>, Seekable>);

pub(super) fn usual_attr() -> Attr {
    let fields = SampleType::IP
        | SampleType::TID
        | SampleType::TIME
        | SampleType::CPU
        | SampleType::CALLCHAIN;
    Attr { flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::cpu_clock(1, fields) }
}

pub(super) fn file(
    order: ByteOrder,
    attr: Attr,
    features: &[FeatureSection<'_>],
    record: impl FnOnce(&mut Recorder<'_>),
) -> Vec<u8> {
    let (mut buffer, events) = (vec![0; 16 << 20], [Event::new(attr, "")]);
    let mut recorder = Recorder(Writer::file(SliceFile::new(&mut buffer), order, &events).unwrap());
    record(&mut recorder);
    recorder.0.finish(features).unwrap().into_written().to_vec()
}

impl Recorder<'_> {
    pub(super) fn write<B: RecordBody>(&mut self, record: Record<'_, B>) -> &mut Self {
        self.0.write(0, &record).unwrap();
        self
    }

    /// Maps a page of `path`.
    pub(super) fn map(&mut self, time_ns: u64, pid: i32, start: u64, path: &str) -> &mut Self {
        self.write(
            Record::user(Mmap { pid, tid: pid, start, len: 0x1000, pgoff: 0, path: path.into() })
                .at(time_ns),
        )
    }

    pub(super) fn exec(&mut self, time_ns: u64, pid: i32, name: &str) -> &mut Self {
        self.write(
            Record::new(Misc::COMM_EXEC, Comm { pid, tid: pid, name: name.into() }).at(time_ns),
        )
    }

    pub(super) fn fork(&mut self, time_ns: u64, parent: i32, pid: i32) -> &mut Self {
        self.write(
            Record::user(Fork { pid, tid: pid, ppid: parent, ptid: parent, time_ns }).at(time_ns),
        )
    }

    /// A sample with this stack, innermost first.
    pub(super) fn sample(&mut self, time_ns: u64, pid: i32, stack: &[u64]) -> &mut Self {
        self.write(Record::user(Sample {
            pid,
            tid: pid,
            time_ns,
            ip: stack[0],
            callchain: Words::new(stack),
            ..Sample::default()
        }))
    }
}
