"""Takes records out of what they travel in: archives, compression, encodings, tables and shippers' JSON."""
