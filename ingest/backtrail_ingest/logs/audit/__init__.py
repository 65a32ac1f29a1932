"""The parts that every form of the audit log shares: its events, their order and their translation to calls."""
