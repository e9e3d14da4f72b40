//! The bound, checked pair by pair on every backend.
