//! The crate `inbounds`.

mod arrays;
mod convolution;
mod cost_volume;
mod devices;
mod errors;
mod launches;
mod rasterization;
