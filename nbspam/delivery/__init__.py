"""nbspam inside a mail system: stamping headers, and the spamd server."""
