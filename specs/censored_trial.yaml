# A trial whose outcome is a censored time, on 4,000 simulated patients. Dropout depends on disease and treatment.
title: A trial of two tests, with censored survival
seed: 1
report:
  labels: {died: death}
analyses:
  risk:
    estimate:
      design: &trial {type: two_arm_trial, outcome: died, time: years, time_unit: years, horizon: 5, tests: [CT, MRI]}
      data: data/simulated_survival.csv
      estimators: [snmm, itt, complier_effect]
      estimands: [strategy_mean, difference]

  years_alive:
    estimate:
      design: {<<: *trial, measure: restricted_mean}
      data: data/simulated_survival.csv
      estimators:
        - snmm
        - {type: itt, censoring_model: assigned_test * disease * received_treatment}
      estimands: [strategy_mean, difference]
