"""What staging asks of a source, and the typing and hashing that all sources share."""
