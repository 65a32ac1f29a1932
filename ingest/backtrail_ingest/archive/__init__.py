"""The archive of the stream: its storage, its index by host and hour, and the ways back into a graph."""
