//! Other CPUs, the kernel, and Android.

use object::{Object, ObjectSection, ObjectSymbol};
use profcodec::perf::{
    Attr, Context, CpuMode, Mmap, Registers, RegistersAbi, Sample, SampleType, UserStack,
};
use profcodec_engine::profile::SymbolStatus;
use profcodec_engine::query::Key;
use profcodec_engine::{InputFile, Profile};

use super::lab::Lab;
use super::made_up::{at, attr, map, recording};
use crate::support::{corpus, files_at, fixture, folded, import, in_memory, rows, stdout};

struct Program {
    name: String,
    bytes: Vec<u8>,
}

impl Program {
    fn read(path: &std::path::Path) -> Self {
        Self {
            name: path.file_name().unwrap().to_str().unwrap().into(),
            bytes: std::fs::read(path).unwrap(),
        }
    }

    fn stored(name: &str) -> Self {
        Self::read(&fixture("symbols").join(name))
    }

    fn elf(&self) -> object::File<'_> {
        object::File::parse(&self.bytes[..]).unwrap()
    }

    fn file(&self) -> InputFile {
        in_memory(&self.name, &self.bytes[..])
    }

    fn code(&self) -> Mmap<'_> {
        let elf = self.elf();
        let text = elf.section_by_name(".text").unwrap();
        map(&self.name, text.address(), text.size(), text.file_range().unwrap().0)
    }

    /// Without the bit that marks Thumb code.
    fn function(&self, name: &str) -> std::ops::Range<u64> {
        let elf = self.elf();
        let symbol = elf.symbol_by_name(name).unwrap();
        let start = symbol.address() & !u64::from(!elf.is_64());
        start..start + symbol.size()
    }
}

fn stacks(profile: &Profile) -> Vec<String> {
    let stack = |line: &str| line.split_once(';').unwrap().1.rsplit_once(' ').unwrap().0.to_owned();
    folded(profile).lines().map(stack).collect()
}

#[test]
fn thumb_and_big_endian_code_has_its_own_lines_and_not_those_of_dropped_functions() {
    for name in ["thumb.elf", "thumb-big-endian-in-ram.elf", "aarch64-big-endian.elf"] {
        let program = Program::stored(name);
        let import = |samples: &[Sample]| {
            let recording = recording("arm", attr(), CpuMode::User, &[program.code()], samples);
            import(vec![recording, program.file()]).unwrap()
        };
        let every = |function| Vec::from_iter(program.function(function).step_by(2).map(at));
        let mut inlined = stacks(&import(&every("leaf")));
        inlined.sort();
        assert_eq!(inlined, ["leaf", "leaf;inlined"], "{name}");
        for (line, _) in rows(&import(&every("sized_in_advance")), Key::Line) {
            let number = line
                .strip_prefix("/src/calls.c:")
                .and_then(|it| it.strip_suffix(" (sized_in_advance)"));
            assert!((35..=40).contains(&number.expect(&line).parse().unwrap()), "{name}: {line}");
        }

        // A call that never returns can be the last instruction of its function.
        let (pc, after) =
            (program.function("leaf").end - 2, program.function("sized_in_advance").end);
        let chain = [Context::USER.word(), pc, after | u64::from(name.starts_with("thumb"))];
        let profile = import(&[Sample { callchain: chain[..].into(), ..at(pc) }]);
        assert_eq!(stacks(&profile), ["sized_in_advance;leaf"], "{name}");
        let leaf =
            profile.functions.iter().find(|(_, function)| function.name == "leaf").unwrap().0;
        assert_eq!(profile.lines.start(leaf).unwrap().line, 17);
    }
}

fn unwound(machine: &str, name: &str, with_program: bool) -> Profile {
    let program = Program::stored(&format!("{name}.elf"));
    let dump = std::fs::read(fixture("symbols").join(format!("{name}.stack"))).unwrap();
    let (state, stack) = dump.split_at(32);
    let [pc, sp, fp, lr] = [0, 1, 2, 3].map(|at| u64::from_le_bytes(state.as_chunks().0[at]));
    let (values, mask) = ([pc, fp, lr, sp, pc], 0b1111 << 29 | 1);
    let sample = Sample {
        regs_user: Registers { abi: RegistersAbi::ABI_64, mask, values: values[..].into() },
        stack_user: UserStack { bytes: stack, valid_len: stack.len() as u64 },
        ..at(pc)
    };
    let sample_type = attr().sample_type | SampleType::REGS_USER | SampleType::STACK_USER;
    let attr = Attr { sample_type, sample_regs_user: mask, sample_stack_user: 512, ..attr() };
    let recording = recording(machine, attr, CpuMode::User, &[program.code()], &[sample]);
    import([recording].into_iter().chain(with_program.then(|| program.file())).collect()).unwrap()
}

#[test]
fn aarch64_stacks_unwind_with_and_without_signed_return_addresses() {
    for name in ["aarch64-none", "aarch64-pac-ret"] {
        let expected = ["_start;sized_in_advance;sized_at_run_time;leaf"];
        assert_eq!(stacks(&unwound("aarch64", name, true)), expected, "{name}");
    }
}

