"""The way in: init, doctor, add, import-ssis and adopt."""
