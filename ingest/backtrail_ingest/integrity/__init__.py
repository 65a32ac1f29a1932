"""Checks that the record is intact and what code ran: seals, hash sets and attestation."""
