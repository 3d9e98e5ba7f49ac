# Several tests in the same studies. None of these settings chose the degrees of freedom.
title: Validation of the network model
seed: 20
analyses:
  # With these SDs, a test's logits vary between studies with an SD of 0.9 to 1.2.
  two_tests:
    simulate:
      design: meta_analysis
      scenario: &two
        type: network
        sensitivity: {A: 0.74, B: 0.86}
        specificity: {A: 0.92, B: 0.83}
        study_sd: 0.9
        study_correlation: -0.5
        test_correlation: -0.4
        n: [60, 700]
      vary: {studies: [6, 14], test_sd: [0, 0.8]}
      estimators: [network]
      estimands: &rates [sensitivity, specificity]
      replicates: 600

  size_few_links:
    simulate:
      design: meta_analysis
      scenario:
        <<: *two
        sensitivity: {A: 0.82, B: 0.82}
        specificity: {A: 0.88, B: 0.88}
        studies: 18
        test_sd: 0.6
        pattern: [[A, B], [A], [B]]
      estimators:
        - network
        - {type: network, evidence: direct, label: direct}
        - {type: network, separate_covariances: true, label: separate}
      estimands: *rates
      replicates: 600

  size_four_tests:
    simulate:
      design: meta_analysis
      scenario:
        <<: *two
        sensitivity: {A: 0.85, B: 0.85, C: 0.85, D: 0.85}
        specificity: {A: 0.8, B: 0.8, C: 0.8, D: 0.8}
        studies: 16
        test_sd: 0.5
        pattern: [[A, B], [A, C, D], [B, C], [A], [D, B]]
      estimators: [network]
      estimands: *rates
      replicates: 600

  unequal_variances:
    simulate:
      design: meta_analysis
      scenario: {<<: *two, studies: 14, study_sd: 0.6, test_sd: {A: 0.3, B: 1.0}}
      estimators: [{type: network, separate_covariances: true}]
      estimands: *rates
      replicates: 600

  near_100_percent:
    simulate:
      design: meta_analysis
      scenario: {<<: *two, sensitivity: {A: 0.93, B: 0.975}, studies: 12, study_sd: 0.6, test_sd: 0.4, n: [40, 300]}
      estimators: [network]
      estimands: *rates
      replicates: 600

  constant_difference:
    simulate:
      design: meta_analysis
      scenario: {<<: *two, studies: 10, study_sd: 1.2, test_sd: 0}
      estimators: [{type: network, difference: constant}]
      estimands: *rates
      replicates: 1000
