# Fourteen studies of a marker, eight of which report several thresholds. The counts are simulated.
title: A marker's accuracy at every threshold
seed: 1
analyses:
  marker:
    estimate:
      design: meta_analysis
      data: data/simulated_thresholds.csv
      estimators: [{type: thresholds, at: [20, 30, 50]}]
      estimands: [sensitivity, specificity, best_threshold, {type: ppv, prevalence: 0.2}, {type: npv, prevalence: 0.2}]
