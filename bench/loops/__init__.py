"""Measures what loop templates save, and how soon a deviation is written, beside auditd."""
