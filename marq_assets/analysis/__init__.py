"""What a SELECT means, worked out once, and the rewrites that no engine owns."""
