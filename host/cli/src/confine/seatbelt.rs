//! The wall on macOS.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::wall::Layout;

pub const PROGRAM: &str = "sandbox-exec";
pub const REMEDY: &str = "Start it outside any other sandbox, since those of macOS do not nest. To go without the \
    wall, pass --unconfined.";

pub fn arguments(command: &mut Command, &Layout { read_only, sockets, own_socket, .. }: &Layout<'_>) {
    // Later rules win. Paths go in as parameters, so that none can pass for a rule.
    let mut profile = "(version 1) (allow default) (deny process-info* (target others))".to_owned();
    let mut rules = 0;
    let mut rule = |effect: &str, filter: &str, path: &Path| {
        rules += 1;
        profile += &format!(r#" ({effect} ({filter} (param "P{rules}")))"#);
        command.arg("-D").arg(OsString::from_iter([format!("P{rules}=").as_ref(), path.as_os_str()]));
    };
    for path in read_only.iter().chain([&sockets]) {
        rule("deny file-write* file-link", "subpath", path);
        path.ancestors().skip(1).for_each(|folder| rule("deny file-write-unlink", "literal", folder));
    }
    rule("deny network-outbound", "subpath", sockets);
    rule("allow network-outbound", "subpath", own_socket);
    command.args(["-p", &profile, "--"]);
}
