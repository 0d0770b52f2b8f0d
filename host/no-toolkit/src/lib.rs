//! Replaces the helper with which cust's build script finds a toolkit and links libcuda.

/// Does nothing: `inbounds` opens the driver at run time.
pub fn include_cuda() {}
