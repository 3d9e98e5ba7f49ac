title: Diagnostic trials
seed: 1
analyses:
  thesis_two_arm:
    simulate:
      design: two_arm_trial
      scenario: &thesis
        n: 10000
        prevalence: 0.3
        sensitivity: [0.86, 0.96]
        specificity: [0.89, 0.95]
        outcome: {type: normal, sd: 0.2, healthy: [1.609438, 1.509438], diseased: [1.209438, 1.709438]}
        test_compliance: &poor {healthy: [0.845535, 0.890903], diseased: [0.5, 0.109097]}
        treatment_compliance: *poor
      vary: {n: [300, 1000, 10000]}
      estimators: [snmm, {type: snmm, direct_effect: false, label: no_direct_effect}]
      estimands: [difference]
      replicates: 2000

  # The second scenario of Table 3.3.
  thesis_risk_ratio:
    simulate:
      design: two_arm_trial
      scenario:
        <<: *thesis
        sensitivity: [0.96, 0.96]
        specificity: [0.95, 0.99]
        outcome: {type: binary, healthy: [0.5, 0.691462], diseased: [0.977250, 0.308538]}
      estimators: [snmm, {type: snmm, test_propensity: disease * assigned_test, label: thesis}]
      estimands: [ratio]
      replicates: 10000

  typical_two_arm:
    simulate:
      design: two_arm_trial
      scenario: &typical
        <<: *thesis
        test_compliance: &fair {healthy: [0.95, 0.9], diseased: [0.9, 0.95]}
        treatment_compliance: &usual {healthy: [0.9, 0.7], diseased: [0.7, 0.9]}
      vary: {n: [100, 300, 1000]}
      estimators: [snmm]
      estimands: [difference]
      replicates: 4000

  binary_two_arm:
    simulate:
      design: two_arm_trial
      scenario: &binary
        <<: *typical
        outcome: {type: binary, healthy: [0.08, 0.12], diseased: [0.6, 0.3]}
      vary: {n: [200, 600, 3000]}
      estimators: [snmm, {type: snmm, link: log, label: log_link}]
      estimands: [difference, ratio]
      replicates: 2000

  screening_for_a_rare_disease:
    simulate:
      design: two_arm_trial
      scenario:
        n: 18000
        prevalence: 0.01
        sensitivity: [0.7, 0.91]
        specificity: [0.92, 0.77]
        outcome: {type: binary, healthy: [0.04, 0.04], diseased: [0.55, 0.35]}
        test_compliance: {healthy: [0.998, 0.998], diseased: [1, 1]}
        treatment_compliance: {healthy: [0.83, 0.83], diseased: [0.5, 0.5]}
      estimators: [snmm, {type: snmm, link: log, label: log_link}]
      estimands: [ratio]
      replicates: 2000

  prognostic_result:
    simulate:
      design: two_arm_trial
      scenario: {<<: *binary, prognostic_result: 0.1}
      vary: {n: [1000, 10000]}
      estimators: [snmm]
      estimands: [ratio]
      replicates: 2000

  small_risks:
    simulate:
      design: two_arm_trial
      scenario:
        <<: *typical
        outcome: {type: binary, healthy: [0.01, 0.02], diseased: [0.15, 0.05]}
      vary: {n: [300, 2000]}
      estimators: [snmm]
      estimands: [strategy_mean]
      replicates: 4000

  # Treated diseased patients with test 1 expect from 0.7 to 4 events, and stand for a sixth of the trial.
  one_event_in_a_cell:
    simulate:
      design: two_arm_trial
      scenario:
        n: 1500
        prevalence: 0.2
        sensitivity: [0.7, 0.85]
        specificity: [0.8, 0.9]
        outcome: {type: binary, healthy: [0.02, 0.025], diseased: [0.25, 0.04]}
        test_compliance: {healthy: [0.9, 0.9], diseased: [0.85, 0.4]}
        treatment_compliance: {healthy: [0.9, 0.8], diseased: [0.9, 0.4]}
      vary: {n: [1000, 3000, 6000]}
      estimators: [snmm]
      estimands: [strategy_mean, difference, ratio]
      replicates: 2000

  few_events_in_an_arm:
    simulate:
      design: two_arm_trial
      scenario:
        n: 300
        prevalence: 0.1
        sensitivity: [0.5, 0.95]
        specificity: [0.8, 0.9]
        outcome: {type: binary, healthy: [0.002, 0.002], diseased: [0.5, 0.02]}
      vary: {n: [300, 900]}
      estimators: [itt]
      estimands: [strategy_mean, difference]
      replicates: 2000

  nearly_everyone_complies:
    simulate:
      design: two_arm_trial
      scenario:
        <<: *binary
        n: 500
        treatment_compliance: {healthy: [0.98, 0.98], diseased: [0.98, 0.98]}
      estimators: [snmm]
      estimands: [difference]
      replicates: 4000

  nearly_everyone_complies_with_a_covariate:
    simulate:
      design: two_arm_trial
      scenario:
        <<: *typical
        n: 100
        treatment_compliance: {healthy: [0.98, 0.98], diseased: [0.98, 0.98]}
        confounder: {outcome: 0.2, test: 1, treatment: 1}
      estimators: [{type: snmm, covariates: confounder}]
      estimands: [difference]
      replicates: 1000

  confounded:
    simulate:
      design: two_arm_trial
      scenario:
        <<: *typical
        direct_effect: 0.05
        prognostic_result: -0.1
        confounder: {outcome: 0.2, test: 1, treatment: 1}
      vary: {n: [200, 2000]}
      estimators: [{type: snmm, covariates: confounder}]
      estimands: [difference]
      replicates: 1000

  missing_outcomes:
    simulate:
      design: two_arm_trial
      scenario:
        <<: *typical
        missing_outcome: {healthy: [0.1, 0.15], diseased: [0.3, 0.1]}
      vary: {n: [300, 3000]}
      estimators: [{type: snmm, missing_outcomes: weight}]
      estimands: [difference]
      replicates: 2000

  disease_not_ascertained:
    simulate:
      design: {type: two_arm_trial, disease: null}
      scenario: *typical
      vary: {n: [300, 2000]}
      estimators: [&imputing {type: snmm, sensitivity: [0.86, 0.96], specificity: [0.89, 0.95]}]
      estimands: [difference]
      replicates: 500

  disease_not_ascertained_binary:
    simulate:
      design: {type: two_arm_trial, disease: null}
      scenario: *binary
      vary: {n: [600, 5000]}
      estimators: [*imputing]
      estimands: [difference]
      replicates: 1000

  bootstrap:
    simulate:
      design: two_arm_trial
      scenario: *binary
      vary: {n: [300, 3000]}
      estimators: [{type: snmm, intervals: bootstrap}]
      estimands: [difference]
      replicates: 500

  discordant:
    simulate:
      design: discordant_trial
      scenario: {<<: *typical, dependence: 0.3}
      vary: {n: [150, 500, 5000]}
      estimators: [snmm]
      estimands: [difference]
      replicates: 4000

  discordant_binary:
    simulate:
      design: discordant_trial
      scenario: {<<: *binary, dependence: 0.3}
      vary: {n: [300, 1000, 5000]}
      estimators: [snmm]
      estimands: [difference, ratio]
      replicates: 4000

  # Intention to treat and per protocol aim at the strategies' effect only when everyone complies.
  everyone_complies_two_arm:
    simulate:
      design: two_arm_trial
      scenario: &complying
        <<: *binary
        test_compliance: &always {healthy: [1, 1], diseased: [1, 1]}
        treatment_compliance: *always
      vary: {n: [100, 2000]}
      estimators: [snmm, itt, per_protocol]
      estimands: [difference, ratio]
      replicates: 4000

  everyone_complies_discordant:
    simulate:
      design: discordant_trial
      scenario: *complying
      vary: {n: [300, 3000]}
      estimators: [snmm, itt, per_protocol]
      estimands: [difference]
      replicates: 4000

  size_two_arm:
    simulate:
      design: two_arm_trial
      scenario: &no_difference
        <<: *typical
        sensitivity: [0.9, 0.9]
        specificity: [0.85, 0.85]
        test_compliance: {healthy: [0.9, 0.9], diseased: [0.8, 0.8]}
      vary: {n: [100, 2000]}
      estimators: [snmm, itt, per_protocol]
      estimands: [difference]
      replicates: 4000

  size_two_arm_binary:
    simulate:
      design: two_arm_trial
      scenario: &no_difference_in_risk
        <<: *no_difference
        outcome: {type: binary, healthy: [0.08, 0.12], diseased: [0.6, 0.3]}
      vary: {n: [200, 2000]}
      estimators: [snmm, itt, per_protocol]
      estimands: [difference]
      replicates: 4000

  size_discordant:
    simulate:
      design: discordant_trial
      scenario: *no_difference_in_risk
      vary: {n: [200, 2000]}
      estimators: [snmm, itt, per_protocol]
      estimands: [difference]
      replicates: 4000
