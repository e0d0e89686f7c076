//! The tests that need the fake.
