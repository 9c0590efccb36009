"""Opening a store, and the operations that Python programs call."""
