title: One test against a reference standard (invented counts)
analyses:
  rapid_test:
    estimate:
      design: two_by_two
      data: {TP: 18, FP: 3, FN: 2, TN: 37}
