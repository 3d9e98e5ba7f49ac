# A review's prediction for a new study sizes that study, with the doubt about it carried along.
title: How many patients does the next study of copeptin need?
seed: 1
analyses:
  review:
    estimate:
      design: meta_analysis
      data: data/copeptin.csv
      estimands: [sensitivity, specificity, predicted_sensitivity, predicted_specificity]

  next_study:
    plan:
      design: two_by_two
      scenario: {n: 300}
      uncertain:
        sensitivity: {from: review.predicted_sensitivity}
        specificity: {from: review.predicted_specificity}
        prevalence: {type: beta, between: [0.12, 0.3]}
      target:
        power: 0.7
        all: [{estimand: sensitivity, goal: 0.5}, {estimand: specificity, goal: 0.4}]
