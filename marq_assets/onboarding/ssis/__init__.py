"""Reads SSIS packages, in the 2008 and the later format, and writes staged tables' files from them."""
