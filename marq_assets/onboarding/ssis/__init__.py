"""Reads SSIS packages, in the 2008 and the later format, and writes table files from them."""
