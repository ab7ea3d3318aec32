//! `convert --to oprofile`, against the files that OProfile's library wrote on each machine.

use std::fs;
use std::path::Path;

use profcodec::oprofile::File;

use super::OWN;
use crate::support::{files_at, profcodec, stdout};

fn write_set(set: &str, folder: &Path) {
    for (path, bytes) in OWN.iter() {
        if let Some(path) =
            path.strip_prefix(&format!("cross/{set}/")).map(|path| folder.join(path))
        {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }
}

#[test]
fn a_converted_directory_is_the_one_that_the_other_machine_wrote() {
    for (from, abi, to) in [
        ("v10-ppc64", "x86_64", "v13-x86_64"),
        ("v11-i386", "ARM", "v13-arm"),
        ("v13-arm", "v10-ppc", "v10-ppc"),
        ("v12-ppc", "expected/abi", "v11-i386"),
    ] {
        let work = tempfile::tempdir().unwrap();
        let at = |name| work.path().join(name);
        write_set(from, &at("in"));
        write_set(to, &at("expected"));
        let mut convert = profcodec("convert", "in");
        convert.args(["--to", "oprofile", "--abi", abi, "-o", "out"]).current_dir(&work);
        stdout(&mut convert);

        // Unlike opimport, a second run adds nothing.
        assert_eq!(convert.output().unwrap().status.code(), Some(1));
        assert_eq!(work.path().read_dir().unwrap().count(), 3);
        for expected in files_at(&at("expected")) {
            let written = fs::read(expected.path.replace("/expected/", "/out/")).unwrap();
            let path = expected.path;
            assert!(
                written.trim_ascii_end() == fs::read(&path).unwrap().trim_ascii_end(),
                "{path}"
            );
        }
        assert_eq!(files_at(&at("out")).len(), 6);
    }
}

#[test]
fn one_file_gives_one_file() {
    let (_, bytes) =
        OWN.iter().find(|(path, _)| path.starts_with("cross/v12-ppc64/samples")).unwrap();
    let work = tempfile::tempdir().unwrap();
    fs::write(work.path().join("in"), bytes).unwrap();
    let options = ["--to", "oprofile", "--abi", "i386", "-o", "out"];
    stdout(profcodec("convert", "in").args(options).current_dir(&work));
    let written = fs::read(work.path().join("out")).unwrap();
    let header = *File::parse(&written).unwrap().header();
    assert_eq!(
        (header.version, header.cpu_speed, header.anon_start),
        (0x13, 2445.412, 0x7f7f_0c7c_e000)
    );
}

#[test]
fn a_path_cannot_lead_out_of_the_output() {
    let (_, bytes) =
        OWN.iter().find(|(path, _)| path.starts_with("cross/v13-arm/samples")).unwrap();
    let path = "s/{root}/a/{dep}/{root}/../../../../../../../../A.1.0.all.all.all";
    let inputs =
        crate::support::inputs(vec![crate::support::in_memory(path, bytes.clone())]).unwrap();
    let target = profcodec_engine::OprofileTarget::named("arm").unwrap();
    let error =
        profcodec_engine::to_oprofile(&inputs, &target, false, &mut |_, _| Ok(())).unwrap_err();
    assert!(error.to_string().ends_with("its path leads out of its session"));
}
