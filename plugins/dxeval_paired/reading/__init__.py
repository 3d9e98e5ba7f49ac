"""From a table of patients to the counts of `paired_tests`, with the checks on its columns."""
