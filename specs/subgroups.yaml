title: Subgroup and sensitivity analyses of a review
seed: 1
report:
  forest: {sort: sensitivity}
  label_studies: true
analyses:
  # The first variant is the main analysis, and gets the full report.
  copeptin:
    estimate:
      design: meta_analysis
      data: data/infarction_markers.csv
      where: {marker: copeptin}
      estimands: [sensitivity, specificity]
      vary:
        where:
          all studies: null
          at least 300 patients: TP + FP + FN + TN >= 300
          without Keller: study != 'Keller'

  by_marker:
    estimate:
      design: meta_analysis
      data: data/infarction_markers.csv
      by: marker
      versus: troponin
      estimands: [sensitivity, specificity]
