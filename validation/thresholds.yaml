# Several thresholds from each study. None of these settings chose the degrees of freedom or the flexible model.
title: Validation of the model of several thresholds
seed: 21
analyses:
  five_studies:
    simulate:
      design: meta_analysis
      scenario: &skewed
        type: thresholds
        median: [60, 190]
        sd: [0.75, 0.9]
        location_sd: [0.25, 0.4]
        scale_sd: 0.25
        thresholds: [40, 60, 80, 100, 120, 150, 200, 250, 300]
        studies: 5
        n: [60, 600]
      estimators: &model [{type: thresholds, at: [60, 100, 200]}]
      estimands: &wanted [sensitivity, specificity, best_threshold, {type: ppv, prevalence: 0.2}]
      replicates: 400

  log_logistic:
    simulate:
      design: meta_analysis
      scenario: &usual {<<: *skewed, studies: 14}
      estimators: *model
      estimands: *wanted
      replicates: 400

  # The marker is not logistic in the next four.
  log_normal:
    simulate:
      design: meta_analysis
      scenario: {<<: *usual, distribution: log_normal}
      estimators: *model
      estimands: *wanted
      replicates: 200

  gamma:
    simulate:
      design: meta_analysis
      scenario: {<<: *usual, distribution: gamma}
      estimators: *model
      estimands: *wanted
      replicates: 200

  weibull:
    simulate:
      design: meta_analysis
      scenario: {<<: *usual, distribution: weibull}
      estimators: *model
      estimands: *wanted
      replicates: 400

  normal:
    simulate:
      design: meta_analysis
      scenario:
        <<: *usual
        distribution: normal
        median: [12, 20]
        sd: [4, 5]
        location_sd: [1.5, 2]
        thresholds: [9, 11, 13, 14, 15, 16, 17, 19, 21]
      estimators: [{type: thresholds, at: [13, 16, 19]}]
      estimands: *wanted
      replicates: 200

  covariate:
    simulate:
      design: meta_analysis
      scenario: {<<: *usual, scale_sd: 0, group_effect: [0.2, -0.1]}
      estimators: [{type: thresholds, at: [100], covariates: group, random_scale: false}]
      estimands: *wanted
      replicates: 200
