# Copeptin and troponin in one HSPROC model, each with its own shape. Data: Lipinski (2014).
title: Copeptin and troponin in the same studies
seed: 1
analyses:
  # Eleven of the 13 studies gave both markers. Prevalence is 0.20, and troponin's specificity is higher by 0.29.
  markers:
    estimate:
      design: meta_analysis
      data: data/infarction_markers.csv
      estimators: [{type: hsproc, test: marker}]
      estimands: [prevalence, sensitivity, specificity, ppv, npv]
