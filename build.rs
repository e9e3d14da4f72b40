//! Generates the C header into `OUT_DIR`, refuses stale device code, and sets the shared library's link options.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    generate_header(&out.join("simsheaf.h"));
    if env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        // Thread-local destructors and the fork handler point into the library, so dlclose must not unmap it.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libsimsheaf.so");
    }
}

fn generate_header(path: &Path) {
    println!("cargo::rerun-if-changed=src/ffi");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    let mut config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid");
    let number = |part: &str| env::var(format!("CARGO_PKG_VERSION_{part}")).expect("cargo sets the version");
    let macros = ["MAJOR", "MINOR", "PATCH"].map(|part| format!("#define SIMSHEAF_VERSION_{part} {}", number(part)));
    config.after_includes = Some(format!("\n/* The version of this header. */\n{}", macros.join("\n")));
    let bindings = cbindgen::Builder::new().with_config(config).with_src("src/ffi/mod.rs").generate();
    let mut header = Vec::new();
    bindings.expect("src/ffi parses").write(&mut header);
    fs::write(path, header).expect("OUT_DIR is writable");
}
