# Does a marker's accuracy change with prevalence? Meta-regression and subsets (Lipinski 2014; Yue 2017, section 1.5.2).
title: Disease spectrum and the accuracy of copeptin and troponin
seed: 1
report:
  labels:
    gamma_alpha: effect on accuracy
    logit((TP + FN) / (TP + FP + FN + TN)): per unit of logit prevalence
    (TP + FN) / (TP + FP + FN + TN) < 0.2: prevalence below 20%
    not ((TP + FN) / (TP + FP + FN + TN) < 0.2): prevalence of 20% or more
analyses:
  # Table 1.5: gamma_alpha is 0.135 (-1.13 to 1.78).
  copeptin:
    estimate:
      design: meta_analysis
      data: data/copeptin.csv
      estimators: [{type: hsproc, accuracy: "logit((TP + FN) / (TP + FP + FN + TN))"}]
      estimands: [gamma_alpha, sensitivity, specificity]

  # Table 1.6: gamma_alpha is 0.154 (-0.355 to 0.682).
  troponin:
    estimate:
      design: meta_analysis
      data: data/troponin_ami.csv
      estimators: [{type: hsproc, accuracy: "logit((TP + FN) / (TP + FP + FN + TN))"}]
      estimands: [gamma_alpha, sensitivity, specificity]

  # The five studies of low prevalence: PPV 0.631 and NPV 0.963. The other six: 0.899 and 0.905.
  subsets:
    estimate:
      design: meta_analysis
      data: data/troponin_ami.csv
      by: "(TP + FN) / (TP + FP + FN + TN) < 0.2"
      estimators: [hsproc]
      estimands: [ppv, npv]
