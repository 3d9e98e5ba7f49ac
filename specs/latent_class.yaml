title: Two tests for Strongyloides, with no gold standard (Joseph, Gyorkos and Coupal 1995)
seed: 1
analyses:
  # Two tests in one population cannot be judged by their results alone. The priors are the paper's.
  strongyloides:
    estimate:
      design: {type: paired_tests, tests: [stool, serology], disease: null, count: count}
      data: data/strongyloides.csv
      estimators:
        - type: latent_class
          label: independent
          priors:
            sensitivity: &sensitivity
              stool: {type: beta, a: 4.44, b: 13.31}
              serology: {type: beta, a: 21.96, b: 5.49}
            specificity: &specificity
              stool: {type: beta, a: 71.25, b: 3.75}
              serology: {type: beta, a: 4.1, b: 1.76}
        # Both tests may miss the same light infections.
        - type: latent_class
          label: dependent
          dependent: [[stool, serology]]
          priors: {sensitivity: *sensitivity, specificity: *specificity}
      estimands: [prevalence, sensitivity, specificity]
