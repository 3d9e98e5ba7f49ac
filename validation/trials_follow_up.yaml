title: Trials with censoring, covariates, compliers or partial follow-up
seed: 1
analyses:
  # Two thirds are censored before the horizon. Everyone complies, so that `itt` has a true value too.
  heavy_censoring:
    simulate:
      design: &risk {type: two_arm_trial, horizon: 5}
      scenario: &heavy
        <<: &timed
          n: 2000
          prevalence: 0.3
          sensitivity: [0.7, 0.92]
          specificity: [0.85, 0.9]
          outcome: {type: exponential, healthy: [0.03, 0.04], diseased: [0.2, 0.08]}
        dropout: {healthy: [0.15, 0.15], diseased: [0.15, 0.15]}
        follow_up: [2, 8]
      vary: {n: [300, 2000]}
      estimators: [itt, per_protocol, complier_effect]
      estimands: &both [strategy_mean, difference]
      replicates: 2000

  heavy_censoring_poor_compliance:
    simulate:
      design: *risk
      scenario:
        <<: *heavy
        test_compliance: &fair {healthy: [0.9, 0.8], diseased: [0.8, 0.9]}
        treatment_compliance: &usual {healthy: [0.9, 0.7], diseased: [0.7, 0.8]}
      estimators: [snmm]
      estimands: *both
      replicates: 2000

  dependent_dropout:
    simulate:
      design: *risk
      scenario: &dependent
        <<: *timed
        dropout: &uneven {healthy: [0.03, 0.1], diseased: [0.25, 0.06]}
        follow_up: [4, 9]
        test_compliance: *fair
        treatment_compliance: *usual
      estimators: [snmm, {type: snmm, link: log, label: log_link}]
      estimands: *both
      replicates: 2000

  dependent_dropout_itt:
    simulate:
      design: *risk
      scenario: {<<: *timed, dropout: *uneven}
      estimators: [{type: itt, censoring_model: assigned_test * disease * received_treatment}]
      estimands: *both
      replicates: 2000

  dependent_dropout_discordant:
    simulate:
      design: {type: discordant_trial, horizon: 5}
      scenario: *dependent
      estimators: [snmm]
      estimands: *both
      replicates: 2000

  dependent_dropout_confounder:
    simulate:
      design: *risk
      scenario: {<<: *dependent, confounder: {outcome: 0.025, test: 0.5, treatment: 1}}
      estimators: [{type: snmm, covariates: confounder}]
      estimands: [difference]
      replicates: 1000

  size_dependent_dropout:
    simulate:
      design: *risk
      scenario: {<<: *dependent, sensitivity: [0.8, 0.8], specificity: [0.85, 0.85]}
      estimators: [snmm]
      estimands: [difference]
      replicates: 2000

  restricted_mean:
    simulate:
      design: {<<: *risk, measure: restricted_mean}
      scenario: *dependent
      estimators: [snmm]
      estimands: [strategy_mean, difference, ratio]
      replicates: 2000

  adjusted_itt:
    simulate:
      design: two_arm_trial
      scenario: &measured
        n: 200
        prevalence: 0.3
        sensitivity: [0.7, 0.92]
        specificity: [0.85, 0.9]
        outcome: {type: normal, sd: 0.2, healthy: [1.6, 1.5], diseased: [1.2, 1.7]}
        confounder: {outcome: 0.4, test: 0.3, result: 0.5}
      estimators: [{type: itt, covariates: confounder}]
      estimands: *both
      replicates: 2000

  compliers:
    simulate:
      design: two_arm_trial
      scenario: {<<: *measured, n: 500, test_compliance: *fair, treatment_compliance: *usual}
      estimators: [complier_effect]
      estimands: [complier_difference]
      replicates: 2000

  few_compliers:
    simulate:
      design: two_arm_trial
      scenario:
        <<: *measured
        n: 500
        confounder: null
        test_compliance: {healthy: [0.8, 0.25], diseased: [0.3, 0.8]}
      estimators: [complier_effect]
      estimands: [complier_difference]
      replicates: 2000

  discordant_only:
    simulate:
      design: discordant_trial
      scenario: {<<: *measured, n: 1000, confounder: null, concordant_followed_up: false}
      estimators: [itt]
      estimands: [difference]
      replicates: 1000

  discordant_only_censored:
    simulate:
      design: {type: discordant_trial, horizon: 5}
      scenario: {<<: *dependent, n: 10000, concordant_followed_up: false}
      estimators: [snmm]
      estimands: [difference]
      replicates: 1000
