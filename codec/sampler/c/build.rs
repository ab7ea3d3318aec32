//! Names the Cortex-M architecture, which no built-in `cfg` does.

fn main() {
    let target = std::env::var("TARGET").unwrap_or_default();
    let architecture = match target.split('-').next().unwrap_or_default() {
        "thumbv6m" => "armv6m",
        "thumbv8m.base" => "armv8m_base",
        "thumbv8m.main" => "armv8m_main",
        _ => "armv7m",
    };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=PROFCODEC_ARCHITECTURE={architecture}");
}
