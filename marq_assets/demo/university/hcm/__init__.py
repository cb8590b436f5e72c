"""Human resources: the organisation, its people and their careers."""
