# Copeptin against troponin for myocardial infarction, at shared prevalences (Lipinski 2014; Yue 2017, section 1.5).
# Each marker is fitted alone, as in the thesis. The example paired_markers fits them together.
title: Copeptin and troponin for ruling out myocardial infarction
seed: 1
analyses:
  # Tables 1.3 and 1.4: PPV 0.332 and 0.793, NPV 0.895 and 0.936.
  # Figure 1.5: troponin's curve lies above and to the left of copeptin's at every prevalence.
  markers:
    estimate:
      design: meta_analysis
      data: data/infarction_markers.csv
      by: marker
      estimators: [hsproc]
      estimands:
        - prevalence
        - ppv
        - npv
        - sensitivity
        - specificity
        - {type: proc_curve, prevalence: [0.1, 0.2, 0.3]}
