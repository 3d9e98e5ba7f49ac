title: Six readers with and without an aid (simulated patients)
seed: 1
analyses:
  pilot:
    estimate:
      design: {type: reader_study, positive_from: 3}
      data: data/simulated_readers.csv
      estimands: [auc, sensitivity, specificity, roe_metz]

  next_study:
    plan:
      design: reader_study
      scenario: {readers: 10, n: 200, prevalence: 0.4, auc: [0.82, 0.87], variances: {from: pilot.roe_metz}}
      target: {power: 0.8, hypothesis: equal_modalities}
      replicates: 500
