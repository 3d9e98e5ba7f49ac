# Competing risks, predicted risks and fitted models in a cohort.
title: Validation of competing risks and risk models
seed: 22
analyses:
  competing:
    simulate:
      design: {type: cohort, horizons: [2, 5]}
      scenario: &competing
        hazard_ratio: 1.9
        marker: {type: normal, sd: 1}
        survival: {type: median, of: reference, at: 0, time: 9, shape: 1.3}
        competing: {rate: 0.09, hazard_ratio: 1.5}
        n: 400
      # At the higher rate, two in three of those with no event are censored before the last horizon.
      vary: &censoring {dropout_rate: [0.03, 0.22]}
      estimators: [ipcw, hr_to_roc]
      estimands: [auc, sensitivity, specificity, prevalence, ppv, concordance]
      replicates: 1000

  event_free_controls:
    simulate:
      design: {type: cohort, horizons: [5], controls: event_free}
      scenario: {<<: *competing, dropout_rate: 0.22}
      estimators: [ipcw, hr_to_roc]
      estimands: [auc, specificity]
      replicates: 1000

  risk_model:
    simulate:
      design: {type: cohort, horizons: [5], risk_thresholds: [0.15, 0.3]}
      scenario: {<<: *competing, others: {weaker: 0.6}, risk: {intercept: -0.2, slope: 0.8}}
      vary: *censoring
      estimands: [auc, concordance, brier, scaled_brier, observed_expected_ratio, calibration_intercept, calibration_slope, net_benefit]
      replicates: 1000

  # A fitted model is compared with the best possible one, which a weak model falls short of.
  weak_model:
    simulate:
      design: {type: cohort, horizons: [4], markers: [{model: marker, label: marker}]}
      scenario: &weak
        hazard_ratio: 1.15
        marker: {type: binary, positivity: 0.35}
        survival: {type: median, of: cohort, time: 7}
        dropout_rate: 0.08
        n: 250
      vary: {hazard_ratio: [1.15, 2.5]}
      estimands: [auc, concordance]
      replicates: 500

  weak_model_of_three_terms:
    simulate:
      design: {type: cohort, horizons: [4], markers: [{model: marker + a + b, label: marker}]}
      scenario: {<<: *weak, marker: {type: normal, sd: 1}, others: {a: 0, b: 0.4}}
      estimands: [auc, sensitivity, specificity]
      replicates: 500

  size_added_value:
    simulate:
      design:
        type: cohort
        horizons: [5]
        markers: [{model: marker, label: marker}, {model: marker + a + b + c, label: larger}]
      scenario: {<<: *competing, others: {a: 0, b: 0, c: 0.5}, dropout_rate: 0.1}
      vary: {n: [150, 600]}
      estimands: [auc, concordance]
      replicates: 1000
