//! The tests that run on every backend. `ZE_TEST_BACKEND` chooses; the default is the fake.

mod borrows;
mod discovery;
mod driver;
mod hardware;
mod images;
mod interop;
mod misuse;
mod nvidia;
mod planted;
mod programs;
mod spirv;
mod upstream;
