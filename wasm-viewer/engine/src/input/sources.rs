//! Finds source code among the user's files, by the path that the compiler recorded.

use super::{InputFile, Inputs};
use crate::Result;
use crate::profile::Lines;

/// Above any file that a person reads; SQLite's amalgamation has 9 MB.
const MAX_LEN: u64 = 32 << 20;

impl Inputs {
    /// Adds the files of `later` that may be source code, even if it refused them as no profile.
    pub fn extend_sources(&mut self, later: &Self) {
        self.other_files.extend_from_slice(&later.other_files);
    }

    /// The given file that stands for `path`, one of the files of `lines`.
    ///
    /// Checkouts move and get renamed, so only the ends of the paths must agree. But names such
    /// as `lib.rs` recur, so a file never stands for one path if it fits another better.
    pub fn source_file(&self, lines: &Lines, path: &str) -> Option<&InputFile> {
        let fit = |file: &InputFile, path: &str| {
            parts(&file.path).zip(parts(path)).take_while(|(a, b)| a == b).count()
        };
        let is_plausible = |file: &&InputFile| {
            let fit_here = fit(file, path);
            fit_here > 0
                && fit_here >= (parts(&file.path).count() - 1).min(parts(path).count())
                && lines.paths().rows().iter().all(|other| fit(file, other) <= fit_here)
        };
        // Of equals this takes the last, which is the newest.
        self.other_files.iter().filter(is_plausible).max_by_key(|file| fit(file, path))
    }
}

impl InputFile {
    /// The lines of a source file.
    pub fn source_lines(&self) -> Result<Vec<String>> {
        let text = self.read_text(MAX_LEN).map_err(|cause| self.error(cause))?;
        Ok(text.lines().map(String::from).collect())
    }
}

/// From the file's name outwards.
fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "."))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_file_stands_only_for_the_path_that_it_fits_best() {
        let recorded =
            ["/ci/app/src/lib.rs", "/rustc/core/src/lib.rs", "C:\\fw\\main.c", "/x/mod.rs"];
        let mut lines = Lines::default();
        recorded.iter().for_each(|path| _ = lines.intern_file(path));
        let mut inputs = Inputs::default();
        let given = ["app/src/lib.rs", "main.c", "app/src/net/mod.rs"];
        let file = |path: &str| InputFile { path: path.into(), source: Arc::new(b"text".to_vec()) };
        inputs.add(given.map(file)).unwrap_err();
        let found = recorded.map(|path| inputs.source_file(&lines, path).map(|file| &*file.path));
        assert_eq!(found, [Some(given[0]), None, Some(given[1]), None]);
    }
}
