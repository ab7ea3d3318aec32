//! Fresh recordings, against `perf report`, `perf script` and addr2line.

use std::collections::{BTreeMap, BTreeSet};

use object::{Object, ObjectSegment};
use profcodec_engine::profile::FunctionKind;
use profcodec_engine::{Options, import};

use super::lab::Lab;
use crate::support::{files_at, inputs, json, stdout};

/// At least 99.5% of the samples that perf names must have the same name here.
#[track_caller]
fn assert_names_match_perf(lab: &Lab, expected: &str) {
    let ours = lab.functions("perf.data --no-inline");
    let report = lab
        .run("perf report --stdio --no-children -g none -t '\t' -F sample,dso,sym -w 9,200,2000");
    let mut theirs = BTreeMap::<_, u64>::new();
    for line in report.lines().filter(|line| !line.starts_with('#')) {
        let [samples, module, name] = Vec::from_iter(line.split('\t').map(str::trim))[..] else {
            continue;
        };
        // perf 6.1 calls the PLT `_init`, or gives its stubs the wrong names.
        let is_stub = name.ends_with("@plt") || name == "[.] _init";
        if !name[4..].starts_with("0x") && !name[4..].starts_with("00000000") && !is_stub {
            *theirs.entry((module.to_owned(), name[4..].to_owned())).or_default() +=
                samples.parse::<u64>().unwrap();
        }
    }
    assert!(theirs.keys().any(|(_, name)| name.contains(expected)), "{theirs:?}");
    let missed = theirs
        .iter()
        .map(|(key, samples)| (key, samples.saturating_sub(*ours.get(key).unwrap_or(&0))));
    let missed: Vec<_> = missed.filter(|&(_, samples)| samples > 0).collect();
    let (wrong, all) = (missed.iter().map(|it| it.1).sum::<u64>(), theirs.values().sum::<u64>());
    println!("{wrong} of {all} samples differ from perf's names: {missed:?}");
    assert!(wrong * 200 <= all, "ours: {ours:?}");
}

/// Every sampled address of `program` must have addr2line's functions, files and lines.
#[track_caller]
fn assert_lines_match_addr2line(lab: &Lab, program: &str, debug_file: &str) {
    let given =
        ["perf.data", program, debug_file].into_iter().flat_map(|name| files_at(&lab.path(name)));
    let options = Options { no_demangle: true, ..Options::default() };
    let profile =
        pollster::block_on(import(&inputs(given.collect()).unwrap(), &options, &mut |_| {}))
            .unwrap();
    let bytes = std::fs::read(lab.path(program)).unwrap();
    let elf = object::File::parse(&bytes[..]).unwrap();
    let mut ours = BTreeMap::new();
    profile.events[profile.default_event()].samples.for_each(|sample| {
        let leaf = &profile.frames[profile.stacks[sample.stack][0]];
        let function = &profile.functions[leaf[0]];
        if profile.modules[function.module].name != program
            || function.kind != FunctionKind::Named
            || function.name.ends_with("@plt")
        {
            return;
        }
        let address = elf.segments().find_map(|segment| {
            let (start, len) = segment.file_range();
            Some(segment.address() + sample.leaf_offset.checked_sub(start).filter(|&at| at < len)?)
        });
        let levels = profile.locations_of(sample.stack, sample.lines).take(leaf.len());
        let levels = levels.map(|(function, location)| {
            let line = location.map(|at| format!("{}:{}", profile.lines.paths()[at.file], at.line));
            (profile.functions[function].name.clone(), line)
        });
        ours.insert(address.unwrap(), levels.collect::<Vec<_>>());
    });
    assert!(ours.values().filter(|levels| levels.len() > 2).count() > 10, "{ours:?}");

    let addresses: Vec<_> = ours.keys().map(|address| format!("{address:#x}")).collect();
    let listing = lab.run(&format!("llvm-addr2line -afi -e {debug_file} {}", addresses.join(" ")));
    let blocks: Vec<_> = listing[2..].split("\n0x").collect();
    assert_eq!(blocks.len(), ours.len());
    for ((address, mut ours), block) in ours.into_iter().zip(blocks) {
        let lines: Vec<_> = block.lines().skip(1).collect();
        let level = |pair: &[&str]| {
            let line = pair[1].split(" (discriminator").next().filter(|line| !line.ends_with(":0"));
            (pair[0].to_owned(), line.map(String::from))
        };
        let mut theirs: Vec<_> = lines.chunks(2).map(level).collect();
        // The outermost name is the symbol's, which is checked against perf.
        for levels in [&mut ours, &mut theirs] {
            levels.last_mut().unwrap().0.clear();
        }
        assert_eq!(ours, theirs, "at {address:#x}");
    }
}

#[test]
fn a_cpp_program_has_perfs_names_and_addr2lines_lines() {
    let lab = Lab::with_shapes("-no-pie");
    lab.record("./shapes");
    assert_names_match_perf(&lab, "geometry::measure");
    assert_lines_match_addr2line(&lab, "shapes", "shapes");

    let is_inlined = |name: &String| name == "geometry::wobble<double>";
    assert!(lab.names_in("shapes", "perf.data").iter().any(is_inlined));
    assert!(!lab.names_in("shapes", "perf.data --no-inline").iter().any(is_inlined));
    let hottest = &json(&mut lab.profcodec("report perf.data --by line"))["rows"][0]["name"];
    assert!(
        hottest.as_str().unwrap().ends_with("shapes.cpp:18 (geometry::wobble<double>)"),
        "{hottest}"
    );
}

