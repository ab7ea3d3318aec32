//! The draining methods: closures as links, flushing, and task names in a recorder.

use super::*;

/// Records how many bytes had been written at each flush.
#[derive(Default)]
struct BufferedLink {
    bytes: Vec<u8>,
    flush_offsets: Vec<usize>,
}

impl embedded_io::ErrorType for BufferedLink {
    type Error = Infallible;
}

impl embedded_io::Write for BufferedLink {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        self.bytes.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        self.flush_offsets.push(self.bytes.len());
        Ok(())
    }
}

const TASK_NAMES: [(u16, &str); 4] = [(0, "idle"), (63, "net"), (300, "usb"), (510, "log")];

struct NamedTasks;

impl Firmware for NamedTasks {
    fn clock_hz() -> u32 {
        App::clock_hz()
    }

    fn set_timer(_: u32) {}

    fn task_name(id: u16) -> Option<impl AsRef<[u8]>> {
        TASK_NAMES.iter().find(|&&(task, _)| task == id).map(|&(_, name)| name)
    }
}

#[test]
fn poll_with_resumes_after_an_error_and_after_a_write_of_zero_bytes() {
    let (profiler, mut stream) = (Profiler::<App>::new(), Vec::new());
    sample(&profiler, 3, |_| {});
    assert_eq!(profiler.poll_with(|_| Err("write failed")), Err("write failed"));
    assert_eq!(profiler.poll_with(|_| Ok::<_, Infallible>(0)), Ok(false));
    let mut write_byte = |bytes: &[u8]| {
        stream.push(bytes[0]);
        Ok::<_, Infallible>(1)
    };
    assert_eq!(profiler.poll_with(&mut write_byte), Ok(true));
    assert_eq!(profiler.flush_with(&mut write_byte), Ok(true));
    let (samples, _, counts) = decode(&stream);
    assert_eq!((samples, counts.damaged_bytes), (vec![(0, 3)], 0));
}

#[test]
fn flush_writes_the_last_sample_and_then_flushes_the_link() {
    let (profiler, mut link) = (Profiler::<App>::new(), BufferedLink::default());
    sample(&profiler, 3, |_| {});
    profiler.drain(&mut link).unwrap();
    assert_eq!((decode(&link.bytes).0.len(), link.flush_offsets.len()), (0, 0));
    profiler.flush(&mut link).unwrap();
    assert_eq!(decode(&link.bytes).0, [(0, 3)]);
    assert_eq!(link.flush_offsets, [link.bytes.len()]);
}

#[test]
fn a_small_recorder_holds_the_names_of_tasks_up_to_id_510() {
    let (profiler, recorder) = (Profiler::<NamedTasks>::new(), Recorder::<1024>::new());
    for period in 0..1500 {
        sample(&profiler, 0, |_| {});
        profiler.record(&recorder);
        if period % 100 == 99 {
            profiler.record_all(&recorder);
            let memory: Vec<u8> = recorder.dump().collect();
            let dump = RecorderDump::find(&memory).unwrap();
            let mut names = std::collections::BTreeSet::new();
            Decoder::new().feed(&[dump.older, dump.newer].concat(), |_, event| {
                if let Event::TaskName { task, name } = event {
                    names.insert((task, name.to_vec()));
                }
            });
            let expected = TASK_NAMES.map(|(task, name)| (task, name.as_bytes().to_vec()));
            assert_eq!(names, expected.into(), "period {period}");
        }
    }
}
