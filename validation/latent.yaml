# One study with no reference standard, and the default priors.
title: Validation of the latent class model
seed: 21
analyses:
  two_populations:
    simulate:
      design: &design {type: paired_tests, disease: null}
      scenario:
        type: latent_class
        n: 400
        prevalence: [0.15, 0.6]
        sensitivity: {a: 0.85, b: 0.75}
        specificity: {a: 0.9, b: 0.95}
      estimands: &rates [prevalence, sensitivity, specificity]
      replicates: 150

  modelled_dependence:
    simulate:
      design: *design
      scenario: &dependent
        type: latent_class
        n: 600
        prevalence: 0.3
        sensitivity: {a: 0.8, b: 0.75, c: 0.85, d: 0.7}
        specificity: {a: 0.9, b: 0.88, c: 0.92, d: 0.95}
        dependent: [[a, b]]
        dependence: 0.4
      estimators: [{type: latent_class, dependent: [[a, b]]}]
      estimands: *rates
      replicates: 150

  # The same study, with the pair taken as independent. It shows why a poor fit gets a caution.
  unmodelled_dependence:
    simulate:
      design: *design
      scenario: *dependent
      estimands: *rates
      replicates: 150
