# pROC or cutpointr on a file with the columns disease, a and b: Rscript markers.R JOB FILE
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[2])
suppressMessages(library(if (arguments[1] == "cutoff") "cutpointr" else "pROC", character.only = TRUE))
curve <- function(marker) roc(data$disease, marker, levels = 0:1, direction = "<")

jobs <- list(
  auc = function() {
    curves <- list(curve(data$a), curve(data$b))
    limits <- sapply(curves, ci.auc)
    roc.test(curves[[1]], curves[[2]])
    limits[2, ]
  },
  height = function() {
    found <- curve(data$a)
    ci.coords(found, 0.9, input = "specificity", ret = "sensitivity", progress = "none")
    coords(found, 0.9, input = "specificity", ret = "sensitivity")[[1]]
  },
  cutoff = function() {
    cutpointr(data, a, disease, pos_class = 1, direction = ">=", metric = youden, use_midpoints = TRUE,
              boot_runs = 2000, boot_stratify = TRUE, break_ties = min, silent = TRUE)$optimal_cutpoint
  }
)
set.seed(1)
if (arguments[1] == "auc") invisible(jobs$auc())
seconds <- system.time(answer <- jobs[[arguments[1]]]())[["elapsed"]]
cat(sprintf('{"seconds": %f, "answer": [%s]}\n', seconds, toString(sprintf("%.12f", answer))))
