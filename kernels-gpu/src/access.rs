//! What a kernel may do with an array, as a type.

mod sealed {
    pub trait Sealed {
        const SIGNATURE: u64;
        const IS_CONSTANT: bool = false;
    }
}

/// The last parameter of a [`View`](crate::View), for code that serves several kinds of them.
pub trait Access: sealed::Sealed + Copy + Send + Sync + 'static {}
/// [`Read`] or [`ReadWrite`].
pub trait Readable: Access {}
/// [`Write`] or [`ReadWrite`].
pub trait Writable: Access {}

/// The kernel only reads the array, as with an [`Input`](crate::Input).
#[derive(Clone, Copy)]
pub struct Read;
/// The kernel only writes the array, as with an [`Output`](crate::Output).
#[derive(Clone, Copy)]
pub struct Write;
/// The kernel reads and writes the array, as with an [`InOut`](crate::InOut).
#[derive(Clone, Copy)]
pub struct ReadWrite;

impl sealed::Sealed for Read {
    const SIGNATURE: u64 = 1;
    const IS_CONSTANT: bool = true;
}
impl sealed::Sealed for Write {
    const SIGNATURE: u64 = 2;
}
impl sealed::Sealed for ReadWrite {
    const SIGNATURE: u64 = 3;
}

impl Access for Read {}
impl Access for Write {}
impl Access for ReadWrite {}
impl Readable for Read {}
impl Readable for ReadWrite {}
impl Writable for Write {}
impl Writable for ReadWrite {}
