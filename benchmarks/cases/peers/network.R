# The network model by glmmTMB, at its default settings, which are Laplace's approximation.
# Arguments: a CSV file with the columns study and test. With a second, it runs once, to time the whole command.
suppressMessages(library(glmmTMB))
arguments <- commandArgs(TRUE)

run <- function() {
  rows <- read.csv(arguments[1])
  arm <- rep(1:2, each = nrow(rows))
  long <- with(rows, data.frame(
    study = study, test = test, row = seq_along(study), sens = +(arm == 1), spec = +(arm == 2),
    right = c(TP, TN), wrong = c(FN, FP)
  ))
  model <- suppressWarnings(glmmTMB(
    cbind(right, wrong) ~ 0 + sens:test + spec:test + (0 + sens + spec | study) + (0 + sens + spec | row), long, binomial
  ))
  plogis(unname(fixef(model)$cond))
}

seconds <- system.time(answer <- run())[["elapsed"]]
if (length(arguments) == 1) seconds <- replicate(3, system.time(run())[["elapsed"]])
cat(jsonlite::toJSON(list(seconds = median(seconds), answer = answer), auto_unbox = TRUE, digits = 8), "\n")
