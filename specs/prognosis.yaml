# Time-dependent accuracy of markers in the Mayo Clinic cirrhosis trial (Therneau and Grambsch 2000).
title: Prognostic markers in primary biliary cirrhosis
seed: 1
report:
  labels: {bili: bilirubin, log(bili): log bilirubin, bili > 2: bilirubin > 2, time 365.25: 1 year, time 730.5: 2 years,
    time 1095.75: 3 years, time 1826.25: 5 years, time 2556.75: 7 years, time 3652.5: 10 years}
analyses:
  # Time is in days. A transplant counts as censoring.
  # The Cox model suits log(bili) far better than bili, though both rank patients alike.
  markers:
    estimate:
      design:
        type: cohort
        time: time
        event: event
        markers: [bili, log(bili), {column: albumin, risk: low}]
        horizons: [365.25, 1826.25, 3652.5]
        time_unit: days
      data: data/pbc.csv
      estimators: [ipcw, hr_to_roc]
      estimands: [auc]

  bilirubin_above_2:
    estimate:
      design:
        type: cohort
        markers: [bili > 2]
        horizons: [365.25, 730.5, 1095.75, 1826.25, 2556.75]
        time_unit: days
      data: data/pbc.csv
      estimators: [ipcw, hr_to_roc]
      estimands: [sensitivity, specificity, ppv, npv]
