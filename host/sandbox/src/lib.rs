//! Loads, compiles and runs plugins within their limits.
