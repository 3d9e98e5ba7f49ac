# Coverage and size for markers. Wide and silent cases break the usual intervals.
# The analysis delong shows why his interval is not the default, and is held to no limit.
title: Markers
seed: 1
analyses:
  one_marker:
    simulate:
      design: {type: markers, specificities: [0.85], sensitivities: [0.8], partial: {specificity_above: 0.75}}
      scenario: {n: 70, prevalence: 0.35, sampling: case_control, auc: [0.8]}
      vary: {n: [55, 260], auc.0: [0.68, 0.93], spread: [[0.7], [1.7]]}
      estimands: [auc, partial_auc, sensitivity_at_specificity, specificity_at_sensitivity]
      replicates: 2000

  silent_cases:
    simulate:
      design: {type: markers, specificities: [0.85], sensitivities: [0.8], partial: {specificity_above: 0.75}}
      scenario: {n: 70, prevalence: 0.35, sampling: case_control, auc: [0.88], silent: [0.15]}
      vary: {n: [55, 260]}
      estimands: [auc, partial_auc, sensitivity_at_specificity, specificity_at_sensitivity]
      replicates: 2000

  two_markers:
    simulate:
      design: {type: markers, specificities: [0.85], sensitivities: [0.8], partial: {specificity_above: 0.75}}
      scenario: {n: 90, prevalence: 0.3, auc: [0.91, 0.78], spread: [1.6, 1]}
      vary: {n: [90, 350], correlation: [0.2, 0.65]}
      estimands: [auc, partial_auc, sensitivity_at_specificity, specificity_at_sensitivity]
      replicates: 2000

  delong:
    simulate:
      design: markers
      scenario: {n: 55, prevalence: 0.35, sampling: case_control, auc: [0.93], spread: [1.7]}
      vary: {n: [55, 260]}
      estimators: [{type: empirical, interval: wald}]
      estimands: [auc]
      replicates: 2000

  size_equal_auc:
    simulate:
      design: markers
      scenario: {n: 60, prevalence: 0.3, auc: [0.84, 0.84, 0.84], spread: [1, 1.8, 0.8]}
      vary: {n: [60, 240], correlation: [0.15, 0.7]}
      estimands: []
      replicates: 4000

  thresholds:
    simulate:
      design: {type: markers, sampling: cohort, markers: [{column: x, threshold: 1.1, bands: [0, 1, 2]}]}
      scenario: {n: 90, prevalence: 0.3, auc: [0.86], spread: [1.5]}
      vary: {n: [90, 400]}
      estimands: [sensitivity, specificity, ppv, interval_lr, roc_curve, proc_curve]
      replicates: 2000

  ratings:
    simulate:
      design: {type: markers, specificities: [0.85], sensitivities: [0.8], partial: {specificity_above: 0.75}}
      scenario: {n: 140, prevalence: 0.4, auc: [0.83], spread: [1.4], ratings: [-0.3, 0.4, 1, 1.7]}
      vary: {n: [140, 500]}
      estimands: [auc, partial_auc, sensitivity_at_specificity]
      replicates: 2000

  binormal:
    simulate:
      design: markers
      scenario: {n: 140, prevalence: 0.4, auc: [0.83], spread: [1.4], ratings: [-0.3, 0.4, 1, 1.7]}
      vary: {n: [140, 500]}
      estimators: [binormal]
      estimands: [latent_auc]
      replicates: 1000

  clusters:
    simulate:
      design: {type: markers, specificities: [0.85], sensitivities: [0.8], partial: {specificity_above: 0.75}}
      scenario: {n: 45, prevalence: 0.4, auc: [0.87, 0.75], correlation: 0.4, samples: 3, sample_correlation: 0.5}
      vary: {n: [45, 110]}
      estimands: [auc, partial_auc]
      replicates: 2000

  clusters_resampled:
    simulate:
      design: {type: markers, specificities: [0.85]}
      scenario: {n: 70, prevalence: 0.4, auc: [0.85], samples: 3, sample_correlation: 0.5}
      vary: {n: [70]}
      estimands: [sensitivity_at_specificity]
      replicates: 600

  clusters_curve:
    simulate:
      design: {type: markers, sampling: cohort}
      scenario: {n: 80, prevalence: 0.35, auc: [0.8], samples: 2, sample_correlation: 0.5}
      estimands: [prevalence, proc_curve]
      replicates: 500

  size_clusters:
    simulate:
      design: markers
      scenario: {n: 45, prevalence: 0.4, auc: [0.8, 0.8], correlation: 0.4, samples: 3, sample_correlation: 0.5}
      vary: {n: [45, 110]}
      estimands: []
      replicates: 2000

  verification:
    simulate:
      design: {type: markers, markers: [{column: x, threshold: 0.8}]}
      scenario: {n: 450, prevalence: 0.25, auc: [0.83], verification: {intercept: -0.3, slope: 1}}
      vary: {n: [450, 1500]}
      estimators:
        - verification_corrected
        - {type: verification_corrected, method: ipw, label: ipw}
        - {type: verification_corrected, method: mean_score, label: mean_score}
        - {type: verification_corrected, method: full_imputation, label: full_imputation}
      estimands: [auc, sensitivity, specificity]
      replicates: 1000

  size_verification:
    simulate:
      design: markers
      scenario: {n: 450, prevalence: 0.25, auc: [0.8, 0.8], correlation: 0.4, verification: {intercept: -0.3, slope: 1}}
      vary: {n: [450]}
      estimands: [auc]
      replicates: 6000

  covariates:
    simulate:
      design: {type: markers, specificities: [0.85]}
      scenario: {n: 120, prevalence: 0.35, auc: [0.82], covariate_effect: 0.8, covariate_gap: 0.6}
      vary: {n: [120, 400]}
      estimators: [{type: covariate_adjusted, covariates: covariate}]
      estimands: [auc, sensitivity_at_specificity]
      replicates: 1000

  cutoff:
    simulate:
      design: markers
      scenario: {n: 110, prevalence: 0.4, auc: [0.84], spread: [1.5]}
      vary: {n: [60, 300]}
      estimators: [best_cutoff]
      estimands: [cutoff]
      replicates: 1000

  risks:
    simulate:
      design: {type: markers, sampling: cohort, risk_thresholds: [0.15, 0.4]}
      scenario: {n: 250, prevalence: 0.3, auc: [0.82, 0.72], correlation: 0.4, calibration: {intercept: -0.2, slope: 0.8}}
      vary: {n: [250, 900]}
      estimators: [calibration]
      estimands: [calibration_intercept, calibration_slope, brier, net_benefit]
      replicates: 1000

  calibration_curve:
    simulate:
      design: {type: markers, sampling: cohort}
      scenario: {n: 400, prevalence: 0.4, auc: [0.82], calibration: {slope: 0.8}}
      vary: {n: [400]}
      estimators: [calibration]
      estimands: [calibration_curve]
      replicates: 1000

  size_useless_predictors:
    simulate:
      design:
        type: markers
        markers:
          - label: ten
            model: marker_1 + marker_2 + marker_3 + marker_4 + marker_5 + marker_6 + marker_7 + marker_8 + marker_9 + marker_10
          - marker_1
      scenario: {n: 100, prevalence: 0.4, auc: [0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5]}
      vary: {n: [100]}
      estimands: [auc]
      replicates: 1000
