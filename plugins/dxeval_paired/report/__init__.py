"""What the report shows of any study of binary tests."""
