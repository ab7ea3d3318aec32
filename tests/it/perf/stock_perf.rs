//! Runs the installed perf, and reads what it prints.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What perf prints, or why it failed.
pub(crate) fn perf(arguments: &str, file: &Path) -> Result<String, String> {
    let mut command = Command::new("perf");
    command
        .args(arguments.split(' '))
        .arg("-i")
        .arg(file)
        .env("DEBUGINFOD_URLS", "")
        .env("PERF_CONFIG", "/dev/null");
    let output = command.output().expect("perf must be installed");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(format!("perf {arguments}: {}", text(&output.stderr)))
    }
}

/// Records `command` in `folder`. Where the kernel forbids that, says so and gives `None`, except in CI.
pub(crate) fn record(folder: &Path, options: &str, command: &[&str]) -> Option<PathBuf> {
    let mut perf = Command::new("perf");
    perf.current_dir(folder)
        .args(["record", "-N", "-o", "perf.data"])
        .args(options.split(' '))
        .arg("--")
        .args(command);
    let output = perf.output().expect("perf must be installed");
    let complaint = String::from_utf8_lossy(&output.stderr);
    if !output.status.success()
        && complaint.contains("perf_event_paranoid")
        && std::env::var_os("CI").is_none()
    {
        _ = writeln!(
            std::io::stderr(),
            "skipped, as kernel.perf_event_paranoid forbids it: {perf:?}"
        );
        return None;
    }
    assert!(output.status.success(), "{perf:?}: {complaint}");
    Some(folder.join("perf.data"))
}

/// Samples by `key` for each event that has any, in the order of the events.
pub(crate) fn report(file: &Path, key: &str) -> Result<Vec<BTreeMap<String, u64>>, String> {
    let arguments = format!(
        "report -f --stdio --no-children --no-group --no-branch-stack --itrace=e --no-inline -g none -t \t -F sample,{key}"
    );
    let mut events: Vec<BTreeMap<String, u64>> = Vec::new();
    for line in perf(&arguments, file)?.lines() {
        if line.starts_with("# Samples:") {
            events.push(BTreeMap::new());
        } else if let Some((samples, name)) =
            line.split_once('\t').filter(|_| !line.starts_with('#'))
        {
            *events.last_mut().unwrap().entry(name.trim().into()).or_default() +=
                samples.trim().parse::<u64>().unwrap();
        }
    }
    events.retain(|event| !event.is_empty());
    Ok(events)
}
