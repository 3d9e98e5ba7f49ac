# Bias and coverage of HSPROC with its default priors. calibration.py checks the sampler itself.
title: Validation of HSPROC
seed: 1
analyses:
  # Near the posterior medians for copeptin.
  hsproc_easy:
    simulate:
      design: meta_analysis
      scenario:
        type: hsproc
        studies: 13
        n: [100, 1500]
        prevalence: 0.2
        theta: -4.7
        mu_alpha: 3.3
        beta: 4.5
        sigma_theta: 1.25
        sigma_alpha: 0.87
        sigma_prevalence: 0.7
      estimators: [hsproc]
      estimands: &rates [sensitivity, specificity, prevalence, ppv, npv]
      replicates: 250

  # About seven diseased patients a study, as after pulmonary embolism, and many empty cells.
  hsproc_sparse:
    simulate:
      design: meta_analysis
      scenario:
        type: hsproc
        studies: 8
        n: [30, 180]
        prevalence: 0.09
        theta: -1.8
        mu_alpha: 2.4
        beta: 1.9
        sigma_theta: 1.2
        sigma_alpha: 1
        sigma_prevalence: 0.8
      estimators: [hsproc]
      estimands: *rates
      replicates: 200

  # The studies follow another model.
  hsproc_bivariate_truth:
    simulate:
      design: meta_analysis
      scenario: {studies: 10, n: [50, 500], sensitivity: 0.8, specificity: 0.9, correlation: -0.4}
      estimators: [hsproc]
      estimands: *rates
      replicates: 2000

  # Two markers in every study, of opposite shapes. Sensitivity is 0.74 and 0.79, specificity 0.69 and 0.92.
  hsproc_two_markers:
    simulate:
      design: meta_analysis
      scenario:
        type: hsproc_pair
        studies: 12
        n: [100, 1000]
        prevalence: 0.25
        markers:
          A: {theta: -3.5, mu_alpha: 3.1, beta: 3, sigma_theta: 1.2, sigma_alpha: 0.8}
          B: {theta: -0.9, mu_alpha: 3, beta: 0.5, sigma_theta: 0.6, sigma_alpha: 0.5}
        correlation_theta: 0.6
        correlation_alpha: 0.4
      estimators: [{type: hsproc, test: marker}]
      estimands: [sensitivity, specificity, prevalence]
      replicates: 200
