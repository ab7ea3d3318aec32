//! What stops a job. Damage that leaves a usable result is a [`crate::profile::Warning`] instead.

/// The result of an engine call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no result. The text is written for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// None of the files is a profile.
    #[error("{found}. profcodec opens {OPENS}.")]
    NoProfile {
        /// What the files look like instead.
        found: String,
    },
    /// A file is of a known kind, but nothing in it can be used.
    #[error("{path}: {cause}")]
    Unreadable {
        /// The file's name.
        path: String,
        /// The place and the cause.
        cause: String,
    },
    /// The profile does not hold what was asked of it.
    #[error("{0}")]
    Unavailable(String),
    /// An option names something that does not exist.
    #[error("{0}")]
    Choice(String),
    /// Writing the output failed.
    #[error(transparent)]
    Output(#[from] std::io::Error),
}

const OPENS: &str = "Linux perf.data (a file, a pipe or a directory), firmware captures, OProfile samples and FB files, also inside gzip, bzip2, zstd, zip or tar";

impl Error {
    pub(crate) fn unreadable(path: &str, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.to_owned(), cause: cause.to_string() }
    }
}
