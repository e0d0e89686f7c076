//! Links the library as Intel's loader is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A preloaded library stands in for any later request for its soname.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libze_loader.so.1");
    // `dlclose` must lose neither the objects nor the report.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // Under Intel's loader, the dispatch tables must not lead back to that loader's exports.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    // But what the library gets from the program's `malloc` must go back to the program's `free`.
    for function in ["free", "realloc"] {
        println!("cargo::rustc-cdylib-link-arg=-Wl,--export-dynamic-symbol={function}");
    }
}
