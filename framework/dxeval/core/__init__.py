"""The three interfaces, what a fit holds, and how components are found and built."""
