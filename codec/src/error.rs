//! Errors that name the place, the field and the value, without allocating.

use core::fmt;

/// The result of decoding or encoding.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why bytes could not be decoded, or a value could not be encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Error {
    /// What went wrong.
    pub kind: ErrorKind,
    /// Where, in bytes from the start of the file.
    pub offset: u64,
    /// What was being read or written.
    pub what: &'static str,
    /// The offending value; see [`ErrorKind`].
    pub value: u64,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ErrorKind {
    /// A field reaches past the end of what holds it. The value is the bytes that it needs.
    Truncated,
    /// A field holds a value that the format forbids.
    Invalid,
    /// A field holds a version or variant that this crate does not know.
    Unsupported,
    /// A buffer, table or size field is too small. The value is the room needed.
    NoRoom,
    /// Something that the format requires is not there.
    Missing,
}

impl Error {
    #[cold]
    pub(crate) const fn new(kind: ErrorKind, offset: u64, what: &'static str, value: u64) -> Self {
        Self { kind, offset, what, value }
    }

    /// Names the field, unless one inside it was named already.
    #[cold]
    pub(crate) fn within(self, what: &'static str) -> Self {
        if self.what.is_empty() { Self { what, ..self } } else { self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, offset, what, value } = *self;
        write!(out, "at byte {offset}, {what} ")?;
        match kind {
            ErrorKind::Truncated => write!(out, "is cut short: it needs {value} bytes"),
            ErrorKind::Invalid => write!(out, "cannot be {value}"),
            ErrorKind::Unsupported => write!(out, "is {value}, which is not supported"),
            ErrorKind::NoRoom => write!(out, "does not fit: it needs room for {value}"),
            ErrorKind::Missing => out.write_str("is missing"),
        }
    }
}

impl core::error::Error for Error {}

/// Why writing to an [`embedded_io::Write`] failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum WriteError<E> {
    /// The value cannot be encoded. None of it was written.
    Encode(Error),
    /// The destination failed.
    Io(E),
}

impl<E> From<Error> for WriteError<E> {
    fn from(error: Error) -> Self {
        Self::Encode(error)
    }
}

impl<E: fmt::Display> fmt::Display for WriteError<E> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Encode(error) => error.fmt(out),
            Self::Io(error) => error.fmt(out),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> core::error::Error for WriteError<E> {}
