//! What must hold for any input. Each function is a target of `cargo xtask fuzz`, and panics if
//! its parser does, or if encoding does not give back what was decoded.

mod engine;
mod formats;
mod perf;

pub use engine::{elf, import, symbol_text};
pub use formats::{fb_file, oprofile_abi, oprofile_file, oprofile_path, stream};
pub use perf::{perf_file, perf_pipe};

/// Lets the input choose where it is cut.
fn chunks(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.chunks(bytes.last().map_or(1, |&last| usize::from(last) + 1))
}

#[cfg(test)]
mod tests {
    fn survives_damage(target: &str, check: fn(&[u8]), rounds: usize) {
        let seeds = xtask::fuzz::seeds(target).unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        for seed in seeds.iter().cycle().take(rounds.max(seeds.len())) {
            let mut bytes = seed.clone();
            for _ in 0..random.usize(..4) {
                let at = random.usize(..bytes.len());
                let byte = [0, 0xff, random.u8(..)][random.usize(..3)];
                bytes[at..].iter_mut().take(1 << random.u8(..4)).for_each(|old| *old = byte);
            }
            if random.u8(..4) == 0 {
                bytes.truncate(random.usize(..bytes.len()));
            }
            check(&bytes);
        }
    }

    macro_rules! seeded {
        ($($target:ident: $rounds:literal,)*) => {$(
            #[test]
            fn $target() {
                survives_damage(stringify!($target), super::$target, $rounds);
            }
        )*};
    }

    seeded! {
        perf_file: 200,
        perf_pipe: 200,
        oprofile_file: 1000,
        oprofile_abi: 1000,
        oprofile_path: 1000,
        fb_file: 1000,
        stream: 100,
        symbol_text: 100,
        elf: 30,
        import: 50,
    }
}
