# Three tests, of which each study gave one, two or all. The counts are simulated.
title: Ultrasound, CT and MRI in one review
seed: 1
analyses:
  imaging:
    estimate:
      design: meta_analysis
      data: data/simulated_network.csv
      versus: ultrasound
      estimators: [network]
      estimands: [sensitivity, specificity, ranking, superiority, {type: per_thousand, prevalence: 0.2}]
