//! Generates the C header into `OUT_DIR`, checks and compresses the device code, and sets the shared library's link options.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    generate_header(&out.join("simsheaf.h"));
    pack_device_code(&out);
    if env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        // Thread-local destructors and the fork handler point into the library, so dlclose must not unmap it.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libsimsheaf.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));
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
    let header = String::from_utf8(header).expect("the header is text");
    fs::write(path, header.lines().map(parenthesise).collect::<String>()).expect("OUT_DIR is writable");
}

/// cbindgen leaves a negative constant bare, so that `x SIMSHEAF_NO_MAP` would be a subtraction.
fn parenthesise(line: &str) -> String {
    match line.split(' ').collect::<Vec<_>>()[..] {
        ["#define", name, value] if value.starts_with('-') => format!("#define {name} ({value})\n"),
        _ => format!("{line}\n"),
    }
}

/// Each generated file opens with a line `// NAME CRC32` for every source that went into it.
fn pack_device_code(out: &Path) {
    println!("cargo::rerun-if-changed=cuda");
    for entry in fs::read_dir("cuda/generated").expect("cuda/generated exists") {
        let path = entry.expect("cuda/generated is readable").path();
        let code = fs::read_to_string(&path).expect("generated device code is text");
        for (name, recorded) in code.lines().map_while(|line| line.strip_prefix("// ")?.split_once(' ')) {
            let current =
                fs::read(Path::new("cuda").join(name)).map(|source| format!("{:08x}", crc32fast::hash(&source)));
            if current.ok().as_deref() != Some(recorded) {
                println!("cargo::error=cuda/{name} has changed since {} was built: run `make kernels`", path.display());
            }
        }
        let packed = miniz_oxide::deflate::compress_to_vec(code.as_bytes(), 6);
        fs::write(out.join(path.file_stem().expect("it has a name")), packed).expect("OUT_DIR is writable");
    }
}
