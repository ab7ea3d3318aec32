//! An output appears whole or not at all, and never in the place of an input.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::shell::Shell;
use crate::support::{fixture, profcodec};

#[test]
fn no_input_can_be_the_output() {
    let shell = Shell::new(
        "cp -r $F/perf/v72-threads.dir dir; cp $F/perf/v72-fp.data $F/perf/work.elf .
         cp $F/oprofile/v11-ppc.* .; cp -r $F/firmware/stream-v1 board
         ln -s v72-fp.data soft; ln v72-fp.data hard; mkdir zipped; gzip < hard > zipped/a.gz",
    );
    let sums = || shell.succeeds("find . -type f | sort | xargs cksum");
    let before = sums();
    for arguments in [
        "convert v72-fp.data --to folded -o ./v72-fp.data",
        "convert v72-fp.data --to perf -o soft",
        "pack v72-fp.data -o hard",
        "convert - --to folded -o v72-fp.data < v72-fp.data",
        "convert v72-fp.data --symbols work.elf --to svg -o work.elf",
        "convert dir --to perf -o dir/data",
        "convert dir/data --to perf -o dir/data.1",
        "convert zipped --to csv -o zipped/a.gz",
        "pack board -o board/capture.bin",
        "pack board -o board/firmware.elf",
        "convert v11-ppc.samples --to oprofile --abi v11-ppc.abi -o v11-ppc.abi",
    ] {
        assert!(shell.ends_with(2, &format!("profcodec {arguments}")).contains("is an input"));
    }
    assert_eq!(sums(), before);
    // An earlier output is no input, though it lies among them.
    shell.succeeds("for run in 1 2; do profcodec convert dir --to svg -o dir/flame.svg; done");
}

#[test]
fn a_failed_conversion_leaves_the_old_output() {
    let shell = Shell::new(r"printf 'PERFILE2\20\0\0\0\0\0\0\0' > in; echo precious > out");
    shell.ends_with(1, "profcodec convert in --to perf -o out");
    assert_eq!(shell.succeeds("cat out; ls -A"), "precious\nin\nout\n");
}

#[test]
fn a_full_disk_is_named_and_leaves_nothing_behind() {
    let shell = Shell::new("echo precious > old");
    for (arguments, output) in [
        ("convert $F/perf/v72-fp.data --to perf", "old"),
        ("convert $F/perf/v72-lost.data --to perf", "new"),
        ("pack $F/perf/v72-fp.data", "new"),
        ("convert $F/oprofile/oparchive.tar.gz --to oprofile", "new"),
    ] {
        // Past this size a write fails, as it does on a full disk.
        let script = format!("trap '' XFSZ; ulimit -f 2; profcodec {arguments} -o {output}");
        let error = shell.ends_with(1, &script);
        assert!(
            error.contains(&format!(" {output}: ")) && error.contains("File too large"),
            "{error}"
        );
        assert_eq!(shell.succeeds("ls -A; cat old"), "old\nprecious\n");
    }
    for command in ["report", "dump", "convert --to folded"] {
        let script = format!("profcodec {command} $F/perf/v72-fp.data > /dev/full");
        assert!(shell.ends_with(1, &script).contains("No space left"));
    }
}

#[test]
fn a_closed_pipe_ends_each_command_quietly() {
    for arguments in ["info", "report", "calls", "dump", "convert --to svg", "pack -o -"] {
        let mut words = arguments.split(' ');
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = profcodec(words.next().unwrap(), fixture("perf/v72-fp.data"));
        let output = command.args(words).stdout(writer).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !errors.contains("error"), "{arguments}: {errors}");
    }
}

#[test]
fn a_named_pipe_can_be_the_input_and_the_output() {
    let shell = Shell::new("mkfifo in out; echo old > file");
    shell.succeeds(
        "profcodec convert $F/perf/v72-pipe.data --to folded > expected
         timeout 120 dd status=none if=$F/perf/v72-pipe.data of=in &
         profcodec convert in --to folded -o file
         cmp file expected
         timeout 120 cmp out expected &
         profcodec convert $F/perf/v72-pipe.data --to folded -o out
         wait $!",
    );
}

#[test]
fn a_signal_leaves_no_temporary_folder() {
    let shell =
        Shell::new("mkdir -p 'in/{root}/a/{dep}/{root}/a'; cp $F/oprofile/v11-ppc.samples one");
    for thread in 0..5000 {
        let name = format!("in/{{root}}/a/{{dep}}/{{root}}/a/A.1.0.1.{thread}.all");
        fs::hard_link(shell.path("one"), shell.path(&name)).unwrap();
    }
    for (name, number) in [("INT", 2), ("TERM", 15)] {
        let mut convert = profcodec("convert", shell.path("in"));
        convert.args(["--to", "oprofile", "-o"]).arg(shell.path("out")).stderr(Stdio::null());
        let mut child = convert.spawn().unwrap();
        while shell.names().len() == 2 {
            assert_eq!(child.try_wait().unwrap(), None);
        }
        shell.succeeds(&format!("kill -{name} {}", child.id()));
        let status = child.wait().unwrap();
        // The signal may come too late, and the output is then whole.
        if shell.path("out").exists() {
            assert_eq!(shell.succeeds("find out -type f | wc -l; rm -r out").trim(), "5001");
        } else {
            assert_eq!(status.signal(), Some(number));
        }
        assert_eq!(shell.names(), ["in", "one"]);
    }
}
