# The posterior, which is the default below eight studies, and HSROC regression. None of these settings chose the prior.
title: Validation of the posterior for few studies, and of HSROC regression
seed: 20
analyses:
  usual:
    simulate:
      design: meta_analysis
      scenario: &usual {sensitivity: 0.84, specificity: 0.78, variance_sensitivity: 0.64, variance_specificity: 0.36, correlation: -0.5, n: [40, 600]}
      vary: &few {studies: [2, 4, 7]}
      estimands: &accuracy [sensitivity, specificity, lr_positive, lr_negative, diagnostic_odds_ratio]
      replicates: 1000

  # Between-study SDs of 1.2.
  wide:
    simulate:
      design: meta_analysis
      scenario: &wide {sensitivity: 0.72, specificity: 0.93, variance_sensitivity: 1.44, variance_specificity: 1.44, correlation: -0.3, n: [40, 600]}
      vary: *few
      estimands: *accuracy
      replicates: 1000

  # Many of these reviews have no miss at all, and so no maximum.
  flawless:
    simulate:
      design: meta_analysis
      scenario: {sensitivity: 0.985, specificity: 0.88, variance_sensitivity: 0.5, prevalence: 0.15, n: [30, 120]}
      vary: {studies: [4, 9]}
      estimands: [sensitivity, specificity]
      replicates: 1000

  options:
    simulate:
      design: meta_analysis
      scenario: {<<: *wide, studies: 5, correlation: 0, correlation_prevalence_specificity: -0.3}
      estimators: [trivariate, hsroc, {type: bivariate, covariance: independent}]
      estimands: [sensitivity, specificity, prevalence, ppv, auc, sensitivity_at_specificity]
      replicates: 1000

  always_bayes:
    simulate:
      design: meta_analysis
      scenario: {<<: *wide, studies: 14}
      estimators: [{type: bivariate, inference: bayes}]
      estimands: [sensitivity, specificity, variance_sensitivity, correlation]
      replicates: 1000

  size_few:
    simulate:
      design: meta_analysis
      scenario: {<<: *wide, studies: 6, group_effect: [0, 0]}
      estimators: &regressions
        - {type: bivariate, covariates: group}
        - {type: bivariate, covariates: group, separate_covariances: true, label: separate}
        - {type: hsroc, covariates: group}
        - {type: hsroc, covariates: group, shape: group, label: shapes}
      estimands: &curves [sensitivity, specificity, sensitivity_at_specificity, relative_diagnostic_odds_ratio]
      replicates: 1000

  size_many:
    simulate:
      design: meta_analysis
      scenario: {<<: *usual, group_effect: [0, 0]}
      vary: {studies: [12, 24]}
      estimators: *regressions
      estimands: *curves
      replicates: 1000

  # A strong threshold effect leaves accuracy little variance, which is where the fitted shape costs most.
  size_threshold_effect:
    simulate:
      design: meta_analysis
      scenario: {sensitivity: 0.88, specificity: 0.7, variance_sensitivity: 0.9, variance_specificity: 1.3, correlation: -0.7, n: [80, 900], group_effect: [0, 0]}
      vary: {studies: [9, 15]}
      estimators: [{type: hsroc, covariates: group}]
      estimands: *curves
      replicates: 1000

  curves_differ:
    simulate:
      design: meta_analysis
      scenario: {<<: *wide, studies: 20, group_effect: [0.9, -0.3]}
      estimators: [{type: hsroc, covariates: group, specificities: [0.8, 0.95]}]
      estimands: *curves
      replicates: 1000
