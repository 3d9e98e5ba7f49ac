# Three tests for coronary stenosis when only some patients had angiography (Marín Jiménez and Roldán Nofuentes).
#
# Where the counts come from: the scan of the poster that was available lacks them. A language model recalled
# them, and they were accepted because, with no adjustment, they total the poster's 2,455 patients and give all
# six of its likelihood ratios and all six of its z values to the printed digits. Do not cite them as source data.
title: Three tests for coronary stenosis (counts recalled by a language model, matching the published results)
seed: 1
report:
  labels: {dobutamine_echo: dobutamine echo, stress_echo: stress echo, ct: CT}
analyses:
  coronary:
    estimate:
      design:
        type: paired_tests
        tests: [dobutamine_echo, stress_echo, ct]
        disease: angiography      # empty where the patient was not verified
        count: patients           # leave out when each row is one patient
      data: data/coronary_stenosis.csv
      estimators: [lr_test, {type: lr_test, statistic: wald, label: poster}]
