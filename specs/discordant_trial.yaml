# A trial that randomises only patients whose two results differ, on 3,000 simulated patients (true risk ratio: 0.78).
title: A trial of two tests in patients with discordant results
seed: 1
report:
  labels: {log_link: log link}
analyses:
  relapse:
    estimate:
      design: {type: discordant_trial, outcome: relapse, tests: [CT, MRI]}
      data: data/simulated_discordant.csv
      estimators:
        - snmm
        - {type: snmm, link: log, intervals: bootstrap, label: log_link}
        - itt
        - per_protocol
