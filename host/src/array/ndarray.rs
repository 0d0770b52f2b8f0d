//! Transfers from and to `ndarray`.

use super::view::Array;
use crate::common::{Error, Result, try_vec};
use crate::runtime::Stream;
use inbounds_kernels::Storable;
use ndarray::{ArrayBase, Data, Dim, Dimension, IntoDimension};

impl Stream {
    /// Copies an `ndarray` array or view, of any strides, into a new array.
    pub fn upload_ndarray<T: Storable, const N: usize>(
        &self,
        values: &ArrayBase<impl Data<Elem = T>, Dim<[usize; N]>>,
    ) -> Result<Array<T, N>>
    where
        Dim<[usize; N]>: Dimension,
    {
        let shape = std::array::from_fn(|axis| values.shape()[axis]);
        if let Some(row_major) = values.as_slice() {
            return self.upload(shape, row_major);
        }
        let mut row_major = try_vec(values.len())?;
        row_major.extend(values.iter());
        self.upload(shape, &row_major)
    }

    /// Like [`download`](Self::download), into an `ndarray` array of the same shape.
    pub fn download_ndarray<T: Storable, const N: usize>(
        &self,
        array: &Array<T, N>,
    ) -> Result<ndarray::Array<T, Dim<[usize; N]>>>
    where
        Dim<[usize; N]>: Dimension,
        [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
    {
        ndarray::Array::from_shape_vec(array.shape(), self.download(array)?)
            .map_err(|error| Error::invalid("array", format!("does not fit ndarray: {error}")))
    }
}
