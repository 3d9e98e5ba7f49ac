# Coverage and size for reader studies. The analyses wald and size_three_readers show why Wald's interval and
# Hillis's degrees of freedom are not the defaults there, and are held to no limit.
title: Reader studies
seed: 1
analyses:
  two_modalities:
    simulate:
      design: {type: reader_study, positive_from: 0.9}
      scenario: &study
        readers: 6
        n: 90
        prevalence: 0.3
        auc: [0.86, 0.93]
        spread: 1.4
        variances: {reader: 0.04, modality_reader: 0.02, case: 0.35, modality_case: 0.15, reader_case: 0.15, error: 0.35}
      vary: {readers: [6, 12], n: [70, 200]}
      estimators:
        - obuchowski_rockette
        - {type: obuchowski_rockette, covariance: delong, label: delong covariance}
        - {type: obuchowski_rockette, df: readers, label: df readers}
      estimands: [auc, sensitivity, specificity]
      replicates: 2000

  derived:
    simulate:
      design: {type: reader_study, positive_from: 0.9}
      scenario: *study
      vary: {readers: [6, 12]}
      estimands: [youden, lr_positive, lr_negative, {type: ppv, prevalence: [0.1]}]
      replicates: 2000

  wald:
    simulate:
      design: reader_study
      scenario: {readers: 6, n: 50, prevalence: 0.3, auc: [0.96], spread: 1.4}
      vary: {n: [50, 150]}
      estimators: [{type: obuchowski_rockette, interval: wald}]
      replicates: 2000

  size_modalities:
    simulate:
      design: {type: reader_study, positive_from: 3}
      scenario: {readers: 6, n: 90, prevalence: 0.4, auc: [0.83, 0.83], ratings: [-0.2, 0.6, 1.2, 1.9]}
      vary: {readers: [6, 12], auc: [[0.83, 0.83], [0.9, 0.9, 0.9]]}
      estimands: [auc, sensitivity, specificity]
      replicates: 4000

  size_three_readers:
    simulate:
      design: reader_study
      scenario: {readers: 3, n: 90, prevalence: 0.4, auc: [0.83, 0.83]}
      vary: {n: [90, 240]}
      estimators:
        - {type: obuchowski_rockette, df: hillis, label: df hillis}
        - {type: obuchowski_rockette, df: readers, label: df readers}
      replicates: 4000

  size_few_readers:
    simulate:
      design: {type: reader_study, positive_from: 0.9}
      scenario: {readers: 3, n: 80, prevalence: 0.35, auc: [0.8, 0.8], spread: 1.2}
      vary: {readers: [2, 3, 4], n: [80, 220], auc: [[0.8, 0.8], [0.86, 0.86, 0.86]]}
      replicates: 3000

  size_fixed_readers:
    simulate:
      design: reader_study
      scenario: {readers: 4, n: 90, prevalence: 0.4, auc: [0.83, 0.83], variances: {reader: 0, modality_reader: 0}}
      vary: {n: [90, 240]}
      estimators: [{type: obuchowski_rockette, readers: fixed}]
      estimands: [auc]
      replicates: 2000

  size_fixed_cases:
    simulate:
      design: reader_study
      scenario:
        readers: 6
        n: 90
        prevalence: 0.4
        auc: [0.83, 0.83]
        variances: {case: 0, modality_case: 0, reader_case: 0.5, error: 0.5}
      vary: {readers: [4, 9]}
      estimators: [{type: obuchowski_rockette, cases: fixed}]
      replicates: 2000

  size_lesions:
    simulate:
      design: {type: reader_study, positive_from: 0.8}
      scenario: {readers: 6, n: 40, prevalence: 0.4, auc: [0.85, 0.85], lesions: 3}
      vary: {n: [40, 100]}
      replicates: 2000

  size_standalone:
    simulate:
      design: {type: reader_study, standalone: AI, positive_from: {AI: 0.9, readers: 0.9}}
      scenario: {readers: 7, n: 80, prevalence: 0.35, auc: [0.91], standalone: 0.91, spread: 1.3}
      vary: {readers: [4, 9], n: [80, 240]}
      replicates: 2000