#[test]
fn a_stack_that_cannot_be_unwound_is_marked_and_explained() {
    let says =
        |profile: &Profile, text| profile.warnings.iter().any(|it| it.message.contains(text));
    let profile = unwound("riscv64", "aarch64-none", true);
    assert_eq!(stacks(&profile), ["[truncated];leaf"]);
    assert!(says(&profile, "riscv64"));
    let profile = unwound("aarch64", "aarch64-none", false);
    assert_eq!(stacks(&profile), ["[truncated];[aarch64-none.elf]"]);
    assert!(says(&profile, "unwinding needs aarch64-none.elf"));
}

#[test]
fn a_kernel_and_a_module_are_named_wherever_they_were_loaded() {
    let lab = Lab::new();
    lab.run(
        "gcc -O2 -g -nostdlib -static -fno-pie -mcmodel=kernel calls.c -o vmlinux \
             -Wl,-Ttext-segment=0xffffffff81000000,--defsym=_text=dropped,--undefined=_etext
         gcc -O2 -c -ffunction-sections -Dleaf=module_leaf calls.c -o my-module.ko
         nm vmlinux > System.map",
    );
    let [vmlinux, module] = ["vmlinux", "my-module.ko"].map(|name| Program::read(&lab.path(name)));
    let (slide, text, base) =
        (0x1e0_0000, vmlinux.function("dropped").start, 0xffff_ffff_c000_0000);
    let len = vmlinux.elf().symbol_by_name("_etext").unwrap().address() - text;
    let second_section = module.function("dropped").end.next_multiple_of(16);
    let samples =
        [at(vmlinux.function("sized_in_advance").start + slide), at(base + second_section)];
    let import = |len, symbols: &str| {
        let maps = [
            map("[kernel.kallsyms]_text", text + slide, len, text + slide),
            map("/lib/modules/6.1/my-module.ko.xz", base, 1 << 16, 0),
        ];
        let recording = recording("x86_64", attr(), CpuMode::Kernel, &maps, &samples);
        import([vec![recording, module.file()], files_at(&lab.path(symbols))].concat()).unwrap()
    };
    for symbols in ["vmlinux", "System.map"] {
        assert_eq!(stacks(&import(len, symbols)), ["module_leaf", "sized_in_advance"], "{symbols}");
        let other = import(len + 64, symbols);
        assert_eq!(stacks(&other), ["[kernel.kallsyms]", "module_leaf"], "{symbols}");
        assert!(
            matches!(&other.modules.rows()[0].symbols, SymbolStatus::Refused(why) if why.contains("another kernel"))
        );
    }
}

#[test]
fn each_stub_has_objdumps_name() {
    for flags in ["", "-fcf-protection -Wl,-z,ibtplt", "-Wl,-z,now"] {
        let lab = Lab::new();
        lab.run(&format!(
            "echo 'int puts(), getpid(), abs(); int main() {{ puts(getpid(), abs); }}' > stubs.c
             gcc -w -fno-builtin {flags} stubs.c -o stubs"
        ));
        let program = Program::read(&lab.path("stubs"));
        let listing = lab.run("objdump -d stubs | grep -E '^[0-9a-f]+ <[a-z_]+@plt>:'");
        assert!(listing.lines().count() >= 3);
        for (address, name) in listing.lines().map(|line| line.split_once(' ').unwrap()) {
            let (maps, address) =
                ([map("stubs", 0, 1 << 16, 0)], u64::from_str_radix(address, 16).unwrap());
            let recording = recording("x86_64", attr(), CpuMode::User, &maps, &[at(address)]);
            let profile = import(vec![recording, program.file()]).unwrap();
            assert_eq!(stacks(&profile), [name.trim_matches(['<', '>', ':'])], "{flags}");
        }
    }
}

#[test]
fn a_damaged_binary_never_stops_an_import() {
    let program = Program::stored("thumb.elf");
    let samples = Vec::from_iter(program.function("leaf").step_by(2).map(at));
    let recording = recording("arm", attr(), CpuMode::User, &[program.code()], &samples);
    let len = program.bytes.len();
    for at in (0..96).chain((96..len).step_by(211)).chain((len - 800..len).step_by(5)) {
        let mut flipped = program.bytes.clone();
        flipped[at] ^= 0xff;
        let profile = import(vec![recording.clone(), in_memory("thumb.elf", flipped)]).unwrap();
        assert_eq!(profile.events[profile.default_event()].samples.len(), samples.len());
    }
}

#[test]
fn simpleperfs_own_symbols_name_its_samples() {
    let Some(folder) = corpus("perf/public/simpleperf", "simpleperf's symbols") else { return };
    // simpleperf stores only the symbols that were hit, so each must be found again.
    for (file, expected) in [
        ("perf_with_symbols.data", "main"),
        ("perf_with_symbols_for_nonzero_minvaddr_dso.data", "memcpy"),
        ("perf_lbr.data", "main"),
        ("perf_test_vmlinux.data", "ret_from_fork"),
        ("perf_with_jit_symbol.data", "com.android.simpleperf.debuggable.MainActivity$1.run"),
    ] {
        let folded = stdout(
            crate::support::profcodec("convert", folder.join(file)).args(["--to", "folded"]),
        );
        assert!(folded.split([';', ' ']).any(|name| name == expected), "{file}: {folded}");
    }
}
