# Progression with death as a competing event (Kyle and others 2002), and two risk models (Royston and Altman 2013).
title: Competing risks, and the validation of a risk model
seed: 1
analyses:
  progression:
    estimate:
      design:
        type: cohort
        time: months
        time_unit: months
        event: outcome
        cause: progression
        competing: [death]
        markers: [mspike, {column: hgb, risk: low}]
        horizons: [60, 120, 240]
      data: data/mgus2.csv
      estimands: [auc, prevalence]

  risk_models:
    estimate:
      design: {type: cohort, markers: [risk_basic, risk_pgr], horizons: [1826.25], time_unit: days, risk_thresholds: [0.4, 0.5]}
      data: data/gbsg_risks.csv
      estimands: [auc, concordance, brier, observed_expected_ratio, calibration_slope, net_benefit]
