//! A file that is not the one that ran gives no names.

use super::lab::Lab;

const BUILD: &str = "gcc -O1 spin.c -o spin";

/// A program whose function is called `first`, and in `other` the same code under the name `second`.
fn lab(flags: &str) -> Lab {
    let lab = Lab::new();
    lab.run(&format!(
        "echo '__attribute__((noipa)) void first(void) {{ for (volatile int n = 0; n < 1e8; n++); }}
               int main(void) {{ first(); }}' > spin.c
         {BUILD} {flags} -Dfirst=second -g; mv spin other; {BUILD} {flags} -g"
    ));
    lab
}

#[track_caller]
fn assert_named(lab: &Lab, arguments: &str) {
    assert!(
        lab.names_in("spin", arguments).contains(&"first".into()),
        "{}",
        lab.warnings(&format!("report {arguments}"))
    );
}

#[track_caller]
fn assert_refused(lab: &Lab, arguments: &str, reason: &str) {
    assert_eq!(lab.names_in("spin", arguments), ["[spin]"]);
    let warnings = lab.warnings(&format!("report {arguments}"));
    assert!(warnings.contains(reason), "{warnings}");
}

#[test]
fn a_rebuilt_binary_is_refused_by_its_build_id() {
    let lab = lab("");
    lab.record("-N ./spin");
    assert_named(&lab, "perf.data");
    lab.run("cp spin kept; cp other spin");
    assert_refused(&lab, "perf.data", "spin is another build");
    assert_refused(&lab, "perf.data --symbols spin", "does not match");
    assert!(lab.warnings("convert perf.data --to folded").contains("another build"));
    assert_named(&lab, "perf.data --symbols kept");
}

#[test]
fn the_build_that_ran_is_found_in_perfs_cache_or_its_archive() {
    let lab = lab("");
    lab.record("./spin");
    lab.run("mv other spin");
    assert_named(&lab, "perf.data");

    // What `perf archive` runs.
    lab.run("tar -cjf perf.data.tar.bz2 -C cache .build-id \".$PWD\"; rm -r cache");
    assert_refused(&lab, "perf.data", "another build");
    assert_named(&lab, "perf.data --symbols perf.data.tar.bz2");
}

#[test]
fn without_a_build_id_a_changed_file_is_refused_even_if_the_profile_is_newer() {
    let rebuilt = format!("{BUILD} -Dfirst=second");
    for change in ["cat other > spin", &rebuilt] {
        let lab = lab("");
        lab.run("sleep 1");
        lab.record("-o - ./spin > pipe.data");
        assert_named(&lab, "pipe.data");
        lab.run(&format!("sleep 1; cp spin kept; {change}; cp pipe.data copy.data"));
        assert_refused(&lab, "pipe.data", "no build id");
        assert_refused(&lab, "copy.data", "no build id");

        lab.run("mkdir given; mv kept given/spin");
        assert_named(&lab, "copy.data --symbols given");
        assert!(lab.warnings("report copy.data --symbols given").contains("cannot confirm"));
        lab.run("mkdir given/too; cp other given/too/spin");
        assert_refused(&lab, "copy.data --symbols given", "no build id to choose by");
    }
}

#[test]
fn a_binary_that_is_replaced_during_the_recording_names_only_its_own_run() {
    let lab = lab("");
    lab.record("-N sh -c './spin; mv other spin; ./spin'");
    let functions = lab.functions("perf.data");
    let samples = |name: &str| functions[&("spin".into(), name.into())];
    assert!(samples("second") < 3 * samples("[spin]"), "{functions:?}");
}

#[test]
fn a_debug_link_without_build_ids_is_checked_by_its_sum() {
    let lab = lab("-Wl,--build-id=none");
    lab.run(
        "objcopy --only-keep-debug spin spin.debug
         objcopy --strip-all --add-gnu-debuglink=spin.debug spin; sleep 1",
    );
    lab.record("./spin");
    assert_named(&lab, "perf.data");
    lab.run("objcopy --only-keep-debug other spin.debug");
    assert_refused(&lab, "perf.data", "is stripped");
}
