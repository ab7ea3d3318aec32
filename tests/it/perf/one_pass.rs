//! Long recordings, whose samples are read before the end of the file is known.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use profcodec::ByteOrder;
use profcodec::perf::{Comm, FileIdentity, FinishedRound, HeaderBuildId, Inode, Mmap2, Record};
use profcodec_engine::query::Key;
use profcodec_engine::{InputFile, Options, Profile, Source};

use super::made::{self, Recorder, usual_attr};
use crate::support::{folded, inputs, rows};

const ROUNDS: u64 = 40;
/// Of 64 bytes each, so the file is several times longer than what is held back.
const SAMPLES: u64 = 4000;

struct Counted(Vec<u8>, AtomicU64);

impl Source for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read_at(offset, buffer)?;
        self.1.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// The profile of rounds that each end with what `extra` writes, and how often the file was read.
/// Round `n` has the times from `(n + 1) * SAMPLES` on.
fn import(mut extra: impl FnMut(&mut Recorder<'_>, u64)) -> (Profile, u64) {
    let bytes = made::file(ByteOrder::Little, usual_attr(), &[], |file| {
        file.exec(1, 1, "app").map(2, 1, 0x1000, "/first");
        for round in 0..ROUNDS {
            let times = (round + 1) * SAMPLES..(round + 2) * SAMPLES;
            times.for_each(|time_ns| _ = file.sample(time_ns, 1, &[0x1000, 0x1001]));
            extra(file, round);
            file.write(Record::user(FinishedRound));
        }
    });
    let source = Arc::new(Counted(bytes, AtomicU64::new(0)));
    let inputs = inputs(vec![InputFile { path: "perf.data".into(), source: source.clone() }]);
    let mut shares = Vec::new();
    let profile = pollster::block_on(profcodec_engine::import(
        &inputs.unwrap(),
        &Options::default(),
        &mut |progress| shares.push(100 * progress.done / progress.total),
    ));
    assert!(shares.is_sorted() && matches!(shares.last(), Some(99 | 100)), "{shares:?}");
    (profile.unwrap(), source.1.load(Ordering::Relaxed) / source.size())
}

#[test]
fn a_mapping_that_comes_a_round_late_needs_no_second_pass() {
    let (profile, passes) = import(|file, round| {
        if round > 0 {
            file.map(round * SAMPLES + 1000, 1, 0x1000, ["/even", "/odd"][round as usize % 2]);
        }
    });
    let expected = "app;[even];[even] 76000\napp;[first];[first] 1000\napp;[odd];[odd] 83000\n";
    assert_eq!((folded(&profile).as_str(), passes), (expected, 1));
}

#[test]
fn a_mapping_that_breaks_the_promise_of_rounds_still_counts_from_its_time() {
    let (profile, passes) = import(|file, round| {
        if round == ROUNDS - 1 {
            file.map(SAMPLES + 10, 1, 0x1000, "/late");
        }
    });
    let expected = "app;[first];[first] 10\napp;[late];[late] 159990\n";
    assert_eq!((folded(&profile).as_str(), passes), (expected, 2));
}

#[test]
fn early_samples_are_listed_under_the_name_that_their_thread_takes_last() {
    let (profile, passes) = import(|file, round| {
        let time_ns = (round + 2) * SAMPLES;
        match round {
            25 => {
                file.write(Record::user(Comm { pid: 1, tid: 1, name: "later".into() }).at(time_ns))
            }
            // The id is used again.
            29 => file.fork(time_ns, 2, 1).exec(time_ns, 1, "other"),
            _ => file,
        };
    });
    let expected = [("later (1)".into(), 30 * SAMPLES), ("other (1)".into(), 10 * SAMPLES)];
    assert_eq!((rows(&profile, Key::Thread), passes), (expected.into(), 1));
}

fn listed_id(path: &str) -> HeaderBuildId<'_> {
    HeaderBuildId { pid: -1, bytes: [7; 20], len: 20, reserved: [0; 3], path: path.into() }
}

#[test]
fn a_build_id_at_the_end_of_the_records_is_not_missed() {
    let (profile, passes) = import(|file, round| {
        if round == ROUNDS - 1 {
            file.write(Record::user(listed_id("/first")));
        }
    });
    assert_eq!((&profile.modules.rows()[0].build_id[..], passes), (&[7; 20][..], 2));
}

#[test]
fn a_file_that_is_replaced_much_later_does_not_get_the_build_id_of_its_successor() {
    let (profile, passes) = import(|file, round| {
        if round == 0 {
            file.write(Record::user(listed_id("/app")));
        }
        if round == 0 || round == ROUNDS - 2 {
            let identity = FileIdentity::Inode(Inode { inode: 1 + round, ..Inode::default() });
            let (start, len, path) = (0x1000, 0x1000, "/app".into());
            let map = Mmap2 { pid: 1, tid: 1, start, len, identity, path, ..Mmap2::default() };
            file.write(Record::user(map).at((round + 2) * SAMPLES));
        }
    });
    let ids =
        profile.modules.rows().iter().filter(|it| it.path == "/app").map(|it| it.build_id.len());
    assert_eq!((Vec::from_iter(ids), passes), (vec![0, 20], 2));
}
