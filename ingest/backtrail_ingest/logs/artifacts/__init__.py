"""Logs that services and shells keep, which name users, clients and commands but record no system calls."""
