title: The ordinary study of binary tests (invented counts)
analyses:
  # Is the new test no more than five points worse than the standard, in the same patients?
  paired:
    estimate:
      design: {type: paired_tests, tests: [new, standard], count: patients}
      data:
        - {new: 1, standard: 1, disease: 1, patients: 78}
        - {new: 1, standard: 0, disease: 1, patients: 14}
        - {new: 0, standard: 1, disease: 1, patients: 4}
        - {new: 0, standard: 0, disease: 1, patients: 9}
        - {new: 1, standard: 1, disease: 0, patients: 11}
        - {new: 1, standard: 0, disease: 0, patients: 12}
        - {new: 0, standard: 1, disease: 0, patients: 15}
        - {new: 0, standard: 0, disease: 0, patients: 222}
      versus: standard
      estimands: [{type: sensitivity, margin: 0.05}, {type: specificity, margin: 0.05}, ppv, npv]

  # Patients were chosen by their status, and some results could not be read.
  case_control:
    estimate:
      design: {type: two_by_two, case_control: true}
      data: {TP: 40, FN: 4, indeterminate_diseased: 6, FP: 7, TN: 81, indeterminate_healthy: 12}
      estimands: [{type: sensitivity, goal: 0.75}, specificity, {type: ppv, prevalence: 0.05}]

  no_reference:
    estimate:
      design: {type: paired_tests, tests: [new, old], disease: null, count: n}
      data: [{new: 1, old: 1, n: 40}, {new: 1, old: 0, n: 5}, {new: 0, old: 1, n: 3}, {new: 0, old: 0, n: 52}]
