# A review whose reference standard misses a quarter of the diseased. The data is simulated, from a test with
# sensitivity 0.80 and specificity 0.92. Taking the reference as right makes the test look less specific.
title: A review with an imperfect reference standard
seed: 1
analyses:
  corrected:
    estimate:
      design: meta_analysis
      data: data/simulated_imperfect_reference.csv
      estimators:
        - type: imperfect_reference
          priors:
            reference_sensitivity: {type: beta, between: [0.6, 0.88]}
            reference_specificity: {type: beta, between: [0.97, 0.998]}
      estimands: [sensitivity, specificity, prevalence, reference_sensitivity, reference_specificity]
