//! Launches and kernels that must not compile. `TRYBUILD=overwrite` renews the expected messages.

#[test]
fn fault_2_a_mismatched_launch_does_not_compile() {
    trybuild::TestCases::new().compile_fail("launches/*.rs");
}

#[test]
fn an_unsound_kernel_does_not_compile() {
    trybuild::TestCases::new().compile_fail("kernels/*.rs");
}
