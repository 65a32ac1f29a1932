"""Ties the records of services and shells to the processes and sockets that a sensor saw."""
