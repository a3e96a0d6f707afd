"""All that knows a file format: npz, JSON, the upgrade from format 1, and safe replacing."""
