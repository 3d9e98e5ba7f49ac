# The effect of a testing strategy had everyone complied, on 2,000 simulated patients (true difference: 2.15).
title: A two-arm trial of two tests
seed: 1
report:
  labels: {quality_of_life: quality of life}
analyses:
  quality_of_life:
    estimate:
      design: {type: two_arm_trial, outcome: quality_of_life, tests: [CT, MRI]}
      data: data/simulated_two_arm.csv
      estimators:
        - {type: snmm, covariates: age}
        - itt
        - per_protocol
      estimands: [strategy_mean, difference]

  # The same trial, as if nobody's true disease status had been established.
  disease_not_ascertained:
    estimate:
      design: {type: two_arm_trial, outcome: quality_of_life, tests: [CT, MRI], disease: null}
      data: data/simulated_two_arm.csv
      estimators:
        - type: snmm
          covariates: age
          sensitivity: [{estimate: 0.72, lower: 0.65, upper: 0.78}, 0.96]    # CT, MRI
          specificity: [0.85, 0.95]
      estimands: [difference]
