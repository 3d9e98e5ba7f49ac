# Each setting breaks an assumption. The estimator that is told by how much should be right again.
title: Validation of the sensitivity analyses
seed: 23
analyses:
  unverified:
    simulate:
      design: paired_tests
      scenario: &selective
        n: 800
        prevalence: 0.35
        sensitivity: [0.8, 0.88]
        specificity: [0.8, 0.75]
        verification: [0.35, 0.6, 0.9]
        unverified_odds_ratio: 0.3
      estimators: &told [{type: lr_test, unverified_odds_ratio: 0.3, label: told}]
      estimands: &rates [sensitivity, specificity, lr_positive, prevalence]
      replicates: 2000

  unverified_more_diseased:
    simulate:
      design: paired_tests
      scenario: {<<: *selective, n: 300, unverified_odds_ratio: 3}
      estimators: [{type: lr_test, unverified_odds_ratio: 3, label: told}]
      estimands: *rates
      replicates: 2000

  unverified_ignored:
    simulate: {design: paired_tests, scenario: *selective, estimators: [lr_test], estimands: *rates, replicates: 2000}

  size_unverified:
    simulate:
      design: paired_tests
      scenario: &equal
        <<: *selective
        sensitivity: [0.8, 0.8]
        specificity: [0.8, 0.8]
        verification: {"++": 0.9, "+-": 0.8, "-+": 0.4, "--": 0.3}
      vary: {n: [200, 2000]}
      estimators: *told
      estimands: []
      replicates: 4000

  size_unverified_more_diseased:
    simulate:
      design: paired_tests
      scenario: {<<: *equal, unverified_odds_ratio: 3}
      vary: {n: [200, 2000]}
      estimators: [{type: lr_test, unverified_odds_ratio: 3, label: told}]
      estimands: []
      replicates: 4000

  strata:
    simulate:
      design: paired_tests
      scenario: &clinics
        n: 1500
        prevalence: 0.3
        sensitivity: [0.8, 0.88]
        specificity: [0.8, 0.75]
        strata:
          well: {share: 0.6, prevalence: 0.1, verification: [0.2, 0.4, 0.7]}
          ill: {share: 0.4, prevalence: 0.6, verification: [0.8, 0.9, 1]}
      estimands: *rates
      replicates: 2000

  strata_ignored:
    simulate: {design: paired_tests, scenario: {<<: *clinics, strata_recorded: false}, estimands: *rates, replicates: 2000}

  noncompliers:
    simulate:
      design: two_arm_trial
      scenario: &frail
        n: 4000
        prevalence: 0.3
        sensitivity: [0.7, 0.92]
        specificity: [0.85, 0.9]
        outcome: {type: normal, sd: 1, healthy: [5, 4.8], diseased: [3, 4.2]}
        test_compliance: {healthy: [0.95, 0.8], diseased: [0.9, 0.7]}
        treatment_compliance: {healthy: [0.9, 0.6], diseased: [0.85, 0.7]}
        noncomplier_shift: -0.6
        test_noncomplier_shift: -0.4
      estimators: [{type: snmm, noncomplier_shift: -0.6, test_noncomplier_shift: -0.4, label: told}]
      estimands: &means [difference, strategy_mean]
      replicates: 1000

  noncompliers_ignored:
    simulate: {design: two_arm_trial, scenario: *frail, estimators: [snmm], estimands: *means, replicates: 1000}

  noncompliers_discordant:
    simulate:
      design: discordant_trial
      scenario: &events
        <<: *frail
        outcome: {type: binary, healthy: [0.1, 0.14], diseased: [0.5, 0.25]}
        noncomplier_shift: 0.2
        test_noncomplier_shift: 0
      estimators: [{type: snmm, noncomplier_shift: 0.2, label: told}]
      estimands: *means
      replicates: 1000

  noncompliers_discordant_ignored:
    simulate: {design: discordant_trial, scenario: *events, estimators: [snmm], estimands: *means, replicates: 1000}
