"""What only the server does with incidents: cases, webhooks, and taking in IDS alerts."""
