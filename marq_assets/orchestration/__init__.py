"""Assets, partitions, resources, checks, schedules and sensors."""
