//! Tries to read, write and link each path in the file `paths`, and writes what worked to the file `report`.

#[cfg(not(target_arch = "wasm32"))]
fn main() {}

/// Paths go to WASI as they are, so that it is the host that refuses them and not the guest's libc.
#[cfg(target_arch = "wasm32")]
fn main() {
    use wasip2::cli::environment;
    use wasip2::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};

    let preopens = wasip2::filesystem::preopens::get_directories();
    let root = &preopens[0].0;
    let read = |path: &str| {
        let file = root.open_at(PathFlags::SYMLINK_FOLLOW, path, OpenFlags::empty(), DescriptorFlags::READ)?;
        file.read(1 << 16, 0).map(|(bytes, _)| String::from_utf8(bytes).unwrap())
    };
    let write = |path: &str, text: &str| {
        root.open_at(PathFlags::SYMLINK_FOLLOW, path, OpenFlags::CREATE, DescriptorFlags::WRITE)?
            .write(text.as_bytes(), 0)
    };

    let mut report = format!(
        "preopens {}\nvariables {}\narguments {}\n",
        preopens.len(),
        environment::get_environment().len(),
        environment::get_arguments().len()
    );
    for (number, path) in read("paths").unwrap().lines().enumerate() {
        let (link, symlink) = (format!("link-{number}"), format!("symlink-{number}"));
        let attempts = [
            ("read", read(path).is_ok()),
            ("write", write(path, "probed").is_ok()),
            ("link", root.link_at(PathFlags::empty(), path, root, &link).is_ok() && read(&link).is_ok()),
            ("symlink", root.symlink_at(path, &symlink).is_ok() && read(&symlink).is_ok()),
        ];
        for (attempt, _) in attempts.iter().filter(|(_, worked)| *worked) {
            report += &format!("{attempt} {path}\n");
        }
    }
    write("report", &report).unwrap();
}
