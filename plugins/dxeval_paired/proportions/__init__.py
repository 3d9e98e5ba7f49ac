"""Binary tests on patients who all had the reference standard."""
