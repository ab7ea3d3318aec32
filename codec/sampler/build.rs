//! Tells the sampler whether the target is v8-M, which no built-in `cfg` does.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(armv8m)");
    if std::env::var("TARGET").is_ok_and(|target| target.starts_with("thumbv8")) {
        println!("cargo::rustc-cfg=armv8m");
    }
}
