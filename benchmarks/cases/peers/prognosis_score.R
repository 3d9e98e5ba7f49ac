# AUC and Brier score with competing risks and standard errors, by riskRegression; or Uno's concordance, by survival.
# Arguments: a CSV file with time, event (0, 1, 2) and risk; the horizon; and score or concordance.
arguments <- commandArgs(TRUE)
suppressMessages({ library(survival); library(prodlim); library(riskRegression) })
horizon <- as.numeric(arguments[2])
run <- function(rows) {
  if (arguments[3] == "concordance") {
    return(concordance(Surv(time, event == 1) ~ risk, rows, reverse = TRUE, timewt = "n/G2", ymax = horizon)$concordance)
  }
  found <- Score(list(rows$risk), Hist(time, event) ~ 1, rows, times = horizon, cause = 1, null.model = FALSE, se.fit = TRUE)
  c(found$AUC$score$AUC, found$Brier$score$Brier, found$AUC$score$se, found$Brier$score$se)
}
invisible(run(head(read.csv(arguments[1], nrows = 500), 500)))
seconds <- system.time(answer <- run(read.csv(arguments[1])))[["elapsed"]]
cat(jsonlite::toJSON(list(seconds = seconds, answer = answer), auto_unbox = TRUE, digits = 10), "\n")
