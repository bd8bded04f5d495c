//! Tells the compiler where the examples are that `init --example` writes.

fn main() {
    // `bundled` is a link, which `cargo package` turns into a copy and a Windows checkout into a plain file.
    let folder = if std::path::Path::new("bundled").is_dir() { "bundled" } else { "../../examples" };
    println!("cargo::rustc-env=BYDAWN_EXAMPLES={folder}");
    println!("cargo::rerun-if-changed=build.rs");
}
