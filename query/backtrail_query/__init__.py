"""Questions about the graph and their JSON, shared by the REST API and the command line."""
