# Coverage and error rates of proportions and agreement. Goals and margins are tested one-sided at 2.5%.
title: Fully verified binary tests
seed: 1
analyses:
  one_table:
    simulate:
      design: two_by_two
      scenario: {n: 60, prevalence: 0.3, sensitivity: 0.87, specificity: 0.93}
      vary: {n: [45, 130, 900], sensitivity: [0.55, 0.87, 0.97], specificity: [0.72, 0.985]}
      estimands: [sensitivity, specificity, ppv, npv, accuracy, prevalence, lr_positive, lr_negative, diagnostic_odds_ratio, youden]
      replicates: 4000

  other_limits:
    simulate:
      design: two_by_two
      scenario: {n: 60, prevalence: 0.3, sensitivity: 0.87, specificity: 0.93}
      vary: {n: [70, 400], sensitivity: [0.55, 0.87]}
      estimators:
        - {type: proportions, limits: wilson, label: wilson}
        - {type: proportions, limits: clopper_pearson, label: clopper_pearson}
      estimands: [sensitivity, specificity, ppv, npv, lr_positive, lr_negative]
      replicates: 4000

  case_control:
    simulate:
      design: {type: two_by_two, case_control: true}
      scenario: {n: 70, prevalence: 0.5, sensitivity: 0.83, specificity: 0.96}
      vary: {n: [34, 70, 300]}
      estimands: [{type: ppv, prevalence: 0.02}, {type: npv, prevalence: 0.4}, {type: accuracy, prevalence: 0.15}]
      replicates: 4000

  indeterminate:
    simulate:
      design: two_by_two
      scenario: {n: 90, prevalence: 0.35, sensitivity: 0.88, specificity: 0.91}
      vary: {indeterminate: [0.04, 0.2]}
      estimands: [sensitivity, specificity, sensitivity_worst_case, specificity_best_case, yield]
      replicates: 4000

  lesions:
    simulate:
      design: two_by_two
      scenario: {n: 40, prevalence: 0.5, sensitivity: 0.86, specificity: 0.78, lesions: 3}
      vary: {n: [24, 110], lesions: [1.8, 5], correlation: [0.1, 0.65]}
      estimands: [sensitivity, specificity, ppv, npv, accuracy, prevalence, lr_positive, lr_negative, diagnostic_odds_ratio, youden]
      replicates: 2000

  size_goal:
    simulate:
      design: two_by_two
      scenario: {n: 100, prevalence: 0.4, sensitivity: 0.82, specificity: 0.9}
      vary: {n: [55, 170, 800]}
      estimands: [{type: sensitivity, goal: 0.82}, {type: lr_positive, goal: 8.2}]
      replicates: 4000

  size_goal_lesions:
    simulate:
      design: two_by_two
      scenario: {n: 60, prevalence: 0.5, sensitivity: 0.82, specificity: 0.9, lesions: 3, correlation: 0.4}
      vary: {n: [30, 120]}
      estimands: [{type: sensitivity, goal: 0.82}]
      replicates: 2000

  paired:
    simulate:
      design: paired_tests
      scenario: {n: 80, prevalence: 0.35, sensitivity: [0.91, 0.76], specificity: [0.84, 0.94]}
      vary: {n: [55, 160, 700], correlation: [0, 0.35]}
      estimands: [sensitivity, specificity, ppv, npv, accuracy, lr_positive, lr_negative, diagnostic_odds_ratio, youden, {type: ppv, prevalence: 0.05, label: ppv_at}]
      replicates: 4000

  size_paired:
    simulate:
      design: paired_tests
      scenario: {n: 80, prevalence: 0.35, sensitivity: [0.83, 0.83], specificity: [0.88, 0.88]}
      vary: {n: [55, 160, 700], correlation: [0.1, 0.6]}
      estimands: []
      replicates: 4000

  margin_size:
    simulate:
      design: paired_tests
      scenario: {n: 80, prevalence: 0.4, sensitivity: [0.78, 0.86], specificity: [0.81, 0.9]}
      vary: {n: [65, 240], correlation: [0.1, 0.5]}
      estimands: [{type: sensitivity, margin: 0.08}, {type: specificity, margin: {ratio: 0.9}}]
      replicates: 4000

  agreement:
    simulate:
      design: {type: paired_tests, disease: null}
      scenario: {n: 50, prevalence: 0.3, sensitivity: [0.93, 0.85], specificity: [0.9, 0.96]}
      vary: {n: [28, 85, 400], prevalence: [0.12, 0.45]}
      estimands: [positive_agreement, negative_agreement, overall_agreement, kappa]
      replicates: 4000
