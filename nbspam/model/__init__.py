"""The file format, look-up and the verdict. One message is classified without numpy."""
