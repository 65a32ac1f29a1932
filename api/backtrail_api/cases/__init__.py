"""Cases, with their notes and frozen evidence."""
