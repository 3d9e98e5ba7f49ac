"""What the report says of a review, whichever models were fitted."""
