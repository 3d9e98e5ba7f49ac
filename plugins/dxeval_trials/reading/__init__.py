"""What a trial's table may have wrong with it."""
