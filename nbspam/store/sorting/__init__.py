"""What `sort` remembers of each mailbox between runs: one SQLite file beside the model."""
