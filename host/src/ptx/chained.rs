//! The PTX of a kernel that is set up while the one before it still runs, from compute capability 9.0.

/// The kernel waits for the earlier one before anything else, and then lets the next be set up. Its
/// inputs are written while it waits, so it no longer loads them as constants.
pub(crate) fn chained(module_for_sm_80: &str) -> String {
    let start = "\n$L__start:\n";
    assert!(module_for_sm_80.contains(start), "the entry has no place to wait");
    let trigger = if std::env::var("PDL").is_ok_and(|v| v == "2") {
        ""
    } else {
        "griddepcontrol.launch_dependents;"
    };
    module_for_sm_80
        .replacen(".version 7.0\n.target sm_80\n", ".version 7.8\n.target sm_90\n", 1)
        .replacen(start, &format!("{start}griddepcontrol.wait;\n{trigger}\n"), 1)
        .replace("ld.global.nc", "ld.global")
}