#[test]
fn a_rust_program_has_perfs_names_and_addr2lines_lines() {
    let lab = Lab::new();
    lab.run("rustc -O -g words.rs");
    lab.record("./words");
    assert_names_match_perf(&lab, "words::count");
    assert_lines_match_addr2line(&lab, "words", "words");
}

#[test]
fn a_stripped_program_is_named_from_its_compressed_debug_file() {
    let lab = Lab::with_shapes("");
    lab.run(
        "objcopy --only-keep-debug --compress-debug-sections=zlib shapes shapes.debug
         objcopy --strip-all --add-gnu-debuglink=shapes.debug shapes",
    );
    lab.record("-N ./shapes");
    assert_names_match_perf(&lab, "geometry::measure");
    assert_lines_match_addr2line(&lab, "shapes", "shapes.debug");
    let named = lab.functions("perf.data");

    lab.run("mkdir away; objcopy --compress-debug-sections=zstd shapes.debug away/renamed; rm shapes.debug");
    assert!(lab.warnings("report perf.data").contains("shapes is stripped"));
    assert_eq!(lab.functions("perf.data --symbols away"), named);

    lab.run("rm shapes");
    let names = lab.names_in("shapes", "perf.data --symbols away");
    assert!(names.contains(&"geometry::measure".into()), "the debug file alone gives {names:?}");
}

#[test]
fn node_has_perfs_names_for_its_compiled_code() {
    let lab = Lab::new();
    // Whether V8 inlines `isPrime` before it is sampled would depend on timing.
    let node = "node --no-turbo-inlining --no-maglev-inlining --perf-basic-prof";
    lab.record(&format!("-N sh -c 'echo $$ > pid; exec {node} primes.js'"));
    assert_names_match_perf(&lab, "isPrime");
    let named = lab.functions("perf.data");

    lab.run("mkdir maps; mv /tmp/perf-$(cat pid).map maps");
    assert!(!lab.functions("perf.data").keys().any(|(_, name)| name.contains("isPrime")));
    assert_eq!(lab.functions("perf.data --symbols maps"), named);
}

#[test]
fn stacks_that_perf_unwinds_to_the_end_are_the_same() {
    let lab = Lab::with_shapes("-fomit-frame-pointer");
    lab.record("--call-graph dwarf,16384 ./shapes");
    stdout(&mut lab.profcodec("convert perf.data --to perf -o unwound.data"));
    // Whether a stack is whole, and its user frames as offsets in their files.
    let stacks = |file: &str| {
        let script =
            lab.run(&format!("perf script -i {file} --no-inline --max-stack 4096 -F ip,sym,dso"));
        let stack = |text: &str| {
            let frames = text.lines().filter(|line| line.contains("(/") || line.contains("[vdso]"));
            let offsets = frames.map(|line| {
                u64::from_str_radix(line.split_whitespace().next().unwrap(), 16).unwrap()
            });
            (text.contains(" _start ("), offsets.collect::<Vec<_>>())
        };
        script.split_terminator("\n\n").map(stack).collect::<Vec<_>>()
    };
    let (theirs, ours) = (stacks("perf.data"), stacks("unwound.data"));
    assert_eq!(theirs.len(), ours.len());
    // perf's unwinder steps back into each call, and a recorded chain holds return addresses.
    let is_same = |a: &[u64], b: &[u64]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.abs_diff(*b) <= 1)
    };
    let whole: Vec<_> = theirs.iter().zip(&ours).filter(|(theirs, _)| theirs.0).collect();
    let wrong: Vec<_> =
        whole.iter().filter(|(theirs, ours)| !is_same(&theirs.1, &ours.1)).collect();
    println!("{} of {} stacks differ from perf's: {wrong:x?}", wrong.len(), whole.len());
    assert!(whole.len() * 2 > theirs.len() && wrong.len() * 100 <= whole.len());

    let folded = |file| stdout(&mut lab.profcodec(&format!("convert {file} --to folded")));
    assert_eq!(folded("perf.data"), folded("unwound.data"));
    assert!(
        folded("perf.data")
            .lines()
            .any(|line| line.contains(";main;") && line.contains(";on_signal"))
    );
}

#[test]
fn a_stack_that_is_deeper_than_its_copy_is_marked() {
    let lab = Lab::with_shapes("");
    lab.record("--call-graph dwarf,64 ./shapes");
    let folded = stdout(&mut lab.profcodec("convert perf.data --to folded"));
    let in_program = folded.lines().filter(|line| line.contains("geometry::"));
    let roots: BTreeSet<_> = in_program.map(|line| line.split(';').nth(1).unwrap()).collect();
    assert_eq!(roots, ["[truncated]"].into());
    assert!(lab.warnings("report perf.data").contains("deeper than perf's copy"));
}
