"""Campus Solutions. Whatever is dated in the past at the founding, or today at night, is written."""
