"""Authentication, authorisation and the audit trail."""
