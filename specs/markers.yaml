title: Markers and a risk score against a reference standard (simulated patients)
seed: 1
analyses:
  markers:
    estimate:
      design:
        type: markers
        disease: infarction
        sampling: cohort
        markers: [troponin, {column: haemoglobin, risk: low}]
        specificities: [0.9]
      data: data/simulated_markers.csv

  cutoff:
    estimate:
      design: {type: markers, disease: infarction, markers: [troponin]}
      data: data/simulated_markers.csv
      estimators: [best_cutoff]

  risk_score:
    estimate:
      design: {type: markers, disease: infarction, sampling: cohort, markers: [risk], risk_thresholds: [0.1, 0.3]}
      data: data/simulated_markers.csv
      estimators: [calibration]

  added_value:
    estimate:
      design:
        type: markers
        disease: infarction
        markers:
          - {model: age + log(troponin) + haemoglobin, label: the full model}
          - {model: age + log(troponin), label: the basic model}
      data: data/simulated_markers.csv
