//! Two kernels with one name and one signature.

macro_rules! writing {
    ($module:ident, $value:literal) => {
        pub mod $module {
            use inbounds_kernels::prelude::*;

            #[kernel]
            pub fn forward(block: &mut Block<1>, output: Output<u32, 1>) {
                cpu_println!("block {} writes {}", block.index(), $value);
                block.phase(|thread| output.write(thread, 0, $value));
            }
        }
    };
}

writing!(first, 1);
writing!(second, 2);
