#[test]
fn frees_twice() {
    let memory = sample::allocate();
    // SAFETY: It is not: this is the mistake.
    unsafe {
        sample::free(memory);
        sample::free(memory);
    }
}

#[test]
fn frees_once() {
    // SAFETY: The memory is new.
    unsafe { sample::free(sample::allocate()) };
}
