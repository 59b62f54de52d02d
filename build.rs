//! Links a release with `link/cold.ld`, where the linker is known to read it.

fn main() {
    println!("cargo::rerun-if-changed=link/cold.ld");
    let env = |name| std::env::var(name).unwrap_or_default();
    let is_usual_linker = env("TARGET").ends_with("linux-gnu")
        && env("RUSTC_LINKER").is_empty()
        && !env("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if env("PROFILE") == "release" && is_usual_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/link/cold.ld", env("CARGO_MANIFEST_DIR"));
    }
}
