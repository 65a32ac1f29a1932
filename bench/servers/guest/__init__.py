"""The part that runs in the guest, on the standard library alone."""
