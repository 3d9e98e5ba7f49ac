# Several thresholds from each study. None of these settings chose the degrees of freedom.
title: Validation of the model of several thresholds
seed: 21
analyses:
  logistic:
    simulate:
      design: meta_analysis
      scenario: &skewed
        type: thresholds
        median: [60, 190]
        sd: [0.75, 0.9]
        location_sd: [0.25, 0.4]
        scale_sd: 0.25
        thresholds: [40, 60, 80, 100, 120, 150, 200, 250, 300]
        studies: 14
        n: [60, 600]
      vary: {studies: [5, 16]}
      estimators: &model [{type: thresholds, at: [60, 100, 200]}]
      estimands: &wanted [sensitivity, specificity, best_threshold, {type: ppv, prevalence: 0.2}]
      replicates: 400

  # The model's logistic shape is wrong for all that follow.
  log_normal:
    simulate:
      design: meta_analysis
      scenario: {<<: *skewed, distribution: log_normal}
      estimators: *model
      estimands: *wanted
      replicates: 400

  weibull:
    simulate:
      design: meta_analysis
      scenario: {<<: *skewed, distribution: weibull}
      estimators: [{type: thresholds, at: [60, 100, 200]}, {type: thresholds, at: [60, 100, 200], transform: box_cox, label: box_cox}]
      estimands: *wanted
      replicates: 400

  normal:
    simulate:
      design: meta_analysis
      scenario:
        <<: *skewed
        distribution: normal
        median: [12, 20]
        sd: [4, 5]
        location_sd: [1.5, 2]
        thresholds: [9, 11, 13, 14, 15, 16, 17, 19, 21]
      estimators: [{type: thresholds, at: [13, 16, 19]}, {type: thresholds, at: [13, 16, 19], transform: none, label: none}]
      estimands: *wanted
      replicates: 400

  covariate:
    simulate:
      design: meta_analysis
      scenario: {<<: *skewed, scale_sd: 0, group_effect: [0.2, -0.1]}
      estimators: [{type: thresholds, at: [100], covariates: group, random_scale: false}]
      estimands: *wanted
      replicates: 400
